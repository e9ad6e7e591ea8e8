//! Finds the transpositions that need no copy, since whatever reads them transposes again.
//!
//! Converters turn a product with a transposed matrix into a transposition, often a split into
//! heads, and a product that wants each part turned back.

use rustc_hash::FxHashSet;

use crate::graph::{Graph, TensorId, Uses};
use crate::ops::{Integer, Op, Rearrange};

/// The tensors of a run of `nodes` that may stay views whose channels are not adjacent.
pub fn tensors(
    graph: &Graph,
    uses: &Uses,
    nodes: &[usize],
    shared: &[bool],
) -> FxHashSet<TensorId> {
    let mut strided = FxHashSet::default();
    for &id in nodes.iter().rev().flat_map(|&node| &graph.nodes[node].outputs) {
        let Some(reader) = uses.sole_reader(id).filter(|_| !shared[id.0]) else { continue };
        let reader = &graph.nodes[reader];
        let takes_any_strides = match reader.op {
            Op::Rearrange(Rearrange::Transpose { .. }) => true,
            Op::Matmul(_) | Op::Integer(Integer::Matmul(_)) => {
                reader.inputs[0] != id && reader.inputs[1] == id
            }
            Op::Reshape(_)
            | Op::Rearrange(
                Rearrange::ExpandDims { .. }
                | Rearrange::Split { .. }
                | Rearrange::Squeeze { .. }
                | Rearrange::Unpack { .. }
                | Rearrange::Slice(_),
            ) => reader.outputs.iter().all(|result| strided.contains(result)),
            _ => false,
        };
        strided.extend(takes_any_strides.then_some(id));
    }
    strided
}
