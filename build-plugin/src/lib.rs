//! Compiles Avior models from a Cargo build script.
