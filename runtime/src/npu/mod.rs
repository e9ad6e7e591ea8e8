//! What an Ethos-U55 or U65 is: its variants, commands, registers and driver payload.
//!
//! Definitions only. The compiler and the simulator both use them and share nothing else, so that
//! a mistake in one cannot hide the same mistake in the other.

mod command;
#[doc(hidden)]
pub mod field;
#[doc(hidden)]
pub mod payload;
mod register;
mod variant;

#[doc(hidden)]
pub use command::{ElementwiseMode, Opcode, PAYLOAD_FLAG, PoolMode, STOP_MASK};
#[doc(hidden)]
pub use register::{FeatureMapRegisters, Payload, Register};
#[doc(hidden)]
pub use variant::BANK_BYTES;
pub use variant::{Granules, MicroBlock, Npu, Product};
