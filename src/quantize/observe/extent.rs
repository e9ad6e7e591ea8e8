//! How large each channel of each tensor gets.

use super::each_sample;
use crate::quantize::Session;
use crate::quantize::execute::Executor;
use crate::quantize::network::Network;
use crate::quantize::values::{constant, floats};

#[derive(Clone, Default)]
pub struct Extent {
    /// Along the last axis. Empty for a tensor that holds no real values.
    pub channels: Vec<Channel>,
    samples: usize,
}

/// Its bounds include 0. The rest are sums over the samples.
#[derive(Clone, Copy, Default)]
pub struct Channel {
    pub low: f32,
    pub high: f32,
    mean: f64,
    mean_square: f64,
    peak: f64,
    peak_square: f64,
}

impl Extent {
    fn of(values: &[f32], depth: usize) -> Self {
        let [mut lows, mut highs, mut sums, mut squares] = [(); 4].map(|()| vec![0.0_f32; depth]);
        for row in values.chunks_exact(depth) {
            let bounds = lows.iter_mut().zip(&mut highs);
            let moments = sums.iter_mut().zip(&mut squares);
            for (((low, high), (sum, square)), &value) in bounds.zip(moments).zip(row) {
                *low = if value < *low { value } else { *low };
                *high = if value > *high { value } else { *high };
                *sum += value;
                *square += value * value;
            }
        }
        let rows = (values.len() / depth) as f64;
        let channel = |at: usize| {
            let (low, high) = (lows[at], highs[at]);
            let [mean, mean_square] = [sums[at], squares[at]].map(|sum| f64::from(sum) / rows);
            let peak = f64::from(high.max(-low));
            Channel { low, high, mean, mean_square, peak, peak_square: peak * peak }
        };
        Self { channels: (0..depth).map(channel).collect(), samples: 1 }
    }

    fn merge(&mut self, other: &Self) {
        self.channels.resize(other.channels.len(), Channel::default());
        self.samples += other.samples;
        for (own, other) in self.channels.iter_mut().zip(&other.channels) {
            (own.low, own.high) = (own.low.min(other.low), own.high.max(other.high));
            own.mean += other.mean;
            own.mean_square += other.mean_square;
            own.peak += other.peak;
            own.peak_square += other.peak_square;
        }
    }

    fn is_finite(&self) -> bool {
        self.channels.iter().all(|channel| channel.mean_square.is_finite())
    }

    /// The least and the greatest value, or 0.
    pub fn bounds(&self) -> [f32; 2] {
        let widen = |[low, high]: [f32; 2], own: &Channel| [low.min(own.low), high.max(own.high)];
        self.channels.iter().fold([0.0; 2], widen)
    }

    /// Of all values.
    pub fn mean(&self) -> f64 {
        let total: f64 = self.channels.iter().map(|channel| channel.mean).sum();
        total / (self.channels.len() * self.samples).max(1) as f64
    }

    /// The mean square of all values.
    pub fn power(&self) -> f64 {
        let total: f64 = self.channels.iter().map(|channel| channel.mean_square).sum();
        total / (self.channels.len() * self.samples).max(1) as f64
    }

    pub fn variance(&self, channel: usize) -> f64 {
        self.spread(self.channels[channel].mean, self.channels[channel].mean_square)
    }

    /// The magnitude that a channel may reach on other data: beyond the largest seen by as much as
    /// the samples' peaks vary.
    pub fn reach(&self, channel: usize) -> f64 {
        let Channel { low, high, peak, peak_square, .. } = self.channels[channel];
        f64::from(high.max(-low)) + self.spread(peak, peak_square).sqrt()
    }

    fn spread(&self, sum: f64, squares: f64) -> f64 {
        let count = self.samples as f64;
        (squares / count - (sum / count).powi(2)).max(0.0)
    }

    /// For a tensor whose channels have been multiplied by `factors`.
    pub fn scale(&mut self, factors: &[f32]) {
        for (own, &factor) in self.channels.iter_mut().zip(factors) {
            (own.low, own.high) = (own.low * factor, own.high * factor);
            let factor = f64::from(factor);
            own.mean *= factor;
            own.peak *= factor;
            own.mean_square *= factor * factor;
            own.peak_square *= factor * factor;
        }
    }
}

/// By tensor, for activations and for the constants that are no weights.
pub fn extents(
    session: &Session<'_>,
    network: &Network,
    samples: &[usize],
) -> Result<Vec<Extent>, String> {
    let (graph, executor) = (&network.graph, Executor::new(&network.graph)?);
    let mut all = vec![Extent::default(); graph.tensors.len()];
    for (_, node, _) in network.nodes() {
        for &id in node.inputs.iter().filter(|&&id| network.is_float(id)) {
            if !constant(&graph[id].contents).iter().all(|value| value.is_finite()) {
                let name = &graph[node.outputs[0]].name;
                return Err(format!("the constants of `{name}` hold NaN or infinity"));
            }
        }
    }
    let computed = graph.inputs.iter().chain(graph.nodes.iter().flat_map(|node| &node.outputs));
    let activations: Vec<_> = computed.copied().filter(|&id| network.is_float(id)).collect();
    let source = session.samples;
    let measure = |index, inputs| {
        let values = executor.run(inputs)?;
        let extents = activations.iter().map(|&id| {
            let extent = Extent::of(&floats(&values[id.0]), graph[id].ty.shape.depth());
            extent.is_finite().then_some(extent).ok_or_else(|| {
                format!(
                    "`{}` overflows or is NaN for {}\ncheck that the data is prepared as in training",
                    graph[id].name,
                    source.name(index)
                )
            })
        });
        extents.collect::<Result<Vec<_>, _>>()
    };
    each_sample(session, "Measuring ranges", samples, measure, |found| {
        activations.iter().zip(&found).for_each(|(id, extent)| all[id.0].merge(extent));
    })?;
    for id in network.tensors().filter(|&id| network.is_float(id)) {
        if let values @ [_, ..] = &constant(&graph[id].contents)[..] {
            all[id.0] = Extent::of(values, 1);
        }
    }
    Ok(all)
}
