//! What the targets in `fuzz/` do with their bytes. Any panic is a finding.

mod files;
mod models;
mod streams;

pub use files::{configuration, npy, raw, weights};
pub use models::{onnx, source, tflite, tosa};
pub use streams::{command_stream, weight_stream};

pub use crate::lsp::fuzzing::edits;
