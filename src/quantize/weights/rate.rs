//! Trades output error for flash. The NPU stores weights in a Golomb-Rice code, where a weight
//! costs a bit less each time that its channel's step doubles, and small ones cost least.

use super::LARGEST;

/// The output error that one weight may cause, times 12. All weights cause the same at the best
/// trade, so this one number sets every channel's step. 0 asks for the least error.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price(pub f64);

/// What a channel's size depends on.
#[derive(Clone, Copy)]
pub struct ChannelRate {
    pub weights: usize,
    /// The output error of a unit error in one of its weights, on average.
    pub influence: f64,
    pub largest: f32,
    pub mean_magnitude: f32,
}

impl ChannelRate {
    pub fn new(row: &[f32], influence: f64) -> Self {
        let mean_magnitude = row.iter().map(|weight| weight.abs()).sum::<f32>() / row.len() as f32;
        let largest = super::largest_magnitude(row);
        Self { weights: row.len(), influence: influence.max(1e-30), largest, mean_magnitude }
    }

    pub fn step(&self, price: Price) -> f32 {
        ((price.0 / self.influence).sqrt() as f32).clamp(self.largest / LARGEST, self.largest)
    }

    /// How many steps a weight of this `influence` moves towards zero before it is rounded, where
    /// the bits that this saves are worth the error.
    pub fn pull(&self, price: Price, step: f32, influence: f64) -> f32 {
        let mean_code = f64::from(self.mean_magnitude.max(step / 2.0) / step);
        (price.0 / (12.0 * mean_code * influence.max(1e-30) * f64::from(step).powi(2))) as f32
    }

    /// Near the entropy of a Laplace distribution, down to where most weights are 0.
    fn bits(&self, price: Price) -> f64 {
        let mean_code = self.mean_magnitude / self.step(price).max(f32::MIN_POSITIVE);
        self.weights as f64 * rough_log2(1.0 + 5.4 * mean_code)
    }
}

/// Linear between powers of two, and the same on every machine.
fn rough_log2(value: f32) -> f64 {
    f64::from(value.to_bits()) / f64::from(1 << 23) - 127.0
}

/// About how many bytes fewer `channels` take at `price` than with their finest steps.
pub fn saving_at(channels: &[ChannelRate], price: Price) -> f64 {
    channels.iter().map(|own| own.bits(Price::default()) - own.bits(price)).sum::<f64>() / 8.0
}

/// The least price that should save `bytes`. A price past all use if there is none.
pub fn price_for(channels: &[ChannelRate], bytes: f64) -> Price {
    let (mut low, mut high) = (1e-30_f64, 1e3_f64);
    for _ in 0..20 {
        let middle = (low * high).sqrt();
        *if saving_at(channels, Price(middle)) < bytes { &mut low } else { &mut high } = middle;
    }
    Price(high)
}
