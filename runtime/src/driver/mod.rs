//! Runs compiled command streams on an Ethos-U55, U65 or U85.
//!
//! A model needs an [`Accelerator`]. [`Driver`] is one, given the NPU's [`Registers`] and the
//! chip's [`Platform`] hooks; [`ArmDriver`] is another, for firmware that links Arm's C driver.
//! On a host, `avior_sim::driver(npu)` gives a `Driver` with a simulated NPU behind it.

mod arm;
mod board;
mod config;
mod error;
mod ethos_u;
mod identity;
mod inference;
#[doc(hidden)]
pub mod map;
mod platform;
mod registers;
#[cfg(test)]
mod tests;

#[doc(inline)]
pub use crate::npu::payload::PayloadError;
pub use arm::ArmDriver;
pub use board::Board;
pub use config::{AxiLimit, Config, Route};
pub use error::{Error, Fault, FaultKind};
pub use ethos_u::Driver;
pub use identity::Identity;
pub use platform::{Area, Platform, Uncached};
pub use registers::{Mmio, Registers};

/// One run of NPU work and the memory that it uses. Each slice starts at a multiple of 16.
#[derive(Debug)]
pub struct Job<'a> {
    /// The driver payload: a header, then the command stream.
    pub payload: &'a [u8],
    /// Region 0: weights, scales and tables.
    pub constants: &'a [u8],
    /// Region 1: inputs, outputs and everything between.
    pub arena: &'a mut [u8],
    /// Region 2, for a model compiled for dedicated SRAM. With `None`, region 2 is the arena.
    pub fast: Option<&'a mut [u8]>,
}

/// Something that runs NPU work.
pub trait Accelerator {
    /// Runs `job` to its end. Whatever the result, the NPU has let go of the job's memory.
    fn run(&mut self, job: Job<'_>) -> Result<(), Error>;
}

/// Something that runs NPU work while other tasks go on.
pub trait AsyncAccelerator {
    /// Runs `job` to its end. Dropping the future stops the NPU, which is how to set a time-out.
    fn run_async(&mut self, job: Job<'_>) -> impl Future<Output = Result<(), Error>>;
}
