//! Operators that fold axes away: TOSA's six over one axis, TFLite's over several, and the
//! position of an extreme.

mod aggregate;
mod position;
mod tosa;

pub use aggregate::{ALL, ANY, Aggregate, MAX, MEAN, MIN, PRODUCT, SUM};
pub use position::{ARG_MAX, ARG_MIN, ArgExtreme, Extreme};
pub use tosa::{
    NanMode, REDUCE_ALL, REDUCE_ANY, REDUCE_MAX, REDUCE_MIN, REDUCE_PRODUCT, REDUCE_SUM, Reduce,
    ReduceKind,
};

use super::{Activation, Op};
use crate::ops::Layer;
use crate::tensor::Shape;

/// What becomes of the values along the reduced axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    All,
    Any,
    Max,
    Mean,
    Min,
    Product,
    Sum,
}

/// What a [`Reduce`] or an [`Aggregate`] computes, however it was spelled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reduction {
    pub fold: Fold,
    /// For each axis of the input, whether it is folded away.
    pub reduced: Vec<bool>,
    /// How many values make one result.
    pub count: usize,
    pub activation: Activation,
    /// `None` for TensorFlow Lite's way: a NaN is skipped, and a result is never one.
    pub nan_mode: Option<NanMode>,
}

impl Reduction {
    /// `None` for a layer of another family.
    pub fn of(layer: &Layer) -> Option<Self> {
        let shape = &layer.operands.first()?.ty.shape;
        let (fold, reduced, activation, nan_mode) = match &layer.op {
            Op::Aggregate(op) => (op.fold, op.reduced(shape.rank()).ok()?, op.activation, None),
            Op::Reduce(op) => {
                let reduced = (0..shape.rank()).map(|axis| axis == op.axis).collect();
                (op.kind.fold(), reduced, Activation::None, Some(op.nan_mode))
            }
            _ => return None,
        };
        let count = shape.elements() / remaining(shape, &reduced, false).elements().max(1);
        Some(Self { fold, reduced, count, activation, nan_mode })
    }

    /// The reduced axes, in order.
    pub fn axes(&self) -> Vec<usize> {
        (0..self.reduced.len()).filter(|&axis| self.reduced[axis]).collect()
    }
}

/// `shape` without its `reduced` axes, or with 1 in their place.
pub fn remaining(shape: &[usize], reduced: &[bool], keep_dims: bool) -> Shape {
    let extent = |(&extent, &is_reduced): (&usize, &bool)| match is_reduced {
        true => keep_dims.then_some(1),
        false => Some(extent),
    };
    Shape(shape.iter().zip(reduced).filter_map(extent).collect())
}

/// The same reduction with the fewest axes: none of extent 1, and alike neighbours joined.
pub fn merge_axes(shape: &[usize], reduced: &[bool]) -> (Vec<usize>, Vec<bool>) {
    let axes: Vec<_> = shape.iter().zip(reduced).filter(|(extent, _)| **extent > 1).collect();
    let runs = axes.chunk_by(|a, b| a.1 == b.1);
    runs.map(|run| (run.iter().map(|axis| axis.0).product::<usize>(), *run[0].1)).unzip()
}
