//! Engines that execute a model on the host.

pub mod reference;
