//! TOSA's RESIZE, whose weights have any unit and whose sums have an output stage of their own.

use super::{Blend, COLUMNS, ROWS, array, average, native};
use crate::ethosu::lower::total::Finish;
use crate::ethosu::lower::{Builder, Map, Pointwise};
use crate::ethosu::program::{Element, Elementwise, OperandScaling, Rounding, Scale};
use crate::ops::integer::IntegerResize;
use crate::tensor::DType;

/// Whether the weighted sum of four values of `dtype` fits the NPU's 32 bits.
pub fn sums_in_32_bits(op: &IntegerResize, dtype: DType) -> bool {
    !op.is_bilinear || (op.unit[0] * op.unit[1]) as i64 * dtype.range().start() >= i32::MIN.into()
}

pub fn lower_integer(builder: &mut Builder, op: &IntegerResize, mut finish: Finish) {
    let input = builder.input(0).raw();
    let [rows, columns] = [0, 1].map(|axis| {
        // A power of two that divides all weights moves to the result's shift, unless that would
        // change a second rounding.
        let positions = op.positions()[axis];
        let common = (positions.unit | positions.step | positions.offset).trailing_zeros();
        let spare = if op.output.rounds_twice { 0 } else { common.min(finish.scale.shift.into()) };
        finish.scale.shift -= spare as u8;
        Blend::at(positions, op.is_bilinear, [input.extent(axis + 1), op.size[axis]], spare)
    });
    if !op.is_bilinear {
        return average(builder, rows, columns);
    }
    let output = builder.output(0).with_zero_point(op.output.zero_point as i32);
    let Scale { multiplier, shift } = finish.scale;
    // The sampler can only divide by the units, and rounds once.
    let is_average = i128::from(multiplier) * i128::from(rows.unit * columns.unit) == 1 << shift
        && (finish.rounding == Rounding::Natural || shift <= 31)
        && (output.element, output.zero_point) == (input.element, 0);
    if is_average
        && native::resize(builder, [&rows, &columns], [&input, &output], true, finish.clamp)
            .is_some()
    {
        return;
    }
    let fits = i64::from(input.element.range().0) * columns.unit >= i16::MIN.into();
    let element = if fits && output.element != Element::I32 { Element::I16 } else { Element::I32 };
    let mut shape = output.shape();
    shape[ROWS] = input.extent(ROWS);
    let wide = builder.temporary(element, &shape);
    let input = match element {
        Element::I32 => builder.compute(element, Pointwise::add(&input, 0)),
        _ => input,
    };
    blend(builder, &columns, COLUMNS, &input, Finish::UNSCALED, &wide);
    blend(builder, &rows, ROWS, &wide, finish, &output);
}

fn blend(
    builder: &mut Builder,
    blend: &Blend,
    axis: usize,
    input: &Map,
    finish: Finish,
    output: &Map,
) {
    let phases = blend.phases();
    for phase in &phases[builder.repeat(phases.len())] {
        let [low, high] = phase.sources(input, axis);
        let [a, b] = [blend.unit - phase.weight(), phase.weight()].map(|weight| weight as u16);
        if array::on_the_array(builder, (phase, axis), [a, b], finish, [input, output]).is_some() {
            continue;
        }
        let pass = if input.element == Element::I32 {
            let [low, high] = [(low, a), (high, b)].map(|(map, weight)| {
                builder.compute(Element::I32, Pointwise::multiply(&map, i32::from(weight)))
            });
            match Pointwise::add(&low, &high) {
                sum if finish.scale == Scale::ONE => sum,
                sum => Pointwise::rescale_wide(&builder.compute(Element::I32, sum), finish.scale),
            }
        } else {
            let add = Elementwise::Add(OperandScaling::Factors { a, b });
            Pointwise::binary(add, &low, &high).scale(finish.scale)
        };
        builder
            .write(&phase.target(output, axis), pass.finish(finish.rounding, finish.activation()));
    }
}
