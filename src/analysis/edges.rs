//! Conversions and transpositions at a model's inputs and outputs, which its caller could do instead.

use std::collections::HashMap;
use std::hash::Hash;

use crate::diagnostics::{Place, Problem, byte_size, rule};
use crate::graph::{Graph, Node, Placement, TensorId, Uses};
use crate::ops::{Op, Rearrange};
use crate::sema::Finding;
use crate::sema::expand::Expansion;
use crate::tensor::DType;

rule!(EDGE_CONVERSION, "edge-conversion", Note);
rule!(NCHW_INTERFACE, "nchw-interface", Note);

const TO_NHWC: [i64; 4] = [0, 2, 3, 1];
const TO_NCHW: [i64; 4] = [0, 3, 1, 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Adapter {
    pub node: usize,
    /// The model's input that it adapts; `None` if it adapts an output.
    pub input: Option<TensorId>,
    /// True for a transposition, false for a conversion of the element type.
    pub transposes: bool,
}

pub fn adapters(graph: &Graph) -> Vec<Adapter> {
    let uses = Uses::of(graph);
    let reader = |id| uses.sole_reader(id);
    let writer = |id| uses.writer(id).filter(|_| uses.count(id) == 1);
    let mut found = Vec::new();
    for &input in &graph.inputs {
        let next = |&node: &usize| reader(*graph.nodes[node].outputs.first()?);
        let chain = std::iter::successors(reader(input), next);
        found.extend(adapters_along(graph, chain, Some(input)));
    }
    for &output in &graph.outputs {
        let previous = |&node: &usize| writer(*graph.nodes[node].inputs.first()?);
        found.extend(adapters_along(graph, std::iter::successors(writer(output), previous), None));
    }
    // A layer from an input straight to an output is the whole model, and no adapter.
    let nodes = counts(found.iter().map(|adapter| adapter.node));
    let is_whole_model =
        |node: &Node| graph.outputs == node.outputs && graph.inputs.contains(&node.inputs[0]);
    found.retain(|a| nodes[&a.node] == 1 && !is_whole_model(&graph.nodes[a.node]));
    found
}

fn counts<T: Eq + Hash>(items: impl Iterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

/// The adapters in a chain of layers that leads inwards from an input or output: a conversion at
/// its start, and a transposition with only conversions before it.
fn adapters_along(
    graph: &Graph,
    chain: impl Iterator<Item = usize>,
    input: Option<TensorId>,
) -> Vec<Adapter> {
    let mut found = Vec::new();
    let adapting = if input.is_some() { TO_NHWC } else { TO_NCHW };
    for (depth, index) in chain.enumerate() {
        let node = &graph.nodes[index];
        let adapter = |transposes| Adapter { node: index, input, transposes };
        match &node.op {
            Op::Quantize(_) | Op::Dequantize(_) => {
                let ends = [node.inputs[0], node.outputs[0]].map(|id| graph[id].ty.dtype());
                let [outer, inner] = if input.is_some() { ends } else { [ends[1], ends[0]] };
                let is_foreign =
                    matches!(outer, DType::F32 | DType::U8) && inner != outer && inner.is_integer();
                found.extend((depth == 0 && is_foreign).then(|| adapter(false)));
            }
            Op::Rearrange(Rearrange::Transpose { order }) if *order == adapting => {
                found.push(adapter(true));
                break;
            }
            _ => break,
        }
    }
    found
}

/// A note on what each adapter costs. A conversion on the CPU has a warning already.
pub(super) fn notes(model: &Expansion, placements: &[Placement]) -> Vec<Finding> {
    let worth_a_note = |adapter: &Adapter| match placements[adapter.node] {
        Placement::Npu => true,
        Placement::Cpu => adapter.transposes,
        Placement::None => false,
    };
    let notes = adapters(&model.graph).into_iter().filter(worth_a_note).map(|adapter| {
        let bytes =
            byte_size(model.graph[model.graph.nodes[adapter.node].outputs[0]].ty.bytes() as u64);
        let edge = if adapter.input.is_some() { "input" } else { "output" };
        let problem = if adapter.transposes {
            Problem::new(&NCHW_INTERFACE, Place::Operator, format!("the model's {edge} is NCHW"))
                .label(format!(
                    "every inference reads and writes {bytes} again, and holds both copies"
                ))
                .help(format!("make the {edge} NHWC, which is how cameras and the NPU order it"))
        } else {
            Problem::new(
                &EDGE_CONVERSION,
                Place::Operator,
                format!("the model's {edge} is converted"),
            )
            .label(format!("this can cost a pass over {bytes} in every inference"))
            .help(format!("give the {edge} the type that the layers use"))
        };
        model.origins[adapter.node].locate(problem)
    });
    notes.collect()
}
