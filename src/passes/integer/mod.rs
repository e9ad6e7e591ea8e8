//! Passes on the integer operators that a TOSA graph is read as. All are exact under its rounding.

mod expand;
mod moved_constants;
mod stages;

use super::Pass;

/// What Avior 0.1.0 made of a TOSA graph. The weights files of its imports name their entries by
/// the layers of this graph, so these passes must keep giving the same layers in the same order.
pub static FIRST_RELEASE: &[&Pass] = &[
    &moved_constants::FOLD,
    &stages::FUSE_CLAMPS,
    &stages::CONVOLVE_CONSTANT_MATMULS,
    &expand::EXPAND,
    &moved_constants::FOLD,
    &stages::FUSE_RESCALES,
];
