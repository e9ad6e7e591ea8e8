//! Why a model gave no answer, or the wrong one.

use core::fmt;

use crate::driver;

/// Why an inference or a self-test failed. A model with state should then be reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The NPU did not finish its work.
    Driver(driver::Error),
    /// A layer on the CPU has no result for its values, as when a sum overflows.
    Kernel { layer: &'static str },
    /// In a self-test, the value at `index` of `output` is the first to differ from the reference.
    Mismatch { output: &'static str, index: usize },
}

impl From<driver::Error> for Error {
    fn from(error: driver::Error) -> Self {
        Self::Driver(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Driver(error) => error.fmt(f),
            Self::Kernel { layer } => write!(f, "the layer `{layer}` met a value out of its range"),
            Self::Mismatch { output, index } => write!(
                f,
                "value {index} of `{output}` differs from the reference; check the cache hooks, \
                 and that the NPU can reach the arena and the constants"
            ),
        }
    }
}

impl core::error::Error for Error {}
