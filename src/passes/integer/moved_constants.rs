//! Rearranges constants while compiling. Exporters leave weights to be transposed and reshaped, and
//! the NPU needs them constant.

use crate::engine::reference::Kernel;
use crate::graph::{Builder, Editor, Patch};
use crate::ops::Op;
use crate::ops::Rearrange::{Reverse, Slice, Transpose};
use crate::passes::pass;

pass!(pub FOLD, "fold-moved-constants", Rule(fold));

fn fold(graph: &Editor, index: usize) -> Option<Patch<'_>> {
    let node = &graph[index];
    let data = graph[*node.inputs.first()?].contents.data()?;
    let moved = match node.op {
        Op::Reshape(_) => data.bytes().clone(),
        Op::Rearrange(Reverse { .. } | Slice(_) | Transpose { .. }) => {
            Kernel::prepare(graph.layer(index)).ok()?.execute(&[data]).ok()?.pop()?.into()
        }
        _ => return None,
    };
    let mut patch = Patch::new(graph);
    let constant = patch.constant(graph[node.outputs[0]].ty.clone(), moved);
    patch.replace(node.outputs[0], constant);
    Some(patch)
}
