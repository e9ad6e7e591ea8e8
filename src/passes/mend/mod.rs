//! Gives a layer that breaks a QNN check its meaning in real numbers, by layers that break none.
//!
//! Converters write such layers, and runtimes run them. `docs/tflite.md` lists each case.

mod rescale;
mod weights;

use crate::diagnostics::{Place, Problem};
use crate::graph::{Builder, Graph, Tensor, TensorId};
use crate::ops::{Layer, Op, qnn};

/// Of replacements that need a replacement in turn.
const MAX_DEPTH: usize = 6;

/// A graph whose first tensors are the operands of `layer`, and whose output is its result. `None`
/// if the layer has no clear meaning.
pub fn mend(layer: &Layer) -> Option<Graph> {
    let mut mender = Mender { graph: Graph::default(), depth: 0 };
    let operands = layer.operands.iter().map(|x| Tensor::new("", x.ty.clone(), x.contents.clone()));
    let inputs: Vec<_> = operands.map(|tensor| mender.graph.add_tensor(tensor)).collect();
    let result = (layer.results.len() == 1).then(|| mender.apply(layer.op.clone(), &inputs))??;
    Some(Graph { outputs: vec![result], ..mender.graph })
}

struct Mender {
    graph: Graph,
    depth: usize,
}

impl Mender {
    /// Appends `op`, or what stands for it if it breaks a check.
    fn apply(&mut self, op: Op, inputs: &[TensorId]) -> Option<TensorId> {
        let operands = inputs.iter().map(|&id| self.graph[id].operand()).collect();
        let layer = Layer::infer(op, operands).ok()?;
        let Some(problem) = qnn::check(&layer)?.into_iter().find(Problem::is_error) else {
            return self.graph.apply(layer.op, inputs).ok();
        };
        self.depth += 1;
        let result = (self.depth <= MAX_DEPTH).then(|| self.replace(&layer, inputs, &problem))?;
        self.depth -= 1;
        result
    }

    fn replace(
        &mut self,
        layer: &Layer,
        inputs: &[TensorId],
        problem: &Problem,
    ) -> Option<TensorId> {
        let is = |rule| problem.rule == rule;
        let is_weighted =
            matches!(layer.op, Op::Convolution(_) | Op::Dense(_) | Op::TransposeConv(_));
        match problem.place {
            Place::Operand(index) if is(&qnn::BIAS_SCALE) => {
                self.with_bias_as_stored(layer, inputs, index)
            }
            Place::Operand(2) if is_weighted && is(&qnn::ZERO_POINT_RANGE) => {
                self.with_bias_as_stored(layer, inputs, 2)
            }
            Place::Operand(1) if is_weighted && is(&qnn::ZERO_POINT_RANGE) => {
                self.with_centred_weights(layer, inputs)
            }
            _ if is(&qnn::MULTIPLIER_RANGE)
                && is_weighted
                && layer.input().dtype().bytes() == 1 =>
            {
                self.with_saturating_channels(layer, inputs)
            }
            _ if is(&qnn::MULTIPLIER_RANGE) => self.at_a_coarser_scale(layer, inputs),
            _ if is(&qnn::QUANTIZATION_MISMATCH) => self.with_rescaling(layer, inputs),
            _ => None,
        }
    }
}
