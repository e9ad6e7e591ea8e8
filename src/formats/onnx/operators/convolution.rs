//! Convolutions over one or two axes, and the geometry that they share with pooling.

use super::One;
use crate::formats::error::{Error, Result};
use crate::formats::onnx::call::Call;
use crate::formats::onnx::emit::Emitter;
use crate::graph::TensorId;
use crate::ops::{
    Activation, Border, Convolution, ConvolutionKind, Op, Pad, Padding, TransposeConv, Window,
};

pub fn mapping(op: &str) -> Option<One> {
    Some(match op {
        "Conv" => |out, call| convolve(out, call, call.input(0)?, call.input(1)?, call.optional(2)),
        "ConvTranspose" => transposed,
        _ => return None,
    })
}

/// The attribute `name` as `[height, width]`. A single spatial axis is the width.
pub fn pair(call: &Call, name: &str, rank: usize, least: usize) -> Result<[usize; 2]> {
    let sizes = call.sizes(name, rank - 2, least as i64)?;
    Ok(if let [width] = sizes[..] { [least, width] } else { [sizes[0], sizes[1]] })
}

/// The attribute `pads` as `[top, left, bottom, right]`.
fn pads(call: &Call, rank: usize) -> Result<[usize; 4]> {
    Ok(match call.sizes("pads", 2 * (rank - 2), 0)?[..] {
        [left, right] => [0, left, 0, right],
        ref sides => std::array::from_fn(|side| sides[side]),
    })
}

/// The window of `size` that `call` lays over the NHWC `input`, which had `rank` in the file.
pub fn window(call: &Call, rank: usize, input: &[usize], size: [usize; 2]) -> Result<Window> {
    let same = Window {
        input: [input[1], input[2]],
        size,
        stride: pair(call, "strides", rank, 1)?,
        dilation: pair(call, "dilations", rank, 1)?,
        padding: Padding::Same,
    };
    let [top, left, bottom, right] = same.sides();
    let sides = match call.text("auto_pad", "NOTSET") {
        "NOTSET" | "" => pads(call, rank)?,
        "VALID" => [0; 4],
        "SAME_UPPER" => [top, left, bottom, right],
        "SAME_LOWER" => [bottom, right, top, left],
        _ => return Err(call.lacks("auto_pad")),
    };
    Ok(Window { padding: Padding::Explicit(sides), ..same })
}

/// `window` with these `sides`, under a word where one means the same.
pub fn padded(window: Window, sides: [usize; 4]) -> Window {
    let with = |padding| Window { padding, ..window };
    let explicit = with(Padding::Explicit(sides));
    let is_alike = |other: &Window| {
        other.output() == explicit.output() && other.sides()[..2] == explicit.sides()[..2]
    };
    [Padding::Valid, Padding::Same].map(with).into_iter().find(is_alike).unwrap_or(explicit)
}

pub fn convolve(
    out: &mut Emitter,
    call: &Call,
    x: TensorId,
    filter: TensorId,
    bias: Option<TensorId>,
) -> Result<TensorId> {
    let rank = out.rank(x);
    let (x, mut filter) = (out.channels_last(x)?, out.channels_last(filter)?);
    let (input, taps) = (out.shape(x), out.shape(filter));
    let groups = call.int("group", 1);
    if (taps[3] as i64).checked_mul(groups) != Some(input[3] as i64) {
        let (channels, reads) = (input[3], taps[3]);
        let message = format!("{groups} groups of {reads} channels do not make {channels}");
        return Err(Error::new(message));
    }
    let mut kind = ConvolutionKind::Full;
    if groups > 1 && taps[3] == 1 {
        (kind, filter) = (ConvolutionKind::Depthwise, out.transpose(filter, &[3, 1, 2, 0])?);
    }
    let window = window(call, rank, &input, [taps[1], taps[2]])?;
    let Window { stride, dilation, padding, .. } = padded(window, window.sides());
    let activation = Activation::None;
    let op = Convolution { kind, stride, dilation, padding, activation, out: None };
    let inputs: Vec<_> = [x, filter].into_iter().chain(bias).collect();
    let result = out.apply(Op::Convolution(op), &inputs)?;
    out.channels_first(result, rank)
}

fn transposed(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let rank = out.rank(call.input(0)?);
    let (x, filter) = (out.channels_last(call.input(0)?)?, out.channels_last(call.input(1)?)?);
    let filter = dilated(out, filter, pair(call, "dilations", rank, 1)?)?;
    let filter = ungrouped(out, filter, call.int("group", 1))?;
    let filter = out.transpose(filter, &[3, 1, 2, 0])?;
    let (input, taps) = (out.ty(x).shape.clone(), out.ty(filter).shape.clone());
    let stride = pair(call, "strides", rank, 1)?;
    let spread = |axis: usize| input[axis + 1].saturating_sub(1) * stride[axis] + taps[axis + 1];
    let extra = pair(call, "output_padding", rank, 0)?;
    let whole = [0, 1].map(|axis| spread(axis) + extra[axis]);
    let (before, size) = cropping(call, rank, whole, [0, 1].map(|at| input[at + 1] * stride[at]))?;

    let op = |crops, size| TransposeConv {
        stride,
        crops,
        size: Some(size),
        activation: Activation::None,
        out: None,
    };
    let same = op(true, size).window(&input, &taps);
    let is_same = same.output() == input[1..3] && same.sides()[..2] == before;
    let (mut op, before) = match is_same {
        true => (op(true, size), [0, 0]),
        false => (op(false, [0, 1].map(|at| spread(at).max(before[at] + size[at]))), before),
    };
    let usual = TransposeConv { size: None, ..op.clone() }.window(&input, &taps).input;
    op.size = op.size.filter(|&size| size != usual);
    let inputs: Vec<_> = [x, filter].into_iter().chain(call.optional(2)).collect();
    let result = out.apply(Op::TransposeConv(op), &inputs)?;
    let [rows, columns] = [0, 1].map(|axis| (before[axis], size[axis], 1));
    let result = out.slice_all(result, &[(0, input[0], 1), rows, columns, (0, taps[0], 1)])?;
    out.channels_first(result, rank)
}

/// Where the result starts in the `whole` spread of a transposed convolution, and its size.
fn cropping(
    call: &Call,
    rank: usize,
    whole: [usize; 2],
    scaled: [usize; 2],
) -> Result<([usize; 2], [usize; 2])> {
    let auto_pad = call.text("auto_pad", "NOTSET");
    let size = match call.attribute("output_shape") {
        Some(_) => pair(call, "output_shape", rank, 1)?,
        None if auto_pad.starts_with("SAME") => scaled,
        None => {
            let [top, left, bottom, right] = pads(call, rank)?;
            let size =
                [whole[0].saturating_sub(top + bottom), whole[1].saturating_sub(left + right)];
            return if size.contains(&0) {
                Err(call.lacks("pads"))
            } else {
                Ok(([top, left], size))
            };
        }
    };
    let before = |axis: usize| match whole[axis].saturating_sub(size[axis]) {
        total if auto_pad == "SAME_UPPER" => total / 2,
        total => total.div_ceil(2),
    };
    Ok(([0, 1].map(before), size))
}

/// `filter` with zeros between its taps, since the graph's transposed convolution has no dilation.
fn dilated(out: &mut Emitter, filter: TensorId, [down, across]: [usize; 2]) -> Result<TensorId> {
    if [down, across] == [1, 1] {
        return Ok(filter);
    }
    let shape = out.shape(filter);
    let apart = out.reshape(filter, &[shape[0], shape[1], 1, shape[2], 1, shape[3]])?;
    let after = vec![0, 0, down - 1, 0, across - 1, 0];
    let spaced =
        out.apply(Op::Pad(Pad { before: vec![0; 6], after, border: Border::Zero }), &[apart])?;
    let (rows, columns) = (shape[1] * down, shape[2] * across);
    let spaced = out.reshape(spaced, &[shape[0], rows, columns, shape[3]])?;
    let kept = [shape[0], rows + 1 - down, columns + 1 - across, shape[3]];
    out.slice_all(spaced, &kept.map(|count| (0, count, 1)))
}

/// A grouped filter of `[inputs, height, width, outputs of a group]` as a full one, with zeros
/// between the groups.
fn ungrouped(out: &mut Emitter, filter: TensorId, groups: i64) -> Result<TensorId> {
    let shape = out.shape(filter);
    let groups = usize::try_from(groups).ok().filter(|&n| n > 0 && shape[0].is_multiple_of(n));
    let groups = groups.ok_or_else(|| Error::new("its groups do not divide its channels"))?;
    if groups == 1 {
        return Ok(filter);
    }
    let apart =
        out.reshape(filter, &[groups, shape[0] / groups * shape[1] * shape[2], 1, shape[3]])?;
    let own =
        out.float_constant(&[groups, 1, groups, 1], |at| f32::from(at / groups == at % groups))?;
    let blocks = out.multiply(apart, own)?;
    out.reshape(blocks, &[shape[0], shape[1], shape[2], groups * shape[3]])
}
