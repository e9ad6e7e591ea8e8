//! Turns real scales into the integer parameters that kernels and the NPU compute with.

pub mod binary;
pub mod concat;
pub mod lstm;
mod multiplier;
pub mod scaling;
pub mod softmax;
mod table;
pub mod unary;

pub use multiplier::Multiplier;
pub use table::table16;
