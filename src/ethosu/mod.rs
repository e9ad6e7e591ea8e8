//! The compiler for Ethos-U: a graph is lowered to a [`program::Program`], from which
//! [`generate::generate`] makes a [`binary::Binary`].

pub mod binary;
pub mod cache;
pub mod codec;
mod command;
mod compile;
mod constants;
mod emit;
mod entry;
pub mod error;
mod generate;
mod generation;
pub mod host;
pub mod legality;
mod limits;
mod lower;
pub mod memo;
mod memory;
mod partition;
mod program;
mod registry;
mod rewrite;
mod schedule;
pub mod target;
mod u55;
mod u85;

pub use compile::{Compiled, compile, sram_curve};
pub use generate::CurvePoint;
