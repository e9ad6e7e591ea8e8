//! Which pixels TOSA's RESIZE copies.

use avior_rt::kernels::resize::Sampling;

/// Along one axis, output position `at` lies at `(at * step + offset) / unit` of the input.
#[derive(Clone, Copy)]
pub struct Positions {
    pub unit: i64,
    pub step: i64,
    pub offset: i64,
}

impl Positions {
    /// TOSA's bound on the extents of a resized image.
    const MAX_EXTENT: usize = 16383;

    /// Whether taking the nearest pixel picks the same ones as `sampling`.
    pub fn agree_with(self, sampling: Sampling) -> bool {
        let nearest = |at: usize| {
            let position = at as i64 * self.step + self.offset;
            let rounded = (2 * position + self.unit).div_euclid(2 * self.unit);
            rounded.clamp(0, sampling.input as i64 - 1) as usize
        };
        self.unit > 0
            && sampling.input.max(sampling.output) <= Self::MAX_EXTENT
            && (0..sampling.output).all(|at| nearest(at) == sampling.nearest(at))
    }
}
