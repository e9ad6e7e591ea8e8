//! Rewrites functions of squares, such as a power spectrum or a variance, which span more decades
//! than one scale holds. It needs to know how many, so it comes after a first look at the data.

mod bands;
mod clamped;
mod magnitude;

use super::Activations;
use super::network::Network;
use super::observe::Extent;
use super::prepare::arithmetic;
use super::rule::Rule;
use super::values::constant;
use crate::graph::{Builder, Editor, Patch, TensorId};
use crate::ops::{Activation, ArithmeticKind, Binary, BinaryKind, Op, Unary, UnaryKind};

/// `network` with the same values, or nearly. `None` if nothing in it needs that.
pub fn rewrite(
    network: &Network,
    extents: &[Extent],
    activations: Activations,
) -> Result<Option<Network>, String> {
    let (mut graph, mut logarithms, mut is_changed) =
        (Editor::new(network.graph.clone()), Vec::new(), false);
    // Last first, so that a logarithm finds the layers before it as they were measured.
    for (index, node, _) in network.nodes().rev() {
        let Op::Unary(Unary { kind, .. }) = node.op else { continue };
        let (input, result) = (node.inputs[0], node.outputs[0]);
        let mut steps = Steps { graph: &graph, patch: Patch::new(&graph) };
        let new = match kind {
            _ if !graph.is_open(index) => None,
            UnaryKind::Log => steps.logarithm(input, &extents[input.0], &extents[result.0]),
            // In 8 bits, the further roundings cost as much as the bands gain.
            UnaryKind::Rsqrt if activations != Activations::I8 => {
                steps.inverse_root(input, &extents[input.0], &extents[result.0])
            }
            UnaryKind::Sqrt => steps.magnitude(input, &extents[result.0]),
            _ => None,
        };
        let (Some(new), mut patch) = (new, steps.patch) else { continue };
        patch.replace(result, new);
        graph.commit(patch.finish());
        logarithms.extend((kind == UnaryKind::Log).then_some(result));
        is_changed = true;
    }
    if !is_changed {
        return Ok(None);
    }
    let mut network = Network::new(graph.finish().0)?;
    network.front_end = front_end(&network, logarithms);
    Ok(Some(network))
}

/// The roots from which `logarithms` are computed, back through a filter bank and a transform.
fn front_end(network: &Network, logarithms: Vec<TensorId>) -> Vec<TensorId> {
    const WEIGHTED_LAYERS: usize = 2;
    let mut is_met = vec![false; network.graph.tensors.len()];
    let mut pending = Vec::from_iter(logarithms.into_iter().map(|id| (id, 0)));
    while let Some((id, passed)) = pending.pop() {
        let producer = network.producer(id);
        let passed = passed + usize::from(producer.is_some_and(|own| own.1 == Rule::Weighted));
        let is_part = network.is_activation(id) && passed <= WEIGHTED_LAYERS;
        if is_part && !std::mem::replace(&mut is_met[id.0], true) {
            pending.extend(producer.iter().flat_map(|own| &own.0.inputs).map(|&id| (id, passed)));
        }
    }
    network.tensors().filter(|&id| is_met[id.0] && network.root(id) == id).collect()
}

/// Reads the graph, and adds float layers to a patch.
struct Steps<'g> {
    graph: &'g Editor,
    patch: Patch<'g>,
}

impl<'g> Steps<'g> {
    fn source(&self, id: TensorId) -> Option<(&'g Op, &'g [TensorId])> {
        let node = &self.graph[self.graph.writer(id)?];
        Some((&node.op, &node.inputs))
    }

    /// The operands, if `id` is the result of such a layer without a clamp.
    fn operands(&self, id: TensorId, kind: ArithmeticKind) -> Option<[TensorId; 2]> {
        let (op, inputs) = self.source(id)?;
        (*op == arithmetic(kind, Activation::None)).then(|| [inputs[0], inputs[1]])
    }

    /// What `id` is the square of.
    fn squared(&self, id: TensorId) -> Option<TensorId> {
        self.operands(id, ArithmeticKind::Multiply).and_then(|[a, b]| (a == b).then_some(a))
    }

    /// Of two operands: one, and the other's only value if that is a constant.
    fn with_number(&self, [a, b]: [TensorId; 2]) -> Option<(TensorId, f32)> {
        let pair = |own: TensorId, other: TensorId| match constant(&self.graph[other].contents)[..]
        {
            [number] => Some((own, number)),
            _ => None,
        };
        pair(a, b).or_else(|| pair(b, a))
    }

    fn apply(&mut self, op: Op, inputs: &[TensorId]) -> Option<TensorId> {
        self.patch.apply(op, inputs).ok()
    }

    fn number(&mut self, value: f32) -> TensorId {
        self.patch.floats(&[], [value])
    }

    fn add(&mut self, a: TensorId, b: TensorId) -> Option<TensorId> {
        self.apply(arithmetic(ArithmeticKind::Add, Activation::None), &[a, b])
    }

    fn times(&mut self, x: TensorId, factor: f32, activation: Activation) -> Option<TensorId> {
        let factor = self.number(factor);
        self.apply(arithmetic(ArithmeticKind::Multiply, activation), &[x, factor])
    }

    fn unary(&mut self, kind: UnaryKind, x: TensorId) -> Option<TensorId> {
        self.apply(Op::Unary(Unary { kind, out: None }), &[x])
    }

    fn binary(&mut self, kind: BinaryKind, a: TensorId, b: TensorId) -> Option<TensorId> {
        self.apply(Op::Binary(Binary { kind, out: None }), &[a, b])
    }

    fn at_least(&mut self, x: TensorId, least: f32) -> Option<TensorId> {
        let least = self.number(least);
        self.binary(BinaryKind::Maximum, x, least)
    }
}
