//! Operators on stored values as they are: comparisons, selection, bits and casts.

mod bits;
mod cast;
mod compare;

pub use avior_rt::kernels::logic::{Bitwise, Comparison};
pub use bits::{AND, Bits, COUNT_LEADING_ZEROS, DIVIDE, NOT, OR, SHIFT_LEFT, SHIFT_RIGHT, XOR};
pub use cast::{CAST, Cast};
pub use compare::{
    Compare, EQUAL, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, NOT_EQUAL, SELECT, Select,
};

use super::relation::{Checked, ELEMENT_TYPE};
use crate::diagnostics::{Place, Problem};
use crate::tensor::Operand;

/// Requires that the operands `first` and `second` have one element type, with one scale at most.
pub(super) fn same_element(operands: &[Operand], first: usize, second: usize) -> Checked {
    let [a, b] = [first, second].map(|index| &operands[index].ty.element);
    let (message, help) = match a == b {
        true if !a.is_per_axis() => return Ok(()),
        true => {
            ("the values have a scale for each channel".to_owned(), "`quantize` them to one scale")
        }
        false => (
            format!("expected `{a}` elements, found `{b}`"),
            "convert one with `quantize` or `cast`",
        ),
    };
    let problem = Problem::new(&ELEMENT_TYPE, Place::Operand(second), message);
    Err(problem.label("the operator takes stored values as they are").help(help).into())
}
