//! SOFTMAX.

use super::{Export, Imported, Operator, Source};
use crate::graph::Node;
use crate::ops::{Op, Real, Softmax};

pub fn import(source: &Source) -> Imported {
    let beta = Some(source.options("Softmax")?.float(0)).filter(|beta| beta.is_finite())?;
    let out = source.out_unless(&Softmax::probabilities(source.input_type(0)?.dtype()));
    source.on_all(Op::Softmax(Softmax { beta: Real(beta), out }))
}

pub fn export(op: &Softmax, node: &Node, out: &mut Export) {
    let version = out.version(node.inputs[0], 2, 3);
    let operator = Operator::builtin("SOFTMAX", version, &node.inputs, &node.outputs);
    out.push(operator.with_options("Softmax", &[op.beta.0.to_bits().into()]));
}
