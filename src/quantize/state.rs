//! Models that remember: in states of their own, or through an output that the caller feeds back.
//!
//! States are calibrated as such pairs of an input and an output, with the values that they take
//! when the float model runs the samples in order.

use bytes::Bytes;

use super::execute::Executor;
use super::network::Network;
use super::observe::Extent;
use super::values::{floats, spread, stored};
use super::{Progress, Samples};
use crate::graph::{Graph, Node, Tensor, TensorId};
use crate::ops::{Op, Reshape, Variable};
use crate::tensor::{Blob, Contents, DType};

/// The most samples whose states are kept, and the bytes that those may take.
const RECORDED: usize = 1024;
const RECORDED_BYTES: usize = 32 << 20;
/// An output that is fed back has its input's power within this factor.
const LIKENESS: f64 = 4.0;

/// An output, and the input that takes its values in the next inference.
#[derive(Clone, Copy)]
pub struct Feedback {
    pub input: TensorId,
    pub output: TensorId,
}

/// The last `states` inputs and outputs, and among the others each later input with the next
/// output of its shape and magnitude, while an output remains.
pub fn feedback(network: &Network, extents: &[Extent], states: usize) -> Vec<Feedback> {
    let graph = &network.graph;
    let (inputs, own_inputs) = graph.inputs.split_at(graph.inputs.len() - states);
    let (outputs, own_outputs) = graph.outputs.split_at(graph.outputs.len() - states);
    let (mut outputs, mut pairs) = (outputs.to_vec(), Vec::new());
    for &input in inputs.iter().skip(1) {
        let is_like = |&output: &TensorId| {
            let ratio = extents[output.0].power() / extents[input.0].power();
            graph[output].ty == graph[input].ty && (1.0 / LIKENESS..LIKENESS).contains(&ratio)
        };
        if let Some(position) = outputs.iter().position(is_like).filter(|_| outputs.len() > 1) {
            pairs.push(Feedback { input, output: outputs.remove(position) });
        }
    }
    pairs.extend(
        own_inputs.iter().zip(own_outputs).map(|(&input, &output)| Feedback { input, output }),
    );
    pairs.retain(|pair| network.is_activation(pair.output));
    pairs
}

/// `graph` with one more input and output for each state.
pub fn expose(graph: &Graph) -> Graph {
    let mut open = Graph { nodes: Vec::new(), ..graph.clone() };
    let mut current: Vec<_> = (0..graph.tensors.len()).map(TensorId).collect();
    let copy = |id: TensorId| Op::Reshape(Reshape::to(&graph[id].ty.shape));
    for node in &graph.nodes {
        let inputs: Vec<_> = node.inputs.iter().map(|id| current[id.0]).collect();
        match &node.op {
            Op::Variable(Variable::Assign) => current[node.inputs[0].0] = inputs[1],
            Op::Variable(Variable::Read) => {
                open.nodes.push(Node { op: copy(node.inputs[0]), inputs, ..node.clone() })
            }
            _ => open.nodes.push(Node { inputs, ..node.clone() }),
        }
    }
    open.inputs.extend(graph.states());
    open.outputs.extend(graph.states());
    for position in 0..open.outputs.len() {
        let state = open.outputs[position];
        if graph[state].contents == Contents::State {
            open[state].contents = Contents::Runtime;
            let name = format!("{}_next", graph[state].name);
            let next =
                open.add_tensor(Tensor::new(&name, graph[state].ty.clone(), Contents::Runtime));
            open.nodes.push(Node {
                name,
                op: copy(state),
                inputs: vec![current[state.0]],
                outputs: vec![next],
            });
            open.outputs[position] = next;
        }
    }
    open
}

/// Undoes [`expose`] on the quantized form of `float`.
pub fn enclose(float: &Graph, mut graph: Graph) -> Graph {
    let (states, values) =
        (graph.inputs.split_off(float.inputs.len()), graph.outputs.split_off(float.outputs.len()));
    for ((source, state), value) in float.states().zip(states).zip(values) {
        let (tensor, first) = (&mut graph[state], float[source].first_values());
        tensor.contents = Contents::State;
        let is_float = float[source].ty.dtype() == DType::F32;
        tensor.start_at(Blob::new(if is_float {
            stored(&tensor.ty.element, floats(&first).into())
        } else {
            first.into()
        }));
        let (name, op) = (format!("{}_assign", tensor.name), Op::Variable(Variable::Assign));
        graph.nodes.push(Node { name, op, inputs: vec![state, value], outputs: Vec::new() });
    }
    graph
}

/// Some of a sequence of samples, each with the states before it.
pub struct Recording<'a> {
    sequence: &'a dyn Samples,
    moments: Vec<(usize, Vec<Bytes>)>,
}

impl<'a> Recording<'a> {
    /// `open` is `float`, exposed.
    pub fn new(
        float: &Graph,
        open: &Graph,
        sequence: &'a dyn Samples,
        progress: Progress<'_>,
    ) -> Result<Self, String> {
        let mut states: Vec<Bytes> =
            float.states().map(|id| float[id].first_values().into()).collect();
        let room = RECORDED_BYTES / states.iter().map(Bytes::len).sum::<usize>().max(1);
        let kept = spread(&Vec::from_iter(0..sequence.count()), room.clamp(16, RECORDED));
        let (executor, mut moments) = (Executor::new(open)?, Vec::new());
        for index in 0..sequence.count() {
            progress("Following states", index, sequence.count());
            if kept.get(moments.len()) == Some(&index) {
                moments.push((index, states.clone()));
            }
            let values = executor.run([sequence.read(index)?, states].concat())?;
            states =
                open.outputs[float.outputs.len()..].iter().map(|id| values[id.0].clone()).collect();
        }
        Ok(Self { sequence, moments })
    }
}

impl Samples for Recording<'_> {
    fn count(&self) -> usize {
        self.moments.len()
    }

    fn read(&self, index: usize) -> Result<Vec<Bytes>, String> {
        let (index, states) = &self.moments[index];
        Ok([self.sequence.read(*index)?, states.clone()].concat())
    }

    fn name(&self, index: usize) -> String {
        self.sequence.name(self.moments[index].0)
    }

    fn label(&self, index: usize) -> Option<usize> {
        self.sequence.label(self.moments[index].0)
    }
}
