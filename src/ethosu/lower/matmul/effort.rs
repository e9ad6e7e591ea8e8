//! What the two forms of a product cost, to choose between them before any operation exists.
//!
//! Cycles are those of the cycle model with 128 MACs. Both forms scale alike with the array.

use std::ops::{Add, Mul};

use super::written::widened_depth;
use crate::ethosu::command::SCALE_BYTES;
use crate::ethosu::generation::WrittenWeights;
use crate::ethosu::limits::PIECES;

/// What an operation takes to start and to drain.
const OPERATION_CYCLES: f64 = 100.0;
/// The commands of an operation unlike the one before it, and of one that only moves.
const OPERATION_BYTES: f64 = 116.0;
const REPEAT_BYTES: f64 = 20.0;
/// The table of codes, and the weights and scales that sum the rows.
const SHARED_BYTES: f64 = 448.0;
/// Written weights are beyond known ground, so they must be this many times as quick.
const LEAST_SPEEDUP: f64 = 2.0;
/// Each further byte of flash must save this many cycles.
const CYCLES_FOR_A_BYTE: f64 = 64.0;

#[derive(Clone, Copy, Default)]
pub struct Effort {
    pub cycles: f64,
    flash_bytes: f64,
    operations: f64,
}

impl Effort {
    fn of(operations: usize, cycles: f64) -> Self {
        let operations = operations as f64;
        let cycles = cycles + operations * OPERATION_CYCLES;
        Self { cycles, flash_bytes: operations * OPERATION_BYTES, operations }
    }

    /// For `sums` of `depth` products each, by multiplying and summing in so many `passes`.
    pub fn elementwise(sums: usize, depth: usize, passes: usize) -> Self {
        Self::of(2 * passes, sums as f64 * (1.3 * depth as f64 + 4.0))
    }

    pub fn widening(pixels: usize, depth: usize) -> Self {
        Self::of(2, pixels as f64 * (0.9 * depth as f64 + 8.0))
    }

    /// Writing the streams for `outputs` channels.
    pub fn writing(format: WrittenWeights, outputs: usize, depth: usize) -> Self {
        let (count, depth) = (format.padded_outputs(outputs, 0), widened_depth(depth));
        let pieces = (depth / WrittenWeights::SLAB).min(count / format.micro_depth);
        let repeats = (2 * pieces.min(format.micro_depth) * format.cores) as f64;
        let cycles = repeats * OPERATION_CYCLES;
        Self::of(3 + 2 * format.cores, 1.5 * (count * format.cores * depth) as f64)
            + Self { cycles, flash_bytes: repeats * REPEAT_BYTES, operations: repeats }
    }

    /// The array waits for the weight decoder if it has fewer than 16 pixels.
    pub fn convolving(pixels: usize, outputs: usize, depth: usize) -> Self {
        let each = (widened_depth(depth) as f64 / 64.0).max(0.75);
        Self::of(1, pixels.max(16) as f64 * outputs.next_multiple_of(8) as f64 * each)
    }

    /// The constants that all products of a layer share, with scales for so many `outputs`.
    pub fn constants(outputs: usize) -> Self {
        let flash_bytes = SHARED_BYTES + outputs as f64 * f64::from(SCALE_BYTES);
        Self { flash_bytes, ..Self::default() }
    }

    /// Copying or transposing `values` in so many `operations`.
    pub fn moving(values: usize, operations: usize) -> Self {
        Self::of(operations, values as f64)
    }

    pub fn halves_flash_of(self, other: Self) -> bool {
        2.0 * self.flash_bytes <= other.flash_bytes
    }

    /// Whether this, on the MAC array, is worth having in place of `elementwise`.
    pub fn beats(self, elementwise: Self) -> bool {
        let saved = elementwise.cycles - self.cycles;
        self.cycles * LEAST_SPEEDUP <= elementwise.cycles
            && (self.flash_bytes - elementwise.flash_bytes) * CYCLES_FOR_A_BYTE <= saved
            && self.operations <= 4.0 * PIECES as f64
    }
}

impl Add for Effort {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cycles: self.cycles + other.cycles,
            flash_bytes: self.flash_bytes + other.flash_bytes,
            operations: self.operations + other.operations,
        }
    }
}

impl Mul<usize> for Effort {
    type Output = Self;

    fn mul(self, times: usize) -> Self {
        let [cycles, flash_bytes, operations] =
            [self.cycles, self.flash_bytes, self.operations].map(|each| each * times as f64);
        Self { cycles, flash_bytes, operations }
    }
}
