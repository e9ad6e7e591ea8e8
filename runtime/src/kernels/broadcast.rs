//! NumPy's broadcasting of two operands.

use super::MAX_RANK;

/// The shapes of two operands. On each axis their extents are equal, or one is 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Broadcast {
    pub left: [usize; MAX_RANK],
    pub right: [usize; MAX_RANK],
}

impl Broadcast {
    /// Fills `output`, in order, with `combine` of each pair of elements.
    pub fn zip<A: Copy, B: Copy, T>(
        &self,
        left: &[A],
        right: &[B],
        output: &mut [T],
        mut combine: impl FnMut(A, B) -> T,
    ) {
        if self.left == self.right {
            for ((result, &a), &b) in output.iter_mut().zip(left).zip(right) {
                *result = combine(a, b);
            }
            return;
        }
        const LAST: usize = MAX_RANK - 1;
        let steps = [self.left, self.right].map(|shape| usize::from(shape[LAST] != 1));
        let depth = self.left[LAST].max(self.right[LAST]).max(1);
        for (row, results) in output.chunks_exact_mut(depth).enumerate() {
            let (left, right) = (
                &left[self.row_start(&self.left, row)..],
                &right[self.row_start(&self.right, row)..],
            );
            for (index, result) in results.iter_mut().enumerate() {
                *result = combine(left[index * steps[0]], right[index * steps[1]]);
            }
        }
    }

    /// Where the operand of this shape holds what the output's `row` needs.
    fn row_start(&self, shape: &[usize; MAX_RANK], mut row: usize) -> usize {
        let (mut start, mut stride) = (0, shape[MAX_RANK - 1]);
        for axis in (0..MAX_RANK - 1).rev() {
            let extent = self.left[axis].max(self.right[axis]);
            start += row % extent % shape[axis] * stride;
            stride *= shape[axis];
            row /= extent;
        }
        start
    }
}
