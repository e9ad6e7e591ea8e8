//! Turns real scales into the integer parameters that kernels and the NPU compute with.

mod multiplier;

pub use multiplier::Multiplier;
