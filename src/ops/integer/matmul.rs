//! TOSA's MATMUL, with the RESCALE and CLAMP that follow it.

use super::Integer;
use super::output::{
    HIGH, LOW, ONE_MULTIPLIER, OUTPUT_ZERO_POINT, OutputStage, ROUNDING, SHIFT, SUMS_OUT,
};
use super::pair::{self, A_ZERO_POINT, B_ZERO_POINT};
use crate::diagnostics::Place;
use crate::ops::relation::{Checked, extents, shape_mismatch};
use crate::ops::{Attributes, Op, OperandSpec, Signature};
use crate::tensor::{Operand, TensorType};

pub static MATMUL: Signature = Signature {
    name: "integer_matmul",
    doc: "Multiplies matrices of stored integers and rescales the sums, as TOSA's MATMUL, RESCALE \
          and CLAMP.\n\n\
          Without a multiplier the result is the sums: `i32`, or `i64` for `i16` matrices.",
    stem: "product",
    operands: &[
        OperandSpec::one("a", "`i8` or `i16`, as `[matrices, rows, depth]`."),
        OperandSpec::one("b", "Stored in the same type, as `[matrices, depth, columns]`."),
        ONE_MULTIPLIER,
        SHIFT,
    ],
    attributes: &[A_ZERO_POINT, B_ZERO_POINT, OUTPUT_ZERO_POINT, ROUNDING, LOW, HIGH, SUMS_OUT],
    build: |attributes| {
        let (zero_points, output) = (pair::zero_points(attributes), OutputStage::build(attributes));
        Op::Integer(Integer::Matmul(IntegerMatmul { zero_points, output }))
    },
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IntegerMatmul {
    pub zero_points: [i64; 2],
    pub output: OutputStage,
}

impl IntegerMatmul {
    /// The position of the multiplier among the operands.
    pub const FACTORS: usize = 2;

    pub(super) fn attributes(&self) -> Attributes {
        pair::with_zero_points(self.output.attributes(), self.zero_points)
    }

    pub(super) fn infer(&self, operands: &[Operand]) -> Checked<TensorType> {
        let a @ [count, rows, depth] = extents(operands, 0, ["matrices", "rows", "depth"])?;
        let b = extents(operands, 1, ["matrices", "depth", "columns"])?;
        if b[..2] != [count, depth] {
            return Err(shape_mismatch(
                Place::Operand(1),
                format!("cannot multiply matrices of shapes {a:?} and {b:?}"),
                format!("expected [{count}, {depth}, columns]"),
                "`transpose` or `tile` it first",
            ));
        }
        let sums = pair::check(operands, self.zero_points)?;
        let element = self.output.element(operands, Self::FACTORS, 1, sums)?;
        Ok(TensorType::new(element, [count, rows, b[2]]))
    }
}
