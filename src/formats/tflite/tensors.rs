//! Reads tensors, and the buffers that hold their constants.

use std::cell::Cell;

use bytes::Bytes;

use super::error::{Error, Result};
use super::flatbuffer::{File, Table};
use super::schema::{self, buffer, quantization, tensor};
use super::sparse;
use crate::graph::Tensor;
use crate::tensor::{Blob, Contents, DType, Element, Quantization, Shape, TensorType};

/// The most values, in all, that sparse and packed constants may unfold to.
const MAX_UNFOLDED: usize = 1 << 26;

/// What a file says of a tensor beyond its type and contents.
#[derive(Clone, Copy, Default)]
pub struct Traits {
    /// Whether it refers to a variable, so that its type only stands in.
    pub is_handle: bool,
    /// Whether it is a tensor list, whose type also only stands in.
    pub is_list: bool,
    /// A bit for each axis whose extent is only a placeholder.
    pub open_axes: u8,
}

pub struct Buffers {
    blobs: Vec<Blob>,
    unfolded: Cell<usize>,
}

impl Buffers {
    pub fn new(blobs: Vec<Blob>) -> Self {
        Self { blobs, unfolded: Cell::new(0) }
    }

    /// `None` for an empty one.
    pub fn get(&self, index: u32) -> Result<Option<&Blob>> {
        match self.blobs.get(index as usize) {
            None if index != 0 => {
                Err(Error::damaged(format!("it uses buffer {index} of {}", self.blobs.len())))
            }
            buffer => Ok(buffer.filter(|buffer| !buffer.is_empty())),
        }
    }

    fn unfold(&self, values: usize) -> Result<()> {
        self.unfolded.set(self.unfolded.get().saturating_add(values));
        if self.unfolded.get() > MAX_UNFOLDED {
            let message = format!("the sparse and packed weights pass {MAX_UNFOLDED} values");
            return Err(Error::new(message));
        }
        Ok(())
    }
}

/// Bytes stored after the flatbuffer, as in files over 2 GiB. Offsets 0 and 1 mean there are none.
pub fn appended<'a>(file: &File<'a>, offset: u64, size: u64) -> Result<Option<&'a [u8]>> {
    let [offset, size] = [offset, size].map(|n| usize::try_from(n).unwrap_or(usize::MAX));
    (offset > 1).then(|| file.take(offset, size)).transpose()
}

/// A view of `bytes`, not a copy.
pub fn read_buffer(bytes: &Bytes, file: &File, table: Table) -> Result<Blob> {
    let outside = appended(file, table.scalar(buffer::OFFSET, 0)?, table.scalar(buffer::SIZE, 0)?)?;
    Ok(Blob::new(bytes.slice_ref(outside.map_or_else(|| table.bytes(buffer::DATA, 1), Ok)?)))
}

pub fn read_tensor(table: Table, buffers: &Buffers) -> Result<(Tensor, Traits)> {
    let name = table.string(tensor::NAME)?;
    let typed = read_type(table).and_then(|ty| Ok((read_contents(table, &ty, buffers)?, ty)));
    let (contents, ty) = typed.map_err(|error| error.at(format_args!("{name:?}")))?;
    let mut open_axes = 0;
    for slot in [tensor::SHAPE, tensor::SHAPE_SIGNATURE] {
        let extents = table.vector::<i32>(slot)?.into_iter().take(ty.shape.rank()).enumerate();
        extents.filter(|&(_, extent)| extent < 0).for_each(|(axis, _)| open_axes |= 1 << axis);
    }
    let code = table.scalar(tensor::TYPE, 0u8)?;
    let (is_handle, is_list) = (code == schema::RESOURCE, code == schema::VARIANT);
    Ok((Tensor::new(name, ty, contents), Traits { is_handle, is_list, open_axes }))
}

fn read_type(table: Table) -> Result<TensorType> {
    let code = table.scalar(tensor::TYPE, 0)?;
    if matches!(code, schema::RESOURCE | schema::VARIANT) {
        return Ok(TensorType::new(Element::plain(DType::I32), []));
    }
    let shape = read_shape(&table.vector(tensor::SHAPE)?)?;
    let dtype = schema::packed(code).map_or_else(|| schema::dtype(code), |packed| Ok(packed.0))?;
    let quantization = match table.table(tensor::QUANTIZATION)? {
        // Converters leave the scales of training on floats, where they mean nothing.
        Some(table) if dtype.is_integer() => read_quantization(table, dtype, &shape)?,
        _ => None,
    };
    Ok(TensorType::new(Element { dtype, quantization }, shape))
}

fn read_shape(extents: &[i32]) -> Result<Shape> {
    if extents.len() > Shape::MAX_RANK {
        let (rank, limit) = (extents.len(), Shape::MAX_RANK);
        return Err(Error::new(format!("its rank is {rank}, and Avior's limit is {limit}")));
    }
    let extent = |&extent: &i32| usize::try_from(if extent == -1 { 1 } else { extent }).ok();
    let shape = extents.iter().map(extent).collect::<Option<_>>().map(Shape);
    let shape = shape.ok_or_else(|| Error::damaged(format!("its shape is {extents:?}")))?;
    if shape.elements() > Shape::MAX_ELEMENTS {
        return Err(Error::damaged(format!("its shape {shape} has more than 2^31 elements")));
    }
    Ok(shape)
}

fn read_quantization(table: Table, dtype: DType, shape: &Shape) -> Result<Option<Quantization>> {
    if table.scalar(quantization::DETAILS_TAG, 0u8)? > schema::CUSTOM_QUANTIZATION {
        return Err(Error::new("Avior does not support blockwise quantization")
            .help("quantize the model per tensor or per channel"));
    }
    let mut scales: Vec<f32> = table.vector(quantization::SCALES)?;
    let mut zero_points: Vec<i64> = table.vector(quantization::ZERO_POINTS)?;
    // On indices and biases, a scale of 0 is how some converters write none.
    let is_wide = dtype.bytes() > 2;
    if scales.is_empty() || is_wide && scales.iter().all(|&scale| scale == 0.0) {
        return Ok(None);
    }
    if scales.len() == 1 {
        let zero_point = zero_points.first().copied().unwrap_or(0);
        return Ok(Some(Quantization::per_tensor(scales[0], zero_point)));
    }
    // The kernels read one zero point for each scale at most, and take missing ones as the first.
    zero_points.resize(scales.len(), zero_points.first().copied().unwrap_or(0));
    // They also know which axis a filter's channels are on, and old converters did not write it.
    let written = table.scalar(quantization::AXIS, 0u32)? as usize;
    let mut axes = [written, shape.rank().saturating_sub(1), 0].into_iter();
    let axis = axes.find(|&axis| shape.get(axis) == Some(&scales.len()));
    if axis.is_none() && is_wide {
        return Ok(None);
    }
    if axis.is_none() && scales.iter().all(|&scale| scale == scales[0]) {
        scales.truncate(1);
        zero_points.truncate(1);
    }
    Ok(Quantization::per_axis(scales, zero_points, axis.unwrap_or(written)))
}

fn read_contents(table: Table, ty: &TensorType, buffers: &Buffers) -> Result<Contents> {
    if table.scalar(tensor::EXTERNAL_BUFFER, 0u32)? != 0 {
        return Err(Error::new("its values are kept in another file")
            .help("convert the model with its weights inside"));
    }
    let is_variable = table.scalar(tensor::IS_VARIABLE, 0u8)? != 0;
    let buffer = buffers.get(table.scalar(tensor::BUFFER, 0)?)?.filter(|_| !is_variable);
    let mut data = buffer.map(|data| data.bytes().clone()).unwrap_or_default();
    if let Some((dtype, bits)) = schema::packed(table.scalar(tensor::TYPE, 0)?) {
        if buffer.is_none() {
            return Err(Error::new(format!("Avior takes {bits}-bit elements only as constants")));
        }
        buffers.unfold(data.len() * 8 / bits as usize)?;
        data = sparse::unpack(&data, bits, dtype == DType::I8).into();
    }
    if let Some(layout) = table.table(tensor::SPARSITY)?.filter(|_| ty.bytes() > 0) {
        buffers.unfold(ty.shape.elements())?;
        let places = sparse::places(layout, &ty.shape)?;
        data = sparse::scatter(&data, ty.dtype().bytes(), &places, ty.bytes())?.into();
    }
    match (data.len(), ty.bytes()) {
        _ if is_variable => Ok(Contents::State),
        (0, _) => Ok(Contents::Runtime),
        (found, needed) if found >= needed => {
            Ok(Contents::Constant(Blob::new(data.slice(..needed))))
        }
        (found, needed) => {
            Err(Error::damaged(format!("it holds {found} bytes, but `{ty}` takes {needed}")))
        }
    }
}
