//! The 8-bit functions that TensorFlow Lite Micro computes in fixed point, whose rounding a table
//! must repeat. Each takes its input less the zero point, and gives steps of the result's scale.

use avior_rt::kernels::fixed_point::{
    Rescale, exp_negative, reciprocal_of_one_plus, rounding_shift, saturating_shift,
};

use crate::fixed_point::Multiplier;

/// In steps of 1/256.
pub fn logistic(x: i32, scale: f32) -> i32 {
    let Some(x) = to_q4(x, scale) else { return if x > 0 { 256 } else { 0 } };
    let upper = reciprocal_of_one_plus(exp_negative(-x.abs() >> 1));
    let q0 = match x {
        0 => 1 << 30,
        1.. => upper,
        _ => i32::MAX - upper,
    };
    rounding_shift(q0, 23)
}

/// In steps of 1/128: `2 / (1 + e^(-2x)) - 1`.
pub fn tanh(x: i32, scale: f32) -> i32 {
    let Some(x) = to_q4(x, scale) else { return if x > 0 { 128 } else { -128 } };
    let half = reciprocal_of_one_plus(exp_negative(-x.abs())) - (1 << 30);
    x.signum() * rounding_shift(saturating_shift(half, 1), 24)
}

/// As Q4.27, unless it is so far from zero that the result saturates.
fn to_q4(x: i32, scale: f32) -> Option<i32> {
    let multiplier = Multiplier::from_real(f64::from(scale) * f64::from(1 << 27));
    let radius = 15.0 * f64::from(27 - multiplier.exponent).exp2();
    (f64::from(x.abs()) < radius.floor()).then(|| Rescale::from(multiplier).apply(x))
}

/// The product of `x` on the result's scale and of a gate from 0 to 1, both in 16 bits.
pub fn hard_swish(x: i32, from: f32, to: f32) -> i32 {
    let (fine, step) = (x << 7, from / 128.0);
    let split = |factor: f32| {
        let Multiplier { fraction, exponent } = Multiplier::from_real(factor.into());
        (fraction.saturating_add(1 << 15) >> 16, exponent)
    };
    let multiply_q15 = |a: i32, b: i32| (a * b + (1 << 14)) >> 15;
    let raise = |value, shift: i32| {
        saturating_shift(value, shift.min(16) as u32).clamp(i16::MIN.into(), i16::MAX.into())
    };
    let third = match split(step / (3.0 / 32768.0)) {
        (fraction, exponent @ 1..) => raise(multiply_q15(raise(fine, exponent - 1), fraction), 1),
        (fraction, exponent) => rounding_shift(multiply_q15(fine, fraction), -exponent as u32),
    };
    let gate = (third + (1 << 15)) >> 1;
    let (fraction, exponent) = split(step / to);
    rounding_shift(gate * multiply_q15(fine, fraction) / (1 << 15), (-exponent).max(0) as u32)
}
