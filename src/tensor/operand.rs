//! A tensor as an operator sees it: a type, and values if they are known.

use super::{Blob, TensorType};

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
