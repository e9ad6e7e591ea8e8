//! IF and WHILE. `translate` imports them, since they need the file's other subgraphs.

use super::{Export, Operator};
use crate::graph::Node;
use crate::ops::{Control, ControlKind};

pub fn export(op: &Control, node: &Node, out: &mut Export) {
    let (name, table) = match op.kind {
        ControlKind::Branch => ("IF", "If"),
        ControlKind::Repeat => ("WHILE", "While"),
    };
    let numbers = op.subgraphs.each_ref().map(|one| (out.first_subgraph + one.index) as i64);
    out.push(Operator::builtin(name, 1, &node.inputs, &node.outputs).with_options(table, &numbers));
}
