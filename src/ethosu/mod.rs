//! The compiler for Ethos-U: a graph is lowered to a [`program::Program`], from which
//! [`generate`] makes a [`binary::Binary`].

pub mod binary;
mod compile;
pub mod error;
mod generate;
pub mod host;
pub mod legality;
pub mod program;
pub mod target;

pub use compile::{Commands, CompileError, Compiled, NodeFacts, Peak, compile};
pub use generate::generate;
