//! The tables of a quantized softmax.

use avior_rt::kernels::fixed_point::{Rescale, Table16, exp_negative};

use super::{Multiplier, table16};

/// For 8-bit input: entry `d` is `e^(-d * beta * scale)` as Q0.31.
pub fn exponentials8(beta: f32, input_scale: f64) -> [i32; 256] {
    let to_q26 = (f64::from(beta) * input_scale * f64::from(1 << 26)).min(i32::MAX.into());
    let rescale = Rescale::from(Multiplier::from_real(to_q26));
    // Further from the largest value than this, the exponent would be below -31.
    let radius = (31 << 26) >> rescale.shift.max(0);
    std::array::from_fn(|distance| match distance as i32 {
        distance if distance > radius => 0,
        distance => exp_negative(rescale.apply(-distance)),
    })
}

/// For `i16` input: from its steps to those of [`exponentials16`].
pub fn multiplier16(beta: f32, input_scale: f64) -> Multiplier {
    Multiplier::from_real(input_scale * f64::from(beta) / (10.0 / 65535.0))
}

const Q15: (f32, i32) = (2.0 / 65535.0, 0);

/// `e^x` from -10 to 0, as Q0.15.
pub fn exponentials16() -> Table16 {
    // Rounding from f64 gives the same table whatever the host's `expf`.
    table16((10.0 / 65535.0, 32767), Q15, |x| f64::from(x).exp() as f32)
}

/// `1 / (1 + x)` from 0 to 1, as Q0.15.
pub fn reciprocals16() -> Table16 {
    table16((1.0 / 65535.0, -32768), Q15, |x| 1.0 / (1.0 + x))
}
