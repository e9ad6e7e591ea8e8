//! The files that hold graphs, weights and tensors.

mod error;
mod flatbuffer;
#[cfg(feature = "cli")]
pub mod npy;
#[cfg(feature = "cli")]
pub mod raw;
#[cfg(feature = "float")]
pub mod onnx;
pub mod tflite;
pub mod tosa;
pub mod weights;
