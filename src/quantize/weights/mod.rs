//! From a layer's real weights to `i8` ones with a scale for each output channel.

mod fit;
mod rate;

pub use self::fit::{Patches, fit};
pub use self::rate::{ChannelRate, Price, price_for, saving_at};
use super::execute::{Linear, Weights};
use super::matrix::largest_magnitude;
use super::observe::{Extent, Influence};
use super::values::round;
use crate::tensor::{DType, Element};

const LARGEST: f32 = 127.0;
/// About the share of plain rounding's error that error feedback leaves.
const AFTER_FEEDBACK: f64 = 0.25;

#[derive(Clone)]
pub struct Rounded {
    /// One row for each output channel.
    pub stored: Vec<i8>,
    pub scales: Vec<f32>,
    /// Real values.
    pub bias: Vec<f32>,
}

/// For each output channel, the scale below which its bias or its multiplier would not fit.
pub fn least_scales(weights: &Weights, input: &Element, output: &Element) -> Vec<f32> {
    // Both leave room for bias correction, in 32 bits and in the NPU's 40.
    let largest_bias = if input.dtype == DType::I16 { 1_u64 << 35 } else { 1 << 27 } as f64;
    let least_product = output.scale() / f64::from(1 << 28);
    let least =
        |&bias: &f32| (f64::from(bias.abs()) / largest_bias).max(least_product) / input.scale();
    weights.bias.iter().map(|bias| least(bias) as f32).collect()
}

/// Each weight rounded by itself, with scales of at least `least`.
pub fn nearest(weights: &Weights, least: &[f32]) -> Rounded {
    let (mut stored, mut scales) = (Vec::new(), Vec::new());
    for (row, &least) in weights.matrix.chunks_exact(weights.matrix.len() / least.len()).zip(least)
    {
        let scale = (largest_magnitude(row) / LARGEST).max(least);
        stored.extend(row.iter().map(|weight| round(weight / scale) as i8));
        scales.push(scale);
    }
    Rounded { stored, scales, bias: weights.bias.clone() }
}

/// The output error to expect from a layer's weights, once its input's channels are multiplied by
/// `factors`.
pub fn rounding_noise(
    linear: &Linear,
    weights: &Weights,
    input: &Extent,
    output: &Influence,
    factors: &[f32],
) -> f64 {
    let energy =
        |at: usize| input.variance(at % input.channels.len()) * f64::from(factors[at]).powi(2);
    let energies: Vec<_> = (0..linear.depth).map(energy).collect();
    let rows = weights.matrix.chunks_exact(linear.features()).enumerate().map(|(channel, row)| {
        let read = linear.channels_read(channel);
        let columns =
            row.chunks_exact(read.len()).flat_map(|tap| tap.iter().zip(&factors[read.clone()]));
        let largest =
            columns.fold(0.0, |largest, (weight, factor)| (weight / factor).abs().max(largest));
        let energy = energies[read.clone()].iter().sum::<f64>() * (row.len() / read.len()) as f64;
        output.of_channel(channel) * energy * f64::from(largest / LARGEST).powi(2) / 12.0
    });
    AFTER_FEEDBACK * rows.sum::<f64>()
}
