//! How much an error in each tensor costs at the outputs.
//!
//! With random signs as the gradient of the outputs, the square of a value's gradient is on average
//! the output error that a unit error in that value causes. One backward pass for each sample
//! gives this *weight* for all values at once.

use super::{Extent, each_sample};
use crate::graph::TensorId;
use crate::quantize::Session;
use crate::quantize::execute::{Derivatives, Executor};
use crate::quantize::network::Network;
use crate::quantize::outputs::scored_parts;
use crate::quantize::values::{floats, scramble};

pub const BINS: usize = 512;
/// How many of the samples' extremes are kept, to judge the tails by.
const EXTREMES: usize = 9;

/// Weights are in units of the outputs' power, and summed over the samples.
#[derive(Clone, Default)]
pub struct Influence {
    pub samples: usize,
    /// The weights of each channel's values but its zeros, which are stored exactly.
    channels: Vec<f64>,
    /// The count and the weight of the values in each of [`BINS`] equal parts of the tensor's
    /// bounds. Empty for a tensor that has another's element.
    pub bins: Vec<[f32; 2]>,
    /// Below and above zero: the greatest magnitudes of different samples, in falling order.
    pub extremes: [Vec<f32>; 2],
}

impl Influence {
    fn of(values: &[f32], gradient: &[f32], depth: usize, bounds: Option<[f32; 2]>) -> Self {
        let mut channels = vec![0.0_f32; depth];
        for (values, gradient) in values.chunks_exact(depth).zip(gradient.chunks_exact(depth)) {
            for ((sum, &value), gradient) in channels.iter_mut().zip(values).zip(gradient) {
                *sum += if value == 0.0 { 0.0 } else { gradient * gradient };
            }
        }
        if !channels.iter().all(|weight| weight.is_finite()) {
            return Self::default();
        }
        let channels = channels.into_iter().map(f64::from).collect();
        let mut influence = Self { samples: 1, channels, ..Self::default() };
        let Some([low, high]) = bounds else { return influence };
        let (mut bins, gain) = (vec![[0.0; 2]; BINS], BINS as f32 / (high - low));
        let (mut least, mut greatest) = (0.0_f32, 0.0_f32);
        for (&value, gradient) in values.iter().zip(gradient) {
            let [count, weight] = &mut bins[(((value - low) * gain) as u32 as usize).min(BINS - 1)];
            *count += 1.0;
            *weight += gradient * gradient;
            least = if value < least { value } else { least };
            greatest = if value > greatest { value } else { greatest };
        }
        (influence.bins, influence.extremes) = (bins, [vec![-least], vec![greatest]]);
        influence
    }

    fn merge(&mut self, other: Self) {
        if self.samples == 0 {
            *self = other;
            return;
        }
        self.samples += other.samples;
        self.channels.iter_mut().zip(other.channels).for_each(|(own, other)| *own += other);
        for (own, other) in self.bins.iter_mut().zip(other.bins) {
            *own = [own[0] + other[0], own[1] + other[1]];
        }
        for (own, other) in self.extremes.iter_mut().zip(other.extremes) {
            own.extend(other);
            own.sort_by(|a, b| b.total_cmp(a));
            own.truncate(EXTREMES);
        }
    }

    /// The output error of one inference for a unit error in each value of `channel`.
    pub fn of_channel(&self, channel: usize) -> f64 {
        self.channels.get(channel).map_or(0.0, |weight| weight / self.samples as f64)
    }

    /// The same for all channels.
    pub fn total(&self) -> f64 {
        self.channels.iter().sum::<f64>() / self.samples.max(1) as f64
    }
}

/// By tensor. Each part of the outputs counts alike, whatever its magnitude and size.
pub fn influences(
    session: &Session<'_>,
    network: &Network,
    extents: &[Extent],
    samples: &[usize],
) -> Result<Vec<Influence>, String> {
    let (graph, executor) = (&network.graph, Executor::new(&network.graph)?);
    let (derivatives, parts) = (Derivatives::new(&executor)?, scored_parts(network, extents));
    let bounds: Vec<_> = extents.iter().map(Extent::bounds).collect();
    let measure = |index, inputs| {
        let values = executor.run(inputs)?;
        let mut seeds = vec![Vec::new(); graph.tensors.len()];
        for &id in &parts {
            let count = graph[id].ty.shape.elements();
            let energy = extents[id.0].power() * (count * parts.len()) as f64;
            let size = if energy > 0.0 { (1.0 / energy.sqrt()) as f32 } else { 0.0 };
            let key = scramble(index, id.0) as usize;
            let seed = |at| if scramble(key, at) & 1 == 0 { size } else { -size };
            seeds[id.0] = (0..count).map(seed).collect();
        }
        // An output that is fed back matters as much as its input does.
        if !network.feedback.is_empty() {
            derivatives.propagate(&values, seeds.clone(), |id, gradient| {
                for pair in network.feedback.iter().filter(|pair| pair.input == id) {
                    let key = scramble(index, id.0) as usize;
                    let seed =
                        |(at, &own): (_, &f32)| if scramble(key, at) & 1 == 0 { own } else { -own };
                    seeds[pair.output.0] = gradient.iter().enumerate().map(seed).collect();
                }
            })?;
        }
        let mut found: Vec<(TensorId, Influence)> = Vec::new();
        derivatives.propagate(&values, seeds, |id, gradient| {
            let (values, depth) = (floats(&values[id.0]), graph[id].ty.shape.depth());
            let bounds = (network.root(id) == id).then_some(bounds[id.0]);
            found.push((id, Influence::of(&values, gradient, depth, bounds)));
        })?;
        Ok(found)
    };
    let mut all = vec![Influence::default(); graph.tensors.len()];
    each_sample(session, "Weighing tensors", samples, measure, |found| {
        found.into_iter().for_each(|(id, influence)| all[id.0].merge(influence));
    })?;
    Ok(all)
}
