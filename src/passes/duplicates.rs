//! Computes once what a graph computes several times, as PyTorch's layer norm does its mean.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::pass;
use crate::graph::{Editor, Patch, TensorId};
use crate::tensor::{Contents, Operand};

pass!(pub MERGE_DUPLICATES, "merge-duplicates", Whole(merge));

/// What an operand must share with another to be the same.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Computed(TensorId),
    Constant(Operand),
}

fn merge(graph: &mut Editor) {
    let mut firsts = HashMap::new();
    for index in graph.nodes().collect::<Vec<_>>() {
        let node = &graph[index];
        let identity = |&id: &TensorId| match graph[id].contents {
            Contents::Runtime => Some(Identity::Computed(id)),
            Contents::Constant(_) => Some(Identity::Constant(graph[id].operand())),
            Contents::Placeholder | Contents::State => None,
        };
        let operands: Option<Vec<_>> = node.inputs.iter().map(identity).collect();
        let (Some(operands), &[result]) = (operands, &node.outputs[..]) else { continue };
        if node.has_effect() || !graph.is_open(index) || graph.uses().count(result) == 0 {
            continue;
        }
        match firsts.entry((node.op.clone(), operands)) {
            Entry::Vacant(entry) => _ = entry.insert(result),
            Entry::Occupied(first) if !graph.uses().is_output(result) => {
                let mut patch = Patch::new(graph);
                patch.replace(result, *first.get());
                graph.commit(patch.finish());
            }
            Entry::Occupied(_) => {}
        }
    }
}
