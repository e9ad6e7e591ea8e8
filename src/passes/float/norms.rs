//! Rewrites a normalisation as TensorFlow spells it, `x * p + (beta - mean * p)` with
//! `p = r * gamma`, to `(x - mean) * r * gamma + beta`. The first is a small difference of large
//! products, which quantizes badly, and it has more tensors of the full size.

use crate::graph::{Builder, Editor, Patch, TensorId};
use crate::ops::{Activation, Arithmetic, ArithmeticKind, Binary, BinaryKind, Op};
use crate::passes::pass;

pass!(pub CENTRE_NORMS, "centre-norms", Rule(centre));

fn plain(kind: ArithmeticKind) -> Op {
    Op::Arithmetic(Arithmetic { kind, activation: Activation::None, out: None })
}

/// The operands of the float layer of this `kind` that computes `id`.
fn operands(graph: &Editor, id: TensorId, kind: ArithmeticKind) -> Option<[TensorId; 2]> {
    let node = &graph[graph.writer(id)?];
    let is_plain = matches!(&node.op, Op::Arithmetic(op) if op.kind == kind && op.activation == Activation::None);
    (is_plain && graph[id].ty.dtype().is_float()).then(|| [node.inputs[0], node.inputs[1]])
}

fn centre(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    use ArithmeticKind::{Add, Multiply, Subtract};
    let result = *graph[node].outputs.first()?;
    let [scaled, offset] = operands(graph, result, Add)?;
    let [x, factor] = operands(graph, scaled, Multiply)?;
    let [beta, shift] = operands(graph, offset, Subtract)?;
    let [mean, _] = operands(graph, shift, Multiply).filter(|found| found[1] == factor)?;

    let mut patch = Patch::new(graph);
    let centred = patch.apply(plain(Subtract), &[x, mean]).ok()?;
    let is_constant = |found: &[TensorId; 2]| graph[found[1]].contents.is_constant();
    let factors =
        operands(graph, factor, Multiply).filter(is_constant).map_or(vec![factor], Vec::from);
    let mut value = centred;
    for factor in factors {
        value = patch.apply(plain(Multiply), &[value, factor]).ok()?;
    }
    let value = patch.apply(plain(Add), &[value, beta]).ok()?;
    let is_square = |&reader: &usize| {
        matches!(graph[reader].op, Op::Binary(Binary { kind: BinaryKind::SquaredDifference, .. }))
            && graph[reader].inputs == [x, mean]
    };
    if let Some(square) = graph.uses().readers(mean).find(is_square) {
        patch.rewrite(square, plain(Multiply), &[centred, centred]).ok()?;
    }
    patch.replace(result, value);
    Some(patch)
}
