//! Max pool, average pool and reduce-sum.

use avior_rt::npu::u55::PoolMode;

use super::output::{Output, check_accumulators};
use super::plane::Padded;
use crate::stream::{Axis, Kernel};
use crate::violation::Checked;

pub(super) fn run(
    kernel: &Kernel,
    mode: PoolMode,
    input: &[i32],
    output: &Output,
) -> Checked<Vec<i32>> {
    let padding = if mode == PoolMode::Max { i32::MIN } else { 0 };
    let padded = Padded::new(kernel, input, padding, |sample| sample);
    let (window, shape) = (&kernel.window, kernel.ofm.shape);
    let mut totals = vec![0; shape.depth as usize];
    let mut stored = Vec::with_capacity(shape.elements() as usize);
    for pixel in 0..shape.height * shape.width {
        let taps = real_taps(window.y, pixel / shape.width, shape.height)
            * real_taps(window.x, pixel % shape.width, shape.width);
        totals.fill(padding.into());
        padded.for_each_tap(pixel as usize, |samples| accumulate(mode, samples, &mut totals));
        check_accumulators(kernel, &totals)?;
        if mode == PoolMode::Average && window.is_padded() {
            let divide = |total: &i64| total.signum() * ((total.abs() + taps / 2) / taps);
            output.finish(totals.iter().map(divide), &mut stored);
        } else {
            output.finish(totals.iter().map(|&total| output.scale(total)), &mut stored);
        }
    }
    Ok(stored)
}

fn accumulate(mode: PoolMode, samples: &[i32], totals: &mut [i64]) {
    let samples = samples.iter().map(|&sample| i64::from(sample));
    match mode {
        PoolMode::Max => {
            totals.iter_mut().zip(samples).for_each(|(total, sample)| *total = sample.max(*total))
        }
        PoolMode::Average => {
            totals.iter_mut().zip(samples).for_each(|(total, sample)| *total += sample)
        }
        PoolMode::ReduceSum => totals[0] += samples.sum::<i64>(),
    }
}

/// How many taps of the window for `output`, one of `outputs`, are not padding.
fn real_taps(axis: Axis, output: u32, outputs: u32) -> i64 {
    let start = (output * axis.stride).max(axis.pad_before);
    let end = axis.reach(output + 1).min(axis.pad_before + axis.unpadded(outputs));
    end.saturating_sub(start).into()
}
