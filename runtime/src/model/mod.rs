//! The types that the code from [`include_model!`](crate::include_model) is made of.

mod error;
#[doc(hidden)]
pub mod support;
mod tensor;

pub use error::Error;
pub use tensor::{Description, Input, Output};

use crate::driver::{self, Accelerator, AsyncAccelerator, Job};

/// Declares a module for each model in the file with this stem, as `avior-build` compiled it.
///
/// `cargo doc --open` shows the module's inputs, outputs and sizes.
#[macro_export]
macro_rules! include_model {
    ($stem:literal) => {
        ::core::include!(::core::concat!(
            ::core::env!("OUT_DIR", "call `avior_build::build()` from this crate's build.rs"),
            "/avior/",
            $stem,
            ".rs"
        ));
    };
}

/// RAM for a model. It fills whole cache lines, so that invalidating it harms no neighbour.
#[repr(C, align(32))]
pub struct Memory<const BYTES: usize>([u8; BYTES]);

impl<const BYTES: usize> Memory<BYTES> {
    /// All zeros, so that a `static` takes no flash. A model does not depend on them.
    pub const fn new() -> Self {
        Self([0; BYTES])
    }
}

impl<const BYTES: usize> Default for Memory<BYTES> {
    fn default() -> Self {
        Self::new()
    }
}

/// Stands in for the driver where a model runs wholly on the CPU. It refuses NPU work.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoNpu;

impl Accelerator for NoNpu {
    fn run(&mut self, _: Job<'_>) -> Result<(), driver::Error> {
        Err(driver::Error::Absent)
    }
}

impl AsyncAccelerator for NoNpu {
    async fn run_async(&mut self, job: Job<'_>) -> Result<(), driver::Error> {
        self.run(job)
    }
}
