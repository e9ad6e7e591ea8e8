//! RESHAPE.

use super::{Export, Imported, Source};
use crate::graph::Node;
use crate::ops::{Op, Reshape};

/// The result's own shape decides, as in TensorFlow Lite Micro, even if an operand computes one.
pub fn import(source: &Source) -> Imported {
    let shape = source.output()?.shape.iter().map(|&extent| extent as i64).collect();
    source.on_first(Op::Reshape(Reshape { shape }))
}

pub fn export(node: &Node, out: &mut Export) {
    let operator = out.copy(node.inputs[0], node.outputs[0]);
    out.push(operator);
}
