//! Computes the layers whose operands are all constants.

use super::pass;
use crate::engine::reference::Kernel;
use crate::graph::{Builder, Editor, Patch};
use crate::ops::{Layer, Op, qnn};
use crate::tensor::{Operand, TensorType};

pass!(
    /// Leaves `dequantize` alone, since a quantized layer may want the stored values.
    pub FOLD_CONSTANTS, "fold-constants", Whole(fold)
);

/// What folding may cost, in bytes written and multiplications: this, and for each byte of the
/// graph's constants some more.
const BASE_BUDGET: u64 = 64 << 20;
const BUDGET_PER_BYTE: u64 = 16;

fn fold(graph: &mut Editor) {
    let stored = graph.settled().0.tensors.iter().filter_map(|tensor| tensor.contents.data());
    let mut budget = BASE_BUDGET + BUDGET_PER_BYTE * stored.map(|d| d.len() as u64).sum::<u64>();
    for index in graph.nodes().collect::<Vec<_>>() {
        let node = &graph[index];
        let is_constant = node.inputs.iter().all(|&id| graph[id].contents.data().is_some());
        let is_pure = !node.has_effect() && !matches!(node.op, Op::Dequantize(_));
        if !graph.is_open(index) || !is_constant || !is_pure {
            continue;
        }
        let layer = graph.layer(index);
        let bytes: usize = layer.results.iter().map(TensorType::bytes).sum();
        let Some(left) = budget.checked_sub(steps(&layer).saturating_add(bytes as u64)) else {
            continue;
        };
        let Some(values) = evaluate(layer) else { continue };
        budget = left;
        let mut patch = Patch::new(graph);
        for (&old, bytes) in node.outputs.iter().zip(values) {
            let new = patch.constant(graph[old].ty.clone(), bytes);
            patch.replace(old, new);
        }
        graph.commit(patch.finish());
    }
}

/// Roughly how many operations `layer` takes, beyond one for each element of its results.
pub fn steps(layer: &Layer) -> u64 {
    match &layer.op {
        Op::Pool(pool) => (layer.output().shape.elements() as u64)
            .saturating_mul((pool.size[0] * pool.size[1]) as u64),
        Op::Aggregate(_) | Op::ArgExtreme(_) => layer.input().shape.elements() as u64,
        op => op.macs(layer),
    }
}

/// The bytes of each result of a layer on constants, if it has a kernel.
pub(super) fn evaluate(layer: Layer) -> Option<Vec<Vec<u8>>> {
    let data = |operand: &Operand| operand.contents.data().cloned();
    let values: Vec<_> = layer.operands.iter().map(data).collect::<Option<_>>()?;
    let values: Vec<_> = values.iter().map(|value| &value[..]).collect();
    is_sound(&layer).then(|| Kernel::prepare(layer).ok()?.execute(&values).ok())?
}

/// Whether `layer` passes the checks of its scales, which a kernel relies on.
pub(super) fn is_sound(layer: &Layer) -> bool {
    qnn::check(layer).is_some_and(|problems| problems.is_empty())
}
