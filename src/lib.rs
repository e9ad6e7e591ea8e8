//! A language, language server and compiler for quantized neural networks on Arm Ethos-U.

#![allow(dead_code, unused_imports)]

mod diagnostics;
mod engine;
mod ethosu;
mod formats;
mod graph;
mod inspect;
mod ops;
mod quant;
mod syntax;
mod db;
mod files;
mod sema;
