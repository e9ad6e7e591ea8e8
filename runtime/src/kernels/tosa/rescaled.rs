//! Elementwise arithmetic between rescalings, as PyTorch's exporter spells it in TOSA.

use super::{Factor, Output, Stored};
use crate::kernels::broadcast::Broadcast;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Add,
    Subtract,
    Multiply,
}

/// A RESCALE of each operand to 32 bits, an ADD, SUB or MUL, and a RESCALE of the result.
#[derive(Clone, Copy, Debug)]
pub struct Rescaled {
    pub combine: Combine,
    pub zero_points: [i32; 2],
    /// For the left operand, the right operand and the result.
    pub factors: [Factor; 3],
    pub output: Output,
}

impl Rescaled {
    /// The stored `value` of operand `side`, in the 32 bits in which the two are combined.
    #[inline]
    pub fn widened(&self, side: usize, value: i64) -> i64 {
        let centred = value - i64::from(self.zero_points[side]);
        saturated(self.factors[side].apply(centred, self.output.rounds_twice))
    }

    /// The stored result for two [`Self::widened`] operands.
    #[inline]
    pub fn combined(&self, a: i64, b: i64) -> i64 {
        let value = match self.combine {
            Combine::Add => a + b,
            Combine::Subtract => a - b,
            Combine::Multiply => a * b,
        };
        self.output.apply(&self.factors[2..], saturated(value), 0)
    }

    pub fn apply<I: Stored, O: Stored>(&self, shapes: &Broadcast, a: &[I], b: &[I], out: &mut [O]) {
        shapes.zip(a, b, out, |a, b| {
            O::wrap(self.combined(self.widened(0, a.into()), self.widened(1, b.into())))
        });
    }
}

#[inline]
fn saturated(value: i64) -> i64 {
    value.clamp(i32::MIN.into(), i32::MAX.into())
}
