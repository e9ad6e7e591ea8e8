//! Conversions between real numbers and quantized ones, and from one quantization to another.

use super::fixed_point::Rescale;
use super::integer::Integer;

/// `real = scale * (stored - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    pub scale: f32,
    pub zero_point: i32,
}

impl Affine {
    /// Rounds ties away from zero, and saturates.
    pub fn quantize<T: Integer>(&self, input: &[f32], output: &mut [T]) {
        for (result, &x) in output.iter_mut().zip(input) {
            *result = T::saturate(round(x / self.scale).saturating_add(self.zero_point));
        }
    }

    /// The real numbers that `input` stands for.
    pub fn dequantize<T: Integer>(&self, input: &[T], output: &mut [f32]) {
        for (result, &x) in output.iter_mut().zip(input) {
            // Up to 24 bits convert exactly, so this rounds once, as a product in f64 would.
            *result = self.scale * x.into().wrapping_sub(self.zero_point) as f32;
        }
    }
}

/// `f32::round`, which `core` lacks, and a saturating conversion.
pub(super) fn round(x: f32) -> i32 {
    let whole = x as i32;
    let fraction = x - whole as f32;
    whole.saturating_add(i32::from(fraction >= 0.5) - i32::from(fraction <= -0.5))
}

/// A change of scale, zero point or integer type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Requantize {
    pub input_zero_point: i32,
    pub rescale: Rescale,
    pub output_zero_point: i32,
}

impl Requantize {
    /// Saturates at the output type's range.
    pub fn apply<I: Integer, O: Integer>(&self, input: &[I], output: &mut [O]) {
        for (result, &x) in output.iter_mut().zip(input) {
            let scaled =
                self.rescale.apply_saturating(x.into().wrapping_sub(self.input_zero_point));
            *result = O::saturate(scaled.saturating_add(self.output_zero_point));
        }
    }
}
