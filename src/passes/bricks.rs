//! Cancels a change to or from the brick layout against its inverse.

use super::pass;
use crate::graph::{Editor, Patch};
use crate::ops::Op;
use crate::tensor::Contents;

pass!(pub CANCEL_BRICKS, "cancel-bricks", Rule(cancel));

fn cancel(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let node = &graph[node];
    let Op::Bricks(op) = node.op else { return None };
    let maker = &graph[graph.writer(node.inputs[0])?];
    let Op::Bricks(earlier) = maker.op else { return None };
    let (original, result) = (maker.inputs[0], node.outputs[0]);
    // A state may have changed in between.
    let is_same =
        op.undoes(earlier, &graph[original].ty) && graph[original].contents != Contents::State;
    (is_same && graph.uses().count(result) > 0).then(|| {
        let mut patch = Patch::new(graph);
        patch.forward(result, original);
        patch
    })
}
