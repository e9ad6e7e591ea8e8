//! Takes a slice of a concatenation from the one operand that holds it. PyTorch's recurrent layers
//! join the states of all steps, of which a classifier then reads the last.

use super::pass;
use crate::graph::{Builder, Editor, Patch};
use crate::ops::{Op, Rearrange, Slice};

pass!(pub SLICE_BEFORE_CONCAT, "slice-before-concat", Rule(slice_first));

fn slice_first(graph: &Editor, index: usize) -> Option<Patch<'_>> {
    let (node, result) = (&graph[index], *graph[index].outputs.first()?);
    let Op::Rearrange(Rearrange::Slice(Slice { begin, step: None, shape: None, .. })) = &node.op
    else {
        return None;
    };
    let (joined, whole) = (graph.private_writer(node.inputs[0])?, &graph[node.inputs[0]].ty);
    let Op::Concat(concat) = &joined.op else { return None };
    let (axis, size) = (concat.axis_in(whole), &graph[result].ty.shape);
    if concat.new_axis || whole.element.is_per_axis() || begin.iter().any(|&start| start < 0) {
        return None;
    }
    let mut begin = begin.clone();
    let part = *joined.inputs.iter().find(|&&part| {
        let extent = graph[part].ty.shape[axis] as i64;
        let holds_start = begin[axis] < extent;
        begin[axis] -= if holds_start { 0 } else { extent };
        holds_start
    })?;
    let ty = &graph[part].ty;
    if ty.element != whole.element || begin[axis] as usize + size[axis] > ty.shape[axis] {
        return None;
    }
    let mut patch = Patch::new(graph);
    let slice = Slice {
        begin,
        size: size.iter().map(|&extent| extent as i64).collect(),
        step: None,
        shape: None,
    };
    let new = match ty.shape == *size {
        true => part,
        false => patch.apply(Op::Rearrange(Rearrange::Slice(slice)), &[part]).ok()?,
    };
    patch.replace(result, new);
    Some(patch)
}
