//! Convolution and depthwise convolution.

use std::ops::{Add, Mul};

use super::filters::{Filters, LANES};
use super::plane::{Padded, Sweep};
use crate::violation::{Checked, require};

/// The largest magnitude of a weight, which has a sign and eight bits.
const MAX_WEIGHT: u64 = 255;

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

/// Calls `visit` with the sums of each output pixel in turn, without their biases.
pub(crate) fn sum(
    sweep: &Sweep,
    input: &[i32],
    filters: &Filters,
    is_depthwise: bool,
    visit: impl FnMut(&[i64]) -> Checked,
) -> Checked {
    let element = sweep.element;
    require!(element.bytes < 4, HardwareLimit, "a convolution cannot read 32-bit elements");
    let largest = |largest: u32, value: i32| largest.max(value.unsigned_abs());
    let largest_sample = input.iter().copied().fold(0, largest);
    let largest_sum = u64::from(largest_sample) * MAX_WEIGHT * filters.row_length as u64;
    if largest_sample <= i16::MAX as u32 && largest_sum <= i32::MAX as u64 {
        convolve::<i16>(sweep, input, filters, is_depthwise, visit)
    } else {
        convolve::<i32>(sweep, input, filters, is_depthwise, visit)
    }
}

fn convolve<T: Sample>(
    sweep: &Sweep,
    input: &[i32],
    filters: &Filters,
    is_depthwise: bool,
    mut visit: impl FnMut(&[i64]) -> Checked,
) -> Checked {
    let padded = Padded::new(sweep, input, T::default(), T::narrow);
    let by_tap = if is_depthwise { weights_by_tap(sweep, filters) } else { Vec::new() };
    let mut patch = vec![T::default(); filters.row_length];
    let mut sums = vec![T::Sum::default(); sweep.ofm.depth as usize];
    let mut wide = vec![0; sums.len()];
    for pixel in 0..(sweep.ofm.height * sweep.ofm.width) as usize {
        if is_depthwise {
            sum_each_channel(&padded, pixel, &by_tap, &mut sums);
        } else {
            sum_all_channels(&padded, pixel, &filters.weights, &mut patch, &mut sums);
        }
        wide.iter_mut().zip(&sums).for_each(|(wide, &sum)| *wide = sum.into());
        visit(&wide)?;
    }
    Ok(())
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
fn weights_by_tap(sweep: &Sweep, filters: &Filters) -> Vec<i16> {
    let column = |tap| filters.weights[tap..].iter().step_by(filters.row_length).copied();
    (0..sweep.window.taps() as usize).flat_map(column).collect()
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
