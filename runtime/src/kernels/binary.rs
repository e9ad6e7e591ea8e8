//! Functions of two elements other than sums and products, with broadcasting.

use super::broadcast::Broadcast;
use super::elementwise::Sum;
use super::fixed_point::Rescale;
use super::integer::{Integer, OutputStage};

/// The greater of each pair of stored values.
pub fn maximum<T: Copy + PartialOrd>(shapes: &Broadcast, left: &[T], right: &[T], out: &mut [T]) {
    shapes.zip(left, right, out, |a, b| if a > b { a } else { b });
}

/// The lesser of each pair of stored values.
pub fn minimum<T: Copy + PartialOrd>(shapes: &Broadcast, left: &[T], right: &[T], out: &mut [T]) {
    shapes.zip(left, right, out, |a, b| if a < b { a } else { b });
}

/// `(left - right)^2`, where `sum.rescale` applies to the square.
pub fn squared_difference<T: Integer>(
    sum: &Sum,
    shapes: &Broadcast,
    left: &[T],
    right: &[T],
    output: &mut [T],
) {
    shapes.zip(left, right, output, |a, b| {
        let [a, b] = [(a, sum.left), (b, sum.right)].map(|(x, addend)| {
            addend.rescale.apply((x.into() - addend.zero_point) << sum.headroom)
        });
        sum.output.apply_saturating(sum.rescale.apply_saturating((a - b).saturating_pow(2)))
    });
}

/// A rectifier whose slope below zero is a second tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prelu {
    pub zero_point: i32,
    pub alpha_zero_point: i32,
    /// For the product of a negative input and its slope.
    pub below: Rescale,
    pub above: Rescale,
    pub output: OutputStage,
}

impl Prelu {
    /// The function of each pair of elements.
    pub fn apply<T: Integer, A: Integer>(
        &self,
        shapes: &Broadcast,
        input: &[T],
        alpha: &[A],
        output: &mut [T],
    ) {
        shapes.zip(input, alpha, output, |x, alpha| {
            let (x, alpha) = (x.into() - self.zero_point, alpha.into() - self.alpha_zero_point);
            self.output.apply_saturating(match x {
                0.. => self.above.apply_saturating(x),
                _ => self.below.apply_saturating(x.saturating_mul(alpha)),
            })
        });
    }
}
