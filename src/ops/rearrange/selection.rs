//! A result as a regular walk over the input.

use crate::tensor::Shape;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    /// The input's shape, perhaps with some axes split in several.
    pub source: Vec<usize>,
    /// The position in `source` of the result's first element.
    pub start: Vec<usize>,
    /// Nested loops, outermost first, that visit the result's elements in row-major order.
    pub walk: Vec<Stride>,
    /// The result's.
    pub shape: Shape,
}

/// `count` positions, `step` apart, along one axis of a selection's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stride {
    pub axis: usize,
    pub count: usize,
    /// 0 repeats.
    pub step: i64,
}

impl Selection {
    /// Every element, in order.
    pub(super) fn all(source: &[usize]) -> Self {
        Self::permuted(source, &(0..source.len()).collect::<Vec<_>>())
    }

    /// Every element; axis `i` of the result is axis `order[i]` of `source`.
    pub(super) fn permuted(source: &[usize], order: &[usize]) -> Self {
        Self {
            source: source.to_vec(),
            start: vec![0; source.len()],
            walk: order.iter().map(|&axis| Stride { axis, count: source[axis], step: 1 }).collect(),
            shape: Shape(order.iter().map(|&axis| source[axis]).collect()),
        }
    }

    /// Of [`Self::all`], only `count` positions of `axis`.
    pub(super) fn narrowed(mut self, axis: usize, start: usize, count: usize, step: i64) -> Self {
        self.start[axis] = start;
        self.walk[axis] = Stride { axis, count, step };
        self.shape.0[axis] = count;
        self
    }

    pub(super) fn shaped(self, shape: impl Into<Shape>) -> Self {
        Self { shape: shape.into(), ..self }
    }

    /// Where the walk starts, and the count and distance of each of its loops, in a source whose
    /// axes are `strides` elements apart.
    pub fn addressed(&self, strides: &[i64]) -> (i64, impl Iterator<Item = (usize, i64)>) {
        let first = self.start.iter().zip(strides).map(|(&at, stride)| at as i64 * stride).sum();
        let loops = self.walk.iter().map(|each| {
            // The step of a loop that never takes one can be anything, and must not overflow.
            (each.count, strides[each.axis] * if each.count > 1 { each.step } else { 1 })
        });
        (first, loops)
    }
}
