//! Softmax, step for step in the fixed-point arithmetic of TensorFlow Lite Micro.
//!
//! Both forms divide by a row's sum after shifting out its leading zeros. The hardware's shift is
//! the same for a whole operation, so each row carries `2^zeros` as a factor instead.

use std::sync::Arc;

use avior_rt::kernels::fixed_point::rounding_shift;

use super::total::Finish;
use super::{Builder, Map, Pointwise, Walk, scale};
use crate::ethosu::program::{Element, Elementwise, Function, Pooling, Table};
use crate::fixed_point::softmax::{exponentials8, exponentials16, multiplier16, reciprocals16};
use crate::ops::{Layer, PoolKind, Softmax};
use crate::tensor::Shape;

/// The integer bits of an 8-bit row's sum of exponentials.
const SUM_INTEGER_BITS: u8 = 12;

/// With fewer values, more operations cost more flash than they save in time or memory.
const LEAST_VALUES: usize = 2048;
/// From this many values on, a second table of 1 KiB saves a pass over them.
const VALUES_FOR_A_TABLE: usize = 16 * 1024;
/// The scheduler cuts a map into stripes, for which it needs about this height.
const STRIPED_HEIGHT: usize = 16;

pub(super) fn lower(builder: &mut Builder, softmax: &Softmax, layer: &Layer) {
    let shape = in_stripes(&layer.input().shape);
    let (input, output) = (builder.input(0).raw(), builder.output(0));
    let [input, output] = [input, output].map(|map| builder.reshape(&map, &shape));
    if shape[0] > 1 {
        [&input, &output].into_iter().for_each(|map| builder.take_rows_from(map));
    }
    let differences = Pointwise::subtract(&input, &row_maxima(builder, &input));
    let step = layer.input().element.scale();
    match input.element {
        Element::I16 => wide(builder, differences, step, softmax.beta.0, &output),
        _ => narrow(builder, differences, step, softmax.beta.0, &output),
    }
}

/// `[height, width, depth]` for `shape`. Its rows are independent, so they are dealt out over a
/// height that the scheduler can cut, whichever axes they come from.
fn in_stripes(shape: &Shape) -> [usize; 3] {
    let ([.., own, depth], elements) = (shape.nhwc(), shape.elements());
    let rows = elements / depth;
    let suits = |&width: &usize| rows.is_multiple_of(width) && rows / width >= STRIPED_HEIGHT;
    let width = match elements < LEAST_VALUES {
        true => rows,
        false => [own, 4, 3, 2].into_iter().find(suits).unwrap_or(1),
    };
    [rows / width, width, depth]
}

fn narrow(builder: &mut Builder, differences: Pointwise, step: f64, beta: f32, output: &Map) {
    // A difference of -255 to 0 becomes an `i8` index by way of the zero point.
    let mut table = exponentials8(beta, step);
    table.reverse();
    let look_up = |builder: &mut Builder, table: [i32; 256]| {
        let entries = builder.temporary(Element::I32, &output.shape());
        let lookup = differences.clone().function(Function::Table(Table::Words(Arc::new(table))));
        builder.write(&entries.with_zero_point(i8::MAX.into()), lookup);
        entries
    };
    // Exponentials that are looked up again need not be whole while their sums are inverted.
    let (mut kept, has_rows) = (None, output.extent(0) > 1);
    let terms = if has_rows && output.elements() >= VALUES_FOR_A_TABLE {
        look_up(builder, table.map(|entry| rounding_shift(entry, SUM_INTEGER_BITS.into())))
    } else {
        let exponentials = look_up(builder, table);
        let terms =
            Pointwise::binary(Elementwise::ShiftRight, &exponentials, i32::from(SUM_INTEGER_BITS));
        kept = Some(exponentials).filter(|_| !(has_rows && builder.frugal));
        builder.compute(Element::I32, terms.natural())
    };
    let (sums, factors) = sums_and_factors(builder, &terms);
    let fractions = builder.compute(Element::I32, Pointwise::multiply(&sums, &factors).shift(1));
    let reciprocals = reciprocal(builder, &fractions);

    let exponentials = kept.unwrap_or_else(|| look_up(builder, table));
    let shares =
        builder.compute(Element::I32, multiply_q31(&exponentials, &for_rows(&reciprocals, output)));
    let scaled = Pointwise::multiply(&shares, &for_rows(&factors, output));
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

    let shares = Pointwise::multiply(&exponentials, &for_rows(&reciprocals, output));
    let shares = builder.compute(Element::I32, shares);
    let scaled = multiply_q31(&shares, &for_rows(&factors, output));
    builder.write(output, scaled.clamp(Some((0, i16::MAX.into()))));
}

/// The greatest value of each row of `input`. Pooling works across columns, so a row is read as
/// pixels: of several values each while it is long, and then of one.
fn row_maxima(builder: &mut Builder, input: &Map) -> Map {
    let (count, depth) = (input.extent(0) * input.extent(1), input.extent(2));
    let mut rows = builder.reshape(input, &[count, depth]);
    if builder.native.reducing_pools {
        return for_rows(&builder.pool_lines(Pooling::Max, &rows), input);
    }
    // The MAC array takes eight channels at once, and the last pool a step for each of them.
    let lanes = if depth < 32 { 4 } else { 8 };
    if input.elements() >= LEAST_VALUES && depth >= 3 * lanes {
        let mut maxima = lane_maxima(builder, &rows.slice(1, 0, depth - depth % lanes), lanes);
        if depth % lanes > 0 {
            let rest =
                Pointwise::binary(Elementwise::Max, &maxima, &rows.slice(1, depth - lanes, lanes));
            maxima = builder.compute(rows.element, rest);
        }
        rows = maxima;
    }
    for_rows(&lane_maxima(builder, &rows, 1), input)
}

/// From `[rows, a multiple of lanes]` to `[rows, lanes]`.
fn lane_maxima(builder: &mut Builder, rows: &Map, lanes: usize) -> Map {
    let [count, size] = [rows.extent(0), rows.extent(1) / lanes];
    let pixels = builder.reshape(rows, &[1, count, size, lanes]);
    let maxima = builder.temporary(rows.element, &[1, count, 1, lanes]);
    builder.pool(
        PoolKind::Max,
        [Walk::POINT, Walk { size, ..Walk::POINT }],
        &pixels,
        &maxima,
        None,
    );
    builder.reshape(&maxima, &[count, lanes])
}

/// Each row's sum, and 2 to the power of that sum's leading zeros. Both have the shape `[rows]`, so
/// that the rows fill the NPU's channel lanes.
fn sums_and_factors(builder: &mut Builder, terms: &Map) -> (Map, Map) {
    let sums = builder.temporary(Element::I32, &[terms.extent(0), terms.extent(1), 1]);
    builder.sum_channels(terms, Finish::UNSCALED, &sums);
    let sums = builder.reshape(&sums, &[sums.elements()]);
    let zeros =
        builder.compute(Element::I32, Pointwise::unary(Elementwise::CountLeadingZeros, &sums));
    let factors =
        builder.compute(Element::I32, Pointwise::binary(Elementwise::ShiftLeft, 1, &zeros));
    (sums, factors)
}

fn multiply_q31(a: &Map, b: &Map) -> Pointwise {
    Pointwise::multiply(a, b).shift(31)
}

/// One value for each row of `rows`, so that it broadcasts along that row.
fn for_rows(values: &Map, rows: &Map) -> Map {
    values.reshaped(&[rows.extent(0), rows.extent(1), 1]).expect("it is dense")
}
