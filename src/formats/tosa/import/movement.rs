//! Operators that move stored values.

use super::Source;
use crate::formats::error::{Error, Result};
use crate::formats::tosa::sampling::Positions;
use crate::formats::tosa::schema::NEAREST;
use crate::graph::TensorId;
use crate::ops::{Border, Concat, Op, Pad, Rearrange, Resize, ResizeKind, Slice};
use crate::tensor::DType;

/// TOSA counts neither axes nor positions from the end, as the language can.
pub fn natural(values: &[i64]) -> Result<Vec<usize>> {
    let negative = |value| Error::new(format!("an axis or an extent cannot be {value}"));
    values.iter().map(|&value| usize::try_from(value).map_err(|_| negative(value))).collect()
}

pub fn axis(source: &Source) -> Result<i64> {
    let axis = source.int(0)?.into();
    natural(&[axis]).map(|_| axis)
}

fn rearrange(source: &mut Source, op: Rearrange) -> Result<TensorId> {
    let input = source.input(0)?;
    source.apply(Op::Rearrange(op), &[input])
}

pub fn concat(source: &mut Source) -> Result<TensorId> {
    let inputs = (0..source.operator.inputs.len()).map(|index| source.input(index));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    source.apply(Op::Concat(Concat { axis: axis(source)?, new_axis: false, out: None }), &inputs)
}

pub fn pad(source: &mut Source) -> Result<TensorId> {
    let (input, amounts) = (source.input(0)?, natural(source.shape(1)?)?);
    let [before, after] =
        [0, 1].map(|side| amounts.iter().copied().skip(side).step_by(2).collect());
    let border = match source.number(2)? {
        0 => Border::Zero,
        value => Border::Stored(value),
    };
    source.apply(Op::Pad(Pad { before, after, border }), &[input])
}

pub fn reshape(source: &mut Source) -> Result<TensorId> {
    let input = source.input(0)?;
    source.reshaped(input, &source.result()?.shape)
}

pub fn reverse(source: &mut Source) -> Result<TensorId> {
    rearrange(source, Rearrange::Reverse { axes: vec![axis(source)?] })
}

pub fn slice(source: &mut Source) -> Result<TensorId> {
    let (begin, size) = (source.shape(1)?.to_vec(), source.shape(2)?.to_vec());
    natural(&begin).and(natural(&size))?;
    rearrange(source, Rearrange::Slice(Slice { begin, size, step: None, shape: None }))
}

pub fn tile(source: &mut Source) -> Result<TensorId> {
    rearrange(source, Rearrange::Tile { repeats: natural(source.shape(1)?)? })
}

pub fn transpose(source: &mut Source) -> Result<TensorId> {
    let order = source.ints(0)?;
    natural(&order)?;
    rearrange(source, Rearrange::Transpose { order })
}

/// Whichever of our samplings picks the same pixels.
pub fn resize(source: &mut Source) -> Result<TensorId> {
    let input = source.input_of(0, &[DType::I8, DType::I16])?;
    let (shape, result) = (source.ty(input).shape.clone(), source.result()?.shape);
    let (
        &[y_unit, y_step, x_unit, x_step],
        &[y_offset, x_offset],
        [_, _, _, _],
        &[_, height, width, _],
    ) = (source.shape(1)?, source.shape(2)?, &shape[..], &result[..])
    else {
        return Err(Error::new("it needs a tensor of rank 4, four scales and two offsets"));
    };
    if source.int(0)? != NEAREST {
        return Err(
            Error::new("Avior lacks TOSA's BILINEAR mode").help("resize to the nearest pixel")
        );
    }
    let rows = Positions { unit: y_unit, step: y_step, offset: y_offset };
    let columns = Positions { unit: x_unit, step: x_step, offset: x_offset };
    let variants =
        [(false, false), (false, true), (true, false)].map(|(align_corners, half_pixel)| Resize {
            kind: ResizeKind::Nearest,
            size: [height, width],
            align_corners,
            half_pixel,
        });
    let same = variants.into_iter().find(|variant| {
        let [y, x] = variant.samplings(&shape);
        rows.agree_with(y) && columns.agree_with(x)
    });
    let op = same.ok_or_else(|| Error::new("no form of `resize_nearest` picks the same pixels"))?;
    source.apply(Op::Resize(op), &[input])
}
