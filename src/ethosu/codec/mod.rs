//! The compressed format that the NPU's weight decoder reads.
//!
//! A stream is a series of *sections*. Each has a [`Palette`], which turns weights into small
//! indices and may take the zeros out as run lengths. A section is a series of *slices*, each with
//! its own Golomb-Rice parameters. Sections are found by halving while that pays; slices by a
//! shortest-path search.

mod bits;
mod palette;
pub mod plain;
mod quotients;
mod rice;
mod slice;
#[cfg(test)]
mod tests;

use bits::BitString;
use palette::{Histogram, Palette};
use slice::SliceWriter;

/// A weight as the format has it: twice its magnitude, plus one if it is negative.
pub type Code = u16;

/// The code of `weight`, which lies in -255..=255.
pub fn code(weight: i16) -> Code {
    weight.unsigned_abs() << 1 | u16::from(weight < 0)
}

/// Keeps a slice's length within its 15-bit field, and the working set in the processor's cache.
const LONGEST_SECTION: usize = 16384;
/// Below this, a second palette and header cost more than they can save.
const SHORTEST_SECTION: usize = 128;
const END_OF_STREAM: u64 = 7;

/// The stream for `codes`, padded to a multiple of 16 bytes.
pub fn compress(codes: &[Code]) -> Vec<u8> {
    if codes.is_empty() {
        return Vec::new();
    }
    let mut encoder = Encoder::default();
    let length = codes.len().div_ceil(codes.len().div_ceil(LONGEST_SECTION)).next_multiple_of(64);
    for codes in codes.chunks(length) {
        let histogram = Histogram::of(codes);
        encoder.split(codes, &histogram, Palette::design(&histogram));
    }
    encoder.output.put(END_OF_STREAM, 3);
    encoder.output.finish_with_ones(16)
}

#[derive(Default)]
struct Encoder {
    output: BitString,
    slices: SliceWriter,
    indices: Vec<u16>,
    /// The zeros before each index, and those after the last. Empty without zero runs.
    runs: Vec<u16>,
}

impl Encoder {
    fn split(&mut self, codes: &[Code], histogram: &Histogram, whole: Palette) {
        if codes.len() >= 2 * SHORTEST_SECTION {
            let (left, right) = codes.split_at((codes.len() / 2).next_multiple_of(64));
            let left_counts = Histogram::of(left);
            let right_counts = histogram.without(&left_counts);
            let halves = [&left_counts, &right_counts].map(Palette::design);
            if halves[0].estimated_bits + halves[1].estimated_bits < whole.estimated_bits {
                let [left_palette, right_palette] = halves;
                self.split(left, &left_counts, left_palette);
                return self.split(right, &right_counts, right_palette);
            }
        }
        self.section(codes, &whole);
    }

    fn section(&mut self, codes: &[Code], palette: &Palette) {
        self.index(codes, palette);
        let leading_run = usize::from(palette.zero_runs);
        let following_runs = &self.runs[leading_run..];
        let mut start = 0;
        for (end, coding) in rice::plan(&self.indices, following_runs, palette.plain_bits) {
            let runs = match (palette.zero_runs, start) {
                (false, _) => &[],
                (true, 0) => &self.runs[..=end],
                (true, _) => &following_runs[start..end],
            };
            let new_palette = (start == 0).then_some(palette);
            self.slices.write(
                &mut self.output,
                &self.indices[start..end],
                runs,
                coding,
                new_palette,
            );
            start = end;
        }
    }

    fn index(&mut self, codes: &[Code], palette: &Palette) {
        let table = palette.indices();
        let index_of = |code: Code| table[usize::from(code) % table.len()];
        self.indices.clear();
        self.runs.clear();
        if !palette.zero_runs {
            return self.indices.extend(codes.iter().map(|&code| index_of(code)));
        }
        self.indices.resize(codes.len() + 1, 0);
        self.runs.resize(codes.len() + 1, 0);
        let (mut count, mut run) = (0, 0);
        for &code in codes {
            self.indices[count] = index_of(code);
            self.runs[count] = run;
            count += usize::from(code != 0);
            run = if code == 0 { run + 1 } else { 0 };
        }
        if count == 0 {
            // A slice cannot be empty, so one of the zeros is coded as a weight.
            (self.indices[0], self.runs[0], count, run) = (0, 0, 1, run - 1);
        }
        self.runs[count] = run;
        self.indices.truncate(count);
        self.runs.truncate(count + 1);
    }
}
