//! Softmax over the last axis.

use super::fixed_point::{
    Rescale, Table16, interpolate, multiply_q31, reciprocal_of_one_plus, rounding_shift,
};
use super::integer::Integer;

/// Softmax of 8-bit input. The output spans its type's whole range from 0 to 1.
#[derive(Clone, Copy, Debug)]
pub struct Softmax8<'a> {
    pub depth: usize,
    /// Entry `d` is the exponential, as Q0.31, of a value `d` steps below its row's largest.
    pub exponentials: &'a [i32; 256],
}

impl Softmax8<'_> {
    /// `O` has 8 or 16 bits.
    pub fn apply<I: Integer, O: Integer>(&self, input: &[I], output: &mut [O]) {
        const SUM_INTEGER_BITS: u32 = 12;
        let output_bits = 8 * size_of::<O>() as u32;
        for (row, results) in rows(self.depth, input, output) {
            let largest = largest(row);
            let exponential = |x: I| self.exponentials[(largest - x.into()) as usize];
            let terms = row.iter().map(|&x| rounding_shift(exponential(x), SUM_INTEGER_BITS));
            let sum = terms.fold(0, i32::saturating_add).max(1);
            let headroom = sum.leading_zeros();
            let reciprocal = reciprocal_of_one_plus(sum << headroom & i32::MAX);
            let shift = SUM_INTEGER_BITS + 31 - output_bits - headroom;
            for (result, &x) in results.iter_mut().zip(row) {
                let share = rounding_shift(multiply_q31(reciprocal, exponential(x)), shift);
                *result = O::saturate(share + O::MIN);
            }
        }
    }
}

/// Softmax of `i16` to `i16` with a scale of 2^-15.
#[derive(Clone, Copy, Debug)]
pub struct Softmax16<'a> {
    pub depth: usize,
    /// From the input's scale to that of `exponentials`.
    pub rescale: Rescale,
    /// `e^x` from -10 to 0, as Q0.15.
    pub exponentials: &'a Table16,
    /// `1 / (1 + x)` from 0 to 1, as Q0.15.
    pub reciprocals: &'a Table16,
}

impl Softmax16<'_> {
    /// Normalises each row.
    pub fn apply(&self, input: &[i16], output: &mut [i16]) {
        for (row, results) in rows(self.depth, input, output) {
            let largest = largest(row);
            let mut sum = 0i32;
            for (result, &x) in results.iter_mut().zip(row) {
                let position = self.rescale.apply(i32::from(x) - largest).saturating_add(32767);
                *result = interpolate(self.exponentials, i16::saturate(position));
                sum = sum.saturating_add((*result).into());
            }
            let headroom = sum.max(2).leading_zeros();
            let one_to_two = ((i64::from(sum) << (headroom - 1)) + (1 << 13)) >> 14;
            let position = i16::saturate(one_to_two as i32 - (3 << 15));
            let reciprocal = i32::from(interpolate(self.reciprocals, position));
            for result in results {
                let share = rounding_shift(i32::from(*result) * reciprocal, 31 - headroom);
                *result = i16::saturate(share.max(0));
            }
        }
    }
}

/// Softmax in `f32`. The caller supplies `exp`, which `core` lacks.
pub fn softmax_f32(
    depth: usize,
    beta: f32,
    exp: impl Fn(f32) -> f32,
    input: &[f32],
    output: &mut [f32],
) {
    for (row, results) in rows(depth, input, output) {
        let largest = row.iter().copied().fold(f32::MIN, f32::max);
        let mut sum = 0.0;
        for (result, x) in results.iter_mut().zip(row) {
            *result = exp((x - largest) * beta);
            sum += *result;
        }
        results.iter_mut().for_each(|result| *result /= sum);
    }
}

fn rows<'a, I, O>(
    depth: usize,
    input: &'a [I],
    output: &'a mut [O],
) -> impl Iterator<Item = (&'a [I], &'a mut [O])> {
    input.chunks_exact(depth.max(1)).zip(output.chunks_exact_mut(depth.max(1)))
}

fn largest<T: Integer>(row: &[T]) -> i32 {
    row.iter().fold(T::MIN, |largest, &x| largest.max(x.into()))
}
