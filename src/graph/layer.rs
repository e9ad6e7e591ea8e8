//! One operator with its operands and results, apart from any graph or name.

use super::{Blob, TensorType};
use crate::ops::Op;

/// Where a tensor's values come from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Contents {
    /// A model's input or a node's result.
    Runtime,
    /// Little-endian and row-major, exactly as long as the type says.
    Constant(Blob),
    /// A constant of a sketch that has a type but no values yet.
    Placeholder,
    /// Kept from one inference to the next and updated in place, in the order of the nodes.
    State,
}

impl Contents {
    pub fn data(&self) -> Option<&Blob> {
        match self {
            Self::Constant(data) => Some(data),
            _ => None,
        }
    }

    /// Known when compiling, or going to be.
    pub fn is_constant(&self) -> bool {
        matches!(self, Self::Constant(_) | Self::Placeholder)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub ty: TensorType,
    pub contents: Contents,
}

/// A well-typed use of an operator. Checks are memoised on it, so it holds no name or position.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layer {
    pub op: Op,
    /// In the order of the operator's signature; optional ones may be missing at the end.
    pub operands: Vec<Operand>,
    pub results: Vec<TensorType>,
}

impl Layer {
    /// The type of the first operand.
    pub fn input(&self) -> &TensorType {
        &self.operands[0].ty
    }

    /// The type of the first result.
    pub fn output(&self) -> &TensorType {
        &self.results[0]
    }
}
