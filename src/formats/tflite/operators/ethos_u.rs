//! The custom operator that holds a compiled run of NPU work.

use super::{Export, Imported, Operator, Source};
use crate::graph::Node;
use crate::ops::{EthosU, Op};

const NAME: &str = "ethos-u";
/// The number 1 as a FlexBuffer: the kernel's mark for a command stream.
const OPTIONS: [u8; 3] = [1, 4, 1];

pub fn import(source: &Source) -> Imported {
    if source.operator.code.name != NAME {
        return source.unknown();
    }
    source.on_all(Op::EthosU(EthosU { results: source.results() }))
}

pub fn export(node: &Node, out: &mut Export) {
    let mut operator = Operator::builtin(NAME, 1, &node.inputs, &node.outputs);
    operator.code.custom = true;
    operator.custom_options = OPTIONS.to_vec();
    out.push(operator);
}
