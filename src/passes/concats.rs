//! An unrolled loop collects its results by cutting a buffer up and joining it again in each round.
//! These passes leave one concatenation of the results.

use super::pass;
use crate::graph::{Builder, Editor, Node, Patch, TensorId};
use crate::ops::{Concat, Op, Rearrange};

pass!(
    /// Takes a slice of a concatenation from its operands, where that spares the whole.
    pub SLICE_CONCATS, "slice-concats", Whole(slice_all)
);
pass!(pub FLATTEN_CONCATS, "flatten-concats", Rule(flatten));

/// Of the concatenations that are looked through, so that the time stays linear.
const MAX_OPERANDS: usize = 3;

/// The axis of a concatenation that rescales nothing.
fn joined_axis(graph: &Editor, node: &Node) -> Option<usize> {
    let Op::Concat(op @ Concat { new_axis: false, out: None, .. }) = &node.op else { return None };
    let result = &graph[node.outputs[0]].ty;
    node.inputs.iter().all(|&id| graph[id].ty.element == result.element).then(|| op.axis_in(result))
}

/// The first position and the count along `axis`, if `node` is a slice that takes all of the others.
fn span(graph: &Editor, node: &Node, axis: usize) -> Option<(usize, usize)> {
    let Op::Rearrange(op @ Rearrange::Slice(_)) = &node.op else { return None };
    let shape = &graph[node.inputs[0]].ty.shape;
    let selection = op.selections(shape).pop()?;
    let mut walk = selection.walk.iter();
    let is_plain =
        walk.all(|each| each.step == 1 && (each.axis == axis || each.count == shape[each.axis]));
    is_plain.then(|| (selection.start[axis], selection.walk[axis].count))
}

fn slice_all(graph: &mut Editor) {
    for index in graph.nodes().collect::<Vec<_>>() {
        let node = graph[index].clone();
        let is_small = graph.is_open(index) && node.inputs.len() <= MAX_OPERANDS;
        let Some(axis) = joined_axis(graph, &node).filter(|_| is_small) else { continue };
        let readers: Vec<_> = graph.uses().readers(node.outputs[0]).collect();
        let spans: Option<Vec<_>> =
            readers.iter().map(|&at| span(graph, &graph[at], axis)).collect();
        let Some(spans) = spans.filter(|_| !graph.uses().is_output(node.outputs[0])) else {
            continue;
        };
        for (reader, span) in readers.into_iter().zip(spans) {
            if let Some(patch) =
                from_operands(graph, &node.inputs, axis, span, graph[reader].outputs[0])
            {
                graph.commit(patch.finish());
            }
        }
    }
}

fn from_operands<'g>(
    graph: &'g Editor,
    operands: &[TensorId],
    axis: usize,
    (first, count): (usize, usize),
    result: TensorId,
) -> Option<Patch<'g>> {
    let (mut patch, mut parts, mut start) = (Patch::new(graph), Vec::new(), 0);
    for &operand in operands {
        let mut size = graph[operand].ty.shape.to_vec();
        let (from, to) = (first.max(start), (first + count).min(start + size[axis]));
        let mut begin = vec![0; size.len()];
        (begin[axis], start) = (from - start, start + size[axis]);
        if from < to {
            size[axis] = to - from;
            parts.push(patch.sliced(operand, &begin, &size).ok()?);
        }
    }
    let join = Op::Concat(Concat { axis: axis as i64, new_axis: false, out: None });
    let joined = if let [only] = parts[..] { only } else { patch.apply(join, &parts).ok()? };
    let shaped = patch.reshaped(joined, &graph[result].ty.shape).ok()?;
    patch.replace(result, shaped);
    Some(patch)
}

/// Only the outermost of a nest is rewritten, so each operand is listed once.
fn flatten(graph: &Editor, index: usize) -> Option<Patch<'_>> {
    let node = &graph[index];
    let axis = joined_axis(graph, node)?;
    let continues = |other: &Node| joined_axis(graph, other) == Some(axis);
    if graph.sole_reader(node.outputs[0]).is_some_and(|reader| continues(&graph[reader])) {
        return None;
    }
    let (mut waiting, mut parts): (Vec<_>, _) = (node.inputs.iter().rev().collect(), Vec::new());
    while let Some(&id) = waiting.pop() {
        match graph.private_writer(id).filter(|inner| continues(inner)) {
            Some(inner) => waiting.extend(inner.inputs.iter().rev()),
            None => parts.push(id),
        }
    }
    let mut patch = Patch::new(graph);
    (parts != node.inputs).then(|| patch.rewrite(index, node.op.clone(), &parts).ok())??;
    Some(patch)
}
