//! Softmax, step for step in the fixed-point arithmetic of TensorFlow Lite Micro.
//!
//! Both forms divide by a row's sum after shifting out its leading zeros. The hardware's shift is
//! the same for a whole operation, so each row carries `2^zeros` as a factor instead.

use std::sync::Arc;

use super::{Builder, Map, Pointwise, Walk, scale};
use crate::ethosu::program::{Element, Elementwise, Function, Pooling, Table};
use crate::fixed_point::softmax::{exponentials8, exponentials16, multiplier16, reciprocals16};
use crate::ops::{Layer, PoolKind, Softmax};

/// The integer bits of an 8-bit row's sum of exponentials.
const SUM_INTEGER_BITS: u8 = 12;

pub(super) fn lower(builder: &mut Builder, softmax: &Softmax, layer: &Layer) {
    let shape = &layer.input().shape;
    let rows = [shape.elements() / shape.depth(), shape.depth()];
    let input = builder.input(0).raw();
    let input = builder.reshape(&input, &rows);
    let output = builder.output(0);
    let output = builder.reshape(&output, &rows);
    let differences = Pointwise::subtract(&input, &row_maxima(builder, &input));
    let step = layer.input().element.scale();
    match input.element {
        Element::I16 => wide(builder, differences, step, softmax.beta.0, &output),
        _ => narrow(builder, differences, step, softmax.beta.0, &output),
    }
}

fn narrow(builder: &mut Builder, differences: Pointwise, step: f64, beta: f32, output: &Map) {
    // A difference of -255 to 0 becomes an `i8` index by way of the zero point.
    let mut table = exponentials8(beta, step);
    table.reverse();
    let exponentials = builder.temporary(Element::I32, &output.shape());
    let lookup = differences.function(Function::Table(Table::Words(Arc::new(table))));
    builder.write(&exponentials.with_zero_point(i8::MAX.into()), lookup);

    let terms =
        Pointwise::binary(Elementwise::ShiftRight, &exponentials, i32::from(SUM_INTEGER_BITS));
    let terms = builder.compute(Element::I32, terms.natural());
    let (sums, factors) = sums_and_factors(builder, &terms);
    let fractions = builder.compute(Element::I32, Pointwise::multiply(&sums, &factors).shift(1));
    let reciprocals = reciprocal(builder, &fractions);

    let shares = builder.compute(Element::I32, multiply_q31(&exponentials, &column(&reciprocals)));
    let scaled = Pointwise::multiply(&shares, &column(&factors));
    let output_bits = 8 * output.element.bytes() as u8;
    builder.write(output, scaled.shift(SUM_INTEGER_BITS + 31 - output_bits).natural());
}

/// `1 / (2 * d)` for `d` from a half to 1, both as Q0.31, by three steps of Newton's method.
fn reciprocal(builder: &mut Builder, d: &Map) -> Map {
    const ONE: i32 = 1 << 29;
    let q2 = |real: f64| (real * f64::from(ONE)).round() as i32;
    let saturates = builder.native.saturation;
    let mut compute = |pass| builder.compute(Element::I32, pass);
    let slope = compute(Pointwise::multiply(d, q2(-32.0 / 17.0)).shift(31));
    let mut x = compute(Pointwise::add(&slope, q2(48.0 / 17.0)));
    for _ in 0..3 {
        let product = compute(multiply_q31(d, &x));
        let error = compute(Pointwise::subtract(ONE, &product));
        let correction = compute(multiply_q31(&x, &error));
        let correction = compute(Pointwise::multiply(&correction, 4));
        x = compute(Pointwise::add(&x, &correction));
    }
    if saturates {
        return compute(Pointwise::add(&x, &x));
    }
    // The reciprocal of a half is 2, which doubled must become the greatest 32-bit value.
    let x = compute(Pointwise::binary(Elementwise::Min, &x, 2 * ONE));
    let below = compute(Pointwise::binary(Elementwise::Min, &x, 2 * ONE - 1));
    compute(Pointwise::add(&below, &x))
}

fn wide(builder: &mut Builder, differences: Pointwise, step: f64, beta: f32, output: &Map) {
    let exponentials = builder.temporary(Element::I16, &output.shape());
    let lookup = differences
        .scale(scale::exact(multiplier16(beta, step)))
        .function(scale::interpolated(&exponentials16()));
    builder.write(&exponentials.with_zero_point(i16::MAX.into()), lookup);

    let (sums, factors) = sums_and_factors(builder, &exponentials);
    let one_to_two = Pointwise::multiply(&sums, &factors).shift(15).natural();
    let one_to_two = builder.compute(Element::I32, one_to_two);
    let lookup =
        Pointwise::subtract(&one_to_two, 3 << 15).function(scale::interpolated(&reciprocals16()));
    let reciprocals = builder.compute(Element::I16, lookup);

    let shares = Pointwise::multiply(&exponentials, &column(&reciprocals));
    let shares = builder.compute(Element::I32, shares);
    let scaled = multiply_q31(&shares, &column(&factors));
    builder.write(output, scaled.clamp(Some((0, i16::MAX.into()))));
}

/// `[rows, 1]`. Pooling works across columns, so each value is read as a pixel of its own.
fn row_maxima(builder: &mut Builder, rows: &Map) -> Map {
    if builder.native.reducing_pools {
        return builder.pool_lines(Pooling::Max, rows);
    }
    let [count, depth] = [rows.extent(0), rows.extent(1)];
    let pixels = builder.reshape(rows, &[1, count, depth, 1]);
    let maxima = builder.temporary(rows.element, &[1, count, 1, 1]);
    let walks = [Walk::POINT, Walk { size: depth, ..Walk::POINT }];
    builder.pool(PoolKind::Max, walks, &pixels, &maxima, None);
    column(&maxima)
}

/// Each row's sum, and 2 to the power of that sum's leading zeros. Both have the shape `[rows]`, so
/// that the rows fill the NPU's channel lanes.
fn sums_and_factors(builder: &mut Builder, terms: &Map) -> (Map, Map) {
    let sums = builder.temporary(Element::I32, &[terms.extent(0), 1]);
    builder.sum_depth(terms, &sums);
    let sums = builder.reshape(&sums, &[terms.extent(0)]);
    let zeros =
        builder.compute(Element::I32, Pointwise::unary(Elementwise::CountLeadingZeros, &sums));
    let factors =
        builder.compute(Element::I32, Pointwise::binary(Elementwise::ShiftLeft, 1, &zeros));
    (sums, factors)
}

fn multiply_q31(a: &Map, b: &Map) -> Pointwise {
    Pointwise::multiply(a, b).shift(31)
}

/// One value for each row, as `[rows, 1]`.
fn column(values: &Map) -> Map {
    values.reshaped(&[values.elements(), 1]).expect("it is dense")
}
