//! Pools: what each window holds, before the output stage.

use super::plane::{Padded, Sweep};
use crate::stream::Axis;
use crate::violation::Checked;

/// How the values under a window are combined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fold {
    Max,
    Min,
    Sum,
    /// The sum divided by the number of taps that are not padding, with halves away from zero.
    Mean,
    /// The sum over all channels too.
    DepthSum,
}

/// Calls `visit` with the results of each output pixel in turn.
pub(crate) fn fold(
    sweep: &Sweep,
    input: &[i32],
    fold: Fold,
    mut visit: impl FnMut(&[i64]) -> Checked,
) -> Checked {
    let padding = match fold {
        Fold::Max => i32::MIN,
        Fold::Min => i32::MAX,
        Fold::Sum | Fold::Mean | Fold::DepthSum => 0,
    };
    let padded = Padded::new(sweep, input, padding, |sample| sample);
    let (window, shape) = (sweep.window, sweep.ofm);
    let mut totals = vec![0; shape.depth as usize];
    for pixel in 0..shape.height * shape.width {
        totals.fill(padding.into());
        padded.for_each_tap(pixel as usize, |samples| accumulate(fold, samples, &mut totals));
        if fold == Fold::Mean {
            let taps = real_taps(window.y, pixel / shape.width, shape.height)
                * real_taps(window.x, pixel % shape.width, shape.width);
            for total in &mut totals {
                *total = total.signum() * ((total.abs() + taps / 2) / taps);
            }
        }
        visit(&totals)?;
    }
    Ok(())
}

fn accumulate(fold: Fold, samples: &[i32], totals: &mut [i64]) {
    let samples = samples.iter().map(|&sample| i64::from(sample));
    match fold {
        Fold::Max => {
            totals.iter_mut().zip(samples).for_each(|(total, sample)| *total = sample.max(*total))
        }
        Fold::Min => {
            totals.iter_mut().zip(samples).for_each(|(total, sample)| *total = sample.min(*total))
        }
        Fold::Sum | Fold::Mean => {
            totals.iter_mut().zip(samples).for_each(|(total, sample)| *total += sample)
        }
        Fold::DepthSum => totals[0] += samples.sum::<i64>(),
    }
}

/// How many taps of the window for `output`, one of `outputs`, are not padding.
fn real_taps(axis: Axis, output: u32, outputs: u32) -> i64 {
    let start = (output * axis.stride).max(axis.pad_before);
    let end = axis.reach(output + 1).min(axis.pad_before + axis.unpadded(outputs));
    end.saturating_sub(start).into()
}
