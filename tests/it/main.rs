//! The integration tests, as one binary.

mod automation;
mod boards;
mod commands;
mod comparisons;
mod folder;
mod frozen;
mod goals;
#[cfg(target_os = "linux")]
mod hostile;
mod imports;
mod inputs;
mod layering;
mod lowering;
mod names;
#[cfg(target_os = "linux")]
mod outputs;
mod quantize;
mod server;
mod shift_example;
mod vela;
