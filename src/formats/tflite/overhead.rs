//! The arena that TensorFlow Lite Micro needs beyond the planned tensors.

use super::error::Result;
use super::export::Export;
use super::operator::Operator;
use super::state;
use crate::graph::{Graph, TensorId};
use crate::tensor::DType;

/// Two tables of 513 values.
const WIDE_SOFTMAX_BYTES: usize = 2 * 513 * 2;

/// An upper estimate for the written form of `graph` with the reference kernels: the interpreter's
/// records, the tensors that it places itself, and what kernels keep or borrow.
pub fn overhead_bytes(graph: &Graph) -> Result<usize> {
    let exports = state::export(graph)?;
    Ok(exports.iter().map(|(_, export)| subgraph_bytes(export)).fold(4096, usize::saturating_add))
}

fn subgraph_bytes(export: &Export) -> usize {
    let operators = || export.operators.iter().chain(&export.setup);
    let records = 512 * operators().count() + 128 * export.tensors.len();
    let unplanned = export.tensors.iter().filter(|t| t.arena_offset.is_none());
    let unplanned = unplanned.filter(|t| !t.contents.is_constant()).map(|t| t.ty.bytes());
    let kernels = || operators().map(|operator| Kernel { operator, export });
    let kept = kernels().map(|kernel| kernel.kept_bytes());
    let borrowed = kernels().map(|kernel| kernel.borrowed_bytes()).max();
    unplanned.chain(kept).chain(borrowed).fold(records, usize::saturating_add)
}

/// A foreign operator may lack operands, which then count as empty.
struct Kernel<'a> {
    operator: &'a Operator,
    export: &'a Export,
}

impl Kernel<'_> {
    /// From set-up on.
    fn kept_bytes(&self) -> usize {
        let per_channel = 16 * shape_of(self.export, self.output()).last().unwrap_or(&0);
        match self.operator.code.name.as_str() {
            "ethos-u" => 0,
            // Transposed copies.
            "BATCH_MATMUL" => self.bytes(self.input(0)) + self.bytes(self.input(1)),
            "SOFTMAX" if self.is_wide() => WIDE_SOFTMAX_BYTES,
            _ => per_channel,
        }
    }

    /// While it runs.
    fn borrowed_bytes(&self) -> usize {
        let results = self.output().map_or(0, |id| self.export.ty(id).shape.elements());
        match self.operator.code.name.as_str() {
            // A sum for each result.
            "TRANSPOSE_CONV" if self.is_wide() => 8 * results,
            "TRANSPOSE_CONV" | "MEAN" | "SUM" => 4 * results,
            "UNIDIRECTIONAL_SEQUENCE_LSTM" => 4 * self.bytes(self.input(19)),
            "SVDF" => 4 * (results + self.extent(self.input(0), 0) * self.extent(self.input(1), 0)),
            "TFLite_Detection_PostProcess" => {
                let [boxes, classes] = [1, 2].map(|axis| self.extent(self.input(1), axis));
                let detections = self.extent(self.output(), 1);
                // Lists of 32-bit scores and indices for each box.
                (4 * boxes).saturating_mul(8 + 2 * classes + 5 * detections)
            }
            _ => 0,
        }
    }

    fn input(&self, index: usize) -> Option<TensorId> {
        *self.operator.inputs.get(index)?
    }

    fn output(&self) -> Option<TensorId> {
        self.operator.outputs.first().copied()
    }

    fn is_wide(&self) -> bool {
        self.output().is_some_and(|id| self.export.ty(id).dtype() == DType::I16)
    }

    fn bytes(&self, id: Option<TensorId>) -> usize {
        id.map_or(0, |id| self.export.ty(id).bytes())
    }

    fn extent(&self, id: Option<TensorId>, axis: usize) -> usize {
        shape_of(self.export, id).get(axis).copied().unwrap_or(0)
    }
}

fn shape_of(export: &Export, id: Option<TensorId>) -> &[usize] {
    id.map_or(&[], |id| &export.ty(id).shape)
}
