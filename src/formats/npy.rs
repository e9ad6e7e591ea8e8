//! NumPy's `.npy` files, in which tensors enter and leave `avior run`.

use npyz::{Endianness, NpyHeader, Order, TypeChar};

use crate::tensor::{DType, Shape};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit on a header that it will parse.
const MAX_HEADER_BYTES: usize = 10_000;
/// The header with all that comes before it.
pub const MAX_START_BYTES: usize = MAGIC.len() + 6 + MAX_HEADER_BYTES;
const SAVE_PLAIN: &str = "save one numeric array with `numpy.save`";

/// An array of any numeric type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    /// As NumPy prints it, such as `int8` or `float64`.
    pub type_name: String,
    pub shape: Shape,
    /// Little-endian and row-major, whatever the file's order.
    pub data: Vec<u8>,
}

impl Array {
    /// `None` for a type that no tensor has, such as `float64`.
    pub fn dtype(&self) -> Option<DType> {
        DType::ALL.into_iter().find(|&dtype| type_name(dtype) == self.type_name)
    }

    /// The values, if they are floats of any width.
    pub fn reals(&self) -> Option<Vec<f64>> {
        if self.type_name == "float64" {
            return Some(self.data.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect());
        }
        Some(self.dtype().filter(|dtype| dtype.is_float())?.floats(&self.data).collect())
    }
}

/// What NumPy calls `dtype`.
pub fn type_name(dtype: DType) -> String {
    numeric_name(type_char(dtype), dtype.bytes()).unwrap_or_default()
}

fn type_char(dtype: DType) -> TypeChar {
    match dtype {
        DType::Bool => TypeChar::Bool,
        _ if dtype.is_float() => TypeChar::Float,
        _ if *dtype.range().start() == 0 => TypeChar::Uint,
        _ => TypeChar::Int,
    }
}

fn numeric_name(kind: TypeChar, width: usize) -> Option<String> {
    let stem = match kind {
        TypeChar::Bool => return Some("bool".to_owned()),
        TypeChar::Int => "int",
        TypeChar::Uint => "uint",
        TypeChar::Float => "float",
        TypeChar::Complex => "complex",
        _ => return None,
    };
    Some(format!("{stem}{}", 8 * width))
}

/// What the start of a file says of the array after it.
pub struct Header {
    pub type_name: String,
    pub shape: Shape,
    /// Of the header, and of one element.
    pub bytes: usize,
    pub width: usize,
    pub is_row_major: bool,
    /// The width of a number whose bytes are in reverse order.
    reversed: Option<usize>,
}

impl Header {
    /// From the first [`MAX_START_BYTES`] of a file of this `length`.
    pub fn read(start: &[u8], length: u64) -> Result<Self, String> {
        let (header, rest) = split_header(start)?;
        let not_numeric =
            || format!("it holds {}, not numbers; {SAVE_PLAIN}", header.dtype().descr());
        let npyz::DType::Plain(element) = header.dtype() else { return Err(not_numeric()) };
        let width = element.num_bytes().ok_or_else(not_numeric)?;
        let type_name = numeric_name(element.type_char(), width).ok_or_else(not_numeric)?;
        let shape = Shape(header.shape().iter().map(|&extent| extent as usize).collect());
        let (bytes, needed) = (start.len() - rest.len(), shape.elements().saturating_mul(width));
        let found = length.saturating_sub(bytes as u64);
        if found != needed as u64 {
            return Err(format!("it holds {found} bytes, but {type_name}{shape} takes {needed}"));
        }
        let parts = if element.type_char() == TypeChar::Complex { 2 } else { 1 };
        let reversed = (element.endianness() == Endianness::Big).then_some(width / parts);
        Ok(Self {
            type_name,
            shape,
            bytes,
            width,
            is_row_major: header.order() == Order::C,
            reversed,
        })
    }

    pub fn make_little_endian(&self, data: &mut [u8]) {
        if let Some(width) = self.reversed {
            data.chunks_exact_mut(width).for_each(<[u8]>::reverse);
        }
    }
}

/// The error gives the cause; the caller adds the file's name.
pub fn read(bytes: &[u8]) -> Result<Array, String> {
    let header = Header::read(bytes, bytes.len() as u64)?;
    let mut data = match header.is_row_major {
        true => bytes[header.bytes..].to_vec(),
        false => to_row_major(&bytes[header.bytes..], &header.shape, header.width),
    };
    header.make_little_endian(&mut data);
    Ok(Array { type_name: header.type_name, shape: header.shape, data })
}

/// The bytes of an array of bytes, or of one byte string.
pub fn raw_data(bytes: &[u8]) -> Result<&[u8], String> {
    Ok(split_header(bytes)?.1)
}

fn split_header(bytes: &[u8]) -> Result<(NpyHeader, &[u8]), String> {
    let (length, rest) = match bytes.strip_prefix(MAGIC) {
        Some([1, _, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        Some([_, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ if bytes.starts_with(b"PK") => return Err(format!("this is an archive; {SAVE_PLAIN}")),
        _ => return Err(format!("this is not a `.npy` file; {SAVE_PLAIN}")),
    };
    // npyz trusts the header's length, its nesting and the product of its extents.
    let text = rest.get(..length as usize).filter(|text| text.len() <= MAX_HEADER_BYTES);
    let text = text.ok_or("its header is cut short or damaged")?;
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > 2 {
        return Err(format!("it holds records, not numbers; {SAVE_PLAIN}"));
    }
    let extents = String::from_utf8_lossy(text.rsplit(|&byte| byte == b'(').next().unwrap_or(text));
    let mut extents = extents.split(|c: char| !c.is_ascii_digit()).filter(|n| !n.is_empty());
    extents
        .try_fold(1usize, |count, extent| count.checked_mul(extent.parse::<usize>().ok()?.max(1)))
        .ok_or("its shape is too large for any array")?;
    let header = NpyHeader::from_reader(bytes).map_err(|_| "its header is damaged")?;
    Ok((header, &rest[text.len()..]))
}

fn to_row_major(data: &[u8], shape: &Shape, width: usize) -> Vec<u8> {
    let mut ordered = Vec::with_capacity(data.len());
    for mut index in 0..shape.elements() {
        let mut source = 0;
        for &extent in shape.iter().rev() {
            source = source * extent + index % extent;
            index /= extent;
        }
        ordered.extend_from_slice(&data[source * width..][..width]);
    }
    ordered
}

/// The file for little-endian, row-major `data`.
pub fn write(dtype: DType, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let order = if dtype.bytes() == 1 { '|' } else { '<' };
    let element = format!("{order}{}{}", type_char(dtype).to_str(), dtype.bytes());
    write_as(&element, shape, data)
}

/// As [`write`], for any element that NumPy can describe, such as `<f8` or `|S16`.
pub fn write_as(element: &str, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let extents: Vec<_> = shape.iter().map(usize::to_string).collect();
    let extents = extents.join(", ") + if shape.len() == 1 { "," } else { "" };
    let text = format!("{{'descr': '{element}', 'fortran_order': False, 'shape': ({extents}), }}");
    let preamble = MAGIC.len() + 4;
    let length = (preamble + text.len() + 1).next_multiple_of(64) - preamble;
    let text = format!("{text:width$}\n", width = length - 1);
    [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), text.as_bytes(), data].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(element: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
        let text =
            format!("{{'descr': {element}, 'fortran_order': {fortran}, 'shape': {shape}}}\n");
        [MAGIC, &[1, 0, text.len() as u8, 0], text.as_bytes(), data].concat()
    }

    #[test]
    fn reorders_big_endian_columns() {
        let columns = [0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6];
        let array = read(&file("'>i2'", "True", "(2, 3)", &columns)).unwrap();
        assert_eq!((array.dtype(), &array.shape[..]), (Some(DType::I16), &[2, 3][..]));
        assert_eq!(array.data, [1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0]);
    }

    #[test]
    fn names_a_type_that_tensors_lack() {
        let array = read(&file("'<f8'", "False", "()", &[0; 8])).unwrap();
        assert_eq!((array.dtype(), array.type_name.as_str()), (None, "float64"));
    }

    #[test]
    fn reads_what_it_writes() {
        for dtype in DType::ALL {
            for shape in [&[][..], &[3], &[2, 0], &[1, 2, 3]] {
                let data = vec![1; shape.iter().product::<usize>() * dtype.bytes()];
                let array = read(&write(dtype, shape, &data)).unwrap();
                assert_eq!((array.dtype(), &array.shape[..]), (Some(dtype), shape));
                assert_eq!(array.data, data);
            }
        }
    }

    #[test]
    fn refuses_damaged_and_foreign_files() {
        let error = |bytes: &[u8]| read(bytes).unwrap_err();
        assert!(error(&file("'|i1'", "False", "(4,)", &[0; 3])).contains("int8[4] takes 4"));
        assert!(error(&file("'|O'", "False", "(1,)", &[0; 8])).contains("not numbers"));
        let huge = "(4294967296, 4294967296, 2)";
        assert!(error(&file("'|i1'", "False", huge, &[])).contains("too large"));
        assert!(error(b"PK\x03\x04").contains("archive"));
        let whole = write(DType::F32, &[2], &[0; 8]);
        assert!((0..whole.len()).all(|length| read(&whole[..length]).is_err()));
    }
}
