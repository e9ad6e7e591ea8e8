//! BATCH_MATMUL.

use super::{Export, Imported, Operator, Source};
use crate::graph::Node;
use crate::ops::{Matmul, Op};

pub fn import(source: &Source) -> Imported {
    let options = source.options("BatchMatMul")?;
    let transposed = [0, 1].map(|slot| options.flag(slot));
    source.on_all(Op::Matmul(Matmul { transposed, out: source.out() }))
}

pub fn export(op: &Matmul, node: &Node, out: &mut Export) {
    let version = out.version(node.outputs[0], 2, 3);
    let operator = Operator::builtin("BATCH_MATMUL", version, &node.inputs, &node.outputs);
    out.push(operator.with_options("BatchMatMul", &op.transposed.map(i64::from)));
}
