//! Engines that execute a model on the host.

pub mod arena;
mod error;
pub mod npu;
pub mod reference;
#[cfg(test)]
mod tests;
pub mod verify;

pub use error::Error;
