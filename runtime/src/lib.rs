//! Runs models compiled by Avior on a microcontroller: CPU kernels and Ethos-U definitions.

#![no_std]

pub mod driver;
pub mod kernels;
pub mod model;
pub mod npu;
