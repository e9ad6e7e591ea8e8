//! The reciprocal of the square root, in fixed point.

use super::fixed_point::{Rescale, multiply_q31, rounding_shift, saturating_shift};
use super::integer::Integer;
use super::unary::map;

/// A quantized `1 / sqrt(x)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rsqrt {
    pub zero_point: i32,
    /// From the root of the centred input, as Q11.20, to the output's scale.
    pub rescale: Rescale,
    pub output_zero_point: i32,
}

impl Rsqrt {
    /// The function's value at `x`; the greatest stored value from zero downwards.
    pub fn at<T: Integer>(&self, x: T) -> T {
        T::saturate(match x.into() - self.zero_point {
            ..=0 => T::MAX,
            x => self
                .rescale
                .apply_saturating(inverse_root(x))
                .saturating_add(self.output_zero_point),
        })
    }

    /// The function of each element.
    pub fn apply<T: Integer>(&self, input: &[T], output: &mut [T]) {
        map(input, output, |x| self.at(x));
    }
}

/// As Q11.20, for `x` from 1 to 65535: five steps of Newton's method in Q3.28.
fn inverse_root(x: i32) -> i32 {
    const HALF_ROOT_OF_TWO: i32 = 1518500250;
    let pairs = (x.leading_zeros() - 3) / 2;
    let half = x << (2 * pairs - 2);
    let mut guess = 1 << 28;
    for _ in 0..5 {
        let cube = saturating_shift(multiply_q31(multiply_q31(guess, guess), guess), 6);
        guess = saturating_shift(multiply_q31(3 << 27, guess) - multiply_q31(half, cube), 3);
    }
    rounding_shift(multiply_q31(guess, HALF_ROOT_OF_TWO), 22 - pairs)
}
