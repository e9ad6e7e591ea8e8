//! What an Ethos-U55 or U65 is: its variants, commands, registers and driver payload.
//!
//! Definitions only. The compiler and the simulator both use them and share nothing else, so that
//! a mistake in one cannot hide the same mistake in the other.

mod command;
pub mod field;
pub mod payload;
mod register;
mod variant;

pub use command::{ElementwiseMode, Opcode, PAYLOAD_FLAG, PoolMode, STOP_MASK};
pub use register::{FeatureMapRegisters, Payload, Register};
pub use variant::{BANK_BYTES, Granules, MicroBlock, Npu, Product};
