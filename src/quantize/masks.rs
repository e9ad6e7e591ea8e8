//! Attention masks add a huge negative number, which would take up the scores' whole range.

use super::prepare::{arithmetic, finish};
use super::values::constant;
use crate::graph::{Builder, Editor, Patch, TensorId};
use crate::ops::logic::Comparison;
use crate::ops::{Activation, ArithmeticKind, BinaryKind, Compare, Op};
use crate::passes::pass;
use crate::tensor::DType;

pass!(pub SOFTEN_MASKS, "soften-masks", Rule(soften));
pass!(pub DROP_NAN_GUARDS, "drop-nan-guards", Rule(drop_guard));

/// As `softmax` sees it. This leaves a masked score no share, unless it is far above all others.
const DEPTH: f32 = 64.0;
/// Anything this far below zero is meant to mask.
const HIDDEN: f32 = -4.0 * DEPTH;
/// The most layers that are looked at between a mask and its softmaxes.
const MOST_LAYERS: usize = 256;

/// Raises the huge numbers of a constant that only leads into softmaxes.
fn soften(graph: &Editor, index: usize) -> Option<Patch<'_>> {
    let (node, mut patch) = (&graph[index], Patch::new(graph));
    let kind = match &node.op {
        Op::Arithmetic(op) if op.activation == Activation::None => Some(op.kind),
        op if passes_scores(op) => None,
        _ => return None,
    };
    let values_of = |id: TensorId| constant(&graph[id].contents);
    let position = node.inputs.iter().position(|&id| {
        graph[id].ty.dtype() == DType::F32 && values_of(id).iter().any(|&value| value < HIDDEN)
    })?;
    let (shape, values) =
        (&graph[node.inputs[position]].ty.shape, values_of(node.inputs[position]));
    // As a factor, it meets a computed mask of zeros and ones.
    let is_factor = kind == Some(ArithmeticKind::Multiply);
    (kind != Some(ArithmeticKind::Subtract) && (!is_factor || values.len() == 1)).then_some(())?;
    let gain = least_gain(graph, node.outputs[0])?;
    let is_shown = |value: f32| value * gain >= HIDDEN;
    let biases = Vec::from_iter(values.iter().map(|&own| if is_shown(own) { own } else { 0.0 }));
    let floor = biases.iter().copied().fold(0.0, f32::min) - DEPTH / gain;
    values.iter().any(|&value| !is_shown(value) && value < floor).then_some(())?;

    let mut inputs = node.inputs.clone();
    // One scale for both would leave the bias a few steps.
    let is_apart = kind == Some(ArithmeticKind::Add) && biases.iter().any(|&bias| bias != 0.0);
    if is_apart {
        inputs[position] = patch.floats(shape, biases);
        let sum = arithmetic(ArithmeticKind::Add, Activation::None);
        inputs[1 - position] = patch.apply(sum, &inputs).ok()?;
    }
    let softened = values.iter().map(|&value| match is_shown(value) {
        true if is_apart => 0.0,
        _ => value.max(floor),
    });
    inputs[position] = patch.floats(shape, softened);
    let result = patch.apply(node.op.clone(), &inputs).ok()?;
    finish(patch, node, result)
}

/// Whether each value of the result is one of an operand's.
fn passes_scores(op: &Op) -> bool {
    matches!(op, Op::Rearrange(_) | Op::Reshape(_) | Op::Select(_))
        || matches!(op, Op::Binary(op) if op.kind == BinaryKind::Maximum)
}

/// The least factor with which `start` reaches a softmax; `None` if it also reaches anything else.
fn least_gain(graph: &Editor, start: TensorId) -> Option<f32> {
    let (mut pending, mut least, mut layers) = (vec![(start, 1.0_f32)], f32::INFINITY, 0);
    while let Some((id, gain)) = pending.pop() {
        (!graph.uses().is_output(id)).then_some(())?;
        for node in graph.uses().readers(id).map(|reader| &graph[reader]) {
            layers += 1;
            (layers <= MOST_LAYERS).then_some(())?;
            let factor = match &node.op {
                Op::Softmax(op) => {
                    least = least.min(gain * op.beta.0);
                    continue;
                }
                Op::Arithmetic(op) if op.activation != Activation::None => return None,
                Op::Arithmetic(op) if op.kind == ArithmeticKind::Add => 1.0,
                Op::Arithmetic(op) if op.kind == ArithmeticKind::Multiply => {
                    let other = node.inputs[usize::from(node.inputs[0] == id)];
                    let [factor] = constant(&graph[other].contents)[..] else { return None };
                    factor
                }
                op if passes_scores(op) => 1.0,
                _ => return None,
            };
            (factor > 0.0).then_some(())?;
            pending.extend(node.outputs.iter().map(|&result| (result, gain * factor)));
        }
    }
    (least > 0.0 && least.is_finite()).then_some(least)
}

/// PyTorch's attention replaces the NaNs of a row that is wholly masked. Integers have none.
fn drop_guard(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let (node, mut patch) = (&graph[node], Patch::new(graph));
    let (Op::Select(_), &[condition, _, usual]) = (&node.op, &node.inputs[..]) else { return None };
    let test = &graph[graph.writer(condition)?];
    let is_guard = test.op == Op::Compare(Compare(Comparison::NotEqual))
        && test.inputs == [usual; 2]
        && graph[usual].ty == graph[node.outputs[0]].ty;
    is_guard.then(|| patch.replace(node.outputs[0], usual))?;
    Some(patch)
}
