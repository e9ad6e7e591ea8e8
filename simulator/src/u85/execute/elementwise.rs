//! Elementwise operations, up to the output stage.

use avior_rt::npu::u85::ElementwiseMode as Mode;

use crate::execute::output::scale;
use crate::stream::{Rounding, Scale};
use crate::u85::kernel::{Kernel, Scaling};
use crate::violation::{Checked, require};

/// `a` and `b` are IFM and IFM2 without their zero points.
pub(super) fn run(
    kernel: &Kernel,
    mode: Mode,
    scalings: &[Scaling; 2],
    mut a: Vec<i64>,
    mut b: Vec<i64>,
) -> Checked<Vec<i64>> {
    let scaled = |value, by: &Scaling| scale(value, by.scale, by.rounding);
    if mode == Mode::LeakyRelu {
        a.iter_mut().for_each(|a| *a = scaled(*a, &scalings[usize::from(*a < 0)]));
        return Ok(a);
    }
    for (values, by) in
        [&mut a, &mut b].into_iter().zip(scalings).filter(|(_, by)| !by.scale.is_one())
    {
        values.iter_mut().for_each(|value| *value = scaled(*value, by));
        let fits = values.iter().all(|&value| i32::try_from(value).is_ok());
        require!(fits, Overflow, "a scaled operand does not fit in 32 bits");
    }
    a.iter().zip(&b).try_for_each(|(&a, &b)| check_operands(mode, a, b))?;

    let rounding =
        kernel.output.as_ref().map_or(Rounding::Natural, |output| output.scaling.rounding);
    let unused_bits = 64 - 8 * kernel.input_bytes();
    let mask = |is_true: bool| -i64::from(is_true);
    match mode {
        Mode::Mul => apply(&mut a, &b, |a, b| a * b),
        Mode::Add => apply(&mut a, &b, |a, b| a + b),
        Mode::Sub => apply(&mut a, &b, |a, b| a - b),
        Mode::Min => apply(&mut a, &b, i64::min),
        Mode::Max => apply(&mut a, &b, i64::max),
        Mode::LeakyRelu => {}
        Mode::Abs => apply(&mut a, &b, |a, _| a.abs()),
        Mode::Clz => apply(&mut a, &b, |a, _| (a as i32).leading_zeros().into()),
        Mode::Shr => {
            apply(&mut a, &b, |a, b| scale(a, Scale { multiplier: 1, shift: b as u32 }, rounding))
        }
        Mode::Shl => apply(&mut a, &b, |a, b| a << b),
        Mode::Lsr => apply(&mut a, &b, |a, b| match b {
            0 => a,
            _ => (a.cast_unsigned() << unused_bits >> unused_bits >> b).cast_signed(),
        }),
        Mode::Div => apply(&mut a, &b, |a, b| a / b),
        Mode::Equal => apply(&mut a, &b, |a, b| mask(a == b)),
        Mode::NotEqual => apply(&mut a, &b, |a, b| mask(a != b)),
        Mode::GreaterOrEqual => apply(&mut a, &b, |a, b| mask(a >= b)),
        Mode::Greater => apply(&mut a, &b, |a, b| mask(a > b)),
        Mode::And => apply(&mut a, &b, |a, b| a & b),
        Mode::Or => apply(&mut a, &b, |a, b| a | b),
        Mode::Xor => apply(&mut a, &b, |a, b| a ^ b),
        Mode::Not => apply(&mut a, &b, |a, _| !a),
        Mode::AndNot => apply(&mut a, &b, |a, b| a & !b),
    }
    Ok(a)
}

fn apply(a: &mut [i64], b: &[i64], operation: impl Fn(i64, i64) -> i64) {
    a.iter_mut().zip(b).for_each(|(a, &b)| *a = operation(*a, b));
}

/// Refuses the operands for which the hardware's result is not known.
#[inline]
fn check_operands(mode: Mode, a: i64, b: i64) -> Checked {
    match mode {
        Mode::Shr | Mode::Lsr => {
            require!((0..64).contains(&b), Overflow, "a shift right by {b} is not modelled");
        }
        Mode::Shl => {
            let fits = (0..32).contains(&b) && i32::try_from(a << b).is_ok();
            require!(fits, Overflow, "{a} << {b} does not fit in 32 bits");
        }
        Mode::Div => require!(b != 0, Overflow, "{a} is divided by zero"),
        _ => {}
    }
    Ok(())
}
