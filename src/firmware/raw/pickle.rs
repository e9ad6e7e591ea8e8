//! The raw format keeps quantization in arrays of Python dictionaries, which NumPy pickles.

use crate::tensor::Element;

// Opcodes of pickle protocol 2.
const START: &[u8] = b"\x80\x02";
const STOP: u8 = b'.';
const MARK: u8 = b'(';
const LIST: u8 = b'l';
const DICTIONARY: u8 = b'd';
const TEXT: u8 = b'X';
const INTEGER: u8 = b'J';
const FLOAT: u8 = b'G';
const NUMPY_ARRAY: &[u8] = b"cnumpy\narray\n";
const CALL_WITH_TWO: &[u8] = b"\x86R";

/// An object array with `quant_type`, `scale` and `zero_point` for each element type.
pub fn quantizations<'a>(elements: impl Iterator<Item = &'a Element>) -> Vec<u8> {
    [START, &array("O", elements.map(entry)), &[STOP]].concat()
}

fn entry(element: &Element) -> Vec<u8> {
    let (kind, scales, zero_points) = match &element.quantization {
        None => ("none", &[][..], &[][..]),
        Some(q) if q.axis().is_some() => ("per_channel", q.scales(), q.zero_points()),
        Some(q) => ("per_tensor", q.scales(), q.zero_points()),
    };
    let float = |&scale: &f32| [&[FLOAT][..], &f64::from(scale).to_be_bytes()].concat();
    let integer = |&zero: &i64| [&[INTEGER][..], &(zero as i32).to_le_bytes()].concat();
    let fields = [
        [text("quant_type"), text(kind)],
        [text("scale"), array("float32", scales.iter().map(float))],
        [text("zero_point"), array("int32", zero_points.iter().map(integer))],
    ];
    [&[MARK][..], &fields.concat().concat(), &[DICTIONARY]].concat()
}

/// `numpy.array([items], dtype)`
fn array(dtype: &str, items: impl Iterator<Item = Vec<u8>>) -> Vec<u8> {
    let items = Vec::from_iter(items.flatten());
    [NUMPY_ARRAY, &[MARK], &items, &[LIST], &text(dtype), CALL_WITH_TWO].concat()
}

fn text(text: &str) -> Vec<u8> {
    [&[TEXT][..], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat()
}
