//! The sizes, commands and registers of Ethos-U85.
//!
//! Most codes are those of Ethos-U55, but many fields lie elsewhere in their registers.

mod command;
pub mod field;
mod register;
mod size;

pub use command::{ElementwiseMode, Opcode, PoolMode, ResizeMode, WEIGHTS_FROM_IFM2};
pub use register::{FeatureMapRegisters, Register, WEIGHT_STREAMS};
pub use size::Size;

/// The ID register that streams are built for: architecture 2.0.0 in bits 31:16.
pub const ID_WORD: u32 = 0x2000_7000;
pub const ADDRESS_BITS: u32 = 40;
pub const MAX_OUTSTANDING_DMAS: usize = 4;
/// A chain counts as one.
pub const MAX_OUTSTANDING_KERNELS: usize = 2;
/// The internal memory for lookup tables, which nothing else uses.
pub const TABLE_RAM_BYTES: u32 = 2048;
/// The buffers through which the operations of a chain hand on their blocks.
pub const CHAIN_BUFFERS: u32 = 3;
