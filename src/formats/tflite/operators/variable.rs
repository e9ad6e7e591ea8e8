//! READ_VARIABLE and ASSIGN_VARIABLE, once their handles have been replaced by states.

use super::{Export, Imported, Operator, Source};
use crate::graph::Node;
use crate::ops::{Op, Variable};

pub fn import(source: &Source, op: Variable) -> Imported {
    source.on_all(Op::Variable(op))
}

pub fn export(op: Variable, node: &Node, out: &mut Export) {
    let state = node.inputs[0];
    let operator = match (op, out.handles.get(&state)) {
        (Variable::Assign, Some(&handle)) => {
            Operator::builtin("ASSIGN_VARIABLE", 1, &[handle, node.inputs[1]], &[])
        }
        (Variable::Read, Some(&handle)) => {
            Operator::builtin("READ_VARIABLE", 1, &[handle], &node.outputs)
        }
        (Variable::Assign, None) => out.copy(node.inputs[1], state),
        (Variable::Read, None) => out.copy(state, node.outputs[0]),
    };
    out.push(operator);
}
