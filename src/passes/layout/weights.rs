//! Products that can take an operand as it lies.

use super::Survey;
use crate::graph::{Builder, Editor, Patch};
use crate::ops::{Dense, Matmul, Op};

/// A dense layer after a flattened feature map reads that in any order, if its filter follows.
pub(super) fn absorb_into_filter<'g>(
    graph: &'g Editor,
    node: usize,
    survey: &Survey,
) -> Option<Patch<'g>> {
    let (mut inputs, result) = (graph[node].inputs.clone(), graph[node].outputs[0]);
    let Op::Dense(dense) = &graph[node].op else { return None };
    let (view, filter) = (survey.view(graph, inputs[0]), &graph[inputs[1]]);
    let (data, features) = (filter.contents.data()?, filter.ty.shape.depth());
    let rows = graph[inputs[0]].ty.shape.elements() / features;
    let scales_rows = filter.ty.element.quantization.as_ref().is_none_or(|q| q.axis() != Some(1));
    if !view.moves() || !view.keeps_rows(rows) || !scales_rows {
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
    let mut patch = Patch::new(graph);
    inputs[0] = patch.reshaped(view.source, &[rows, features]).ok()?;
    inputs[1] = patch.constant(filter.ty.clone(), bytes);
    let flat = patch.apply(Op::Dense(Dense { keep_dims: false, ..dense.clone() }), &inputs).ok()?;
    let new = patch.reshaped(flat, &graph[result].ty.shape).ok()?;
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
