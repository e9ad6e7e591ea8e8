//! What is known of a result when compiling: its value, or that each of its elements is one
//! function of the same element of an 8-bit tensor.

use std::collections::{HashMap, HashSet};

use crate::graph::{Graph, Node, TensorId};
use crate::ops::logic::Bitwise;
use crate::ops::{Bits, Lookup, Op};
use crate::passes::constants::{self, is_sound};
use crate::passes::tables::{self, Cases, is_byte, uniform};
use crate::tensor::{Blob, Contents};

/// The most elements of a value that is worked out, and the most operations that it may take.
const MAX_KNOWN: usize = 4096;

#[derive(Default)]
pub struct Facts {
    /// The results that are marked as constants.
    derived: HashSet<TensorId>,
    /// The 8-bit tensor that each result in `cases` depends on.
    sources: HashMap<TensorId, TensorId>,
    cases: Cases,
}

impl Facts {
    /// Looks at the last node of `graph`, and marks its result as a constant if it is known.
    pub fn learn(&mut self, graph: &mut Graph) {
        let Some(node) = graph.nodes.last() else { return };
        let [result] = node.outputs[..] else { return };
        let (ty, mut value) = (&graph[result].ty, None);
        let is_small = ty.shape.elements() <= MAX_KNOWN;
        let is_clear = |&id: &TensorId| uniform(&graph[id]).is_some_and(|one| one == [0]);
        if node.inputs.iter().all(|&id| graph[id].contents.data().is_some()) {
            let layer = graph.layer(node);
            let is_cheap = is_small && constants::steps(&layer) <= MAX_KNOWN as u64;
            value = is_cheap.then(|| constants::evaluate(layer)?.pop()).flatten();
        } else if node.op == Op::Bits(Bits::Binary(Bitwise::And))
            && node.inputs.iter().any(is_clear)
        {
            value = is_small.then(|| vec![0; ty.bytes()]);
        } else if let Some((source, cases)) = self.function_of(graph, node) {
            let first = &cases[..ty.dtype().bytes()];
            if is_small && cases == first.repeat(Lookup::ENTRIES) {
                value = Some(first.repeat(ty.shape.elements()));
            } else {
                self.sources.insert(result, source);
                self.cases.insert(result, cases);
            }
        }
        if let Some(value) = value {
            graph[result].contents = Contents::Constant(Blob::new(value));
            self.derived.insert(result);
        }
    }

    pub fn forget(&mut self, id: TensorId) {
        self.derived.remove(&id);
        self.sources.remove(&id);
        self.cases.remove(&id);
    }

    pub fn is_derived_constant(&self, id: TensorId) -> bool {
        self.derived.contains(&id)
    }

    /// Whether two tensors of one type hold the same values on every inference.
    pub fn are_equal(&self, graph: &Graph, a: TensorId, b: TensorId) -> bool {
        a == b
            || match [a, b].map(|id| graph[id].contents.data()) {
                [None, None] => {
                    self.cases(graph, a).is_some_and(|a| Some(a) == self.cases(graph, b))
                }
                [a, b] => a == b,
            }
    }

    /// The source of a run-time tensor, and the tensor's bytes for each value of that.
    fn cases(&self, graph: &Graph, id: TensorId) -> Option<(TensorId, Vec<u8>)> {
        match self.sources.get(&id) {
            Some(&source) => Some((source, self.cases[&id].clone())),
            None => is_byte(&graph[id]).then(|| (id, tables::every_value(&graph[id]))),
        }
    }

    /// As [`Self::cases`], for the result of `node`.
    fn function_of(&self, graph: &Graph, node: &Node) -> Option<(TensorId, Vec<u8>)> {
        if let Op::Reshape(_) = node.op {
            return self.cases(graph, node.inputs[0]);
        }
        let source = tables::source_of(graph, node, &self.sources)?;
        let cases =
            is_sound(&graph.layer(node)).then(|| tables::cases_of(graph, node, &self.cases));
        Some((source, cases??))
    }
}
