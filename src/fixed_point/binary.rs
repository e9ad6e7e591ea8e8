//! The multipliers of `prelu` and `squared_difference`.

use super::Multiplier;
use super::scaling::{SumScaling, product, requantize};
use crate::tensor::{DType, Element};

/// For the product of a negative input and its slope, and for any other input.
pub fn prelu(input: &Element, alpha: &Element, output: &Element) -> [Multiplier; 2] {
    [product(input, alpha, output), requantize(input, output)]
}

/// As for a sum, but with less headroom, and the output's multiplier is for the square.
pub fn squared_difference(left: &Element, right: &Element, output: &Element) -> SumScaling {
    let headroom = if output.dtype == DType::I16 { 0 } else { 7 };
    let step = 2.0 * left.scale().max(right.scale()) / f64::from(1 << headroom);
    let multiplier = Multiplier::from_real(step * step / output.scale());
    SumScaling { headroom, output: multiplier, ..SumScaling::new(left, right, output) }
}
