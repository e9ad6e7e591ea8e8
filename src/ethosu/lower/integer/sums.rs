//! TOSA's operators that sum: convolutions, matrix products, averages and sums over axes.

use super::{finish, finish_of, scales};
use crate::ethosu::limits::EXTENT;
use crate::ethosu::lower::convolution::{self, weights};
use crate::ethosu::lower::matmul::as_image;
use crate::ethosu::lower::total::{self, Finish};
use crate::ethosu::lower::{Builder, Convolve, Map, Pointwise, Walk, long_sum, transpose_conv};
use crate::ethosu::program::{ChannelScale, Element, Rounding, Scale, Weights};
use crate::ops::integer::{
    IntegerAverage, IntegerConvolution, IntegerMatmul, IntegerSum, IntegerTransposeConv,
    OutputStage, with_typed_zero_points,
};
use crate::ops::{Layer, Padding, PoolKind};
use crate::tensor::{Blob, DType};
use avior_rt::kernels::tosa::{Average, Factor};

/// `weights` with the bias, factors and output stage of a convolution's `layer`.
fn finished(weights: Weights, stage: &OutputStage, layer: &Layer) -> Convolve {
    let (bias, output) = (&layer.operands[2], layer.output());
    let known = bias.contents.data().into_iter().flat_map(|data| bias.ty.dtype().integers(data));
    let scales = scales(&layer.operands[IntegerConvolution::FACTORS..]).into_iter().cycle();
    let channels = known.chain(std::iter::repeat(0)).zip(scales).take(output.shape.depth());
    let (rounding, activation) = finish(stage, output.dtype());
    Convolve {
        channels: channels.map(|(bias, scale)| ChannelScale { bias, scale }).collect(),
        wide_accumulators: layer.input().dtype() == DType::I16,
        rounding,
        activation,
        ..Convolve::unscaled(weights)
    }
}

/// The first operand and the result, with these zero points.
fn ends(builder: &mut Builder, [from, to]: [i64; 2]) -> [Map; 2] {
    [builder.input(0).with_zero_point(from as i32), builder.output(0).with_zero_point(to as i32)]
}

pub fn convolve(builder: &mut Builder, op: &IntegerConvolution, layer: &Layer) {
    let [from, to] = [op.input_zero_point as i32, op.output.zero_point as i32];
    let (input, border) = builder.input_within(0, |border| border == from);
    let maps = [input.with_zero_point(from), builder.output(0).with_zero_point(to)];
    let typed = with_typed_zero_points(layer, op.zero_points());
    convolution::lower_with(builder, &op.geometry(), &typed, (maps, border), |weights| {
        finished(weights, &op.output, layer)
    });
}

pub fn transposed(builder: &mut Builder, op: &IntegerTransposeConv, layer: &Layer) {
    let typed = with_typed_zero_points(layer, op.zero_points());
    let whole = finished(weights(&typed, layer.operands[1].ty.shape.nhwc()), &op.output, layer);
    let [input, output] = ends(builder, [op.input_zero_point, op.output.zero_point]);
    let crop = [-op.margin[0], -op.margin[1]];
    transpose_conv::spread(builder, &whole, op.stride, crop, &input, &output);
}

pub fn matmul(builder: &mut Builder, op: &IntegerMatmul, layer: &Layer) {
    let [left, output] = ends(builder, [op.zero_points[0], op.output.zero_point]);
    let (finish, b) = (finish_of(&op.output, layer, IntegerMatmul::FACTORS), &layer.operands[1]);
    let [_, count, depth, columns] = b.ty.shape.nhwc();
    if b.contents.is_constant() && left.element == Element::I8 {
        let (data, zero_point) = (b.contents.data().cloned(), op.zero_points[1] as i32);
        let mut first =
            Weights::ohwi(data, Element::I8, zero_point, [columns as u32, 1, 1, depth as u32]);
        (first.strides[0], first.strides[3]) = (1, columns as i64);
        for index in builder.repeat(count) {
            let weights = Weights { offset: (index * depth * columns) as i64, ..first.clone() };
            let [input, output] = [&left, &output].map(|map| as_image(&map.slice(0, index, 1)));
            builder.convolve(&finish.convolving(weights), &input, &output);
        }
        return;
    }
    let right = builder.input(1).with_zero_point(op.zero_points[1] as i32).permuted(&[0, 2, 1]);
    let right = builder.reshape(&right, &[count, columns, depth]);
    if left.element == Element::I8 {
        return builder.dot_rows(&left, &right, finish, &output);
    }
    if finish.clamp.is_none() && output.element != Element::I8 {
        return long_sum::multiply(builder, &left, &right, finish.scale, &output);
    }
    let unclamped = builder.temporary(Element::I16, &output.shape());
    long_sum::multiply(builder, &left, &right, finish.scale, &unclamped);
    builder.write(&output, Pointwise::identity(&unclamped).clamp(finish.clamp));
}

/// Weights of this shape that are all one.
fn ones(shape: [usize; 4]) -> Weights {
    let dense = Weights::ohwi(Some(Blob::new(vec![1])), Element::I8, 0, shape.map(|n| n as u32));
    Weights { strides: [0; 4], ..dense }
}

pub fn average(builder: &mut Builder, op: &IntegerAverage, layer: &Layer) {
    let walks = Walk::of(&op.geometry().window(&layer.input().shape));
    let [input, output] = ends(builder, op.zero_points);
    if op.padding != Padding::Valid {
        if builder.native.centred_averages || (input.zero_point, output.zero_point) == (0, 0) {
            return builder.pool(PoolKind::Average, walks, &input, &output, None);
        }
        let centred = builder.compute(Element::I16, Pointwise::identity(&input));
        let averages = builder.temporary(Element::I16, &output.shape());
        builder.pool(PoolKind::Average, walks, &centred, &averages, None);
        return builder.write(&output, Pointwise::identity(&averages));
    }
    let Factor { multiplier, shift } = Average::reciprocal(op.size[0] * op.size[1]);
    let scale = Scale { multiplier: multiplier as u32, shift };
    let finish = Finish { scale, rounding: Rounding::Natural, clamp: None };
    if builder.limits.pool_kernel.admits_either_way(op.size) {
        return total::sum_window(builder, &input, walks, finish, &output);
    }
    let convolve = finish.convolving(ones([input.extent(3), op.size[0], op.size[1], 1]));
    builder.convolve(&Convolve { depthwise: true, walks, ..convolve }, &input, &output);
}

pub fn sum(builder: &mut Builder, op: &IntegerSum, layer: &Layer) {
    let (shape, finish) = (&layer.input().shape, finish_of(&op.output, layer, 1));
    let [input, output] = ends(builder, [op.input_zero_point, op.output.zero_point]);
    let (count, reduced) = (op.count(shape), op.reduced(shape));
    let is_last = shape[op.axes[0]..].iter().product::<usize>() == count;
    if !is_last || input.zero_point == 0 || count > EXTENT {
        return total::sum_axes(builder, &input, &reduced, finish, &output);
    }
    // A reduce-sum takes no zero point, but a convolution does.
    let width = shape[..op.axes[0]].last().copied().unwrap_or(1);
    let input = builder.reshape(&input, &[1, output.elements() / width, width, count]);
    let output = builder.reshape(&output, &[1, output.elements() / width, width, 1]);
    builder.convolve(&finish.convolving(ones([1, 1, 1, count])), &input, &output);
}
