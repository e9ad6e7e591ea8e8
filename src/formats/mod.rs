//! File formats.

#[cfg(feature = "cli")]
pub mod c_header;
#[cfg(feature = "cli")]
pub mod npy;
#[cfg(feature = "cli")]
pub mod raw;
pub mod tflite;
pub mod weights;
