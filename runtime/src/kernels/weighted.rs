//! The arithmetic of layers with weights, one type for each combination of element types.

use super::convolution;
use super::fixed_point::Rescale;
use super::integer::{Clamp, OutputStage};
use super::window::Window;
use core::marker::PhantomData;

/// How a layer sums products and turns a sum into an output element.
pub trait Arithmetic {
    type Element: Copy;
    type Weight: Copy;
    type Sum: Copy + Default;

    /// `sum + input * weight`.
    fn accumulate(&self, sum: Self::Sum, input: Self::Element, weight: Self::Weight) -> Self::Sum;

    /// Applies a channel's bias, scale and activation.
    fn finish(&self, sum: Self::Sum, channel: usize) -> Self::Element;
}

/// The layers with weights. Each arithmetic has its own copy, compiled with this crate's settings.
pub trait Layers: Arithmetic {
    /// `filter` is `[output channels, height, width, input channels / groups]`.
    fn conv2d(
        &self,
        window: &Window,
        groups: usize,
        input: &[Self::Element],
        filter: &[Self::Weight],
        output: &mut [Self::Element],
    );

    /// `filter` is `[height, width, output channels]`.
    fn depthwise_conv2d(
        &self,
        window: &Window,
        input: &[Self::Element],
        filter: &[Self::Weight],
        output: &mut [Self::Element],
    );

    /// `window` is that of the convolution from the result to the input, and `filter` is
    /// `[output channels, height, width, input channels]`.
    fn transpose_conv2d(
        &self,
        window: &Window,
        input: &[Self::Element],
        filter: &[Self::Weight],
        output: &mut [Self::Element],
    );

    /// `filter` is `[units, depth]`, and `input` any number of rows of `depth`.
    fn dense(
        &self,
        depth: usize,
        input: &[Self::Element],
        filter: &[Self::Weight],
        output: &mut [Self::Element],
    );
}

/// Quantized arithmetic on elements `T` with a bias, and so a sum, of type `B`.
#[derive(Clone, Copy, Debug)]
pub struct Quantized<'a, T, B> {
    pub input_zero_point: i32,
    pub weight_zero_point: i32,
    /// One for each output channel, or none.
    pub bias: &'a [B],
    /// One for each output channel, or one for all.
    pub rescales: &'a [Rescale],
    /// Whether a 32-bit sum is rounded once, not twice. A 64-bit one always is.
    pub rounds_once: bool,
    pub output: OutputStage,
    pub element: PhantomData<T>,
}

/// The single numbers of a [`Quantized`].
#[derive(Clone, Copy, Debug)]
pub struct Scaling {
    pub input_zero_point: i32,
    pub weight_zero_point: i32,
    pub rounds_once: bool,
    pub output: OutputStage,
}

impl Scaling {
    pub fn with<'a, T, B>(self, rescales: &'a [Rescale], bias: &'a [B]) -> Quantized<'a, T, B> {
        let Self { input_zero_point, weight_zero_point, rounds_once, output } = self;
        let element = PhantomData;
        Quantized {
            input_zero_point,
            weight_zero_point,
            bias,
            rescales,
            rounds_once,
            output,
            element,
        }
    }
}

/// Arithmetic in `f32`.
#[derive(Clone, Copy, Debug)]
pub struct Float<'a> {
    /// One for each output channel, or none.
    pub bias: &'a [f32],
    pub clamp: Clamp<f32>,
}

impl Arithmetic for Float<'_> {
    type Element = f32;
    type Weight = f32;
    type Sum = f32;

    #[inline]
    fn accumulate(&self, sum: f32, input: f32, weight: f32) -> f32 {
        sum + input * weight
    }

    #[inline]
    fn finish(&self, sum: f32, channel: usize) -> f32 {
        self.clamp.apply(sum + self.bias.get(channel).unwrap_or(&0.0))
    }
}

macro_rules! layers {
    ($arithmetic:ty, $element:ty, $weight:ty) => {
        impl Layers for $arithmetic {
            fn conv2d(
                &self,
                window: &Window,
                groups: usize,
                input: &[$element],
                filter: &[$weight],
                output: &mut [$element],
            ) {
                convolution::conv2d(self, window, groups, input, filter, output);
            }

            fn depthwise_conv2d(
                &self,
                window: &Window,
                input: &[$element],
                filter: &[$weight],
                output: &mut [$element],
            ) {
                convolution::depthwise_conv2d(self, window, input, filter, output);
            }

            fn transpose_conv2d(
                &self,
                window: &Window,
                input: &[$element],
                filter: &[$weight],
                output: &mut [$element],
            ) {
                convolution::transpose_conv2d(self, window, input, filter, output);
            }

            fn dense(
                &self,
                depth: usize,
                input: &[$element],
                filter: &[$weight],
                output: &mut [$element],
            ) {
                convolution::dense(self, depth, input, filter, output);
            }
        }
    };
}

// `$centred` is the narrowest type that holds a value less its zero point: narrow vectorises best.
macro_rules! quantized {
    ($element:ty, $weight:ty, $centred:ty, $sum:ty, $usual:ident, $once:ident) => {
        impl Arithmetic for Quantized<'_, $element, $sum> {
            type Element = $element;
            type Weight = $weight;
            type Sum = $sum;

            #[inline]
            fn accumulate(&self, sum: $sum, input: $element, weight: $weight) -> $sum {
                let input = <$centred>::from(input).wrapping_sub(self.input_zero_point as _);
                let weight = <$centred>::from(weight).wrapping_sub(self.weight_zero_point as _);
                sum.wrapping_add(i32::from(input).wrapping_mul(weight.into()).into())
            }

            #[inline]
            fn finish(&self, sum: $sum, channel: usize) -> $element {
                let sum = sum.wrapping_add(self.bias.get(channel).copied().unwrap_or(0));
                let rescale = self.rescales[if self.rescales.len() == 1 { 0 } else { channel }];
                let scaled =
                    if self.rounds_once { rescale.$once(sum) } else { rescale.$usual(sum) };
                self.output.apply_saturating(scaled)
            }
        }
        layers!(Quantized<'_, $element, $sum>, $element, $weight);
    };
}

layers!(Float<'_>, f32, f32);
quantized!(i8, i8, i16, i32, apply_saturating, apply_once_saturating);
quantized!(u8, u8, i16, i32, apply_saturating, apply_once_saturating);
quantized!(i16, i8, i32, i32, apply_saturating, apply_once_saturating);
quantized!(i16, i8, i32, i64, apply_wide, apply_wide);
