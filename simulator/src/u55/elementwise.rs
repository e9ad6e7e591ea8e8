//! Elementwise operations.

use avior_rt::npu::u55::ElementwiseMode as Mode;

use super::kernel::{Elementwise, Kernel, Operand, OperandScaling};
use crate::execute::output::{Output, scale};
use crate::execute::plane::broadcast;
use crate::stream::Scale;
use crate::violation::{Checked, require};

pub(super) fn run(
    kernel: &Kernel,
    operation: &Elementwise,
    first: Vec<i32>,
    second: Option<Vec<i32>>,
    output: &Output,
) -> Checked<Vec<i32>> {
    let second = match (&operation.second, second) {
        (Operand::Map { map, .. }, Some(values)) => broadcast(values, map.shape, kernel.ofm.shape),
        (Operand::Scalar(value), _) => vec![*value; first.len()],
        _ => vec![0; first.len()],
    };
    let (a, b) = if operation.swapped { (second, first) } else { (first, second) };
    let pairs = a.iter().zip(&b).map(|(&a, &b)| (i64::from(a), i64::from(b)));
    check_shifts(operation.mode, pairs.clone())?;

    let align = |(a, b)| align(a, b, operation.scaling, kernel.ifm.element.bytes);
    let shift_right =
        |(a, b)| scale(a, Scale { multiplier: 1, shift: b as u32 }, kernel.output.rounding);
    let mut stored = Vec::with_capacity(a.len());
    let out = &mut stored;
    match operation.mode {
        Mode::Mul => output.finish(pairs.map(|(a, b)| output.scale(a * b)), out),
        Mode::Add => output.finish(pairs.map(align).map(|(a, b)| output.scale(a + b)), out),
        Mode::Sub => output.finish(pairs.map(align).map(|(a, b)| output.scale(a - b)), out),
        Mode::Min => output.finish(pairs.map(|(a, b)| a.min(b)), out),
        Mode::Max => output.finish(pairs.map(|(a, b)| a.max(b)), out),
        Mode::LeakyRelu => {
            output.finish(pairs.map(|(a, _)| if a < 0 { output.scale(a) } else { a }), out)
        }
        Mode::Abs => output.finish(pairs.map(|(a, _)| output.scale(a.abs())), out),
        Mode::Clz => output.finish(pairs.map(|(a, _)| (a as i32).leading_zeros().into()), out),
        Mode::Shr => output.finish(pairs.map(shift_right), out),
        Mode::Shl => output.finish(pairs.map(|(a, b)| a << b), out),
    }
    Ok(stored)
}

/// Brings the operands of an add or subtract to a common scale.
#[inline]
fn align(a: i64, b: i64, scaling: OperandScaling, element_bytes: u32) -> (i64, i64) {
    let headroom = if element_bytes == 1 { 20 } else { 15 };
    let scaled = |value: i64, by: Scale, rounding| {
        scale(value << headroom, Scale { shift: by.shift + headroom, ..by }, rounding)
    };
    match scaling {
        OperandScaling::Both(for_a, for_b) => (a * i64::from(for_a), b * i64::from(for_b)),
        OperandScaling::OnlyA(by, rounding) => (scaled(a, by, rounding), b << (headroom - 1)),
        OperandScaling::OnlyB(by, rounding) => (a << (headroom - 1), scaled(b, by, rounding)),
    }
}

/// Refuses the shifts for which the hardware's result is not known.
fn check_shifts(mode: Mode, pairs: impl Iterator<Item = (i64, i64)>) -> Checked {
    if mode == Mode::Shr {
        for (_, b) in pairs {
            require!((0..64).contains(&b), Overflow, "a shift right by {b} is not modelled");
        }
    } else if mode == Mode::Shl {
        for (a, b) in pairs {
            let fits = (0..32).contains(&b) && i32::try_from(a << b).is_ok();
            require!(fits, Overflow, "{a} << {b} does not fit in 32 bits");
        }
    }
    Ok(())
}
