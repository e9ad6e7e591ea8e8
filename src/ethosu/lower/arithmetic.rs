//! Add, subtract and multiply.

use super::{Builder, Input, Pointwise, clamp, scale};
use crate::ethosu::program::{Elementwise, OperandScaling, Scale};
use crate::graph::{DType, Layer};
use crate::ops::{Arithmetic, ArithmeticKind};
use crate::quant::Multiplier;
use crate::quant::scaling::{SumScaling, product};

pub(super) fn lower(builder: &mut Builder, arithmetic: &Arithmetic, layer: &Layer) {
    let [left, right] = [0, 1].map(|index| &layer.operands[index].ty.element);
    let out = &layer.output().element;
    let (scaling, scale) = match (out.dtype, arithmetic.kind) {
        (DType::I32, _) => (OperandScaling::NONE, Scale::ONE),
        (_, ArithmeticKind::Multiply) => {
            (OperandScaling::NONE, scale::exact(product(left, right, out)))
        }
        _ => sum_scales(SumScaling::new(left, right, out), left.scale() <= right.scale()),
    };
    let mode = match arithmetic.kind {
        ArithmeticKind::Add => Elementwise::Add(scaling),
        ArithmeticKind::Subtract => Elementwise::Subtract(scaling),
        ArithmeticKind::Multiply => Elementwise::Multiply,
    };
    let (a, b) = match [0, 1].map(|index| scalar(layer, index)) {
        [_, Some(b)] => (operand(builder, layer, 0), b),
        [Some(a), None] => (a, operand(builder, layer, 1)),
        [None, None] => (operand(builder, layer, 0), operand(builder, layer, 1)),
    };
    let output = builder.output(0);
    let pass = Pointwise::binary(mode, a, b).scale(scale);
    builder.write(&output, pass.clamp(clamp(arithmetic.activation, layer)));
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

fn operand(builder: &mut Builder, layer: &Layer, index: usize) -> Input {
    Input::Map(builder.input(index).with_zero_point(zero_point(layer, index)))
}

/// Operand `index` if it is one known number, which needs no memory.
fn scalar(layer: &Layer, index: usize) -> Option<Input> {
    let operand = &layer.operands[index];
    let data = operand.contents.data().filter(|_| operand.ty.shape.elements() == 1)?;
    let value = operand.ty.dtype().integers(data).next()? as i32;
    Some(Input::Scalar { value, zero_point: zero_point(layer, index) })
}

/// The kernels work on stored `i32` values, whatever their quantization.
fn zero_point(layer: &Layer, index: usize) -> i32 {
    let element = &layer.operands[index].ty.element;
    if element.dtype == DType::I32 { 0 } else { element.zero_point() as i32 }
}
