//! The integration tests, as one binary.

mod commands;
mod lowering;
mod server;
mod shift_example;
