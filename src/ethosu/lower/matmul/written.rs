//! The steps of a product on a MAC array that convolves only with a weight stream: the NPU writes
//! the right side as such a stream, and convolves the left side with it.
//!
//! A byte of the stream holds a stored value `b` plus a constant, since `b - zero point` would need
//! nine bits. That adds a multiple of its own sum to each row's products. So the left side is
//! widened to 16 bits, and gains leading channels that hold minus that sum. Their weight is the
//! right side's zero point, coded as `b` is, which cancels the excess exactly.

use std::sync::Arc;

use crate::ethosu::codec::plain;
use crate::ethosu::generation::WrittenWeights;
use crate::ethosu::lower::total::Finish;
use crate::ethosu::lower::{Axis, Builder, Convolve, Map, Pointwise};
use crate::ethosu::program::{Element, Function, Kernel, Table, Weights};
use crate::tensor::Blob;

const SLAB: usize = WrittenWeights::SLAB;
const GROUP: usize = WrittenWeights::GROUP;
/// The most 8-bit values, less a zero point, whose sum fits 16 bits.
const TERMS_IN_A_SUM: usize = 128;

/// `depth` channels with those for the sums, in whole slabs.
pub fn widened_depth(depth: usize) -> usize {
    (depth + depth.div_ceil(TERMS_IN_A_SUM)).next_multiple_of(SLAB)
}

/// The stored value that becomes a weight of zero. As a zero point, it leaves no excess.
pub fn neutral_zero_point(element: Element) -> i32 {
    element.range().0 - i32::from(plain::LEAST_WEIGHT)
}

/// The feature map `[rows, columns, depth]` as the input of [`convolve`]. One of 16 bits gets no
/// sums, and so needs a right side with the [`neutral_zero_point`].
pub fn widen(builder: &mut Builder, left: &Map) -> Map {
    let depth = left.extent(2);
    let extra = widened_depth(depth) - depth;
    let wide = builder.temporary(Element::I16, &[left.extent(0), left.extent(1), extra + depth]);
    let (sums, values) = (wide.slice(2, 0, extra), wide.slice(2, extra, depth));
    if left.element == Element::I16 {
        builder.copy(left, &values);
        fill_like(builder, 0, &values, &sums, 2);
        return wide;
    }
    let weight = |at: usize| -i8::from(at % depth / TERMS_IN_A_SUM == at / depth) as u8;
    let weights = Blob::new(Vec::from_iter((0..extra * depth).map(weight)));
    let weights = Weights::ohwi(Some(weights), Element::I8, 0, [extra as u32, 1, 1, depth as u32]);
    let [input, sums] = [left, &sums].map(super::as_image);
    builder.convolve(&Convolve::unscaled(weights), &input, &sums);
    builder.write(&values, Pointwise::multiply(left, 1));
    wide
}

/// The 8-bit `[outputs, depth]` as the weights of [`convolve`]. Each core needs an output.
pub fn write_streams(builder: &mut Builder, format: WrittenWeights, right: &Map) -> Map {
    let (outputs, depth) = (right.extent(0), widened_depth(right.extent(1)));
    let values = bordered(builder, format, right);
    let streams = builder.temporary(right.element, &[format.bytes(outputs, depth)]);
    let weight = |index: i32| index as i16 + plain::LEAST_WEIGHT;
    let codes = Arc::new(std::array::from_fn(|index| plain::byte(weight(index as i32))));
    for (core, stream) in format.streams(outputs, depth).enumerate() {
        let (count, micro) = (format.padded_outputs(outputs, core), format.micro_depth);
        let [slabs, blocks, groups] = [depth / SLAB, count / micro, SLAB / GROUP];
        let own = values.stepped(0, core, count, format.cores as i64);
        let from = own.reshaped(&[blocks, micro, slabs, groups, GROUP]).expect("axes are split");
        let to = streams.slice(0, stream.start + plain::WEIGHTS_AT, count * depth);
        let to = to.reshaped(&[slabs, blocks, groups, micro, GROUP]).expect("it is dense");
        // The frame overwrites the first byte. With a group between them, that has been stored.
        for group in 0..groups {
            let [from, to] = [&from.permuted(&[2, 0, 3, 1, 4]), &to].map(|m| m.slice(2, group, 1));
            let coding = Function::Table(Table::Bytes(Arc::clone(&codes)));
            builder.write(&to, Pointwise::identity(&from).function(coding));
        }
        let first = weight(right.zero_point - right.element.range().0);
        let frame = plain::frame(first, count * depth).concat().into_iter().map(i32::from);
        let frame = builder.constant(right.element, &[2, plain::FRAME_BYTES], frame);
        let apart = Axis { extent: 2, stride: (plain::WEIGHTS_AT + count * depth) as i64 };
        let ends = streams.slice(0, stream.start, plain::FRAME_BYTES);
        builder.write(&ends.with_axes([apart, ends.axes[0]][..].into()), Pointwise::copy(&frame));
    }
    streams
}

/// The stored values of `right`, after columns of its zero point for the sums, and above rows
/// that become weights of zero.
fn bordered(builder: &mut Builder, format: WrittenWeights, right: &Map) -> Map {
    let [outputs, depth] = [right.extent(0), right.extent(1)];
    let (rows, columns) = (format.padded_outputs(outputs, 0) * format.cores, widened_depth(depth));
    let all = builder.temporary(right.element, &[rows, columns]);
    let real = all.slice(0, 0, outputs);
    let values = real.slice(1, columns - depth, depth);
    builder.copy(right, &values);
    fill_like(builder, right.zero_point, &values, &real.slice(1, 0, columns - depth), 1);
    let zero = neutral_zero_point(right.element);
    fill_like(builder, zero, &real, &all.slice(0, outputs, rows - outputs), 0);
    all
}

/// Stores `value` throughout `output` without a constant in flash, by multiplying `written` by
/// zero. Their shapes differ only along `axis`.
fn fill_like(builder: &mut Builder, value: i32, written: &Map, output: &Map, axis: usize) {
    for (start, count) in builder.chunks(output.extent(axis), written.extent(axis)) {
        let part = output.slice(axis, start, count).with_zero_point(value);
        builder.write(&part, Pointwise::multiply(&written.slice(axis, 0, count), 0));
    }
}

/// Stores the products of each pixel of `wide` with each row that `streams` was written from.
/// A 32-bit `output` takes no zero point or clamp.
pub fn convolve(builder: &mut Builder, wide: &Map, streams: &Map, finish: Finish, output: &Map) {
    let kernel = Kernel::Product { streams: streams.view(), scale: finish.scale };
    builder.emit(kernel, wide, output, finish.rounding, &finish.activation());
}
