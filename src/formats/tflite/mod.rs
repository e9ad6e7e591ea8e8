//! TensorFlow Lite files, plain or compiled for an Ethos-U.
//!
//! Bytes become [`Operator`](operator::Operator)s in TFLite's own terms (`read`), which `translate`
//! walks and the files in `operators` map to the graph's. Writing goes the other way, through `export` and `write`.

mod builtins;
mod export;
#[cfg(feature = "float")]
mod float;
mod identify;
#[cfg(feature = "cli")]
mod micro;
mod operator;
mod operators;
mod options;
#[cfg(feature = "cli")]
mod overhead;
mod read;
mod remarks;
mod schema;
mod sparse;
mod state;
mod subgraph;
mod tensors;
#[cfg(test)]
mod tests;
mod translate;
mod write;

use super::error;
use super::flatbuffer::{self, builder};

#[cfg(feature = "cli")]
pub use builtins::operator_name;
pub use error::Error;
#[cfg(feature = "float")]
pub use float::as_floats;
pub use identify::is_tflite;
#[cfg(feature = "cli")]
pub use micro::{Kernel, kernels, resource_variables};
pub use operators::why_foreign;
#[cfg(feature = "cli")]
pub use overhead::overhead_bytes;
#[cfg(feature = "cli")]
pub use read::read_as_first_release;
pub use read::{read, read_as_stored};
pub use write::write;
