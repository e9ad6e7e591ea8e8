//! Fixed-point arithmetic with TensorFlow Lite's rounding. `Qm.n` has `n` fraction bits.

/// Multiplication by the real number `multiplier * 2^(shift - 31)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rescale {
    /// Q0.31.
    pub multiplier: i32,
    /// From -31 to 31; positive is to the left.
    pub shift: i32,
}

impl Rescale {
    /// Rounds twice: after the multiplication, and again after a right shift.
    #[inline]
    pub fn apply(self, value: i32) -> i32 {
        let raised = value.wrapping_shl(self.shift.max(0) as u32);
        rounding_shift(multiply_q31(raised, self.multiplier), (-self.shift).max(0) as u32)
    }

    /// As [`Self::apply`], but a result that does not fit saturates.
    #[inline]
    pub fn apply_saturating(self, value: i32) -> i32 {
        if self.shift > 0 { self.apply_once_saturating(value) } else { self.apply(value) }
    }

    /// Rounds once, ties up. A result that does not fit saturates.
    #[inline]
    pub fn apply_once_saturating(self, value: i32) -> i32 {
        let shift = 31 - self.shift;
        let product = i64::from(value) * i64::from(self.multiplier);
        ((product + (1 << shift >> 1)) >> shift).clamp(i32::MIN.into(), i32::MAX.into()) as i32
    }

    /// For 48-bit sums: keeps 16 bits of the multiplier, rounds once, ties up, and saturates.
    #[inline]
    pub fn apply_wide(self, value: i64) -> i32 {
        let multiplier = ((i64::from(self.multiplier) + (1 << 15)) >> 16).min(0x7fff);
        let shift = (15 - self.shift).max(1);
        let scaled = value.wrapping_mul(multiplier).wrapping_add(1 << (shift - 1)) >> shift;
        scaled.clamp(i32::MIN.into(), i32::MAX.into()) as i32
    }
}

/// `a * b / 2^31`, ties up, saturating.
#[inline]
pub fn multiply_q31(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31).min(i32::MAX.into()) as i32
}

/// `value / 2^shift`, ties away from zero.
#[inline]
pub fn rounding_shift(value: i32, shift: u32) -> i32 {
    if shift == 0 {
        return value;
    }
    let shift = shift.min(62);
    ((i64::from(value) + (1 << (shift - 1)) - i64::from(value < 0)) >> shift) as i32
}

/// `value * 2^shift`, saturating.
#[inline]
pub fn saturating_shift(value: i32, shift: u32) -> i32 {
    (i64::from(value) << shift).clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// `e^x` as Q0.31, for `x <= 0` as Q5.26.
pub fn exp_negative(x: i32) -> i32 {
    const QUARTER: i32 = 1 << 24;
    /// `e^(-1/4)`, `e^(-1/2)`, ... `e^-16`.
    const POWERS: [i32; 7] = [1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242];
    if x == 0 {
        return i32::MAX;
    }
    let fraction = (x & (QUARTER - 1)) - QUARTER;
    let quarters = fraction.wrapping_sub(x) >> 24;
    let factors = POWERS.iter().enumerate().filter(|(bit, _)| quarters >> bit & 1 == 1);
    factors.fold(exp_last_quarter(fraction << 5), |result, (_, &power)| multiply_q31(result, power))
}

/// `e^x` for `-1/4 <= x < 0`, both Q0.31: a fourth-order series around -1/8.
fn exp_last_quarter(x: i32) -> i32 {
    const EXP_MINUS_EIGHTH: i32 = 1895147668;
    const THIRD: i32 = 715827883;
    let x = x + (1 << 28);
    let square = multiply_q31(x, x);
    let cube = multiply_q31(square, x);
    let fourth = multiply_q31(square, square);
    let tail = rounding_shift(multiply_q31(rounding_shift(fourth, 2) + cube, THIRD) + square, 1);
    EXP_MINUS_EIGHTH.wrapping_add(multiply_q31(EXP_MINUS_EIGHTH, x + tail))
}

/// `1 / (1 + x)` for `0 <= x < 1`, both Q0.31: three Newton-Raphson steps in Q2.29.
pub fn reciprocal_of_one_plus(x: i32) -> i32 {
    const ONE: i32 = 1 << 29;
    const FORTY_EIGHT_SEVENTEENTHS: i32 = 1515870810;
    const MINUS_THIRTY_TWO_SEVENTEENTHS: i32 = -1010580540;
    let half_divisor = ((i64::from(x) + (1 << 31)) >> 1) as i32;
    let mut guess =
        FORTY_EIGHT_SEVENTEENTHS + multiply_q31(half_divisor, MINUS_THIRTY_TWO_SEVENTEENTHS);
    for _ in 0..3 {
        let error = ONE - multiply_q31(half_divisor, guess);
        guess = guess.wrapping_add(saturating_shift(multiply_q31(guess, error), 2));
    }
    saturating_shift(guess, 1)
}

/// A function of an `i16`, sampled at every 128th value.
pub type Table16 = [i16; 513];

/// The function's value at `x`, linear between samples.
#[inline]
pub fn interpolate(table: &Table16, x: i16) -> i16 {
    let index = (256 + (x >> 7)) as usize;
    let slope = table[index + 1].wrapping_sub(table[index]);
    table[index].wrapping_add(((i32::from(slope) * i32::from(x & 127) + 64) >> 7) as i16)
}
