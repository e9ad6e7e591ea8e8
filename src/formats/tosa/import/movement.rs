//! Operators that move stored values.

use super::Source;
use crate::formats::error::{Error, Result};
use crate::formats::tosa::sampling::agree;
use crate::formats::tosa::schema::{BILINEAR, NEAREST, along_axis, resize, transpose};
use crate::graph::TensorId;
use crate::ops::integer::IntegerResize;
use crate::ops::{Border, Concat, Integer, Op, Pad, Rearrange, Resize, ResizeKind, Slice};
use crate::tensor::DType;

/// TOSA counts neither axes nor positions from the end, as the language can.
pub fn natural(values: &[i64]) -> Result<Vec<usize>> {
    let negative = |value| Error::new(format!("an axis or an extent cannot be {value}"));
    values.iter().map(|&value| usize::try_from(value).map_err(|_| negative(value))).collect()
}

pub fn axis(source: &Source) -> Result<i64> {
    let axis = source.int(along_axis::AXIS)?.into();
    natural(&[axis]).map(|_| axis)
}

fn rearrange(source: &mut Source, op: Rearrange) -> Result<TensorId> {
    let input = source.input(0)?;
    source.apply(Op::Rearrange(op), &[input])
}

pub fn concat(source: &mut Source) -> Result<TensorId> {
    let inputs = source.inputs()?;
    source.apply(Op::Concat(Concat { axis: axis(source)?, new_axis: false, out: None }), &inputs)
}

pub fn pad(source: &mut Source) -> Result<TensorId> {
    const AMOUNTS: usize = 1;
    const VALUE: usize = 2;
    let (input, amounts) = (source.input(0)?, natural(source.shape(AMOUNTS)?)?);
    let [before, after] =
        [0, 1].map(|side| amounts.iter().copied().skip(side).step_by(2).collect());
    let border = match source.number(VALUE)? {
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
    const START: usize = 1;
    const SIZE: usize = 2;
    let (begin, size) = (source.shape(START)?.to_vec(), source.shape(SIZE)?.to_vec());
    natural(&begin).and(natural(&size))?;
    rearrange(source, Rearrange::Slice(Slice { begin, size, step: None, shape: None }))
}

pub fn tile(source: &mut Source) -> Result<TensorId> {
    const MULTIPLES: usize = 1;
    rearrange(source, Rearrange::Tile { repeats: natural(source.shape(MULTIPLES)?)? })
}

pub fn transpose(source: &mut Source) -> Result<TensorId> {
    let order = source.ints(transpose::PERMUTATION)?;
    natural(&order)?;
    rearrange(source, Rearrange::Transpose { order })
}

/// `resize_nearest` if one of its forms picks the same pixels, and else `integer_resize`.
pub fn resize(source: &mut Source) -> Result<TensorId> {
    const SCALE: usize = 1;
    const OFFSET: usize = 2;
    let input = source.input_of(0, &[DType::I8, DType::I16])?;
    let (shape, result) = (source.ty(input).shape.clone(), source.result()?.shape);
    let (scale, offset) = (source.shape(SCALE)?, source.shape(OFFSET)?.to_vec());
    let (&[y_unit, y_step, x_unit, x_step], [_, _], [_, _, _, _], &[_, height, width, _]) =
        (scale, &offset[..], &shape[..], &result[..])
    else {
        return Err(Error::new("it needs a tensor of rank 4, four scales and two offsets"));
    };
    if scale.iter().any(|&number| number < 1) {
        return Err(Error::new(format!("its scales {scale:?} must be positive")));
    }
    let is_bilinear = match source.int(resize::MODE)? {
        NEAREST => false,
        BILINEAR => true,
        other => return Err(Error::new(format!("there is no resizing mode {other}"))),
    };
    let (unit, step) = ([y_unit as usize, x_unit as usize], [y_step as usize, x_step as usize]);
    let size = [height, width];
    let op = IntegerResize { size, unit, step, offset, is_bilinear, output: Default::default() };
    let forms =
        [(false, false), (false, true), (true, false)].map(|(align_corners, half_pixel)| Resize {
            kind: ResizeKind::Nearest,
            size,
            align_corners,
            half_pixel,
        });
    let is_same = |form: &Resize| {
        op.positions().into_iter().zip(form.samplings(&shape)).all(|(own, other)| agree(own, other))
    };
    let same = forms.into_iter().filter(|_| !is_bilinear).find(is_same);
    source.apply(same.map_or(Op::Integer(Integer::Resize(op)), Op::Resize), &[input])
}
