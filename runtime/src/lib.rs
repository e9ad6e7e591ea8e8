//! Runs models compiled by Avior on a microcontroller.
//!
//! [`include_model!`] declares a model, and [`driver`] runs its NPU work. What these pages do not
//! show serves generated code and Avior's other crates, and may change.

#![no_std]

#[doc(hidden)]
pub mod check;
pub mod driver;
#[doc(hidden)]
pub mod kernels;
pub mod model;
pub mod npu;
