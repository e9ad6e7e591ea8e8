//! One operator with its operands and results, apart from any graph or name.

use super::Op;
use crate::tensor::{Operand, TensorType};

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
