//! Padding with a constant or a mirror image.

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

    /// Copies `input` into `output` and surrounds it with its mirror image.
    pub fn mirror<T: Copy>(&self, repeats_edge: bool, input: &[T], output: &mut [T]) {
        let edge = usize::from(repeats_edge);
        for (mut index, result) in output.iter_mut().enumerate() {
            let (mut source, mut stride) = (0, 1);
            for axis in (0..MAX_RANK).rev() {
                let (at, before) = (index % self.output[axis], self.before[axis]);
                let extent = self.input[axis];
                source += stride
                    * match at.checked_sub(before) {
                        None => before - at - edge,
                        Some(inside) if inside < extent => inside,
                        Some(beyond) => 2 * (extent - 1) + edge - beyond,
                    };
                stride *= extent;
                index /= self.output[axis];
            }
            *result = input[source];
        }
    }
}
