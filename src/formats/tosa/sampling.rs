//! Which pixels TOSA's RESIZE copies.

use avior_rt::kernels::resize::Sampling;
use avior_rt::kernels::tosa::Positions;

use crate::ops::integer::IntegerResize;

/// Whether the pixels nearest to `positions` are those that `sampling` picks.
pub fn agree(positions: Positions, sampling: Sampling) -> bool {
    positions.unit > 0
        && sampling.input.max(sampling.output) <= IntegerResize::MAX_EXTENT
        && (0..sampling.output)
            .all(|at| positions.nearest(at, sampling.input) == sampling.nearest(at))
}
