//! The compiler for Ethos-U: a graph is lowered to a [`program::Program`], from which
//! [`generate`] makes a [`binary::Binary`].

pub mod binary;
pub mod error;
mod generate;
pub mod host;
pub mod program;
pub mod target;

pub use generate::generate;
