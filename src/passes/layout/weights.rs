//! Products that can take an operand as it lies, or give their result in the order that is needed.

use super::Survey;
use crate::graph::{Builder, Editor, Patch, TensorId};
use crate::ops::{ConvolutionKind, Dense, Integer, Matmul, Op, Rearrange};

/// A dense layer after a flattened feature map reads that in any order, if its filter follows.
pub(super) fn absorb_into_filter<'g>(
    graph: &'g Editor,
    node: usize,
    survey: &Survey,
) -> Option<Patch<'g>> {
    let (mut inputs, result) = (graph[node].inputs.clone(), graph[node].outputs[0]);
    let Op::Dense(dense) = &graph[node].op else { return None };
    let (mut patch, features) = (Patch::new(graph), graph[inputs[1]].ty.shape.depth());
    let rows = graph[inputs[0]].ty.shape.elements() / features;
    follow_input(graph, &mut patch, &mut inputs, &[rows, features], survey)?;
    let flat = patch.apply(Op::Dense(Dense { keep_dims: false, ..dense.clone() }), &inputs).ok()?;
    let new = patch.reshaped(flat, &graph[result].ty.shape).ok()?;
    patch.replace(result, new);
    Some(patch)
}

/// TOSA has no dense layer, but convolves the flattened features as one pixel.
pub(super) fn absorb_into_taps<'g>(
    graph: &'g Editor,
    node: usize,
    survey: &Survey,
) -> Option<Patch<'g>> {
    let (mut inputs, mut patch) = (graph[node].inputs.clone(), Patch::new(graph));
    let Op::Integer(Integer::Convolution(op)) = &graph[node].op else { return None };
    (op.kind == ConvolutionKind::Full).then_some(())?;
    follow_input(graph, &mut patch, &mut inputs, &graph[graph[node].inputs[0]].ty.shape, survey)?;
    patch.rewrite(node, graph[node].op.clone(), &inputs).ok()?;
    Some(patch)
}

/// If the first of `inputs` only rearranges the last axis of another tensor, replaces it by that
/// tensor in this `shape`, and rearranges the last axis of the second, a filter, to match.
fn follow_input(
    graph: &Editor,
    patch: &mut Patch,
    inputs: &mut [TensorId],
    shape: &[usize],
    survey: &Survey,
) -> Option<()> {
    let (view, filter) = (survey.view(graph, inputs[0]), &graph[inputs[1]]);
    let (data, features) = (filter.contents.data()?, filter.ty.shape.depth());
    let rows = graph[inputs[0]].ty.shape.elements() / features;
    let reads_all = shape.last() == Some(&features);
    let scales_rows = filter.ty.element.quantization.as_ref().is_none_or(|q| q.axis() != Some(1));
    if !view.moves() || !view.keeps_rows(rows) || !scales_rows || !reads_all {
        return None;
    }
    let width = filter.ty.dtype().bytes();
    let places: Vec<_> = (0..features).map(|feature| view.source_index(feature) * width).collect();
    let mut bytes = vec![0; data.len()];
    for (old, new) in data.chunks(features * width).zip(bytes.chunks_mut(features * width)) {
        for (value, &place) in old.chunks(width).zip(&places) {
            new[place..place + width].copy_from_slice(value);
        }
    }
    inputs[0] = patch.reshaped(view.source, shape).ok()?;
    inputs[1] = patch.constant(filter.ty.clone(), bytes);
    Some(())
}

/// A pixel shuffle is `depth_to_space` once the convolution before it has its filters in that order.
pub(super) fn absorb_into_channels<'g>(
    graph: &'g Editor,
    node: usize,
    survey: &Survey,
) -> Option<Patch<'g>> {
    let result = graph[node].outputs[0];
    let view = survey.view(graph, result);
    let (side, depth) = view.pixel_shuffle(&graph[view.source].ty.shape)?;
    let writer = graph.private_writer(view.source)?;
    let Op::Convolution(op) = &writer.op else { return None };
    let [input, filter] = [0, 1].map(|index| &graph[writer.inputs[index]].ty.shape);
    if op.kind != ConvolutionKind::Full || input.depth() != filter.depth() {
        return None;
    }
    let (mut patch, mut inputs) = (Patch::new(graph), writer.inputs.clone());
    for id in &mut inputs[1..] {
        let ty =
            Some(&graph[*id]).filter(|own| own.contents.data().is_some()).map(|own| &own.ty)?;
        let apart = [depth, side * side, ty.shape.elements() / (depth * side * side)];
        let apart = patch.reshaped(*id, &apart).ok().filter(|_| !ty.element.is_per_axis())?;
        *id = patch
            .transposed(apart, &[1, 0, 2])
            .and_then(|moved| patch.reshaped(moved, &ty.shape))
            .ok()?;
    }
    let map = patch.apply(writer.op.clone(), &inputs).ok()?;
    patch.named(map, &graph[view.source].name);
    let spread =
        patch.apply(Op::Rearrange(Rearrange::DepthToSpace { block: side }), &[map]).ok()?;
    let new = patch.reshaped(spread, &view.shape).ok()?;
    patch.replace(result, new);
    Some(patch)
}

/// `matmul` reads transposed matrices by itself.
pub(super) fn absorb_into_flags<'g>(
    graph: &'g Editor,
    node: usize,
    survey: &Survey,
) -> Option<Patch<'g>> {
    let Op::Matmul(matmul) = &graph[node].op else { return None };
    let (mut inputs, mut transposed) = (graph[node].inputs.clone(), matmul.transposed);
    let mut patch = Patch::new(graph);
    for side in 0..2 {
        let view = survey.view(graph, inputs[side]);
        let mut order: Vec<_> = (0..view.shape.len()).collect();
        order[view.shape.len() - 2..].reverse();
        let flipped = view.transposed(&order).filter(|flipped| view.moves() && !flipped.moves());
        if let Some(flipped) = flipped {
            (inputs[side], transposed[side]) =
                (flipped.make(graph, &mut patch)?, !transposed[side]);
        }
    }
    let op = Op::Matmul(Matmul { transposed, ..matmul.clone() });
    patch.rewrite(node, op, &inputs).ok().filter(|()| transposed != matmul.transposed)?;
    Some(patch)
}
