//! One operator with its operands and results, apart from any graph or name.

use super::Op;
use super::relation::{Checked, arity_fits, check_size, shape_mismatch};
use crate::diagnostics::{Place, counted};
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
    /// The layer with its results' types, or why the operands do not suit the operator.
    pub fn infer(op: Op, operands: Vec<Operand>) -> Checked<Self> {
        if !arity_fits(&op, operands.len()) {
            let message = format!("`{}` has {}", op.name(), counted(operands.len(), "operand"));
            let label = "the operator takes another number".into();
            return Err(shape_mismatch(Place::Operator, message, label, "see its signature"));
        }
        let empty = operands.iter().position(|operand| operand.ty.shape.elements() == 0);
        if let (Some(index), false) = (empty, matches!(op, Op::Foreign(_))) {
            return Err(shape_mismatch(
                Place::Operand(index),
                format!("the shape {} holds no elements", operands[index].ty.shape),
                "every extent must be at least 1".into(),
                "check the arithmetic that gives this shape",
            ));
        }
        let results = op.infer(&operands)?;
        match results.iter().find_map(|ty| check_size(Place::Operator, ty)) {
            Some(problem) => Err(problem.into()),
            None => Ok(Self { op, operands, results }),
        }
    }

    /// The type of the first operand.
    pub fn input(&self) -> &TensorType {
        &self.operands[0].ty
    }

    /// The type of the first result.
    pub fn output(&self) -> &TensorType {
        &self.results[0]
    }
}
