//! Decodes, verifies, executes and times Arm Ethos-U55, U65 and U85 command streams.
//!
//! [`driver()`] gives the firmware's own driver with a simulated NPU behind it, to run a model in
//! `cargo test`. The crate sees only bytes: a driver payload and the memory behind its regions.
//! A hardware mode that is not modelled here is reported as a [`Violation`], never passed.

mod device;
mod execute;
mod generation;
mod memory;
mod program;
mod stream;
mod timing;
mod u55;
mod u85;
mod verify;
mod violation;
mod weights;

pub use device::{Device, driver};
pub use timing::Port;
pub use violation::{Rule, Violation};

// For the compiler: decode a `Program` once, then verify it, estimate its cycles or execute it.
#[doc(hidden)]
pub use self::{
    execute::Executor,
    memory::Region,
    program::{Program, WrittenMap, disassemble},
    timing::{MemorySystem, OperationTiming, Stalls, Timing, Traffic, estimate, estimate_with},
    verify::{Environment, Verdict, verify, verify_with},
    weights::{WeightError, decode_weights},
};

#[cfg(test)]
mod tests;
