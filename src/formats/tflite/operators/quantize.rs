//! QUANTIZE and DEQUANTIZE.

use super::{Export, Imported, Operator, Source};
use crate::graph::Node;
use crate::ops::{Dequantize, Op, Quantize};

pub fn import_quantize(source: &Source) -> Imported {
    source.on_all(Op::Quantize(Quantize { out: source.out()? }))
}

pub fn import_dequantize(source: &Source) -> Imported {
    // Per-channel weights of a float model: our operator takes one scale.
    if source.input_type(0)?.element.is_per_axis() {
        return source.refuse("its input has a scale for each channel");
    }
    source.on_all(Op::Dequantize(Dequantize))
}

pub fn export_quantize(node: &Node, out: &mut Export) {
    let version = out.version(node.outputs[0], 1, 2);
    out.push(Operator::builtin("QUANTIZE", version, &node.inputs, &node.outputs));
}

pub fn export_dequantize(node: &Node, out: &mut Export) {
    let version = out.version(node.inputs[0], 2, 3);
    out.push(Operator::builtin("DEQUANTIZE", version, &node.inputs, &node.outputs));
}
