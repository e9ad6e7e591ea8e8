//! Bilinear and nearest-neighbour resizing, up to the output stage.

use avior_rt::npu::u85::ResizeMode;

use crate::stream::{Sampling, Shape};

/// The results reach the output stage shifted left by this many bits.
const FRACTION_BITS: u32 = 16;

pub(super) fn run(
    mode: ResizeMode,
    [along_y, along_x]: &[Sampling; 2],
    input: &[i32],
    ifm: Shape,
    ofm: Shape,
) -> Vec<i64> {
    let depth = ofm.depth as usize;
    let mut results = vec![0; ofm.elements() as usize];
    for (pixel, sums) in (0..).zip(results.chunks_exact_mut(depth)) {
        for (y, y_weight) in taps(mode, along_y, pixel / ofm.width, ifm.height) {
            for (x, x_weight) in taps(mode, along_x, pixel % ofm.width, ifm.width) {
                let samples = &input[(y * ifm.width + x) as usize * depth..][..depth];
                let weight = (y_weight * x_weight) << FRACTION_BITS;
                // Only 32-bit elements could wrap, and the verifier refuses them.
                for (sum, &sample) in sums.iter_mut().zip(samples) {
                    *sum = weight.wrapping_mul(sample.into()).wrapping_add(*sum);
                }
            }
        }
    }
    results
}

/// The two input positions around `output`, each with its weight.
fn taps(mode: ResizeMode, sampling: &Sampling, output: u32, size: u32) -> [(u32, i64); 2] {
    let ([first, second], fraction) = sampling.neighbours(output, size);
    let unit = i64::from(sampling.unit);
    match mode {
        ResizeMode::Bilinear => [(first, unit - fraction), (second, fraction)],
        ResizeMode::Nearest | ResizeMode::Replicate => {
            let takes_second = i64::from(2 * fraction >= unit);
            [(first, 1 - takes_second), (second, takes_second)]
        }
    }
}
