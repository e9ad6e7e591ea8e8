//! Functions of one element.

use super::fixed_point::{Rescale, Table16, interpolate};
use super::integer::{Integer, OutputStage};

/// Any function of an 8-bit value. Entry 0 is for the type's least value.
pub fn look_up<T: Integer>(table: &[T; 256], input: &[T], output: &mut [T]) {
    map(input, output, |x| table[(x.into() - T::MIN) as usize]);
}

/// A smooth function of a 16-bit value.
pub fn look_up_between(table: &Table16, input: &[i16], output: &mut [i16]) {
    map(input, output, |x| interpolate(table, x));
}

/// Two straight lines that meet at zero, then a clamp: the rectifiers, `abs` and `neg`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ramp {
    pub zero_point: i32,
    /// The slope below zero. Either multiplier may be negative.
    pub below: Rescale,
    pub above: Rescale,
    pub output: OutputStage,
}

impl Ramp {
    /// The function's value at `x`.
    #[inline]
    pub fn at<T: Integer>(&self, x: T) -> T {
        let centred = x.into() - self.zero_point;
        let slope = if centred < 0 { self.below } else { self.above };
        self.output.apply_saturating(slope.apply_saturating(centred))
    }

    /// The function of each element.
    pub fn apply<T: Integer>(&self, input: &[T], output: &mut [T]) {
        map(input, output, |x| self.at(x));
    }
}

/// A real function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Curve {
    Abs,
    /// The least and the greatest result.
    Clamp(f32, f32),
    Elu,
    Exp,
    Gelu,
    /// `Gelu` as it is approximated by way of `tanh`.
    GeluByTanh,
    HardSwish,
    /// The slope below zero.
    LeakyRelu(f32),
    Log,
    Logistic,
    Neg,
    Rsqrt,
    Sqrt,
    Tanh,
}

impl Curve {
    /// The function's value at `x`, the same on every machine.
    pub fn at(self, x: f32) -> f32 {
        use core::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
        // Rounded from `f64`, since the last bit shows in a 16-bit table.
        let exp = |x: f32| libm::exp(x.into()) as f32;
        match self {
            Self::Abs => x.abs(),
            Self::Clamp(low, _) if x < low => low,
            Self::Clamp(_, high) if x > high => high,
            Self::Elu if x < 0.0 => exp(x) - 1.0,
            Self::Exp => exp(x),
            Self::Gelu => 0.5 * x * libm::erfcf(x * -FRAC_1_SQRT_2),
            Self::GeluByTanh => {
                let inner = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x * x * x);
                0.5 * x * (1.0 + libm::tanhf(inner))
            }
            Self::HardSwish => x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
            Self::LeakyRelu(alpha) if x <= 0.0 => x * alpha,
            Self::Clamp(..) | Self::Elu | Self::LeakyRelu(_) => x,
            Self::Log => libm::log(x.into()) as f32,
            Self::Logistic if x < -9.0 => exp(x),
            Self::Logistic => 1.0 / (1.0 + exp(-x)),
            Self::Neg => -x,
            Self::Rsqrt => 1.0 / libm::sqrtf(x),
            Self::Sqrt => libm::sqrtf(x),
            Self::Tanh => libm::tanhf(x),
        }
    }

    /// The function of each element.
    pub fn apply(self, input: &[f32], output: &mut [f32]) {
        map(input, output, |x| self.at(x));
    }
}

pub(super) fn map<T: Copy>(input: &[T], output: &mut [T], function: impl Fn(T) -> T) {
    for (result, &x) in output.iter_mut().zip(input) {
        *result = function(x);
    }
}
