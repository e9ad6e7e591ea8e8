//! What the operators on two tensors of stored values share.

use super::output::{NUMBER, check_zero_point, sum_type};
use crate::diagnostics::Place;
use crate::ops::relation::{Checked, dtype_among};
use crate::ops::{Attribute, AttributeSpec, Attributes};
use crate::tensor::{DType, Operand};

pub const A_ZERO_POINT: AttributeSpec =
    AttributeSpec::defaulted("a_zero_point", NUMBER, "0", "Subtracted from an 8-bit `a`.");
pub const B_ZERO_POINT: AttributeSpec =
    AttributeSpec::defaulted("b_zero_point", NUMBER, "0", "Subtracted from an 8-bit `b`.");

const NAMES: [&str; 2] = [A_ZERO_POINT.name, B_ZERO_POINT.name];

pub fn zero_points(attributes: &Attributes) -> [i64; 2] {
    NAMES.map(|name| attributes.int(name))
}

pub fn with_zero_points(attributes: Attributes, [a, b]: [i64; 2]) -> Attributes {
    attributes.with(NAMES[0], Attribute::Int(a)).with(NAMES[1], Attribute::Int(b))
}

/// Checks that the first two operands are both `i8` or both `i16`, and that their zero points suit
/// that. Gives the type in which TOSA sums their products.
pub fn check(operands: &[Operand], zero_points: [i64; 2]) -> Checked<DType> {
    let (sums, dtype) = (sum_type(operands)?, operands[0].ty.dtype());
    dtype_among(Place::Operand(1), operands[1].ty.dtype(), &[dtype])?;
    for (name, zero_point) in NAMES.into_iter().zip(zero_points) {
        check_zero_point(name, zero_point, dtype, false)?;
    }
    Ok(sums)
}
