//! Passes that bring a float model, as an exporter wrote it, into the form that a quantizer and
//! the NPU want. They keep its values to within rounding.

mod affine;
mod clamps;
mod functions;
mod norms;
mod quantization;
mod weights;

pub use weights::real_values;

use super::{CANCEL_TRANSPOSES, FOLD_CONSTANTS, Pass};
use crate::graph::{Builder, Editor, Patch, TensorId};
use crate::ops::Op;
use crate::tensor::DType;

/// For a graph whose layers compute in floats, between any `quantize` and `dequantize` of a QDQ
/// file. Layouts are cancelled before layers are fused, which must be neighbours, and once more
/// when the weights of a QDQ file have become constants.
pub static SIMPLIFY: &[&Pass] = &[
    &FOLD_CONSTANTS,
    &functions::RECOGNISE_FUNCTIONS,
    &norms::CENTRE_NORMS,
    &CANCEL_TRANSPOSES,
    &FOLD_CONSTANTS,
    &affine::FOLD_AFFINE,
    &clamps::FUSE_CLAMPS,
    &quantization::ABSORB_QUANTIZATION,
    &weights::WIDEN_WEIGHTS,
    &FOLD_CONSTANTS,
    &CANCEL_TRANSPOSES,
    &FOLD_CONSTANTS,
    &affine::FOLD_AFFINE,
    &clamps::FUSE_CLAMPS,
];

/// Replaces `node` and the layer that gave it `earlier` by `op`. The result keeps the earlier name,
/// which is that of the layer with the weights.
fn fused<'g>(
    graph: &Editor,
    mut patch: Patch<'g>,
    node: usize,
    earlier: TensorId,
    op: Op,
    inputs: &[TensorId],
) -> Option<Patch<'g>> {
    let (old, new) = (graph[node].outputs[0], patch.apply(op, inputs).ok()?);
    patch.named(new, &graph[earlier].name);
    match graph.uses().is_output(old) {
        true => patch.replace(old, new),
        false => patch.forward(old, new),
    }
    Some(patch)
}

/// The values of an `f32` constant.
fn floats(graph: &Editor, id: TensorId) -> Option<Vec<f32>> {
    let data = graph[id].contents.data().filter(|_| graph[id].ty.dtype() == DType::F32)?;
    Some(data.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
}

/// The value of an `f32` constant of one element.
fn scalar(graph: &Editor, id: TensorId) -> Option<f32> {
    (graph[id].ty.shape.elements() == 1).then(|| floats(graph, id)?.pop())?
}

/// Of a layer with two operands and a result of the first's shape: the computed operand and the
/// constant one, and whether the constant comes first.
fn with_constant(graph: &Editor, node: usize) -> Option<(TensorId, TensorId, bool)> {
    let [a, b] = graph[node].inputs[..] else { return None };
    let is_first = graph[a].contents.is_constant();
    let (computed, constant) = if is_first { (b, a) } else { (a, b) };
    let is_whole = graph[computed].ty == graph[graph[node].outputs[0]].ty;
    (is_whole && graph[constant].contents.is_constant()).then_some((computed, constant, is_first))
}
