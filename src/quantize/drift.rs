//! Finds the layers at which two models drift apart.
//!
//! Converters rename, merge and rescale tensors, so each result of the second model is paired by
//! its values: with the result of the first that it follows best, given a gain for each channel.

use rayon::prelude::*;

use super::execute::Executor;
use super::fidelity::{Energy, inputs_for};
use super::matrix::dot;
use super::report::LISTED;
use super::values::{reals, scramble, spread};
use super::{Samples, takes_reals};
use crate::graph::{Graph, TensorId};

/// A tensor is judged by this many samples, channels and positions.
const PROBED: [usize; 3] = [16, 24, 16];
/// How many tensors of one shape, around the same depth in the model, are tried as a pair.
const TRIED: usize = 96;
/// A tensor with more relative error than this has no counterpart.
const UNRELATED: f64 = 0.7;

/// Some values of a tensor, by channel.
type Probe = Vec<Vec<f32>>;

/// The layers of the second graph that add most to the relative error, under a row of headings.
/// Neither graph is compiled.
pub fn table(graphs: [&Graph; 2], samples: &dyn Samples) -> Result<Vec<Vec<String>>, String> {
    let [first, second] = [probes(graphs[0], samples)?, probes(graphs[1], samples)?];
    let key =
        |graph: &Graph, id: TensorId| [graph[id].ty.shape.elements(), graph[id].ty.shape.depth()];
    let best = second.par_iter().enumerate().map(|(position, (id, probe))| {
        let same = first
            .iter()
            .enumerate()
            .filter(|(_, own)| key(graphs[0], own.0) == key(graphs[1], *id));
        let mut same: Vec<_> = same.collect();
        same.sort_by_key(|(own, _)| own.abs_diff(position * first.len() / second.len()));
        let energies = same.iter().take(TRIED).map(|(_, own)| follow(&own.1, probe));
        let best = energies.min_by(|a, b| a.relative_error().total_cmp(&b.relative_error()));
        (*id, best.filter(|energy| energy.relative_error() < UNRELATED))
    });
    let graph = graphs[1];
    let mut energies = vec![None; graph.tensors.len()];
    best.collect::<Vec<_>>().into_iter().for_each(|(id, energy)| energies[id.0] = energy);
    let mut layers = Vec::new();
    for node in graph.nodes.iter() {
        let worst = node.inputs.iter().filter_map(|id| energies[id.0]);
        let before = worst
            .max_by(|a, b| a.relative_error().total_cmp(&b.relative_error()))
            .unwrap_or_default();
        for &id in &node.outputs {
            let after = *energies[id.0].get_or_insert(before);
            let row = [
                graph[id].name.clone(),
                node.op.name().to_owned(),
                before.to_string(),
                after.to_string(),
            ];
            layers.push((after.relative_error() - before.relative_error(), row));
        }
    }
    layers.retain(|layer| layer.0 > 0.0);
    layers.sort_by(|a, b| b.0.total_cmp(&a.0));
    let headings = ["layers that lose most", "operator", "SQNR before", "after"].map(str::to_owned);
    let rows = layers.into_iter().take(LISTED).map(|layer| layer.1);
    Ok([headings].into_iter().chain(rows).map(Vec::from).collect())
}

/// Of the inputs and results that hold real values, in order.
fn probes(graph: &Graph, samples: &dyn Samples) -> Result<Vec<(TensorId, Probe)>, String> {
    let ids = graph.inputs.iter().chain(graph.nodes.iter().flat_map(|node| &node.outputs));
    let ids =
        ids.filter(|&&id| takes_reals(&graph[id].ty.element) && graph[id].ty.shape.elements() > 0);
    let mut probes: Vec<(TensorId, Probe)> =
        ids.map(|&id| (id, vec![Vec::new(); PROBED[1]])).collect();
    let executor = Executor::new(graph)?;
    for index in spread(&Vec::from_iter(0..samples.count()), PROBED[0]) {
        let values = executor.run(inputs_for(graph, &samples.read(index)?))?;
        probes.par_iter_mut().for_each(|(id, probe)| {
            let (ty, depth) = (&graph[*id].ty, graph[*id].ty.shape.depth());
            let (values, rows) = (reals(&ty.element, &values[id.0]), ty.shape.elements() / depth);
            for (lane, probe) in probe.iter_mut().enumerate() {
                let row =
                    |at: usize| (scramble(index, lane * PROBED[2] + at) % rows as u64) as usize;
                probe.extend(
                    (0..PROBED[2].min(rows))
                        .map(|at| values[row(at) * depth + lane * depth / PROBED[1]]),
                );
            }
        });
    }
    Ok(probes)
}

fn follow(signal: &Probe, copy: &Probe) -> Energy {
    let mut energy = Energy::default();
    for (signal, copy) in signal.iter().zip(copy) {
        let gain = (dot(signal, copy) / dot(copy, copy)).max(0.0);
        let gain = if gain.is_finite() { gain } else { 0.0 };
        energy.add(signal, &Vec::from_iter(copy.iter().map(|value| value * gain)));
    }
    if energy.signal == 0.0 { Energy { signal: 1.0, error: 1.0 } } else { energy }
}
