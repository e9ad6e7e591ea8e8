//! Dequantizes the constants that only float layers read.

use crate::graph::{Builder, Editor, Patch, Tensor};
use crate::ops::Op;
use crate::passes::pass;

pass!(pub WIDEN_WEIGHTS, "widen-weights", Rule(widen));

fn widen(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let Op::Dequantize(_) = graph[node].op else { return None };
    let stored = &graph[graph[node].inputs[0]];
    let mut patch = Patch::new(graph);
    let real = patch.floats(&stored.ty.shape, real_values(stored)?.map(|value| value as f32));
    patch.replace(graph[node].outputs[0], real);
    Some(patch)
}

/// What the elements of a constant of any type stand for.
pub fn real_values(tensor: &Tensor) -> Option<impl Iterator<Item = f64>> {
    let (element, shape) = (&tensor.ty.element, &tensor.ty.shape);
    let axis = element.quantization.as_ref().and_then(|quantization| quantization.axis());
    let (channels, inner) = match axis {
        Some(axis) => (*shape.get(axis)?, shape[axis + 1..].iter().product()),
        None => (1, 1),
    };
    let stored = element.dtype.floats(tensor.contents.data()?).enumerate();
    Some(stored.map(move |(index, value)| {
        let channel = index / inner % channels;
        (value - element.zero_point_at(channel) as f64) * element.scale_at(channel)
    }))
}
