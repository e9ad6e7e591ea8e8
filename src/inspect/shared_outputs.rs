//! Outputs that several NPU runs write in turn.
//!
//! Vela's legacy core lets each run write its own part of a concatenation, and lists the whole only
//! as an output of the first. That is sound if the parts do not overlap and all come before a reader.

use std::ops::Range;

use avior_sim::Environment;

use crate::engine::arena::{MemoryPlan, NpuCall};
use crate::graph::{Graph, TensorId};

/// Ranges of RAM, rising and apart.
pub type Ranges = Vec<Range<usize>>;

/// The bytes of one run's output that a later run writes.
pub struct LatePart {
    pub tensor: TensorId,
    /// The operator that lists the tensor as its output.
    pub owner: usize,
    pub writer: usize,
    pub bytes: Ranges,
}

pub fn late_parts(graph: &Graph, calls: &[Option<NpuCall>], plan: &MemoryPlan) -> Vec<LatePart> {
    let written_by = |call: &Option<NpuCall>| {
        let Some(call) = call else { return Ranges::new() };
        let regions = &plan.regions(call);
        let empty = Environment {
            regions,
            inputs: &[],
            outputs: &[],
            preserved: &[],
            decode_weights: false,
        };
        avior_sim::verify(&call.program, &empty).defined
    };
    let written: Vec<Ranges> = calls.iter().map(written_by).collect();
    let mut parts = Vec::new();
    for (owner, node) in graph.nodes.iter().enumerate().filter(|&(at, _)| calls[at].is_some()) {
        for &tensor in &node.outputs {
            let mut missing = without(plan.place_of(tensor), &written[owner]);
            for (writer, later) in graph.nodes.iter().enumerate().skip(owner + 1) {
                let rest = without(missing.iter().cloned(), &written[writer]);
                let bytes = without(std::mem::replace(&mut missing, rest), &missing);
                if !bytes.is_empty() {
                    parts.push(LatePart { tensor, owner, writer, bytes });
                }
                if missing.is_empty() || later.inputs.contains(&tensor) {
                    break;
                }
            }
        }
    }
    parts
}

/// What is left of `ranges`, which may come in any order, outside `holes`.
pub fn without(ranges: impl IntoIterator<Item = Range<usize>>, holes: &[Range<usize>]) -> Ranges {
    let mut left = Ranges::new();
    for Range { mut start, end } in ranges {
        let first = holes.partition_point(|hole| hole.end <= start);
        for hole in holes[first..].iter().take_while(|hole| hole.start < end) {
            left.extend((start < hole.start).then_some(start..hole.start));
            start = hole.end;
        }
        left.extend((start < end).then_some(start..end));
    }
    left
}
