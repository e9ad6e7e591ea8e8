//! Makes a clamp the activation of the layer before it.

use super::{fused, scalar, with_constant};
use crate::graph::{Editor, Patch, TensorId};
use crate::ops::{Activation, Binary, BinaryKind, Bound, Op, Real, Unary, UnaryKind};
use crate::passes::pass;
use crate::tensor::DType;

pass!(pub FUSE_CLAMPS, "fuse-float-clamps", Rule(fuse));

fn fuse(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let (mut input, mut range) = clamp(graph, node)?;
    // A `maximum` and a `minimum` go together, since `clip` needs both bounds.
    let writer = graph.writer(input).filter(|_| graph.uses().count(input) == 1);
    if let Some((earlier, first)) = writer.and_then(|writer| clamp(graph, writer)) {
        (input, range) = (earlier, overlap(first, range)?);
    }
    let writer = graph.private_writer(input).filter(|_| graph[input].ty.dtype() == DType::F32)?;
    let mut op = writer.op.clone();
    let activation = match &mut op {
        Op::Arithmetic(op) => &mut op.activation,
        Op::Convolution(op) => &mut op.activation,
        Op::Dense(op) => &mut op.activation,
        Op::Pool(op) => &mut op.activation,
        Op::TransposeConv(op) => &mut op.activation,
        _ => return None,
    };
    let [low, high] = overlap(activation.float_range(), range)?;
    let word = Activation::WORDS.into_iter().find(|(_, word)| word.float_range() == [low, high]);
    let clip = Activation::Clip(Bound::Real(Real(low)), Bound::Real(Real(high)));
    *activation = word.map(|(_, word)| word).or((high - low).is_finite().then_some(clip))?;
    fused(graph, Patch::new(graph), node, input, op, &writer.inputs)
}

/// The operand of a clamp, and its bounds.
fn clamp(graph: &Editor, node: usize) -> Option<(TensorId, [f32; 2])> {
    let range = match graph[node].op {
        Op::Unary(Unary { kind: UnaryKind::Relu, .. }) => [0.0, f32::INFINITY],
        Op::Unary(Unary { kind: UnaryKind::Relu6, .. }) => [0.0, 6.0],
        Op::Unary(Unary { kind: UnaryKind::Relu0To1, .. }) => [0.0, 1.0],
        Op::Unary(Unary { kind: UnaryKind::ReluN1To1, .. }) => [-1.0, 1.0],
        Op::Binary(Binary { kind, .. }) if kind.selects() => {
            let (input, bound, _) = with_constant(graph, node)?;
            let bound = scalar(graph, bound).filter(|bound| bound.is_finite())?;
            return Some(match kind {
                BinaryKind::Maximum => (input, [bound, f32::INFINITY]),
                _ => (input, [f32::NEG_INFINITY, bound]),
            });
        }
        _ => return None,
    };
    Some((graph[node].inputs[0], range))
}

fn overlap(a: [f32; 2], b: [f32; 2]) -> Option<[f32; 2]> {
    Some([a[0].max(b[0]), a[1].min(b[1])]).filter(|[low, high]| low < high)
}
