//! File formats.

#[cfg(feature = "cli")]
pub mod c_header;
mod error;
mod flatbuffer;
#[cfg(feature = "cli")]
pub mod npy;
#[cfg(feature = "cli")]
pub mod raw;
pub mod tflite;
pub mod tosa;
pub mod weights;
