//! Quantizes the layers in order, with a working set of samples running through the float and the
//! quantized network side by side, so that each layer can correct the errors of those before it.

use bytes::Bytes;
use rayon::prelude::*;

use super::Session;
use super::assemble::Assembly;
use super::execute::{Linear, Step, Weights};
use super::fidelity::Energy;
use super::matrix::{add_to, dot};
use super::plan::Plan;
use super::rule::{Rule, is_filter_bank};
use super::values::{floats, reals, scramble, spread, stored};
use super::weights::{self, ChannelRate, Patches, Price, Rounded};
use crate::graph::{Graph, Node, TensorId};
use crate::tensor::Element;

/// The working set has this many samples, or more while they fit the first of these sizes, or
/// fewer to fit the second.
const SAMPLES: usize = 128;
const BYTES: [usize; 2] = [8 << 20, 384 << 20];
const FEWEST_SAMPLES: usize = 10;
/// The most values in the patches that one layer is fitted to.
const PATCH_VALUES: usize = 12 << 20;

pub struct Swept {
    pub graph: Graph,
    /// By float node: the output error that rounding its weights causes.
    pub weight_noise: Vec<f64>,
    /// By float tensor, on the samples set aside.
    pub energies: Vec<Energy>,
    pub rates: Vec<ChannelRate>,
}

/// By tensor and then by sample; empty where nothing needs the tensor.
#[derive(Default)]
struct Values(Vec<Vec<Bytes>>);

impl Values {
    fn set(&mut self, id: TensorId, values: Vec<Bytes>) {
        self.0.resize(self.0.len().max(id.0 + 1), Vec::new());
        self.0[id.0] = values;
    }

    fn get<'a>(&'a self, graph: &'a Graph, id: TensorId, sample: usize) -> &'a [u8] {
        match graph[id].contents.data() {
            Some(constant) => constant,
            None => &self.0[id.0][sample],
        }
    }

    fn run(
        &mut self,
        graph: &Graph,
        node: &Node,
        step: &Step,
        samples: usize,
    ) -> Result<(), String> {
        let results = (0..samples).into_par_iter().map(|sample| {
            step.run(&Vec::from_iter(node.inputs.iter().map(|&id| self.get(graph, id, sample))))
        });
        let results = results.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>, _>>()?;
        for (position, &id) in node.outputs.iter().enumerate() {
            self.set(id, results.iter().map(|all| all[position].clone()).collect());
        }
        Ok(())
    }
}

struct Sweep<'a> {
    plan: &'a Plan,
    price: Price,
    assembly: Assembly<'a>,
    float: Values,
    quantized: Values,
    /// How many nodes of the quantized graph have run.
    done: usize,
    samples: usize,
    /// The first samples are fitted to, and the others are set aside.
    fitted: usize,
    result: Swept,
}

/// With at most `most` samples.
pub fn sweep(
    session: &Session<'_>,
    plan: &Plan,
    price: Price,
    most: usize,
) -> Result<Swept, String> {
    let (network, graph) = (&plan.network, &plan.network.graph);
    let (samples, fitted) = working_set(session, plan, most);
    let result = Swept {
        graph: Graph::default(),
        weight_noise: vec![0.0; graph.nodes.len()],
        energies: vec![Energy::default(); graph.tensors.len()],
        rates: Vec::new(),
    };
    let mut sweep = Sweep {
        plan,
        price,
        assembly: Assembly::new(plan, session.hardware),
        float: Values::default(),
        quantized: Values::default(),
        done: 0,
        samples: samples.len(),
        fitted,
        result,
    };
    sweep.load(session, &samples)?;
    for (index, node, rule) in network.nodes() {
        (session.progress)("Fitting layers", index, graph.nodes.len());
        let (step, known) = (Step::new(graph, node)?, sweep.assembly.graph.tensors.len());
        match step.linear().filter(|_| rule == Rule::Weighted) {
            Some((linear, weights)) => sweep.add_weighted(index, linear, weights)?,
            None => sweep.assembly.add(index)?,
        }
        sweep.catch_up()?;
        sweep.float.run(graph, node, &step, samples.len())?;
        node.outputs.iter().for_each(|&id| sweep.judge(id));
        sweep.release(index, known);
    }
    Ok(Swept { graph: sweep.assembly.finish()?.0, ..sweep.result })
}

/// The samples, and how many of them come before those set aside.
fn working_set(session: &Session<'_>, plan: &Plan, most: usize) -> (Vec<usize>, usize) {
    /// Of one value in both networks, at most.
    const VALUE_BYTES: usize = 6;
    let (network, graph) = (&plan.network, &plan.network.graph);
    let size = |id: &TensorId| graph[*id].ty.shape.elements() * VALUE_BYTES;
    let mut alive: usize = graph.inputs.iter().map(size).sum();
    let (mut peak, mut ends) = (alive, vec![0; graph.nodes.len()]);
    for id in network.tensors().filter(|&id| !graph[id].contents.is_constant()) {
        network.readers(id).last().into_iter().for_each(|&last| ends[last] += size(&id));
    }
    for (node, end) in graph.nodes.iter().zip(ends) {
        alive += node.outputs.iter().map(size).sum::<usize>();
        (peak, alive) = (peak.max(alive), alive.saturating_sub(end));
    }
    let [free, room] = BYTES.map(|bytes| bytes / peak.max(1));
    let count = SAMPLES.max(free.min(8 * SAMPLES)).min(room).min(most).max(FEWEST_SAMPLES);
    let set_aside = spread(&session.set_aside, count / 5);
    let fitted = spread(&session.fitted, count - set_aside.len());
    ([&fitted[..], &set_aside].concat(), fitted.len())
}

impl Sweep<'_> {
    fn load(&mut self, session: &Session<'_>, samples: &[usize]) -> Result<(), String> {
        let source = session.samples;
        let read: Vec<_> = samples.par_iter().map(|&index| source.read(index)).collect();
        let read = read.into_iter().collect::<Result<Vec<_>, _>>()?;
        for (position, &id) in self.plan.network.graph.inputs.iter().enumerate() {
            let input = self.assembly.graph.inputs[position];
            let (element, is_float) =
                (self.assembly.element(input), self.plan.network.is_float(id));
            let values: Vec<_> = read.iter().map(|inputs| inputs[position].clone()).collect();
            let store = |bytes: &Bytes| {
                if is_float { stored(element, floats(bytes).into()) } else { bytes.clone() }
            };
            self.quantized.set(input, values.par_iter().map(store).collect());
            self.float.set(id, values);
            self.judge(id);
        }
        Ok(())
    }

    /// Runs the nodes that the assembly has gained.
    fn catch_up(&mut self) -> Result<(), String> {
        let graph = &self.assembly.graph;
        for node in &graph.nodes[self.done..] {
            self.quantized.run(graph, node, &Step::new(graph, node)?, self.samples)?;
        }
        self.done = graph.nodes.len();
        Ok(())
    }

    fn judge(&mut self, id: TensorId) {
        let own = self.assembly.versions[id.0][0];
        let first = if self.fitted < self.samples { self.fitted } else { 0 };
        for sample in (first..self.samples).take_while(|_| self.plan.network.is_float(id)) {
            let quantized = reals(self.assembly.element(own), &self.quantized.0[own.0][sample]);
            self.result.energies[id.0].add(&floats(&self.float.0[id.0][sample]), &quantized);
        }
    }

    /// Frees what no node after `index` reads. Its own tensors are those from `first` on.
    fn release(&mut self, index: usize, first: usize) {
        let (network, versions) = (&self.plan.network, &self.assembly.versions);
        let node = &network.graph.nodes[index];
        let touched = || node.inputs.iter().chain(&node.outputs);
        let is_needed =
            |id: &&TensorId| network.readers(**id).last().is_some_and(|&last| last > index);
        let kept: Vec<_> = touched().filter(is_needed).flat_map(|id| &versions[id.0]).collect();
        let own = (first..self.assembly.graph.tensors.len()).map(TensorId);
        let held = touched().flat_map(|id| versions[id.0].iter().copied()).chain(own);
        held.filter(|id| !kept.contains(&id)).for_each(|id| self.quantized.set(id, Vec::new()));
        touched().filter(|id| !is_needed(id)).for_each(|&id| self.float.set(id, Vec::new()));
    }

    fn add_weighted(
        &mut self,
        index: usize,
        linear: &Linear,
        float: &Weights,
    ) -> Result<(), String> {
        let (plan, input) = (self.plan, self.assembly.input_of(index)?);
        self.catch_up()?;
        let node = &plan.network.graph.nodes[index];
        let least = weights::least_scales(
            float,
            self.assembly.element(input),
            plan.element(node.outputs[0]),
        );
        let sides = [
            (&self.float, &plan.network.graph, node.inputs[0]),
            (&self.quantized, &self.assembly.graph, input),
        ];
        let sides = sides.map(|(values, graph, id)| Side {
            element: &graph[id].ty.element,
            samples: (0..self.samples).map(|sample| values.get(graph, id, sample)).collect(),
        });
        let is_bank = is_filter_bank(&plan.network.graph, &node.op, &node.inputs);
        let mut rounded = if is_bank || plan.network.shares_filter(node) {
            let rates = shared_rates(plan, node, linear, float);
            let steps: Vec<_> = rates
                .iter()
                .zip(least)
                .map(|(own, least)| own.step(self.price).max(least))
                .collect();
            if plan.network.readers(node.inputs[1])[0] == index {
                self.result.rates.extend(rates);
            }
            weights::nearest(float, &steps)
        } else {
            let wanted = (24 * linear.features())
                .clamp(2048, 12288)
                .min(PATCH_VALUES / linear.patch_length());
            let each = wanted.div_ceil(self.samples).clamp(1, linear.positions);
            let [from_float, quantized] = sides.each_ref().map(|side| side.patches(linear, each));
            let (fitted, is_wide) = (each * self.fitted, plan.is_wide(node.outputs[0]));
            let patches = Patches { float: from_float, quantized, fitted, is_wide };
            let influences = channel_influences(plan, node);
            let fit = weights::fit(linear, float, patches, &influences, &least, self.price);
            self.result.weight_noise[index] = fit.noise;
            self.result.rates.extend(fit.rates);
            fit.rounded
        };
        if !is_bank {
            let means = sides.each_ref().map(|side| linear.mean_patch(&side.mean(self.fitted)));
            correct_bias(&mut rounded, linear, float, &means);
        }
        self.assembly.add_weighted(index, linear, rounded)
    }
}

/// A layer's input in one of the two networks.
struct Side<'a> {
    element: &'a Element,
    samples: Vec<&'a [u8]>,
}

impl Side<'_> {
    /// From each sample, one patch at random out of each of `each` runs of positions.
    fn patches(&self, linear: &Linear, each: usize) -> Vec<f32> {
        let patches = self.samples.par_iter().enumerate().map(|(sample, bytes)| {
            let position = |run: usize| {
                let [start, end] = [run, run + 1].map(|run| run * linear.positions / each);
                start + (scramble(sample, run) % (end - start) as u64) as usize
            };
            linear.patches(&reals(self.element, bytes), (0..each).map(position))
        });
        patches.collect::<Vec<_>>().concat()
    }

    /// Over the first `count` samples.
    fn mean(&self, count: usize) -> Vec<f32> {
        let mut sums = reals(self.element, self.samples[0]).into_owned();
        self.samples[1..count]
            .iter()
            .for_each(|bytes| add_to(&mut sums, &reals(self.element, bytes)));
        sums.into_iter().map(|sum| sum / count as f32).collect()
    }
}

/// Gives each output channel the mean that it has in the float network.
fn correct_bias(rounded: &mut Rounded, linear: &Linear, float: &Weights, means: &[Vec<f32>; 2]) {
    let features = linear.features();
    for [outputs, part] in (0..linear.groups).map(|group| linear.group(group)) {
        for output in outputs {
            let row = output * features..(output + 1) * features;
            let stored: Vec<f32> =
                rounded.stored[row.clone()].iter().map(|&own| own.into()).collect();
            rounded.bias[output] += dot(&float.matrix[row], &means[0][part.clone()])
                - rounded.scales[output] * dot(&stored, &means[1][part.clone()]);
        }
    }
}

/// Raised a little, for the channels that the samples happened to leave unused.
fn channel_influences(plan: &Plan, node: &Node) -> Vec<f64> {
    let (influence, extent) =
        (&plan.influences[node.outputs[0].0], &plan.extents[node.outputs[0].0]);
    let floor = influence.total() / extent.channels.len() as f64 / 32.0;
    (0..extent.channels.len()).map(|channel| influence.of_channel(channel) + floor).collect()
}

/// A filter that several nodes share must be rounded alike for all, so it is not fitted to one.
fn shared_rates(plan: &Plan, node: &Node, linear: &Linear, float: &Weights) -> Vec<ChannelRate> {
    let mut influences = vec![0.0; linear.outputs];
    for &reader in plan.network.readers(node.inputs[1]) {
        let reader = &plan.network.graph.nodes[reader];
        let power = plan.extents[reader.inputs[0].0].power();
        influences
            .iter_mut()
            .zip(channel_influences(plan, reader))
            .for_each(|(sum, own)| *sum += power * own);
    }
    let rows = float.matrix.chunks_exact(linear.features()).zip(influences);
    rows.map(|(row, influence)| ChannelRate::new(row, influence)).collect()
}
