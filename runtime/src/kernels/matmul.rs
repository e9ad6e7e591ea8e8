//! Products of stacks of matrices.

use super::fixed_point::Rescale;
use super::integer::{Integer, OutputStage};

/// The result is `[stack..., rows, columns]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrices {
    pub output: [usize; 5],
    /// For each operand, its step along each axis of the result; 0 where it stays.
    pub steps: [[usize; 5]; 2],
    /// The number of products in a sum.
    pub inner: usize,
    /// For each operand, its step from one product to the next.
    pub inner_steps: [usize; 2],
}

/// From stored values to stored values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Product {
    pub zero_points: [i32; 2],
    pub rescale: Rescale,
    pub output: OutputStage,
}

impl Matrices {
    /// In `f32`.
    pub fn multiply_floats(&self, left: &[f32], right: &[f32], output: &mut [f32]) {
        self.fold(left, right, output, |sum: f32, a, b| sum + a * b, |sum| sum);
    }

    /// With 32-bit sums for 8-bit elements and 64-bit ones for wider.
    pub fn multiply<T: Integer>(&self, math: &Product, left: &[T], right: &[T], output: &mut [T]) {
        let [left_zero, right_zero] = math.zero_points;
        let add = |sum: i64, a: T, b: T| {
            sum + i64::from(a.into() - left_zero) * i64::from(b.into() - right_zero)
        };
        self.fold(left, right, output, add, |sum| {
            math.output.apply_saturating(match size_of::<T>() {
                1 => math.rescale.apply_saturating(sum as i32),
                _ => math.rescale.apply_wide(sum),
            })
        });
    }

    fn fold<T: Copy, Sum: Default>(
        &self,
        left: &[T],
        right: &[T],
        output: &mut [T],
        add: impl Fn(Sum, T, T) -> Sum,
        finish: impl Fn(Sum) -> T,
    ) {
        let [left_step, right_step] = self.inner_steps;
        for (index, result) in output.iter_mut().enumerate() {
            let (mut rest, mut a, mut b) = (index, 0, 0);
            for (axis, extent) in self.output.iter().enumerate().rev() {
                a += rest % extent * self.steps[0][axis];
                b += rest % extent * self.steps[1][axis];
                rest /= extent;
            }
            *result = finish((0..self.inner).fold(Sum::default(), |sum, term| {
                add(sum, left[a + term * left_step], right[b + term * right_step])
            }));
        }
    }
}
