//! Passes on the integer operators that a TOSA graph is read as. All are exact under its rounding.

#[cfg(any(feature = "cli", test))]
mod expand;
mod leaps;
mod moved_constants;
mod rescaled;
mod stages;

use super::duplicates::MERGE_DUPLICATES;
use super::slices::SLICE_BEFORE_CONCAT;
use super::{CANCEL_TRANSPOSES, FOLD_CONSTANTS, Pass};

/// What a TOSA graph goes through when it is read.
pub static IMPORT: &[&Pass] = &[
    &moved_constants::FOLD,
    &stages::NARROW_FIRST,
    &stages::FUSE_CLAMPS,
    &stages::CONVOLVE_CONSTANT_MATMULS,
    &stages::FUSE_RESCALES,
    &stages::FUSE_LONG_SUMS,
    &stages::BATCHES_AS_PIXELS,
    &rescaled::FUSE_ARITHMETIC,
    &moved_constants::FOLD,
    &CANCEL_TRANSPOSES,
    &rescaled::FUSE_SUMS,
    &rescaled::SUM_NARROW_VALUES,
    &FOLD_CONSTANTS,
    &SLICE_BEFORE_CONCAT,
    &MERGE_DUPLICATES,
    &leaps::FLATTEN,
];

/// What Avior 0.1.0 made of a TOSA graph. The weights files of its imports name their entries by
/// the layers of this graph, so these passes must keep giving the same layers in the same order.
#[cfg(feature = "cli")]
pub static FIRST_RELEASE: &[&Pass] = &[
    &moved_constants::FOLD,
    &stages::FUSE_CLAMPS,
    &stages::CONVOLVE_CONSTANT_MATMULS,
    &expand::EXPAND,
    &moved_constants::FOLD,
    &stages::FUSE_RESCALES,
];
