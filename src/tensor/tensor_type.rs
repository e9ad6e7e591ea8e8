//! Static shapes, and the type of a tensor.

use std::fmt;

use super::{DType, Element};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape(pub Vec<usize>);

impl Shape {
    /// The most elements in one tensor: TFLite and its kernels count them in an `i32`.
    pub const MAX_ELEMENTS: usize = i32::MAX as usize;
    pub const MAX_RANK: usize = 8;

    /// Saturates, so that a huge shape is refused and never wraps round to a small one.
    pub fn elements(&self) -> usize {
        self.iter().fold(1, |count: usize, &extent| count.saturating_mul(extent))
    }

    pub fn rank(&self) -> usize {
        self.0.len()
    }

    /// The last extent; 1 for a scalar.
    pub fn depth(&self) -> usize {
        self.last().copied().unwrap_or(1)
    }

    /// The shape as `[batch, height, width, depth]`: padded with leading ones, or with its leading
    /// axes folded into the batch.
    pub fn nhwc(&self) -> [usize; 4] {
        let mut extents = [1_usize; 4];
        for (from_end, &extent) in self.iter().rev().enumerate() {
            let slot = &mut extents[3 - from_end.min(3)];
            *slot = slot.saturating_mul(extent);
        }
        extents
    }

    /// The shape that both broadcast to under NumPy's rules.
    pub fn broadcast(&self, other: &Self) -> Option<Self> {
        let rank = self.rank().max(other.rank());
        let extent = |shape: &Self, axis: usize| {
            (axis + shape.rank()).checked_sub(rank).map_or(1, |axis| shape[axis])
        };
        let extents = (0..rank).map(|axis| match (extent(self, axis), extent(other, axis)) {
            (1, extent) | (extent, 1) => Some(extent),
            (a, b) => (a == b).then_some(a),
        });
        extents.collect::<Option<_>>().map(Self)
    }
}

impl std::ops::Deref for Shape {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.0
    }
}

impl<T: Into<Vec<usize>>> From<T> for Shape {
    fn from(extents: T) -> Self {
        Self(extents.into())
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    pub element: Element,
    pub shape: Shape,
}

impl TensorType {
    pub fn new(element: Element, shape: impl Into<Shape>) -> Self {
        Self { element, shape: shape.into() }
    }

    pub fn dtype(&self) -> DType {
        self.element.dtype
    }

    pub fn bytes(&self) -> usize {
        self.shape.elements().saturating_mul(self.dtype().bytes())
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.element, self.shape)
    }
}
