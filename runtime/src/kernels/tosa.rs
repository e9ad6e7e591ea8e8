//! TOSA's integer arithmetic, in which zero points, multipliers and shifts are given outright.
//!
//! Where TOSA calls a result unpredictable, these kernels saturate.

// Generated code names each kernel by the module that defines it.
pub mod rescaled;
pub mod resize;
pub mod sums;

pub use self::rescaled::{Combine, Rescaled};
pub use self::resize::{Positions, Resize};
pub use self::sums::{Average, Matmul, Sum, TransposeConvolution};
use super::broadcast::Broadcast;
use super::integer::Clamp;
use super::window::Window;

/// An integer element of up to 64 bits.
pub trait Stored: Copy + Into<i64> {
    /// The low bits of `value`.
    fn wrap(value: i64) -> Self;
}

macro_rules! stored {
    ($($type:ty),*) => {$(
        impl Stored for $type {
            #[inline]
            fn wrap(value: i64) -> Self {
                value as Self
            }
        }
    )*};
}
stored!(i8, u8, i16, i32, i64);

/// Multiplication by `multiplier / 2^shift`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Factor {
    pub multiplier: i32,
    /// At most 62.
    pub shift: u8,
}

impl Factor {
    pub const ONE: Self = Self { multiplier: 1, shift: 0 };

    /// Halves go up. With `twice`, the result is as if rounded at bit 31 first.
    #[inline]
    pub fn apply(self, value: i64, twice: bool) -> i64 {
        let mut half = 1_i64 << self.shift >> 1;
        if twice && self.shift > 31 {
            half += if value < 0 { -(1 << 30) } else { 1 << 30 };
        }
        value.saturating_mul(self.multiplier.into()).saturating_add(half) >> self.shift
    }
}

/// How a value or a sum becomes a stored result.
#[derive(Clone, Copy, Debug)]
pub struct Output {
    pub rounds_twice: bool,
    pub zero_point: i32,
    pub clamp: Clamp<i64>,
}

impl Output {
    /// There is one factor for each channel, or one for all. `index` counts elements or channels.
    #[inline]
    fn apply<O: Stored>(&self, factors: &[Factor], value: i64, index: usize) -> O {
        let scaled = factors[index % factors.len()].apply(value, self.rounds_twice);
        O::wrap(self.clamp.apply(scaled.saturating_add(self.zero_point.into())))
    }
}

/// TOSA's RESCALE, and with a factor of one its CLAMP and its widening CAST.
#[derive(Clone, Copy, Debug)]
pub struct Rescale {
    /// The bits of the input that count: all, unless it is read as unsigned.
    pub input_mask: i64,
    pub input_zero_point: i32,
    pub output: Output,
}

impl Rescale {
    pub fn apply<I: Stored, O: Stored>(&self, factors: &[Factor], input: &[I], output: &mut [O]) {
        for (index, (result, &x)) in output.iter_mut().zip(input).enumerate() {
            let centred = (x.into() & self.input_mask).saturating_sub(self.input_zero_point.into());
            *result = self.output.apply(factors, centred, index);
        }
    }
}

/// TOSA's CONV2D or DEPTHWISE_CONV2D, with the RESCALE and CLAMP that follow it.
#[derive(Clone, Copy, Debug)]
pub struct Convolution {
    pub window: Window,
    /// Whether the filter is `[height, width, outputs]`, not `[outputs, height, width, inputs]`.
    pub depthwise: bool,
    pub input_zero_point: i32,
    pub filter_zero_point: i32,
    pub output: Output,
}

impl Convolution {
    pub fn apply<I: Stored, B: Stored, O: Stored>(
        &self,
        factors: &[Factor],
        input: &[I],
        filter: &[i8],
        bias: &[B],
        output: &mut [O],
    ) {
        let Window { input: [.., depth], output: [.., outputs], size, .. } = self.window;
        let product = |(&x, &weight): (&I, &i8)| {
            (x.into() - i64::from(self.input_zero_point))
                * (i64::from(weight) - i64::from(self.filter_zero_point))
        };
        self.window.for_each_pixel(output, |patch, pixel| {
            for (channel, result) in pixel.iter_mut().enumerate() {
                let mut sum: i64 = bias[channel].into();
                patch.for_each_tap(|tap, offset| {
                    let (first, weight, count) = match self.depthwise {
                        true => (channel / (outputs / depth), tap * outputs + channel, 1),
                        false => (0, (channel * size[0] * size[1] + tap) * depth, depth),
                    };
                    let pairs = input[offset + first..][..count].iter().zip(&filter[weight..]);
                    sum = sum.saturating_add(pairs.map(product).sum());
                });
                *result = self.output.apply(factors, sum, channel);
            }
        });
    }
}

/// TOSA's MUL: the product over `2^shift`, halves up.
pub fn multiply<T: Stored>(
    shapes: &Broadcast,
    shift: u8,
    left: &[T],
    right: &[T],
    output: &mut [i32],
) {
    shapes.zip(left, right, output, |a, b| {
        let product = i128::from(a.into()) * i128::from(b.into());
        ((product + (1 << shift >> 1)) >> shift).clamp(i32::MIN.into(), i32::MAX.into()) as i32
    });
}

/// TOSA's 8-bit TABLE, of 256 entries from -128 up.
pub fn look_up(table: &[i8], input: &[i8], output: &mut [i8]) {
    for (result, &x) in output.iter_mut().zip(input) {
        *result = table[(i16::from(x) + 128) as usize];
    }
}

/// TOSA's 16-bit TABLE, of 513 entries: linear between them, with seven fraction bits.
pub fn interpolate(table: &[i16], input: &[i16], output: &mut [i32]) {
    for (result, &x) in output.iter_mut().zip(input) {
        *result = between_entries(table, x);
    }
}

/// As [`interpolate`], with the fraction bits rounded away, halves up.
pub fn interpolate_rounded(table: &[i16], input: &[i16], output: &mut [i16]) {
    for (result, &x) in output.iter_mut().zip(input) {
        *result = ((between_entries(table, x) + 64) >> 7) as i16;
    }
}

fn between_entries(table: &[i16], x: i16) -> i32 {
    let index = (256 + (x >> 7)) as usize;
    let [base, next] = [table[index], table[index + 1]].map(i32::from);
    (base << 7) + (next - base) * i32::from(x & 127)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_twice_moves_near_halves_away_from_zero() {
        let quarter = Factor { multiplier: 1 << 30, shift: 32 };
        assert_eq!([1, 2, -1, -2].map(|value| quarter.apply(value, false)), [0, 1, 0, 0]);
        assert_eq!([1, 2, -1, -2].map(|value| quarter.apply(value, true)), [1, 1, 0, -1]);
    }
}
