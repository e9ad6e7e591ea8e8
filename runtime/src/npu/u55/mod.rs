//! The commands and registers of Ethos-U55 and U65.

mod command;
pub mod field;
mod register;

pub use command::{ElementwiseMode, Opcode, PoolMode};
pub use register::{FeatureMapRegisters, Register};

/// The ID register that streams are built for: architecture 1.0.6 in bits 31:16.
pub const ID_WORD: u32 = 0x1006_6001;
/// The size of one bank of SHRAM, the NPU's internal memory.
pub const BANK_BYTES: u32 = 1024;
