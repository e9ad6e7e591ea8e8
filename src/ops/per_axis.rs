//! Add, subtract and multiply with per-axis operands, as layers that each have one scale a side.

use super::Layer;
use crate::tensor::Element;

/// The part of the result in which both operands keep one scale and zero point.
pub struct Part {
    /// An index along each of [`varying_axes`].
    pub indices: Vec<usize>,
    pub operands: [Element; 2],
}

impl Part {
    /// Where a tensor of `shape`, which broadcasts to a result of `rank` with these varying `axes`,
    /// must be cut: its own axis, and the index along it.
    pub fn axes_within(
        &self,
        axes: &[usize],
        rank: usize,
        shape: &[usize],
    ) -> impl Iterator<Item = (usize, usize)> + use<> {
        let own = |(&axis, &index): (&usize, &usize)| {
            let axis = (axis + shape.len()).checked_sub(rank)?;
            (shape[axis] > 1).then_some((axis, index))
        };
        axes.iter().zip(&self.indices).filter_map(own).collect::<Vec<_>>().into_iter()
    }
}

/// For each operand, the axis of the result along which its quantization varies.
fn operand_axes(layer: &Layer) -> [Option<usize>; 2] {
    [0, 1].map(|index| {
        let ty = &layer.operands[index].ty;
        let axis = ty.element.quantization.as_ref()?.axis()?;
        Some(axis + layer.output().shape.rank() - ty.shape.rank())
    })
}

/// The axes of the result along which a scale varies: none, one or two, in order.
pub fn varying_axes(layer: &Layer) -> Vec<usize> {
    let mut axes: Vec<_> = operand_axes(layer).into_iter().flatten().collect();
    axes.sort_unstable();
    axes.dedup();
    axes
}

pub fn part_count(layer: &Layer) -> usize {
    varying_axes(layer).into_iter().map(|axis| layer.output().shape[axis]).product()
}

/// Part `index`, counted in row-major order.
pub fn part(layer: &Layer, mut index: usize) -> Part {
    let (axes, shape) = (varying_axes(layer), &layer.output().shape);
    let mut position = vec![0; shape.rank()];
    for &axis in axes.iter().rev() {
        (position[axis], index) = (index % shape[axis], index / shape[axis]);
    }
    let operands = [0, 1].map(|side| {
        let element = &layer.operands[side].ty.element;
        operand_axes(layer)[side].map_or(element.clone(), |axis| {
            let (scale, zero) =
                (element.scale_at(position[axis]), element.zero_point_at(position[axis]));
            Element::quantized(element.dtype, scale as f32, zero)
        })
    });
    Part { indices: axes.iter().map(|&axis| position[axis]).collect(), operands }
}

pub fn parts(layer: &Layer) -> impl Iterator<Item = Part> {
    (0..part_count(layer)).map(|index| part(layer, index))
}
