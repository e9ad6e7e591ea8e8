//! Spells matrix products, transposed convolutions and averages in the operators of Avior 0.1.0.

use avior_rt::kernels::tosa::{Average, Factor};

use super::stages::{filled, pointwise};
use crate::graph::{Builder, Editor, Patch, TensorId};
use crate::ops::integer::{
    IntegerAverage, IntegerConvolution, IntegerTransposeConv, OutputStage, Rescale,
};
use crate::ops::{
    Activation, Arithmetic, ArithmeticKind, Border, ConvolutionKind, Integer, NanMode, Op, Pad,
    Padding, Rearrange, Reduce, ReduceKind, Slice,
};
use crate::passes::pass;
use crate::tensor::DType::{self, I8, I16, I32};

pass!(pub EXPAND, "expand-as-first-release", Rule(expand));

/// The most weights in the filter of ones that stands for an average.
const MOST_ONES: usize = 1 << 20;

fn expand(graph: &Editor, index: usize) -> Option<Patch<'_>> {
    let (node, mut patch) = (&graph[index], Patch::new(graph));
    let Op::Integer(op) = &node.op else { return None };
    let result = match (op, &node.inputs[..]) {
        (Integer::Average(op), &[input]) => average(&mut patch, op, input),
        (Integer::Matmul(op), &[a, b]) if graph[a].ty.dtype() == I8 => {
            matmul(&mut patch, op.zero_points, a, b)
        }
        (Integer::TransposeConv(op), &[input, filter, bias]) => {
            transposed(&mut patch, op, [input, filter, bias])
        }
        _ => None,
    }?;
    patch.replace(node.outputs[0], result);
    Some(patch)
}

fn recentred(
    patch: &mut Patch,
    input: TensorId,
    zero_points: [i64; 2],
    dtype: DType,
) -> Option<TensorId> {
    patch
        .apply(Op::Integer(Integer::Rescale(Rescale::recentring(zero_points, dtype))), &[input])
        .ok()
}

/// A depthwise filter of ones, or with padding an average in `i16`.
fn average(patch: &mut Patch, op: &IntegerAverage, input: TensorId) -> Option<TensorId> {
    let (ty, [from, to], [height, width]) = (patch.ty(input).clone(), op.zero_points, op.size);
    let depth = ty.shape.depth();
    if op.padding != Padding::Valid || height * width * depth > MOST_ONES {
        let centred = recentred(patch, input, [from, 0], I16)?;
        let averages = patch.apply(Op::Pool(op.geometry()), &[centred]).ok()?;
        return recentred(patch, averages, [0, to], ty.dtype());
    }
    let Factor { multiplier, shift } = Average::reciprocal(height * width);
    let inputs = [
        input,
        filled(patch, I8, &[1, height, width, depth], 1),
        filled(patch, I32, &[depth], 0),
        filled(patch, I32, &[1], multiplier.into()),
        filled(patch, I8, &[1], shift.into()),
    ];
    let output = OutputStage { zero_point: to, ..Default::default() };
    let kind = ConvolutionKind::Depthwise;
    let op = IntegerConvolution { kind, stride: op.stride, output, ..pointwise([from, 0]) };
    patch.apply(Op::Integer(Integer::Convolution(op)), &inputs).ok()
}

/// Every product, and then their sums.
fn matmul(patch: &mut Patch, zero_points: [i64; 2], a: TensorId, b: TensorId) -> Option<TensorId> {
    let ([_, count, rows, depth], columns) = (patch.ty(a).shape.nhwc(), patch.ty(b).shape.depth());
    let b = patch.transposed(b, &[0, 2, 1]).ok()?;
    let a = recentred(patch, a, [zero_points[0], 0], I32)?;
    let b = recentred(patch, b, [zero_points[1], 0], I32)?;
    let a = patch.reshaped(a, &[count, rows, 1, depth]).ok()?;
    let b = patch.reshaped(b, &[count, 1, columns, depth]).ok()?;
    let multiply =
        Arithmetic { kind: ArithmeticKind::Multiply, activation: Activation::None, out: None };
    let products = patch.apply(Op::Arithmetic(multiply), &[a, b]).ok()?;
    let sum = Reduce { kind: ReduceKind::Sum, axis: 3, nan_mode: NanMode::Propagate };
    let sums = patch.apply(Op::Reduce(sum), &[products]).ok()?;
    patch.reshaped(sums, &[count, rows, columns]).ok()
}

/// An ordinary convolution of the spread-out input, with the filter reversed.
fn transposed(
    patch: &mut Patch,
    op: &IntegerTransposeConv,
    [input, filter, bias]: [TensorId; 3],
) -> Option<TensorId> {
    let taps = patch.ty(filter).shape.nhwc();
    let sides = [0, 1, 2, 3].map(|side| (taps[1 + side % 2] as i64 - 1 + op.margin[side]) as usize);
    let padding = if sides == [0; 4] { Padding::Valid } else { Padding::Explicit(sides) };
    let input = spread(patch, input, op.stride, op.input_zero_point)?;
    let filter =
        patch.apply(Op::Rearrange(Rearrange::Reverse { axes: vec![1, 2] }), &[filter]).ok()?;
    let op =
        IntegerConvolution { padding, ..pointwise([op.input_zero_point, op.filter_zero_point]) };
    patch.apply(Op::Integer(Integer::Convolution(op)), &[input, filter, bias]).ok()
}

/// The pixels of `input`, `stride` apart, with `zero` between them.
fn spread(patch: &mut Patch, input: TensorId, stride: [usize; 2], zero: i64) -> Option<TensorId> {
    if stride == [1, 1] {
        return Some(input);
    }
    let [batch, height, width, depth] = patch.ty(input).shape.nhwc();
    let cells = patch.reshaped(input, &[batch * height, 1, width, 1, depth]).ok()?;
    let after = vec![0, stride[0] - 1, 0, stride[1] - 1, 0];
    let pad = Pad { before: vec![0; 5], after, border: Border::Stored(zero) };
    let cells = patch.apply(Op::Pad(pad), &[cells]).ok()?;
    let whole =
        patch.reshaped(cells, &[batch, height * stride[0], width * stride[1], depth]).ok()?;
    let size = [batch, (height - 1) * stride[0] + 1, (width - 1) * stride[1] + 1, depth];
    let size = size.map(|extent| extent as i64).into();
    let slice = Slice { begin: vec![0; 4], size, step: None, shape: None };
    patch.apply(Op::Rearrange(Rearrange::Slice(slice)), &[whole]).ok()
}
