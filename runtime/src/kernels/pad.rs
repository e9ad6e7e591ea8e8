//! Padding with a constant.

use super::MAX_RANK;

/// Where the input lies in the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pad {
    pub input: [usize; MAX_RANK],
    pub output: [usize; MAX_RANK],
    pub before: [usize; MAX_RANK],
}

impl Pad {
    /// Copies `input` into `output` and surrounds it with `value`.
    pub fn apply<T: Copy>(&self, value: T, input: &[T], output: &mut [T]) {
        const LAST: usize = MAX_RANK - 1;
        output.fill(value);
        for (mut row, values) in input.chunks_exact(self.input[LAST].max(1)).enumerate() {
            let (mut start, mut stride) = (self.before[LAST], self.output[LAST]);
            for axis in (0..LAST).rev() {
                start += (row % self.input[axis] + self.before[axis]) * stride;
                stride *= self.output[axis];
                row /= self.input[axis];
            }
            output[start..][..values.len()].copy_from_slice(values);
        }
    }
}
