//! Evens out the channels of activations, which share one scale.
//!
//! A layer's weights can multiply each of its output channels by a factor that the next layer's
//! weights undo. That holds through every operator between them that commutes with such a factor.

use super::execute::{Executor, Linear, Weights};
use super::network::Network;
use super::observe::{Extent, Influence};
use super::rule::{self, Rule};
use super::values::float_constant;
use super::weights::rounding_noise;
use crate::graph::{Graph, Node, TensorId};
use crate::ops::{
    Activation, ArithmeticKind, BinaryKind, Border, Op, Rearrange, Reduction, UnaryKind,
};

/// Tensors whose channels must be scaled alike, with the weighted nodes before and after them.
#[derive(Default)]
struct Region {
    tensors: Vec<TensorId>,
    producers: Vec<usize>,
    consumers: Vec<usize>,
}

/// The equalised network and its extents. `steps` is how many values an activation can store.
pub fn equalise(
    network: &Network,
    extents: &[Extent],
    influences: &[Influence],
    steps: f64,
) -> Result<(Network, Vec<Extent>), String> {
    let executor = Executor::new(&network.graph)?;
    let layers: Vec<_> = executor.steps.iter().map(|step| step.linear()).collect();
    let mut weights: Vec<_> = layers.iter().map(|layer| layer.map(|own| own.1.clone())).collect();
    let (mut equalised, mut scaled) = (network.clone(), extents.to_vec());
    let judge = Judge { network, layers: &layers, extents, influences, steps };
    for region in regions(network, extents) {
        let factors = judge.best_factors(&region);
        region.tensors.iter().for_each(|id| scaled[id.0].scale(&factors));
        for &index in &region.producers {
            let Some(Weights { matrix, bias }) = &mut weights[index] else { continue };
            let rows = matrix.chunks_exact_mut(layers[index].map_or(1, |own| own.0.features()));
            for ((row, bias), factor) in rows.zip(bias).zip(&factors) {
                row.iter_mut().chain([bias]).for_each(|weight| *weight *= factor);
            }
        }
        for &index in &region.consumers {
            let (Some((linear, _)), Some(own)) = (layers[index], &mut weights[index]) else {
                continue;
            };
            for (output, row) in own.matrix.chunks_exact_mut(linear.features()).enumerate() {
                let factors = factors[linear.channels_read(output)].iter().cycle();
                row.iter_mut().zip(factors).for_each(|(weight, factor)| *weight /= factor);
            }
        }
    }
    for ((node, layer), weights) in network.graph.nodes.iter().zip(layers).zip(weights) {
        if let (Some((linear, _)), Some(weights), Rule::Weighted) =
            (layer, weights, Rule::of(&network.graph, node).unwrap_or(Rule::Untouched))
        {
            equalised.graph[node.inputs[1]].contents =
                float_constant(linear.filter_of(&weights.matrix));
            equalised.graph[node.inputs[2]].contents = float_constant(weights.bias);
        }
    }
    Ok((equalised, scaled))
}

fn regions(network: &Network, extents: &[Extent]) -> Vec<Region> {
    let graph = &network.graph;
    let mut links = vec![Vec::new(); graph.tensors.len()];
    let mut is_pinned: Vec<_> = network.tensors().map(|id| !network.is_activation(id)).collect();
    graph.inputs.iter().chain(&graph.outputs).for_each(|id| is_pinned[id.0] = true);
    for (_, node, rule) in network.nodes() {
        let is_clamped = !matches!(rule::activation(&node.op), Activation::None | Activation::Relu);
        if rule == Rule::Weighted {
            let [input, filter] = [0, 1].map(|index| graph[node.inputs[index]].ty.shape.depth());
            let is_flattened = matches!(node.op, Op::Dense(_)) && input != filter;
            is_pinned[node.inputs[0].0] |= is_flattened || network.shares_filter(node);
            is_pinned[node.outputs[0].0] |= is_clamped || network.shares_filter(node);
            continue;
        }
        let passed = if is_clamped { &[] } else { passed_operands(graph, node, extents) };
        let depth = |id: &TensorId| graph[*id].ty.shape.depth();
        let keeps_depth = passed.iter().all(|a| node.outputs.iter().all(|b| depth(a) == depth(b)));
        let passed = if keeps_depth { passed } else { &[] };
        for input in &node.inputs {
            is_pinned[input.0] |= !passed.contains(input);
        }
        for &output in &node.outputs {
            is_pinned[output.0] |= passed.is_empty();
            links[output.0].extend_from_slice(passed);
            passed.iter().for_each(|input| links[input.0].push(output));
        }
    }
    let mut region_of = vec![None; graph.tensors.len()];
    let mut regions: Vec<Region> = Vec::new();
    for start in network.tensors() {
        let (mut region, mut pending) = (Region::default(), vec![start]);
        while let Some(id) = pending.pop() {
            if region_of[id.0].is_none() {
                region_of[id.0] = Some(regions.len());
                region.tensors.push(id);
                pending.extend_from_slice(&links[id.0]);
            }
        }
        regions.push(region);
    }
    for (index, node, _) in network.nodes().filter(|(_, _, rule)| *rule == Rule::Weighted) {
        let [before, after] =
            [node.inputs[0], node.outputs[0]].map(|id| region_of[id.0].unwrap_or(0));
        regions[before].consumers.push(index);
        regions[after].producers.push(index);
    }
    regions
        .retain(|own| !own.producers.is_empty() && own.tensors.iter().all(|id| !is_pinned[id.0]));
    regions
}

/// The operands whose factors reappear in the results, given that they have as many channels.
fn passed_operands<'a>(graph: &Graph, node: &'a Node, extents: &[Extent]) -> &'a [TensorId] {
    let Some(&first) = node.inputs.first() else { return &[] };
    let last_axis = graph[first].ty.shape.rank() as i64 - 1;
    let is_last = |axis: i64| axis == -1 || axis == last_axis;
    let passes_first = match &node.op {
        Op::Arithmetic(op) if op.kind == ArithmeticKind::Multiply => {
            // Of a gate and what it gates, the second: nothing that makes a gate can be scaled.
            let is_gate = matches!(extents[first.0].bounds(), [0.0, ..=1.0]);
            let side = usize::from(is_gate || rule::is_known(graph, first));
            return if node.inputs[0] == node.inputs[1] { &[] } else { &node.inputs[side..=side] };
        }
        Op::Arithmetic(_) => return &node.inputs,
        Op::Binary(op) if op.kind.selects() => return &node.inputs,
        Op::Concat(op) if !op.new_axis && !is_last(op.axis) => return &node.inputs,
        Op::Binary(op) => op.kind == BinaryKind::Prelu,
        Op::Unary(op) => {
            use UnaryKind::{Abs, LeakyRelu, Neg, Relu};
            matches!(op.kind, Abs | LeakyRelu { .. } | Neg | Relu)
        }
        Op::Aggregate(_) => {
            Reduction::of(&graph.layer(node)).is_some_and(|own| own.reduced.last() == Some(&false))
        }
        Op::Pad(pad) => !matches!(pad.border, Border::Stored(_)),
        Op::Pool(_) | Op::Reshape(_) | Op::Resize(_) => true,
        Op::Rearrange(Rearrange::ExpandDims { .. } | Rearrange::Squeeze { .. }) => true,
        Op::Rearrange(Rearrange::Transpose { order }) => order.last().copied().is_some_and(is_last),
        _ => false,
    };
    &node.inputs[..usize::from(passes_first)]
}

/// Predicts the output error of a region's activations and of its consumers' weights.
struct Judge<'a> {
    network: &'a Network,
    layers: &'a [Option<(&'a Linear, &'a Weights)>],
    extents: &'a [Extent],
    influences: &'a [Influence],
    steps: f64,
}

impl Judge<'_> {
    /// Even channels suit the activations, and even columns the weights. This tries blends of the
    /// two, with exponents that square roots give alike on every machine.
    fn best_factors(&self, region: &Region) -> Vec<f32> {
        let (reaches, columns) = (floored(self.reaches(region)), floored(self.columns(region)));
        let quarters = |value: f64, count| value.sqrt().sqrt().powi(count);
        let blends =
            (0..=4).flat_map(|even| (0..=4 - even).step_by(2).map(move |rest| (even, rest)));
        let candidates = blends.map(|(even, rest)| {
            let factor =
                |(&reach, &column)| (quarters(column, rest) / quarters(reach, even)) as f32;
            let factors: Vec<_> = reaches.iter().zip(&columns).map(factor).collect();
            (self.noise(region, &factors), factors)
        });
        candidates.min_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1).unwrap_or_default()
    }

    fn roots(&self, region: &Region) -> impl Iterator<Item = TensorId> {
        region.tensors.iter().copied().filter(|&id| self.network.root(id) == id)
    }

    /// Each channel's share of the range, at most, in any of the tensors.
    fn reaches(&self, region: &Region) -> Vec<f64> {
        let mut reaches = vec![0.0_f64; self.extents[region.tensors[0].0].channels.len()];
        for extent in self.roots(region).map(|id| &self.extents[id.0]) {
            let own = || (0..extent.channels.len()).map(|channel| extent.reach(channel));
            let largest = own().fold(f64::MIN_POSITIVE, f64::max);
            reaches.iter_mut().zip(own()).for_each(|(all, own)| *all = all.max(own / largest));
        }
        reaches
    }

    /// The consumers that have weights for several channels under one scale.
    fn mixers(&self, region: &Region) -> impl Iterator<Item = (&Node, &Linear, &Weights)> {
        region.consumers.iter().filter_map(|&index| {
            let (linear, weights) = self.layers[index].filter(|own| own.0.groups < own.0.depth)?;
            Some((&self.network.graph.nodes[index], linear, weights))
        })
    }

    /// The root mean square of each channel's weights, each as a share of its row's largest.
    fn columns(&self, region: &Region) -> Vec<f64> {
        let mut sums = vec![0.0; self.extents[region.tensors[0].0].channels.len()];
        for (_, linear, weights) in self.mixers(region) {
            for (output, row) in weights.matrix.chunks_exact(linear.features()).enumerate() {
                let largest = super::matrix::largest_magnitude(row).max(f32::MIN_POSITIVE);
                for (weight, channel) in row.iter().zip(linear.channels_read(output).cycle()) {
                    sums[channel] += f64::from(weight / largest).powi(2);
                }
            }
        }
        sums.into_iter().map(f64::sqrt).collect()
    }

    fn noise(&self, region: &Region, factors: &[f32]) -> f64 {
        let activations = self.roots(region).map(|id| {
            let (extent, influence) = (&self.extents[id.0], &self.influences[id.0]);
            let channels = || factors.iter().map(|&factor| f64::from(factor)).enumerate();
            let span = channels().map(|(at, factor)| extent.reach(at) * factor).fold(0.0, f64::max);
            let weight: f64 =
                channels().map(|(at, factor)| influence.of_channel(at) / factor.powi(2)).sum();
            weight * (span / self.steps).powi(2) / 12.0
        });
        let weights = self.mixers(region).map(|(node, linear, weights)| {
            let (input, output) =
                (&self.extents[node.inputs[0].0], &self.influences[node.outputs[0].0]);
            rounding_noise(linear, weights, input, output, factors)
        });
        activations.chain(weights).sum()
    }
}

/// Relative to the largest, and raised so that a channel that the samples left quiet keeps room.
fn floored(mut values: Vec<f64>) -> Vec<f64> {
    let mut sorted = values.clone();
    sorted.sort_by(f64::total_cmp);
    let largest = sorted.last().copied().unwrap_or(0.0);
    let floor = (sorted[sorted.len() / 2] / 4.0).max(largest / 1024.0).max(f64::MIN_POSITIVE);
    values.iter_mut().for_each(|value| *value = (*value + floor) / (largest + floor));
    values
}
