//! Convolution and depthwise convolution.

use std::ops::{Add, Mul};

use super::filters::{Filters, LANES};
use super::output::{Output, check_accumulators, scale};
use super::plane::Padded;
use crate::stream::Kernel;
use crate::violation::{Checked, require};

/// An input element, with a type in which sums of its products with weights cannot overflow.
trait Sample: Copy + Default {
    type Sum: Copy
        + Default
        + Add<Output = Self::Sum>
        + Mul<Output = Self::Sum>
        + From<Self>
        + From<i16>
        + Into<i64>;

    fn narrow(value: i32) -> Self;

    #[inline]
    fn times(self, weight: i16) -> Self::Sum {
        Self::Sum::from(self) * weight.into()
    }

    #[inline]
    fn dot(samples: &[Self], weights: &[i16]) -> Self::Sum {
        let products = samples.iter().zip(weights).map(|(&sample, &weight)| sample.times(weight));
        products.fold(Self::Sum::default(), Add::add)
    }
}

impl Sample for i16 {
    type Sum = i32;

    fn narrow(value: i32) -> Self {
        value as i16
    }

    /// Wrapping operations, which never do wrap here, let a debug build vectorise too.
    #[inline]
    fn dot(samples: &[i16], weights: &[i16]) -> i32 {
        let (samples, weights) = (samples.as_chunks::<LANES>().0, weights.as_chunks::<LANES>().0);
        let pairs = samples.as_flattened().iter().zip(weights.as_flattened());
        pairs.fold(0, |sum, (&sample, &weight)| {
            sum.wrapping_add(i32::from(sample) * i32::from(weight))
        })
    }
}

impl Sample for i32 {
    type Sum = i64;

    fn narrow(value: i32) -> Self {
        value
    }
}

pub(super) fn run(
    kernel: &Kernel,
    input: &[i32],
    filters: &Filters,
    output: &Output,
) -> Checked<Vec<i32>> {
    let (element, zero_point) = (kernel.ifm.element, i64::from(kernel.ifm.zero_point));
    require!(element.bytes < 4, HardwareLimit, "a convolution cannot read 32-bit elements");
    let largest_sample = (element.max() - zero_point).max(zero_point - element.min());
    let largest_sum = largest_sample * 255 * filters.row_length as i64;
    if largest_sample <= i16::MAX.into() && largest_sum <= i32::MAX.into() {
        convolve::<i16>(kernel, input, filters, output, |_| Ok(()))
    } else {
        convolve::<i32>(kernel, input, filters, output, |sums| check_accumulators(kernel, sums))
    }
}

fn convolve<T: Sample>(
    kernel: &Kernel,
    input: &[i32],
    filters: &Filters,
    output: &Output,
    check: impl Fn(&[T::Sum]) -> Checked,
) -> Checked<Vec<i32>> {
    let padded = Padded::new(kernel, input, T::default(), T::narrow);
    let shape = kernel.ofm.shape;
    let is_depthwise = !kernel.sums_depth();
    let by_tap = if is_depthwise { weights_by_tap(kernel, filters) } else { Vec::new() };
    let mut patch = vec![T::default(); filters.row_length];
    let mut sums = vec![T::Sum::default(); shape.depth as usize];
    let mut stored = Vec::with_capacity(shape.elements() as usize);
    let rounding = kernel.output.rounding;
    for pixel in 0..(shape.height * shape.width) as usize {
        if is_depthwise {
            sum_each_channel(&padded, pixel, &by_tap, &mut sums);
        } else {
            sum_all_channels(&padded, pixel, &filters.weights, &mut patch, &mut sums);
        }
        check(&sums)?;
        let scaled = sums.iter().zip(&filters.scales);
        let scaled =
            scaled.map(|(&sum, channel)| scale(sum.into() + channel.bias, channel.scale, rounding));
        output.finish(scaled, &mut stored);
    }
    Ok(stored)
}

fn sum_all_channels<T: Sample>(
    padded: &Padded<T>,
    pixel: usize,
    weights: &[i16],
    patch: &mut [T],
    sums: &mut [T::Sum],
) {
    let mut filled = 0;
    padded.for_each_tap(pixel, |samples| {
        patch[filled..][..samples.len()].copy_from_slice(samples);
        filled += samples.len();
    });
    for (sum, row) in sums.iter_mut().zip(weights.chunks_exact(patch.len())) {
        *sum = T::dot(patch, row);
    }
}

/// Depthwise weights with the channel innermost, as it is in the input.
fn weights_by_tap(kernel: &Kernel, filters: &Filters) -> Vec<i16> {
    let column = |tap| filters.weights[tap..].iter().step_by(filters.row_length).copied();
    (0..kernel.window.taps() as usize).flat_map(column).collect()
}

fn sum_each_channel<T: Sample>(
    padded: &Padded<T>,
    pixel: usize,
    by_tap: &[i16],
    sums: &mut [T::Sum],
) {
    sums.fill(T::Sum::default());
    let mut remaining = by_tap;
    padded.for_each_tap(pixel, |samples| {
        let weights;
        (weights, remaining) = remaining.split_at(samples.len());
        for ((sum, &sample), &weight) in sums.iter_mut().zip(samples).zip(weights) {
            *sum = *sum + sample.times(weight);
        }
    });
}
