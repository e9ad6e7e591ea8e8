//! Add, subtract and multiply.

use super::total::Finish;
use super::{Builder, Input, Map, Pointwise, clamp, scale};
use crate::ethosu::program::{Element, Elementwise, OperandScaling, Rounding, Scale};
use crate::fixed_point::Multiplier;
use crate::fixed_point::scaling::{SumScaling, product, requantize};
use crate::ops::{Arithmetic, ArithmeticKind, Layer, per_axis};
use crate::tensor::{self, DType};

/// An operation has one scale for each operand, so each pair of scales takes its own.
pub(super) fn lower(builder: &mut Builder, arithmetic: &Arithmetic, layer: &Layer) {
    let inputs = operands(builder, layer);
    let (output, axes) = (builder.output(0), per_axis::varying_axes(layer));
    for index in builder.repeat(per_axis::part_count(layer)) {
        let part = per_axis::part(layer, index);
        let cut = |map: &Map| {
            part.axes_within(&axes, output.rank(), &map.shape())
                .fold(map.clone(), |map, (axis, index)| map.slice(axis, index, 1))
        };
        let operands = [0, 1].map(|side| {
            let zero_point = part.operands[side].zero_point() as i32;
            match &inputs[side] {
                Input::Map(map) => Input::Map(cut(map).with_zero_point(zero_point)),
                &Input::Scalar { value, .. } => Input::Scalar { value, zero_point },
            }
        });
        let lower = if arithmetic.is_wide(layer) { wide } else { in_one_pass };
        lower(builder, arithmetic, layer, &part.operands, operands, &cut(&output));
    }
}

fn in_one_pass(
    builder: &mut Builder,
    arithmetic: &Arithmetic,
    layer: &Layer,
    [left, right]: &[tensor::Element; 2],
    [a, b]: [Input; 2],
    output: &Map,
) {
    let out = &layer.output().element;
    let (scaling, scale) = match (out.dtype, arithmetic.kind) {
        (DType::I32, _) => (OperandScaling::NONE, Scale::ONE),
        (_, ArithmeticKind::Multiply) => {
            (OperandScaling::NONE, scale::exact(product(left, right, out)))
        }
        _ => sum_scales(SumScaling::new(left, right, out), left.scale() <= right.scale()),
    };
    let pass = Pointwise::binary(mode(arithmetic, scaling), a, b).scale(scale);
    builder.write(output, pass.clamp(clamp(arithmetic.activation, layer)));
}

/// The hardware gives 32-bit data neither zero points nor multipliers, so each is a pass.
fn wide(
    builder: &mut Builder,
    arithmetic: &Arithmetic,
    layer: &Layer,
    elements: &[tensor::Element; 2],
    operands: [Input; 2],
    output: &Map,
) {
    let (out, multiplies) = (&layer.output().element, arithmetic.kind == ArithmeticKind::Multiply);
    let [a, b] = [0, 1].map(|side| {
        let mut map = match &operands[side] {
            Input::Map(map) => map.raw(),
            &Input::Scalar { value, .. } => builder.constant(Element::I32, &[], [value]),
        };
        let zero_point = elements[side].zero_point() as i32;
        if zero_point != 0 {
            map = builder.compute(Element::I32, Pointwise::subtract(&map, zero_point));
        }
        if !multiplies && elements[side].scale() != out.scale() {
            let scale = scale::exact(requantize(&elements[side], out));
            map = builder.compute(Element::I32, Pointwise::rescale_wide(&map, scale).natural());
        }
        map
    });
    let pass = Pointwise::binary(mode(arithmetic, OperandScaling::NONE), &a, &b);
    let (result, clamp) =
        (builder.compute(Element::I32, pass), clamp(arithmetic.activation, layer));
    if !multiplies {
        return builder
            .write(&output.raw(), Pointwise::add(&result, output.zero_point).clamp(clamp));
    }
    let scale = scale::exact(product(&elements[0], &elements[1], out));
    builder.finish_sums(&result, Finish { scale, rounding: Rounding::Natural, clamp }, output);
}

fn mode(arithmetic: &Arithmetic, scaling: OperandScaling) -> Elementwise {
    match arithmetic.kind {
        ArithmeticKind::Add => Elementwise::Add(scaling),
        ArithmeticKind::Subtract => Elementwise::Subtract(scaling),
        ArithmeticKind::Multiply => Elementwise::Multiply,
    }
}

/// The operand with the larger scale is halved, which the hardware does by itself.
fn sum_scales(sum: SumScaling, left_is_finer: bool) -> (OperandScaling, Scale) {
    let finer = if left_is_finer { sum.left } else { sum.right };
    let finer =
        scale::exact(Multiplier { exponent: finer.exponent + sum.headroom as i32, ..finer });
    let scaling =
        if left_is_finer { OperandScaling::ScaleA(finer) } else { OperandScaling::ScaleB(finer) };
    (scaling, scale::exact(sum.output))
}

/// The first two operands: one as a number if it is one, and at least one as a map.
pub(super) fn operands(builder: &mut Builder, layer: &Layer) -> [Input; 2] {
    match [0, 1].map(|index| scalar(layer, index)) {
        [_, Some(b)] => [Input::Map(builder.input(0)), b],
        [Some(a), None] => [a, Input::Map(builder.input(1))],
        [None, None] => [0, 1].map(|index| Input::Map(builder.input(index))),
    }
}

/// Operand `index` if it is one known number, which needs no memory.
fn scalar(layer: &Layer, index: usize) -> Option<Input> {
    let operand = &layer.operands[index];
    let data = operand.contents.data().filter(|_| operand.ty.shape.elements() == 1)?;
    Some((operand.ty.dtype().integers(data).next()? as i32).into())
}
