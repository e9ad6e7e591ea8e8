//! What an Ethos-U NPU is: its variants, commands, registers and driver payload.
//!
//! Definitions only. The compiler and the simulator both use them and share nothing else, so that
//! a mistake in one cannot hide the same mistake in the other.

mod any;
mod command;
#[doc(hidden)]
pub mod field;
#[doc(hidden)]
pub mod payload;
mod register;
#[doc(hidden)]
pub mod u55;
#[doc(hidden)]
pub mod u85;
mod variant;

#[doc(hidden)]
pub use self::{
    any::Architecture,
    command::{PAYLOAD_FLAG, STOP_MASK},
    register::{FeatureMapRegisters, Payload, RegisterSet},
};
pub use any::AnyNpu;
pub use variant::{Granules, MicroBlock, Npu, Product};
