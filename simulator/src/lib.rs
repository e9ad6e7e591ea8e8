//! Decodes, verifies, executes and times Arm Ethos-U55 and U65 command streams.
//!
//! The crate sees only bytes: a driver payload and the memory behind its regions. Decode a
//! [`Program`] once, then [`verify`] it, [`estimate`] its cycles or run it on an [`Executor`].
//! A hardware mode that is not modelled here is reported as a [`Violation`], never passed.

mod device;
mod execute;
mod memory;
mod stream;
mod timing;
mod verify;
mod violation;
mod weights;

pub use device::{Device, driver};
pub use execute::Executor;
pub use memory::Region;
pub use stream::{Program, WrittenMap, disassemble};
pub use timing::{MemorySystem, OperationTiming, Port, Timing, Traffic, estimate};
pub use verify::{Environment, Verdict, verify};
pub use violation::{Rule, Violation};
pub use weights::{WeightError, decode_weights};

#[cfg(test)]
mod tests;
