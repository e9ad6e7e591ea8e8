//! Operators that only pick and reorder the elements of one tensor.
//!
//! Each says what it does as [`Selection`]s, which give the type relation, the CPU kernel's
//! parameters and the NPU's addressing alike.

pub(super) mod axes;
pub(super) mod blocks;
mod selection;
pub(super) mod slice;
pub(super) mod split;

pub use selection::{Selection, Stride};
pub use slice::Slice;

use super::relation::Checked;
use super::{Attribute, Attributes, Inferred, OperandSpec, Operator, Signature, qnn};
use crate::diagnostics::{Place, Problem};
use crate::ops::Layer;
use crate::tensor::{Operand, Shape, TensorType};

const ANY_TENSOR: &[OperandSpec] = &[OperandSpec::one("input", "Any tensor.")];

/// Axes are as written, so they may count from the end.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Rearrange {
    DepthToSpace { block: usize },
    ExpandDims { axis: i64 },
    Reverse { axes: Vec<i64> },
    Slice(Slice),
    SpaceToDepth { block: usize },
    Split { axis: i64, parts: Option<usize>, sizes: Option<Vec<i64>> },
    Squeeze { axes: Option<Vec<i64>> },
    Tile { repeats: Vec<usize> },
    Transpose { order: Vec<i64> },
    Unpack { axis: i64 },
}

impl Rearrange {
    /// One for each result of a well-typed layer.
    pub fn selections(&self, input: &Shape) -> Vec<Selection> {
        self.select(input).expect("the layer is well typed")
    }

    fn select(&self, input: &Shape) -> Checked<Vec<Selection>> {
        let only = match self {
            Self::DepthToSpace { block } => blocks::depth_to_space(input, *block),
            Self::ExpandDims { axis } => axes::expand_dims(input, *axis),
            Self::Reverse { axes } => axes::reverse(input, axes),
            Self::Slice(slice) => slice.select(input),
            Self::SpaceToDepth { block } => blocks::space_to_depth(input, *block),
            Self::Split { axis, parts, sizes } => {
                return split::split(input, *axis, *parts, sizes.as_deref());
            }
            Self::Squeeze { axes } => axes::squeeze(input, axes.as_deref()),
            Self::Tile { repeats } => blocks::tile(input, repeats),
            Self::Transpose { order } => axes::transpose(input, order),
            Self::Unpack { axis } => return split::unpack(input, *axis),
        };
        Ok(vec![only?])
    }
}

impl Operator for Rearrange {
    fn signature(&self) -> &'static Signature {
        match self {
            Self::DepthToSpace { .. } => &blocks::DEPTH_TO_SPACE,
            Self::ExpandDims { .. } => &axes::EXPAND_DIMS,
            Self::Reverse { .. } => &axes::REVERSE,
            Self::Slice(_) => &slice::SLICE,
            Self::SpaceToDepth { .. } => &blocks::SPACE_TO_DEPTH,
            Self::Split { .. } => &split::SPLIT,
            Self::Squeeze { .. } => &axes::SQUEEZE,
            Self::Tile { .. } => &blocks::TILE,
            Self::Transpose { .. } => &axes::TRANSPOSE,
            Self::Unpack { .. } => &split::UNPACK,
        }
    }

    fn attributes(&self) -> Attributes {
        let none = Attributes::default();
        match self {
            Self::DepthToSpace { block } | Self::SpaceToDepth { block } => {
                none.with("block", Attribute::Int(*block as i64))
            }
            Self::ExpandDims { axis } | Self::Unpack { axis } => {
                none.with("axis", Attribute::Int(*axis))
            }
            Self::Reverse { axes } => none.with("axes", Attribute::Ints(axes.clone())),
            Self::Slice(slice) => slice.attributes(),
            Self::Split { axis, parts, sizes } => none
                .with("axis", Attribute::Int(*axis))
                .with_some("parts", parts.map(|parts| Attribute::Int(parts as i64)))
                .with_some("sizes", sizes.clone().map(Attribute::Ints)),
            Self::Squeeze { axes } => none.with_some("axes", axes.clone().map(Attribute::Ints)),
            Self::Tile { repeats } => none.with("repeats", Attribute::sizes(repeats)),
            Self::Transpose { order } => none.with("order", Attribute::Ints(order.clone())),
        }
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let input = &operands[0].ty;
        let selections = self.select(&input.shape)?.into_iter();
        Ok(selections.map(|each| TensorType::new(input.element.clone(), each.shape)).collect())
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        qnn::per_tensor(Place::Operand(0), &layer.input().element, problems);
    }
}
