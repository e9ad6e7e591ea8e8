//! Convolutions and matrix products, each with the RESCALE and CLAMP that follow it.

use super::Source;
use super::elementwise::{plain, read_rescale, recentred, signs};
use crate::formats::error::{Error, Result};
use crate::graph::TensorId;
use crate::ops::integer::{IntegerConvolution, OutputStage};
use crate::ops::{
    ArithmeticKind, Border, ConvolutionKind, Integer, NanMode, Op, Pad, Padding, Rearrange, Reduce,
    ReduceKind, Slice, Window,
};
use crate::tensor::DType::{I8, I16, I32, I64};

/// From TOSA's order of the sides.
pub fn padding([top, bottom, left, right]: [usize; 4]) -> Padding {
    match [top, left, bottom, right] {
        [0, 0, 0, 0] => Padding::Valid,
        sides => Padding::Explicit(sides),
    }
}

/// TOSA wants the last window to end where the padded input does.
pub fn require_whole_steps(window: &Window) -> Result<()> {
    let sides = window.sides();
    for axis in 0..2 {
        let padded = window.input[axis] + sides[axis] + sides[axis + 2];
        let (room, stride) = (padded.saturating_sub(window.span()[axis]), window.stride[axis]);
        if !room.is_multiple_of(stride) {
            return Err(Error::new(format!(
                "its stride of {stride} does not divide the {room} positions to go"
            )));
        }
    }
    Ok(())
}

fn extents<const RANK: usize>(source: &Source, id: TensorId) -> Result<[usize; RANK]> {
    let shape = &source.ty(id).shape;
    let message = |_| Error::new(format!("expected a tensor of rank {RANK}, found shape {shape}"));
    shape[..].try_into().map_err(message)
}

/// A full convolution with a stride of one, whose zero points are the operands from `first`.
fn pointwise(source: &mut Source, first: usize) -> Result<IntegerConvolution> {
    Ok(IntegerConvolution {
        kind: ConvolutionKind::Full,
        stride: [1, 1],
        dilation: [1, 1],
        padding: Padding::Valid,
        input_zero_point: source.number(first)?,
        filter_zero_point: source.number(first + 1)?,
        output: OutputStage::default(),
    })
}

pub fn full(source: &mut Source) -> Result<TensorId> {
    let filter = source.input_of(1, &[I8])?;
    windowed(source, ConvolutionKind::Full, filter)
}

pub fn depthwise(source: &mut Source) -> Result<TensorId> {
    let filter = source.input_of(1, &[I8])?;
    let [height, width, depth, multiplier] = extents(source, filter)?;
    let filter = source.reshaped(filter, &[1, height, width, depth * multiplier])?;
    windowed(source, ConvolutionKind::Depthwise, filter)
}

fn windowed(source: &mut Source, kind: ConvolutionKind, filter: TensorId) -> Result<TensorId> {
    let input = source.input(0)?;
    let op = IntegerConvolution {
        kind,
        padding: padding(source.sizes(0, "padding", 0)?),
        stride: source.sizes(1, "stride", 1)?,
        dilation: source.sizes(2, "dilation", 1)?,
        ..pointwise(source, 3)?
    };
    let (map, taps) = (extents::<4>(source, input)?, extents::<4>(source, filter)?);
    require_whole_steps(&op.geometry().window(&map.into(), &taps.into()))?;
    let bias = bias(source, taps[op.geometry().channel_axis()])?;
    convolve(source, op, [input, filter, bias])
}

/// TOSA lets one value serve every channel.
fn bias(source: &mut Source, channels: usize) -> Result<TensorId> {
    let bias = source.input_of(2, &[I32, I64])?;
    let tensor = &source.graph[bias];
    let dtype = tensor.ty.dtype();
    let is_shared = channels > 1 && tensor.ty.shape[..] == [1];
    match tensor.contents.data().and_then(|data| dtype.integers(data).next()).filter(|_| is_shared)
    {
        Some(value) => source.filled(dtype, &[channels], value),
        None => Ok(bias),
    }
}

fn convolve(
    source: &mut Source,
    mut op: IntegerConvolution,
    operands: [TensorId; 3],
) -> Result<TensorId> {
    let mut inputs = operands.to_vec();
    let narrows = |next: &Source| {
        Ok(matches!(next.result()?.dtype(), I8 | I16) && signs(next)? == [false; 2])
    };
    if source.absorb("RESCALE", narrows)? {
        let (rescale, factors) = read_rescale(source, source.ty(operands[2]).shape.elements())?;
        if rescale.input_zero_point != 0 {
            return Err(Error::new("the RESCALE after it gives its sums a zero point"));
        }
        op.output = rescale.output;
        inputs.extend(factors);
    }
    source.apply(Op::Integer(Integer::Convolution(op)), &inputs)
}

/// An ordinary convolution of the spread-out input with the filter turned by half a circle.
pub fn transposed(source: &mut Source) -> Result<TensorId> {
    let (filter, input) = (source.input_of(1, &[I8])?, source.input(0)?);
    let [channels, height, width, _] = extents(source, filter)?;
    let (extra, reaches) = (source.ints(0)?, [height, height, width, width]);
    let sides =
        extra.iter().zip(reaches).map(|(&more, taps)| usize::try_from(taps as i64 - 1 + more).ok());
    let sides = sides.collect::<Option<Vec<_>>>().and_then(|sides| sides.try_into().ok());
    let sides = sides.ok_or_else(|| {
        Error::new(format!("the output padding {extra:?} does not suit its filter"))
    })?;
    let op = IntegerConvolution { padding: padding(sides), ..pointwise(source, 3)? };
    let input = spread(source, input, source.sizes(1, "stride", 1)?, op.input_zero_point)?;
    let filter = source.apply(Op::Rearrange(Rearrange::Reverse { axes: vec![1, 2] }), &[filter])?;
    let bias = bias(source, channels)?;
    convolve(source, op, [input, filter, bias])
}

/// The pixels of `input`, `stride` apart, with `zero` between them.
fn spread(source: &mut Source, input: TensorId, stride: [usize; 2], zero: i64) -> Result<TensorId> {
    let [batch, height, width, depth] = extents(source, input)?;
    if stride == [1, 1] {
        return Ok(input);
    }
    let cells = source.reshaped(input, &[batch * height, 1, width, 1, depth])?;
    let after = vec![0, stride[0] - 1, 0, stride[1] - 1, 0];
    let pad = Pad { before: vec![0; 5], after, border: Border::Stored(zero) };
    let cells = source.apply(Op::Pad(pad), &[cells])?;
    let whole = source.reshaped(cells, &[batch, height * stride[0], width * stride[1], depth])?;
    let size = [batch, (height - 1) * stride[0] + 1, (width - 1) * stride[1] + 1, depth];
    let size = size.map(|extent| extent as i64).into();
    let slice = Slice { begin: vec![0; 4], size, step: None, shape: None };
    source.apply(Op::Rearrange(Rearrange::Slice(slice)), &[whole])
}

pub fn matmul(source: &mut Source) -> Result<TensorId> {
    let (a, b) = (source.input_of(0, &[I8])?, source.input_of(1, &[I8])?);
    let ([batch, rows, depth], [_, _, columns]) = (extents(source, a)?, extents(source, b)?);
    if source.ty(b).shape[..2] != [batch, depth] {
        let (a, b) = (&source.ty(a).shape, &source.ty(b).shape);
        return Err(Error::new(format!("cannot multiply matrices of shapes {a} and {b}")));
    }
    let op = pointwise(source, 2)?;
    let b = source.apply(Op::Rearrange(Rearrange::Transpose { order: vec![0, 2, 1] }), &[b])?;
    let sums = if batch == 1 && source.graph[b].contents.is_constant() {
        let input = source.reshaped(a, &[1, 1, rows, depth])?;
        let filter = source.reshaped(b, &[columns, 1, 1, depth])?;
        let bias = source.filled(I32, &[columns], 0)?;
        convolve(source, op, [input, filter, bias])?
    } else {
        let a = recentred(source, a, [op.input_zero_point, 0], I32)?;
        let b = recentred(source, b, [op.filter_zero_point, 0], I32)?;
        let a = source.reshaped(a, &[batch, rows, 1, depth])?;
        let b = source.reshaped(b, &[batch, 1, columns, depth])?;
        let products = source.apply(plain(ArithmeticKind::Multiply), &[a, b])?;
        let sum = Reduce { kind: ReduceKind::Sum, axis: 3, nan_mode: NanMode::Propagate };
        source.apply(Op::Reduce(sum), &[products])?
    };
    source.reshaped(sums, &[batch, rows, columns])
}
