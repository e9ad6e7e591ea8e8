//! The forms that only some NPUs have. Each is used where [`Native`] says so, in place of a longer
//! sequence of operations.
//!
//! [`Native`]: crate::ethosu::generation::Native

mod byte_sums;
mod correlation;
mod extremes;
mod indexing;
mod logic;
mod long_sums;
mod matmul;
mod reorder;
