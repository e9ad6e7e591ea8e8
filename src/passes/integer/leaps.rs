//! Flattens the parts of a 16-bit table that its input cannot reach, where they hold a leap.
//!
//! A reciprocal leaps at zero, further than the NPU's slopes reach, and that costs a second table.
//! In a softmax its input is a sum of exponentials, which never gets there.

use crate::graph::{Builder, Editor, Patch, TensorId};
use crate::ops::integer::factors;
use crate::ops::{ArithmeticKind, Integer, Op, Rearrange};
use crate::passes::pass;
use crate::tensor::DType;

pass!(pub FLATTEN, "flatten-unreached-leaps", Rule(flatten));

/// How many layers back a value's bounds are followed.
const DEPTH: usize = 8;

fn flatten(graph: &Editor, index: usize) -> Option<Patch<'_>> {
    let node = &graph[index];
    let Op::Integer(Integer::Table { .. }) = node.op else { return None };
    let table = Some(&graph[node.inputs[1]]).filter(|table| table.ty.dtype() == DType::I16)?;
    let entries: Vec<_> = DType::I16.integers(table.contents.data()?).collect();
    let leaps =
        |entries: &[i64]| entries.windows(2).any(|pair| i16::try_from(pair[1] - pair[0]).is_err());
    if !leaps(&entries) {
        return None;
    }
    // An input reads the entry below it and the next, 128 apart.
    let [low, high] =
        bounds(graph, node.inputs[0], DEPTH).map(|input| ((input >> 7) + 256) as usize);
    let flat: Vec<_> = (0..entries.len()).map(|at| entries[at.clamp(low, high + 1)]).collect();
    if leaps(&flat) {
        return None;
    }
    let mut patch = Patch::new(graph);
    let flat = patch.integers(table.ty.clone(), flat);
    patch.rewrite(index, node.op.clone(), &[node.inputs[0], flat]).ok()?;
    Some(patch)
}

/// Stored values between which all of `id` lie.
fn bounds(graph: &Editor, id: TensorId, depth: usize) -> [i64; 2] {
    let (least, greatest) = graph[id].ty.dtype().range().into_inner();
    let known = depth.checked_sub(1).and_then(|depth| known_bounds(graph, id, depth));
    known.unwrap_or([least, greatest]).map(|bound| bound.clamp(least, greatest))
}

/// Every rescaling keeps the order of values, so it maps bounds to bounds.
fn known_bounds(graph: &Editor, id: TensorId, depth: usize) -> Option<[i64; 2]> {
    let span = |id: TensorId| {
        let (dtype, data) = (graph[id].ty.dtype(), graph[id].contents.data()?);
        Some([dtype.integers(data).min()?, dtype.integers(data).max()?])
    };
    let Some(index) = graph.writer(id) else { return span(id) };
    let (node, layer) = (&graph[index], graph.layer(index));
    let operand = |position: usize| bounds(graph, node.inputs[position], depth);
    let has_factors =
        |first: usize| node.inputs[first..].iter().all(|&id| graph[id].contents.data().is_some());
    match &node.op {
        Op::Reshape(_) | Op::Rearrange(Rearrange::Transpose { .. } | Rearrange::Slice(_)) => {
            Some(operand(0))
        }
        &Op::Integer(Integer::Clamp { low, high }) => Some(operand(0).map(|x| x.clamp(low, high))),
        Op::Integer(Integer::Table { .. }) if layer.output().dtype() != DType::I32 => {
            span(node.inputs[1])
        }
        Op::Integer(Integer::Sum(op)) if has_factors(1) => {
            let (factor, count) =
                (factors(&layer.operands[1..])[0], op.count(&layer.input().shape) as i64);
            let [low, high] = op.output.bounds(layer.output().dtype().range());
            Some(operand(0).map(|x| {
                let scaled =
                    factor.apply((x - op.input_zero_point) * count, op.output.rounds_twice);
                scaled.saturating_add(op.output.zero_point).clamp(low, high)
            }))
        }
        Op::Integer(Integer::Rescaled(op)) if has_factors(2) => {
            let kernel = op.kernel(&layer);
            let [a, b] = [0, 1].map(|side| operand(side).map(|x| kernel.widened(side, x)));
            let corners = a.map(|a| b.map(|b| kernel.combined(a, b))).concat();
            let is_square = op.kind == ArithmeticKind::Multiply
                && node.inputs[0] == node.inputs[1]
                && op.zero_points[0] == op.zero_points[1];
            let least = if is_square { kernel.combined(0, 0) } else { *corners.iter().min()? };
            Some([least, *corners.iter().max()?])
        }
        _ => None,
    }
}
