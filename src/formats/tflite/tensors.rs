//! Reads tensors, and the buffers that hold their constants.

use bytes::Bytes;

use super::error::{Error, Result};
use super::flatbuffer::{File, Table};
use super::schema::{self, buffer, quantization, tensor};
use crate::graph::Tensor;
use crate::tensor::{Blob, Contents, DType, Element, Quantization, Shape, TensorType};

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

pub fn buffer_at(buffers: &[Blob], index: u32) -> Result<Option<&Blob>> {
    match buffers.get(index as usize) {
        None if index != 0 => {
            Err(Error::damaged(format!("it uses buffer {index} of {}", buffers.len())))
        }
        buffer => Ok(buffer.filter(|buffer| !buffer.is_empty())),
    }
}

pub fn read_tensor(table: Table, buffers: &[Blob]) -> Result<Tensor> {
    let name = table.string(tensor::NAME)?;
    let typed = read_type(table).and_then(|ty| Ok((read_contents(table, &ty, buffers)?, ty)));
    let (contents, ty) = typed.map_err(|error| error.at(format_args!("{name:?}")))?;
    Ok(Tensor::new(name, ty, contents))
}

pub fn is_handle(table: Table) -> Result<bool> {
    Ok(table.scalar(tensor::TYPE, 0u8)? == schema::RESOURCE)
}

fn read_type(table: Table) -> Result<TensorType> {
    if is_handle(table)? {
        return Ok(TensorType::new(Element::plain(DType::I32), []));
    }
    let shape = read_shape(&table.vector(tensor::SHAPE)?)?;
    let dtype = schema::dtype(table.scalar(tensor::TYPE, 0)?)?;
    let quantization = match table.table(tensor::QUANTIZATION)? {
        // Converters leave the scales of training on floats, where they mean nothing.
        Some(table) if dtype.is_integer() => read_quantization(table, &shape)?,
        _ => None,
    };
    Ok(TensorType::new(Element { dtype, quantization }, shape))
}

fn read_shape(extents: &[i32]) -> Result<Shape> {
    if extents.len() > Shape::MAX_RANK {
        let (rank, limit) = (extents.len(), Shape::MAX_RANK);
        return Err(Error::new(format!("its rank is {rank}, and Avior's limit is {limit}")));
    }
    let extent = |(axis, &extent): (usize, &i32)| match (axis, extent) {
        (0, -1) => Ok(1),
        _ => usize::try_from(extent).map_err(|_| {
            Error::new(format!("its shape {extents:?} is not fixed"))
                .help("convert the model with a fixed input shape")
        }),
    };
    let shape = Shape(extents.iter().enumerate().map(extent).collect::<Result<_>>()?);
    if shape.elements() > Shape::MAX_ELEMENTS {
        return Err(Error::damaged(format!("its shape {shape} has more than 2^31 elements")));
    }
    Ok(shape)
}

fn read_quantization(table: Table, shape: &Shape) -> Result<Option<Quantization>> {
    if table.scalar(quantization::DETAILS_TAG, 0u8)? != 0 {
        return Err(Error::new("Avior does not support blockwise or custom quantization")
            .help("quantize the model per tensor or per channel"));
    }
    let scales: Vec<f32> = table.vector(quantization::SCALES)?;
    let mut zero_points: Vec<i64> = table.vector(quantization::ZERO_POINTS)?;
    if scales.is_empty() {
        return Ok(None);
    }
    if zero_points.is_empty() {
        zero_points.push(0);
    }
    // Old converters gave a depthwise bias the axis of its filter.
    let axis = if shape.rank() == 1 { 0 } else { table.scalar(quantization::AXIS, 0u32)? };
    let message = format!("it has {} scales but {} zero points", scales.len(), zero_points.len());
    let quantization = Quantization::per_axis(scales, zero_points, axis as usize);
    quantization.map(Some).ok_or_else(|| Error::damaged(message))
}

fn read_contents(table: Table, ty: &TensorType, buffers: &[Blob]) -> Result<Contents> {
    if table.has(tensor::SPARSITY) {
        return Err(Error::new("Avior does not support sparse tensors")
            .help("convert the model without `EXPERIMENTAL_SPARSITY`"));
    }
    if table.scalar(tensor::EXTERNAL_BUFFER, 0u32)? != 0 {
        return Err(Error::new("its values are kept in another file")
            .help("convert the model with its weights inside"));
    }
    if table.scalar(tensor::IS_VARIABLE, 0u8)? != 0 {
        return Ok(Contents::State);
    }
    match buffer_at(buffers, table.scalar(tensor::BUFFER, 0)?)? {
        None => Ok(Contents::Runtime),
        Some(data) if data.len() == ty.bytes() => Ok(Contents::Constant(data.clone())),
        Some(data) => {
            let (found, needed) = (data.len(), ty.bytes());
            Err(Error::damaged(format!("it holds {found} bytes, but `{ty}` takes {needed}")))
        }
    }
}
