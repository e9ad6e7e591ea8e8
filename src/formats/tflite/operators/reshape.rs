//! RESHAPE.

use super::{Export, Imported, Source};
use crate::graph::Node;
use crate::ops::{Op, Operator as _, Reshape};

/// The result's own shape decides where it can, as in TensorFlow Lite Micro.
pub fn import(source: &Source) -> Imported {
    let (input, declared) = (source.input_type(0)?, &source.output()?.shape);
    let computed = || {
        let is_vector = source.input_type(1).is_some_and(|ty| ty.shape.rank() == 1);
        let shape =
            if is_vector { source.parameters(1) } else { source.options("Reshape")?.ints(0) }?;
        let operand = source.graph[source.input(0)?].operand();
        Some(Reshape { shape }.infer(&[operand]).ok()?.pop()?.shape)
    };
    let fits = declared.elements() == input.shape.elements();
    let shape = if fits && !source.is_stale { None } else { computed() };
    source.on_first(Op::Reshape(Reshape::to(shape.as_ref().unwrap_or(declared))))
}

pub fn export(node: &Node, out: &mut Export) {
    let operator = out.copy(node.inputs[0], node.outputs[0]);
    out.push(operator);
}
