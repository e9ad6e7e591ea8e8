//! `avior diff` and `avior sweep`, and the figures and tables that they share.

pub mod diff;
mod matching;
pub mod sweep;
mod table;

use serde::Serialize;

use crate::diagnostics::{byte_size, duration, grouped};
use crate::inspect::Inspection;

/// Fields are added, but never removed or changed, under one version.
const JSON_VERSION: u32 = 1;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    /// For a pull request
    Markdown,
    Json,
}

/// What one binary needs.
#[derive(Serialize)]
struct Totals {
    accelerator_config: &'static str,
    cycles: u64,
    nanoseconds: u64,
    /// What an SRAM budget limits.
    sram_bytes: u64,
    arena_bytes: u64,
    flash_bytes: u64,
    cpu_operators: u64,
}

/// A figure's heading, its value, and how to show that.
type Figure = (&'static str, fn(&Totals) -> u64, fn(u64) -> String);

const FIGURES: [Figure; 6] = [
    ("NPU time", |totals| totals.nanoseconds, duration),
    ("cycles", |totals| totals.cycles, grouped),
    ("SRAM", |totals| totals.sram_bytes, byte_size),
    ("arena", |totals| totals.arena_bytes, byte_size),
    ("flash", |totals| totals.flash_bytes, byte_size),
    ("CPU operators", |totals| totals.cpu_operators, grouped),
];

impl Totals {
    fn of(found: &Inspection) -> Self {
        Self {
            accelerator_config: found.target.npu.name(),
            cycles: found.cycles(),
            nanoseconds: (found.milliseconds() * 1e6).ceil() as u64,
            sram_bytes: found.target.sram_of(found.arena_bytes, found.fast_scratch_bytes) as u64,
            arena_bytes: found.arena_bytes as u64,
            flash_bytes: found.flash_bytes() as u64,
            cpu_operators: found.cpu_operators.len() as u64,
        }
    }
}
