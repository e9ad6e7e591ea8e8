//! ADD, SUB and MUL.

use super::{Export, Imported, Operator, Source, activation};
use crate::graph::Node;
use crate::ops::{Arithmetic, ArithmeticKind, Op};

/// The operator, its table of options, and its version for `i16`.
fn builtin(kind: ArithmeticKind) -> (&'static str, &'static str, i32) {
    match kind {
        ArithmeticKind::Add => ("ADD", "Add", 3),
        ArithmeticKind::Subtract => ("SUB", "Sub", 5),
        ArithmeticKind::Multiply => ("MUL", "Mul", 4),
    }
}

pub fn import(source: &Source, kind: ArithmeticKind) -> Imported {
    let activation = activation::import(source.options(builtin(kind).1)?.int(0, 0))?;
    source.on_all(Op::Arithmetic(Arithmetic { kind, activation, out: source.out() }))
}

pub fn export(op: &Arithmetic, node: &Node, out: &mut Export) {
    let (name, table, version_for_i16) = builtin(op.kind);
    activation::export(op.activation, node.outputs[0], out, |out, output, fused| {
        // A sum's second field turns off LiteRT's own rounding of `i16` at power-of-two scales.
        let values: &[i64] =
            if op.kind == ArithmeticKind::Multiply { &[fused] } else { &[fused, 0] };
        let version = out.version(output, 2, version_for_i16);
        out.push(
            Operator::builtin(name, version, &node.inputs, &[output]).with_options(table, values),
        );
    });
}
