//! How closely one model's outputs follow another's. Either may be float, quantized or compiled.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::execute::Executor;
use super::values::{floats, reals, stored};
use super::{Progress, Samples, takes_reals};
use crate::engine::{npu, reference};
use crate::graph::Graph;
use crate::ops::Op;

/// The sums of squares of a signal, and of the errors in a copy of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Energy {
    pub signal: f64,
    pub error: f64,
}

impl Energy {
    pub fn add(&mut self, signal: &[f32], copy: &[f32]) {
        for (&value, &copy) in signal.iter().zip(copy) {
            let (value, error) = (f64::from(value), f64::from(value - copy));
            self.signal += value * value;
            self.error += error * error;
        }
    }

    pub fn relative_error(self) -> f64 {
        if self.error == 0.0 { 0.0 } else { self.error / self.signal }
    }

    /// In dB; infinite for an exact copy.
    pub fn sqnr(self) -> f64 {
        -10.0 * self.relative_error().log10()
    }
}

impl fmt::Display for Energy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&if self.error == 0.0 {
            "exact".to_owned()
        } else {
            format!("{:.1} dB", self.sqnr())
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fidelity {
    pub samples: usize,
    pub outputs: Vec<Output>,
    /// With labels: for how many samples each model's first output names the right class.
    pub right: Option<[usize; 2]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub name: String,
    pub energy: Energy,
    /// For a vector of scores or a class: on how many samples both models pick the same.
    pub agreed: Option<usize>,
}

impl Fidelity {
    pub fn percent(&self, count: usize) -> f64 {
        100.0 * count as f64 / self.samples as f64
    }

    /// One row for each output, under a row of headings.
    pub fn table(&self) -> Vec<Vec<String>> {
        let has_classes = self.outputs.iter().any(|output| output.agreed.is_some());
        let headings = ["output", "SQNR", "top-1 agreement"].map(str::to_owned);
        let rows = self.outputs.iter().map(|Output { name, energy, agreed }| {
            let agreed = agreed.map(|count| format!("{:.1}%", self.percent(count)));
            [name.clone(), energy.to_string(), agreed.unwrap_or_default()]
        });
        let columns = 2 + usize::from(has_classes);
        [headings].into_iter().chain(rows).map(|row| row[..columns].to_vec()).collect()
    }
}

/// A sample's inputs in the elements of `graph`.
pub fn inputs_for(graph: &Graph, sample: &[Bytes]) -> Vec<Bytes> {
    let elements = graph.inputs.iter().map(|&id| &graph[id].ty.element);
    let convert = |(element, bytes): (_, &Bytes)| match takes_reals(element) {
        true => stored(element, floats(bytes).into()),
        false => bytes.clone(),
    };
    elements.zip(sample).map(convert).collect()
}

enum Runner<'a> {
    Float(Executor<'a>),
    Reference(reference::Engine<'a>),
    Compiled(npu::Engine<'a>),
}

impl<'a> Runner<'a> {
    fn new(graph: &'a Graph) -> Result<Self, String> {
        let is_float = graph.tensors.iter().all(|tensor| !tensor.ty.element.is_quantized());
        let runner = if graph.nodes.iter().any(|node| matches!(node.op, Op::EthosU(_))) {
            npu::Engine::new(graph).map(Self::Compiled)
        } else if is_float && graph.states().next().is_none() {
            return Executor::new(graph).map(Self::Float);
        } else {
            reference::Engine::new(graph).map(Self::Reference)
        };
        runner.map_err(|error| error.message)
    }

    /// The real values of each output.
    fn run(&mut self, graph: &Graph, sample: &[Bytes]) -> Result<Vec<Vec<f32>>, String> {
        let inputs = inputs_for(graph, sample);
        let outputs = match self {
            Self::Float(executor) => {
                let values = executor.run(inputs)?;
                Ok(graph.outputs.iter().map(|id| values[id.0].to_vec()).collect())
            }
            Self::Reference(engine) => engine.run(&inputs),
            Self::Compiled(engine) => engine.run(&inputs),
        };
        let outputs = graph.outputs.iter().zip(outputs.map_err(|error| error.message)?);
        Ok(outputs.map(|(&id, bytes)| reals(&graph[id].ty.element, &bytes).into()).collect())
    }
}

/// The first highest score's index, or else the one value itself.
fn class(values: &[f32]) -> usize {
    match values {
        [class] => *class as usize,
        _ => {
            (0..values.len()).fold(0, |best, at| if values[at] > values[best] { at } else { best })
        }
    }
}

/// The second of `graphs` against the first. They have as many inputs and outputs, of the same
/// sizes. State carries over from each sample to the next.
pub fn measure(
    graphs: [&Graph; 2],
    samples: &dyn Samples,
    indices: &[usize],
    progress: Progress<'_>,
) -> Result<Fidelity, String> {
    let has_state = graphs.iter().any(|graph| graph.states().next().is_some());
    let threads = if has_state { 1 } else { rayon::current_num_threads() };
    let done = AtomicUsize::new(0);
    let parts = indices.par_chunks(indices.len().div_ceil(threads).max(1)).map(|indices| {
        let mut runners = [Runner::new(graphs[0])?, Runner::new(graphs[1])?];
        let compare = |&index: &usize| {
            progress("Comparing", done.fetch_add(1, Ordering::Relaxed), indices.len() * threads);
            let sample = samples.read(index)?;
            let pairs = runners[0].run(graphs[0], &sample)?.into_iter();
            let pairs = pairs.zip(runners[1].run(graphs[1], &sample)?).map(|(first, second)| {
                let mut energy = Energy::default();
                energy.add(&first, &second);
                (energy, [class(&first), class(&second)])
            });
            Ok(pairs.collect::<Vec<_>>())
        };
        indices.iter().map(compare).collect::<Result<Vec<_>, String>>()
    });
    let results = parts.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>, _>>()?.concat();
    let outputs = graphs[0].outputs.iter().enumerate().map(|(position, &id)| {
        let (tensor, each) = (&graphs[0][id], || results.iter().map(|result| result[position]));
        let count = tensor.ty.shape.elements();
        let is_class =
            tensor.ty.shape.contains(&count) && (count > 1) == takes_reals(&tensor.ty.element);
        Output {
            name: tensor.name.clone(),
            energy: Energy {
                signal: each().map(|own| own.0.signal).sum(),
                error: each().map(|own| own.0.error).sum(),
            },
            agreed: is_class.then(|| each().filter(|(_, [first, second])| first == second).count()),
        }
    });
    let labels = indices.iter().map(|&index| samples.label(index)).collect::<Option<Vec<_>>>();
    let right = |labels: Vec<usize>| {
        let answers = || results.iter().zip(&labels);
        [0, 1]
            .map(|model| answers().filter(|(result, label)| result[0].1[model] == **label).count())
    };
    Ok(Fidelity { samples: indices.len(), outputs: outputs.collect(), right: labels.map(right) })
}
