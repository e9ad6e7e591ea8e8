//! CONCATENATION and PACK.

use super::{Export, Imported, Operator, Source};
use crate::graph::Node;
use crate::ops::{Concat, Op};

/// Operands without elements are left out.
pub fn import(source: &Source) -> Imported {
    let options = source.options("Concatenation")?;
    let all = source.operator.inputs.iter().copied().collect::<Option<Vec<_>>>()?;
    let inputs: Vec<_> = all.into_iter().filter(|&id| source.graph[id].ty.bytes() > 0).collect();
    let out = source.out_unless(&source.graph[*inputs.first()?].ty.element);
    source.unfused.set(options.int(1, 0));
    Some((Op::Concat(Concat { axis: options.int(0, 0), new_axis: false, out }), inputs))
}

pub fn import_pack(source: &Source) -> Imported {
    let axis = source.options("Pack")?.int(1, 0);
    source.on_all(Op::Concat(Concat { axis, new_axis: true, out: None }))
}

pub fn export(op: &Concat, node: &Node, out: &mut Export) {
    let version = out.version(node.inputs[0], 2, 3);
    let operator = |name| Operator::builtin(name, version, &node.inputs, &node.outputs);
    out.push(match op.new_axis {
        true => operator("PACK").with_options("Pack", &[node.inputs.len() as i64, op.axis]),
        false => operator("CONCATENATION").with_options("Concatenation", &[op.axis]),
    });
}
