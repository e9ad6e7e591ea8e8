//! File formats.

pub mod tflite;
