//! A language, language server and compiler for quantized neural networks on Arm Ethos-U.
//!
//! This crate is the `avior` program, and has no library API. To compile models in a build script,
//! use `avior-build`; to run them, `avior-rt`; and to test them on a host, `avior-sim`.

// Without the program, what only its commands call is left unused.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod analysis;
#[cfg(feature = "float")]
mod calibration;
#[cfg(feature = "cli")]
mod cli;
mod db;
mod diagnostics;
mod engine;
mod ethosu;
#[cfg(feature = "cli")]
mod file_uri;
mod files;
mod firmware;
mod fixed_point;
mod formats;
#[cfg(all(fuzzing, feature = "cli"))]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(test)]
mod generated_page;
mod graph;
#[cfg(feature = "cli")]
mod ide;
mod import;
mod inspect;
#[cfg(feature = "cli")]
mod lsp;
mod ops;
mod passes;
#[doc(hidden)]
pub mod plugin;
mod project;
#[cfg(feature = "float")]
mod quantize;
#[cfg(feature = "cli")]
mod report;
mod sema;
mod syntax;
mod tensor;

#[cfg(feature = "cli")]
pub use cli::run_command_line;
