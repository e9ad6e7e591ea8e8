//! Convolutions and matrix products.

use super::Source;
use crate::formats::error::{Error, Result};
use crate::formats::tosa::schema::{convolution, transpose_conv};
use crate::graph::TensorId;
use crate::ops::integer::{IntegerConvolution, IntegerMatmul, IntegerTransposeConv, OutputStage};
use crate::ops::{
    Border, Concat, ConvolutionKind, Integer, Op, Pad, Padding, Rearrange, Slice, Window,
};
use crate::tensor::DType::{I8, I16, I32, I64};

/// The positions of a convolution's operands.
const INPUT: usize = 0;
const FILTER: usize = 1;
const BIAS: usize = 2;
const INPUT_ZERO_POINT: usize = 3;
const FILTER_ZERO_POINT: usize = 4;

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

pub fn full(source: &mut Source) -> Result<TensorId> {
    let filter = source.input_of(FILTER, &[I8])?;
    windowed(source, ConvolutionKind::Full, filter)
}

pub fn depthwise(source: &mut Source) -> Result<TensorId> {
    let filter = source.input_of(FILTER, &[I8])?;
    let [height, width, depth, multiplier] = extents(source, filter)?;
    let filter = source.reshaped(filter, &[1, height, width, depth * multiplier])?;
    windowed(source, ConvolutionKind::Depthwise, filter)
}

fn windowed(source: &mut Source, kind: ConvolutionKind, filter: TensorId) -> Result<TensorId> {
    let input = source.input(INPUT)?;
    let sides = source.sizes(convolution::PAD, "padding", 0)?;
    let stride = source.sizes(convolution::STRIDE, "stride", 1)?;
    let dilation = source.sizes(convolution::DILATION, "dilation", 1)?;
    let op = convolution(source, kind, sides, stride, dilation)?;
    convolve(source, op, input, filter)
}

fn convolution(
    source: &mut Source,
    kind: ConvolutionKind,
    sides: [usize; 4],
    stride: [usize; 2],
    dilation: [usize; 2],
) -> Result<IntegerConvolution> {
    Ok(IntegerConvolution {
        kind,
        padding: padding(sides),
        stride,
        dilation,
        input_zero_point: source.number(INPUT_ZERO_POINT)?,
        filter_zero_point: source.number(FILTER_ZERO_POINT)?,
        output: OutputStage::default(),
    })
}

fn convolve(
    source: &mut Source,
    op: IntegerConvolution,
    input: TensorId,
    filter: TensorId,
) -> Result<TensorId> {
    let (map, taps) = (extents::<4>(source, input)?, extents::<4>(source, filter)?);
    require_whole_steps(&op.geometry().window(&map.into(), &taps.into()))?;
    let bias = bias(source, taps[op.geometry().channel_axis()])?;
    source.apply(Op::Integer(Integer::Convolution(op)), &[input, filter, bias])
}

/// CONV3D as a 2D convolution: the slices of depth under one window lie side by side as channels.
pub fn volumetric(source: &mut Source) -> Result<TensorId> {
    /// Each tap along the depth becomes a layer.
    const MOST_TAPS: usize = 1024;
    let (filter, mut input) = (source.input_of(FILTER, &[I8])?, source.input(INPUT)?);
    let [channels, taps, rows, columns, depth] = extents(source, filter)?;
    let [batch, slices, height, width, _] = extents(source, input)?;
    let [front, back, sides @ ..] = source.sizes::<6>(convolution::PAD, "padding", 0)?;
    let [step, stride @ ..] = source.sizes::<3>(convolution::STRIDE, "stride", 1)?;
    let [gap, dilation @ ..] = source.sizes::<3>(convolution::DILATION, "dilation", 1)?;
    let op = convolution(source, ConvolutionKind::Full, sides, stride, dilation)?;
    let room = (front + slices + back).checked_sub((taps - 1) * gap + 1);
    let Some(room) = room.filter(|room| room.is_multiple_of(step) && taps <= MOST_TAPS) else {
        return Err(Error::new(format!(
            "its {taps} taps along the depth do not suit {slices} slices"
        )));
    };
    if front + back > 0 {
        let (before, after) = (vec![0, front, 0, 0, 0], vec![0, back, 0, 0, 0]);
        let border = Border::Stored(op.input_zero_point);
        input = source.apply(Op::Pad(Pad { before, after, border }), &[input])?;
    }
    let windows = room / step + 1;
    let tap = |tap: usize| {
        let size = [batch, windows, height, width, depth].map(|extent| extent as i64).into();
        let (begin, step) =
            (vec![0, (tap * gap) as i64, 0, 0, 0], Some(vec![1, step as i64, 1, 1, 1]));
        source.apply(
            Op::Rearrange(Rearrange::Slice(Slice { begin, size, step, shape: None })),
            &[input],
        )
    };
    let parts = (0..taps).map(tap).collect::<Result<Vec<_>>>()?;
    let joined =
        source.apply(Op::Concat(Concat { axis: 4, new_axis: false, out: None }), &parts)?;
    let input = source.reshaped(joined, &[batch * windows, height, width, taps * depth])?;
    let order = vec![0, 2, 3, 1, 4];
    let filter = source.apply(Op::Rearrange(Rearrange::Transpose { order }), &[filter])?;
    let filter = source.reshaped(filter, &[channels, rows, columns, taps * depth])?;
    let sums = convolve(source, op, input, filter)?;
    let [_, height, width, _] = extents(source, sums)?;
    source.reshaped(sums, &[batch, windows, height, width, channels])
}

/// TOSA lets one value serve every channel.
fn bias(source: &mut Source, channels: usize) -> Result<TensorId> {
    let bias = source.input_of(BIAS, &[I32, I64])?;
    let tensor = &source.graph[bias];
    let dtype = tensor.ty.dtype();
    let is_shared = channels > 1 && tensor.ty.shape[..] == [1];
    match tensor.contents.data().and_then(|data| dtype.integers(data).next()).filter(|_| is_shared)
    {
        Some(value) => source.filled(dtype, &[channels], value),
        None => Ok(bias),
    }
}

pub fn transposed(source: &mut Source) -> Result<TensorId> {
    let (filter, input) = (source.input_of(FILTER, &[I8])?, source.input(INPUT)?);
    let [channels, _, _, _] = extents(source, filter)?;
    let &[top, bottom, left, right] = &source.ints(transpose_conv::OUT_PAD)?[..] else {
        return Err(Error::new("its output padding must be 4 numbers"));
    };
    let op = IntegerTransposeConv {
        stride: source.sizes(transpose_conv::STRIDE, "stride", 1)?,
        margin: vec![top, left, bottom, right],
        input_zero_point: source.number(INPUT_ZERO_POINT)?,
        filter_zero_point: source.number(FILTER_ZERO_POINT)?,
        output: OutputStage::default(),
    };
    let bias = bias(source, channels)?;
    source.apply(Op::Integer(Integer::TransposeConv(op)), &[input, filter, bias])
}

pub fn matmul(source: &mut Source) -> Result<TensorId> {
    const A_ZERO_POINT: usize = 2;
    const B_ZERO_POINT: usize = 3;
    let inputs = [source.input_of(0, &[I8, I16])?, source.input(1)?];
    let zero_points = [source.number(A_ZERO_POINT)?, source.number(B_ZERO_POINT)?];
    let op = IntegerMatmul { zero_points, output: OutputStage::default() };
    source.apply(Op::Integer(Integer::Matmul(op)), &inputs)
}
