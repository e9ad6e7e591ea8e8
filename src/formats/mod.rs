//! The files that hold graphs, weights and tensors.

mod error;
mod flatbuffer;
#[cfg(feature = "float")]
pub mod image;
pub mod input_shapes;
#[cfg(feature = "float")]
pub mod npy;
#[cfg(feature = "float")]
pub mod onnx;
#[cfg(feature = "cli")]
pub mod pytorch;
#[cfg(feature = "cli")]
pub mod raw;
pub mod tflite;
pub mod tosa;
pub mod weights;
