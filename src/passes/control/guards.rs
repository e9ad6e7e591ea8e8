//! Gives a layer harmless operands on the inferences in which the source would not run it.

use super::hazards::{Hazard, hazard};
use super::{Flattened, Flattener, Obstacle};
use crate::graph::{Builder, Graph, Node, TensorId};
use crate::ops::logic::Bitwise;
use crate::ops::{Bits, Layer, Op};
use crate::tensor::TensorType;

impl Flattener<'_> {
    /// The layers from here on count only if `flag` holds, and `outer` too.
    pub(super) fn enter(&mut self, name: &str, outer: Option<TensorId>, flag: TensorId) {
        self.live = Some(match outer {
            Some(outer) => self.apply(name, Op::Bits(Bits::Binary(Bitwise::And)), &[outer, flag]),
            None => flag,
        });
    }

    /// The operands with which `node` of `source` is defined whenever it does not count, and which
    /// are `inputs` whenever it does.
    pub(super) fn guarded(
        &mut self,
        source: &Graph,
        node: &Node,
        mut inputs: Vec<TensorId>,
    ) -> Flattened {
        let Some(live) = self.live else { return Ok(inputs) };
        let operands = inputs.iter().map(|&id| self.graph[id].operand()).collect();
        let layer = Layer { operands, ..source.layer(node) };
        match hazard(&layer, &self.ranges.of(&self.graph, &inputs)) {
            None => {}
            Some(Hazard::Sometimes { operand, harmless }) => {
                let own = &layer.operands[operand].ty;
                let ty = TensorType::new(own.element.clone(), &vec![1; own.shape.rank()][..]);
                let harmless = self.graph.integers(ty, [harmless]);
                inputs[operand] = self.select(&node.name, live, &[inputs[operand]], &[harmless])[0];
            }
            Some(Hazard::Always { operand, harmless }) => {
                let ty = layer.operands[operand].ty.clone();
                let values = std::iter::repeat_n(harmless, ty.shape.elements());
                inputs[operand] = self.graph.integers(ty, values);
            }
            Some(Hazard::Unknown) => return Err(Obstacle::Undefined(node.op.name())),
            Some(Hazard::Effect) => return Err(Obstacle::Effect),
        }
        Ok(inputs)
    }
}
