//! Products of matrices, and dense layers whose weights or bias are computed at run time.
//!
//! Where the NPU convolves only with a weight stream, it writes one matrix as such a stream if that
//! pays. Otherwise each row of one matrix is multiplied elementwise with all rows of the other, and
//! the products are summed.

pub(super) mod array;
pub(super) mod bytes;
pub(super) mod effort;
pub(super) mod written;

use self::array::Plan;
use self::effort::Effort;
use super::convolution::{rescaled, weights};
use super::total::{Finish, sum_rows};
use super::{Builder, Convolve, Map, Pointwise, long_sum, scale};
use crate::ethosu::limits::PIECES;
use crate::ethosu::program::{ChannelScale, Element, Weights};
use crate::fixed_point::scaling;
use crate::ops::{Dense, Layer, Matmul};
use crate::tensor::DType;

/// Matrices of a batch are multiplied together while their 32-bit products are at most this many.
const PRODUCTS_AT_ONCE: usize = 4096;

/// To spare memory, a frugal product may take two operations for each of this many rows, or for
/// more of the right side.
const FRUGAL_ROWS: usize = 16;

pub(super) fn lower(builder: &mut Builder, op: &Matmul, layer: &Layer) {
    let [a, b] = [0, 1].map(|index| &layer.operands[index].ty.element);
    let multiplier = scaling::matrix_product(a, b, &layer.output().element);
    let shape = &layer.output().shape;
    let (stack, &[rows, columns]) = shape.split_last_chunk().expect("it holds matrices");
    let count = stack.iter().product();
    let output = builder.output(0);
    let output = builder.reshape(&output, &[count, rows, columns]);
    let left = operand(builder, op, 0, stack);

    if layer.operands[1].contents.is_constant() && b.dtype == DType::I8 {
        let channels = vec![ChannelScale { bias: 0, scale: scale::exact(multiplier) }; columns];
        let matrices = constant_matrices(op, layer, stack);
        let is_shared = layer.operands[1].ty.shape.elements() == columns * op.inner(layer);
        for (start, count) in builder.chunks(count, if is_shared { count } else { 1 }) {
            let [input, output] = [&left, &output].map(|map| as_image(&map.slice(0, start, count)));
            let unscaled = Convolve::unscaled(matrices(start));
            let convolve = Convolve { channels: channels.clone().into(), ..unscaled };
            builder.convolve(&convolve, &input, &output);
        }
        return;
    }
    let right = operand(builder, op, 1, stack);
    if a.dtype == DType::I16 {
        return long_sum::multiply(builder, &left, &right, scale::reduced(multiplier), &output);
    }
    let finish = Finish { scale: scale::exact(multiplier), ..Finish::UNSCALED };
    builder.dot_rows(&left, &right, finish, &output);
}

pub(super) fn lower_dense(builder: &mut Builder, dense: &Dense, layer: &Layer) {
    let filter = &layer.operands[1];
    let (units, features) = (filter.ty.shape[0], filter.ty.shape[1]);
    let rows = layer.output().shape.elements() / units;
    let convolve = rescaled(layer, weights(layer, [units, 1, 1, features]), dense.activation);
    let (input, output) = (builder.input(0), builder.output(0));
    let input = builder.reshape(&input, &[1, rows, features]);
    let output = builder.reshape(&output, &[1, 1, rows, units]);

    let scale = convolve.channels[0].scale;
    if layer.operands.len() == 2 && convolve.channels.iter().all(|channel| channel.scale == scale) {
        let right = builder.input(1);
        let right = builder.reshape(&right, &[1, units, features]);
        let finish =
            Finish { scale, rounding: convolve.rounding, clamp: convolve.activation.clamp };
        let output = builder.reshape(&output, &[1, rows, units]);
        return builder.dot_rows(&input, &right, finish, &output);
    }
    let mut sums = builder.temporary(Element::I32, &[1, rows, units]);
    if filter.contents.is_constant() {
        let [input, sums] = [&input, &sums].map(as_image);
        builder.convolve(&Convolve::unscaled(convolve.weights.clone()), &input, &sums);
    } else {
        let right = builder.input(1);
        let right = builder.reshape(&right, &[1, units, features]);
        builder.dot_rows(&input, &right, Finish::UNSCALED, &sums);
    }
    if layer.operands.len() > 2 {
        let bias = builder.input(2).raw();
        let bias = builder.reshape(&bias, &[units]);
        sums = builder.compute(Element::I32, Pointwise::add(&sums, &bias));
    }
    builder.rescale_channels(&convolve, &as_image(&sums), &output);
}

/// `[matrices, rows, columns]` as NHWC.
pub(super) fn as_image(map: &Map) -> Map {
    map.broadcast_to(&[&[1], &map.shape()[..]].concat())
}

/// Operand `side` as `[matrices, the axis that is kept, the axis that is summed]`.
fn operand(builder: &mut Builder, op: &Matmul, side: usize, stack: &[usize]) -> Map {
    let map = builder.input(side);
    let axes = op.axes(side, &map.shape());
    let order: Vec<_> = (0..map.rank() - 2).chain(axes).collect();
    let matrix = axes.map(|axis| map.extent(axis));
    let all = map.permuted(&order).broadcast_to(&[stack, &matrix].concat());
    builder.reshape(&all, &[stack.iter().product(), matrix[0], matrix[1]])
}

/// For each matrix of the result, the constant right side as weights.
fn constant_matrices(op: &Matmul, layer: &Layer, stack: &[usize]) -> impl Fn(usize) -> Weights {
    let shape = &layer.operands[1].ty.shape;
    let [kept, summed] = op.axes(1, shape);
    let mut first = weights(layer, [shape[kept], 1, 1, shape[summed]]);
    if summed < kept {
        (first.strides[0], first.strides[3]) = (1, shape[kept] as i64);
    }
    move |mut index| {
        let (mut offset, mut step) = (0, shape[kept] * shape[summed]);
        for (&all, &own) in stack.iter().rev().zip(shape.iter().rev().skip(2)) {
            offset += index % all % own * step;
            (index, step) = (index / all, step * own);
        }
        Weights { offset: offset as i64, ..first.clone() }
    }
}

/// How many `matrices` are multiplied together, in `passes` of so many `products` each.
fn matrices_at_once(matrices: usize, products: usize, passes: usize) -> usize {
    let for_length = matrices.div_ceil((PIECES / 4 / passes).max(1));
    (PRODUCTS_AT_ONCE / products).max(for_length)
}

impl Builder<'_> {
    /// From `[matrices, m, k]` and `[matrices, n, k]` to `[matrices, m, n]`.
    pub(super) fn dot_rows(&mut self, left: &Map, right: &Map, finish: Finish, output: &Map) {
        if self.multiplies_matrices(left.extent(2)) {
            return self.multiply_matrices(left, right, finish, output);
        }
        if [left, right].iter().all(|map| map.element.bytes() == 1)
            && let Some(plan) = Plan::choose(self, left, right, Effort::default())
        {
            return plan.multiply(self, left, right, finish, output);
        }
        // Each row of the second side takes two operations, and the first side's products memory.
        let [rows, columns, depth] = [left.extent(1), right.extent(1), left.extent(2)];
        let [fewer, more] = [rows.min(columns), rows.max(columns)];
        let is_far_larger = columns > rows && (columns - rows) * depth > PRODUCTS_AT_ONCE / 8;
        let spares_memory = self.frugal
            && (2 * fewer < more && more <= FRUGAL_ROWS || is_far_larger && more <= PIECES / 4);
        match rows == if spares_memory { fewer } else { more } {
            true => self.dot_elementwise(left, right, finish, output),
            false => self.dot_elementwise(right, left, finish, &output.permuted(&[0, 2, 1])),
        }
    }

    fn dot_elementwise(&mut self, left: &Map, right: &Map, finish: Finish, output: &Map) {
        let (matrices, columns) = (left.extent(0), right.extent(1));
        let together = matrices_at_once(matrices, left.elements() / matrices, columns);
        for (start, count) in self.chunks(matrices, together) {
            let [left, right, output] = [left, right, output].map(|map| map.slice(0, start, count));
            self.repeat_alike(columns, |builder, column| {
                let pass = Pointwise::multiply(&left, &right.slice(1, column, 1));
                let products = builder.compute(Element::I32, pass);
                sum_rows(builder, &products, finish, &output.slice(2, column, 1));
            });
        }
    }
}
