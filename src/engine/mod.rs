//! Engines that execute a model on the host.

pub mod arena;
pub mod npu;
pub mod reference;
pub mod verify;
