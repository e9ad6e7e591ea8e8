//! File formats.

#[cfg(feature = "cli")]
pub mod npy;
pub mod tflite;
pub mod weights;
