//! TOSA's integer operators. Its two ways to round are the hardware's own.

mod rescaled;
mod sums;
mod table;

use avior_rt::kernels::tosa::Factor;

pub(super) use self::table::append_wide_table;
use super::total::Finish;
use super::{Builder, Map, Pointwise, resize};
use crate::ethosu::program::{Activation, Element, Rounding, Scale};
use crate::ops::integer::{OutputStage, Rescale, factors};
use crate::ops::{Integer, Layer};
use crate::tensor::{DType, Operand};

pub(super) fn lower(builder: &mut Builder, op: &Integer, layer: &Layer) {
    match op {
        &Integer::Clamp { low, high } => {
            let (input, output) = (builder.input(0).raw(), builder.output(0).raw());
            builder
                .write(&output, Pointwise::identity(&input).clamp(Some((low as i32, high as i32))));
        }
        Integer::Average(op) => sums::average(builder, op, layer),
        Integer::Convolution(op) => sums::convolve(builder, op, layer),
        Integer::Matmul(op) => sums::matmul(builder, op, layer),
        Integer::Rescaled(op) => rescaled::lower(builder, op, layer),
        Integer::Resize(op) => resize::lower_integer(builder, op, finish_of(&op.output, layer, 1)),
        Integer::Sum(op) => sums::sum(builder, op, layer),
        Integer::TransposeConv(op) => sums::transposed(builder, op, layer),
        &Integer::Multiply { shift } => {
            let [a, b] = [0, 1].map(|index| builder.input(index).raw());
            let output = builder.output(0);
            builder.write(&output, Pointwise::multiply(&a, &b).shift(shift as u8).natural());
        }
        Integer::Rescale(op) => rescale(builder, op, layer),
        Integer::Table { .. } => table::lower(builder, &layer.operands[1]),
    }
}

fn scales(operands: &[Operand]) -> Vec<Scale> {
    let scale = |Factor { multiplier, shift }| match i64::from(multiplier) == 1 << shift {
        true => Scale::ONE,
        false => Scale { multiplier: multiplier as u32, shift },
    };
    factors(operands).into_iter().map(scale).collect()
}

fn finish(stage: &OutputStage, dtype: DType) -> (Rounding, Activation) {
    let [low, high] = stage.bounds(dtype.range());
    let clamp = (dtype.range() != (low..=high)).then_some((low as i32, high as i32));
    let rounding = if stage.rounds_twice { Rounding::Double } else { Rounding::Natural };
    (rounding, Activation { clamp, function: None })
}

/// The output stage of an operator that has one multiplier, or none, at `first`.
fn finish_of(stage: &OutputStage, layer: &Layer, first: usize) -> Finish {
    let (rounding, activation) = finish(stage, layer.output().dtype());
    Finish { scale: scales(&layer.operands[first..])[0], rounding, clamp: activation.clamp }
}

fn rescale(builder: &mut Builder, op: &Rescale, layer: &Layer) {
    let seen = |map: Map, is_unsigned: bool, zero_point: i64| {
        let element = if is_unsigned { Element::U8 } else { map.element };
        Map { element, zero_point: zero_point as i32, ..map }
    };
    let mut input = seen(builder.input(0), op.input_unsigned, op.input_zero_point);
    let output = seen(builder.output(0), op.output_unsigned, op.output.zero_point);
    let (rounding, activation) = finish(&op.output, layer.output().dtype());
    let mut scales = scales(&layer.operands[1..]);
    if scales.iter().all(|scale| *scale == scales[0]) {
        scales.truncate(1);
    }
    let is_narrow = input.element != Element::I32 && output.element != Element::I32;
    let finished = |pass: Pointwise| pass.finish(rounding, activation.clone());
    match scales[..] {
        [scale] if is_narrow => {
            return builder.write(&output, finished(Pointwise::identity(&input).scale(scale)));
        }
        [Scale::ONE] => return builder.write(&output, finished(Pointwise::add(&input, 0))),
        _ => {}
    }
    if input.element != Element::I32 {
        input = builder.compute(Element::I32, Pointwise::add(&input, 0));
    }
    if let [scale] = scales[..] {
        return builder.write(&output, finished(Pointwise::rescale_wide(&input, scale)));
    }
    builder.rescale_runs(&scales, &input, &output, finished);
}
