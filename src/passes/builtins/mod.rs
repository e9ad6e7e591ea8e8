//! What Avior knows of TensorFlow Lite operators that are `foreign` in the graph.

mod batches;

pub use batches::{Batches, DILATE, SPELL_OUT_BATCHES};

/// How many values RANGE gives.
pub fn range_length(start: i64, end: i64, step: i64) -> Option<usize> {
    (end - start + step - step.signum()).checked_div(step)?.try_into().ok()
}
