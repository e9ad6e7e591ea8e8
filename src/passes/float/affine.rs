//! Folds a constant factor or offset for each channel into the layer with weights before it: a
//! batch normalisation, a separate bias, the line of a hard sigmoid.

use super::{floats, fused, with_constant};
use crate::graph::{Builder, Editor, Patch};
use crate::ops::{Activation, Arithmetic, ArithmeticKind, Op};
use crate::passes::pass;

pass!(pub FOLD_AFFINE, "fold-affine", Rule(fold));

fn fold(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let Op::Arithmetic(Arithmetic { kind, activation, .. }) = graph[node].op else { return None };
    let (computed, constant, is_constant_first) = with_constant(graph, node)?;
    let writer = graph.private_writer(computed)?;
    let mut op = writer.op.clone();
    let (channel_axis, own_activation) = match &mut op {
        Op::Convolution(op) => (op.channel_axis(), &mut op.activation),
        Op::Dense(op) => (0, &mut op.activation),
        Op::TransposeConv(op) => (0, &mut op.activation),
        _ => return None,
    };
    let (channels, shape) = (graph[computed].ty.shape.depth(), &graph[constant].ty.shape);
    if *own_activation != Activation::None || shape.elements() != shape.depth() {
        return None;
    }
    *own_activation = activation;
    let values = floats(graph, constant).filter(|all| all.iter().all(|v| v.is_finite()))?;
    let line = |channel: usize| match (kind, values[channel % values.len()]) {
        (ArithmeticKind::Multiply, factor) => (factor, 0.0),
        (ArithmeticKind::Add, offset) => (1.0, offset),
        (ArithmeticKind::Subtract, offset) if is_constant_first => (-1.0, offset),
        (ArithmeticKind::Subtract, offset) => (1.0, -offset),
    };

    let mut patch = Patch::new(graph);
    let mut inputs = writer.inputs[..2].to_vec();
    if (0..channels).any(|channel| line(channel).0 != 1.0) {
        // Layers that share a filter would each need a copy of it.
        let filter = floats(graph, inputs[1]).filter(|_| graph.uses().count(inputs[1]) == 1)?;
        let shape = &graph[inputs[1]].ty.shape;
        let inner: usize = shape[channel_axis + 1..].iter().product();
        let scaled = filter.iter().enumerate().map(|(at, w)| w * line(at / inner % channels).0);
        inputs[1] = patch.floats(shape, scaled);
    }
    if writer.inputs.len() > 2 || kind != ArithmeticKind::Multiply {
        let bias =
            writer.inputs.get(2).map_or(Some(vec![0.0; channels]), |&id| floats(graph, id))?;
        let moved = bias.iter().enumerate().map(|(at, bias)| bias * line(at).0 + line(at).1);
        inputs.push(patch.floats(&[channels], moved));
    }
    fused(graph, patch, node, computed, op, &inputs)
}
