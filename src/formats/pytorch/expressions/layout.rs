//! Between the sketch's order of axes and PyTorch's.

use super::{Writer, list};
use crate::formats::pytorch::NCHW;
use crate::graph::TensorId;

/// PyTorch's axis for the sketch's `axis` of a tensor of `rank`.
pub(super) fn dim(axis: i64, rank: usize) -> usize {
    let axis = axis.rem_euclid(rank as i64) as usize;
    NCHW.iter().position(|&own| own == axis).filter(|_| rank == 4).unwrap_or(axis)
}

impl Writer<'_> {
    /// Whether a tensor's elements are in another order in PyTorch.
    pub(super) fn is_reordered(&self, id: TensorId) -> bool {
        matches!(*self.shape(id), [_, height, width, depth] if height * width > 1 && depth > 1)
    }

    /// The value with its axes in the sketch's order.
    pub(super) fn as_written(&self, id: TensorId) -> String {
        let moved = if self.shape(id).len() == 4 { ".permute(0, 2, 3, 1)" } else { "" };
        self.value(id) + moved
    }

    /// The inverse of [`Self::as_written`], for an expression that gives `result`.
    pub(super) fn as_held(&self, value: String, result: TensorId) -> String {
        value + if self.shape(result).len() == 4 { ".permute(0, 3, 1, 2)" } else { "" }
    }

    /// The value with its elements in the sketch's order, in any shape.
    pub(super) fn flat(&self, id: TensorId) -> String {
        if self.is_reordered(id) { self.as_written(id) } else { self.value(id) }
    }

    /// An operand that broadcasts against `result`.
    pub(super) fn broadcast(&self, id: TensorId, result: TensorId) -> String {
        match (self.shape(id), self.shape(result).len()) {
            (shape, 4) if shape.len() < 4 && shape.iter().any(|&extent| extent > 1) => {
                let whole = [&vec![1; 4 - shape.len()], shape].concat();
                let first = if self.graph[id].contents.is_constant() { 1 } else { -1 };
                let reshaped =
                    format!("{}.reshape({first}, {})", self.value(id), list(&whole[1..]));
                self.as_held(reshaped, result)
            }
            (_, 4) => self.value(id),
            _ => self.as_written(id),
        }
    }
}
