//! TOSA's integer operators. Its two ways to round are the hardware's own.

use std::sync::Arc;

use avior_rt::kernels::tosa::Factor;

use super::{Builder, Convolve, Map, Pointwise, convolution};
use crate::ethosu::program::{Activation, ChannelScale, Element, Function, Rounding, Scale, Table};
use crate::ops::integer::{IntegerConvolution, OutputStage, Rescale, factors};
use crate::ops::{Integer, Layer};
use crate::tensor::{DType, Operand};

pub(super) fn lower(builder: &mut Builder, op: &Integer, layer: &Layer) {
    match op {
        &Integer::Clamp { low, high } => {
            let (input, output) = (builder.input(0).raw(), builder.output(0).raw());
            builder
                .write(&output, Pointwise::identity(&input).clamp(Some((low as i32, high as i32))));
        }
        Integer::Convolution(op) => convolve(builder, op, layer),
        &Integer::Multiply { shift } => {
            let [a, b] = [0, 1].map(|index| builder.input(index).raw());
            let output = builder.output(0);
            builder.write(&output, Pointwise::multiply(&a, &b).shift(shift as u8).natural());
        }
        Integer::Rescale(op) => rescale(builder, op, layer),
        Integer::Table { .. } => look_up(builder, &layer.operands[1]),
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

fn convolve(builder: &mut Builder, op: &IntegerConvolution, layer: &Layer) {
    let (bias, output) = (&layer.operands[2], layer.output());
    let known = bias.contents.data().into_iter().flat_map(|data| bias.ty.dtype().integers(data));
    let scales = scales(&layer.operands[IntegerConvolution::FACTORS..]).into_iter().cycle();
    let channels = known.chain(std::iter::repeat(0)).zip(scales).take(output.shape.depth());
    let (rounding, activation) = finish(&op.output, output.dtype());
    let [from, to] = [op.input_zero_point as i32, op.output.zero_point as i32];
    let (input, border) = builder.input_within(0, |border| border == from);
    let maps = [input.with_zero_point(from), builder.output(0).with_zero_point(to)];
    convolution::lower_with(
        builder,
        &op.geometry(),
        &op.with_typed_zero_points(layer),
        (maps, border),
        |weights| Convolve {
            channels: channels.map(|(bias, scale)| ChannelScale { bias, scale }).collect(),
            wide_accumulators: layer.input().dtype() == DType::I16,
            rounding,
            activation,
            ..Convolve::unscaled(weights)
        },
    );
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

fn look_up(builder: &mut Builder, table: &Operand) {
    let known = table.contents.data().into_iter().flat_map(|data| table.ty.dtype().integers(data));
    let entries: Vec<_> = known.chain(std::iter::repeat(0)).take(table.ty.shape[0]).collect();
    let (input, output) = (builder.input(0).raw(), builder.output(0).raw());
    let through = |table| Pointwise::identity(&input).function(Function::Table(table));
    if input.element == Element::I8 {
        let bytes = Arc::new(std::array::from_fn(|index| entries[index] as u8));
        return builder.write(&output, through(Table::Bytes(bytes)));
    }
    // The hardware rounds the fraction bits away, so each term takes a table of its own.
    let mut term = |entry: &dyn Fn(usize) -> u32| {
        let table = Table::Interpolated(Arc::new(std::array::from_fn(entry)));
        builder.compute(Element::I16, through(table))
    };
    let base = term(&|index| (entries[index] as u16).into());
    let slope = term(&|index| ((entries[index + 1] - entries[index]) as u16).into());
    let fraction = term(&|_| 128 << 16);
    let whole = builder.compute(Element::I32, Pointwise::multiply(&base, 128));
    let part = builder.compute(Element::I32, Pointwise::multiply(&slope, &fraction));
    builder.write(&output, Pointwise::add(&whole, &part));
}
