//! Drops each `read` whose readers all come before the state changes, and hands them the state.

use std::collections::HashMap;

use super::pass;
use crate::graph::{Editor, Patch, TensorId};
use crate::ops::{Op, Variable};

pass!(pub SKIP_STATE_COPIES, "skip-state-copies", Whole(skip));

fn skip(graph: &mut Editor) {
    let mut next_writes: HashMap<TensorId, usize> = HashMap::new();
    for index in graph.nodes().rev().collect::<Vec<_>>() {
        let node = &graph[index];
        next_writes.extend(node.written().map(|id| (id, index)));
        if node.op != Op::Variable(Variable::Read) {
            continue;
        }
        let (state, copy) = (node.inputs[0], node.outputs[0]);
        // An unknown operator may write to any state that it is given.
        let needs_copy = |reader: usize| {
            next_writes.get(&state).is_some_and(|&write| write <= reader)
                || matches!(graph[reader].op, Op::Foreign(_))
        };
        if !graph.uses().is_output(copy) && !graph.uses().readers(copy).any(needs_copy) {
            let mut patch = Patch::new(graph);
            patch.forward(copy, state);
            graph.commit(patch.finish());
        }
    }
}
