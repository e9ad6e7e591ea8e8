//! The bits of one slice.
//!
//! The decoder reads in chunks: the first bits of 12 [quotient symbols](super::quotients), some
//! unary bits of zero runs, the symbols' second bits, and then the remainders of the indices and
//! runs that the *previous* chunk completed. Each of those five strings is built on its own, and
//! then they are interleaved.

use super::bits::{BitReader, BitString, BitWriter};
use super::palette::Palette;
use super::quotients::{self, MOST_SYMBOLS};
use super::rice::{Coding, Quotient};

const NO_ZERO_RUNS: u64 = 6;
const PLAIN_INDICES: u64 = 7;
/// Indices pause when they are this far ahead of the zero runs.
const LARGEST_LEAD: u32 = 8;
const CHUNK_SYMBOLS: u32 = 12;

/// The count of ones in a chunk. Processors need not have an instruction for it.
static ONES: [u8; 1 << CHUNK_SYMBOLS] = {
    let mut table = [0; 1 << CHUNK_SYMBOLS];
    let mut bits = 0;
    while bits < table.len() {
        table[bits] = bits.count_ones() as u8;
        bits += 1;
    }
    table
};

/// The five strings, kept for their allocations.
#[derive(Default)]
pub struct SliceWriter([BitString; 5]);

impl SliceWriter {
    pub fn write(
        &mut self,
        output: &mut BitString,
        indices: &[u16],
        runs: &[u16],
        coding: Coding,
        new_palette: Option<&Palette>,
    ) {
        let (plain, truncated) =
            (coding.quotient == Quotient::Absent, coding.quotient == Quotient::Truncated);
        output.put(if runs.is_empty() { NO_ZERO_RUNS } else { coding.run_divisor.into() }, 3);
        output.put(indices.len() as u64 - 1, 15);
        output.put(if plain { PLAIN_INDICES } else { coding.divisor.into() }, 3);
        output.put(truncated.into(), 1);
        output.put(new_palette.is_some().into(), 1);
        if let Some(palette) = new_palette {
            palette.write(output);
        }
        let [above_zero, run_quotients, is_two, remainders, run_remainders] = &mut self.0;
        if !plain {
            let most = indices.len() * MOST_SYMBOLS;
            above_zero.append(most, |above_zero| {
                is_two.append(most, |is_two| {
                    quotients::put(indices, coding.divisor, truncated, (above_zero, is_two))
                });
            });
        }
        run_quotients.append(runs.iter().map(|&run| usize::from(run) + 1).sum(), |output| {
            runs.iter().for_each(|run| output.put_unary((run >> coding.run_divisor).into()));
        });
        put_remainders(remainders, indices, coding.divisor);
        put_remainders(run_remainders, runs, coding.run_divisor);
        let bits = self.0.iter().map(BitString::bits).sum::<usize>() + 2 * CHUNK_SYMBOLS as usize;
        let (strings, counts) =
            (self.0.each_mut().map(BitString::drain), [indices.len() as u32, runs.len() as u32]);
        output.append(bits, |output| match runs.is_empty() {
            true => interleave::<false>(strings, counts, coding, output),
            false => interleave::<true>(strings, counts, coding, output),
        });
    }
}

#[inline(always)]
fn interleave<const RUNS: bool>(
    strings: [BitReader<'_>; 5],
    [indices, runs]: [u32; 2],
    coding: Coding,
    output: &mut BitWriter<'_>,
) {
    let [mut above_zero, mut run_quotients, mut is_two, mut remainders, mut run_remainders] =
        strings;
    let ones = |bits: u64| u32::from(ONES[bits as usize % ONES.len()]);
    let plain = coding.quotient == Quotient::Absent;
    let symbols = if plain && coding.divisor > 5 { 8 } else { CHUNK_SYMBOLS };
    let run_symbols = if coding.run_divisor < 3 { CHUNK_SYMBOLS } else { 8 };
    let (mut indices_done, mut runs_done) = (0, 0);
    let (mut indices_owed, mut runs_owed) = (0, 0);
    while indices_done < indices || indices_owed > 0 || RUNS && (runs_done < runs || runs_owed > 0)
    {
        let indices_on =
            indices_done < indices && (!RUNS || indices_done < runs_done + LARGEST_LEAD);
        let mut new_indices = if indices_on { symbols } else { 0 };
        let mut chunk_bits = if plain { 0 } else { new_indices };
        let mut chunk = above_zero.take(chunk_bits);
        let (nonzero, mut new_runs) = (ones(chunk), 0);
        if RUNS && runs_done < runs && runs_done <= indices_done {
            let unary = run_quotients.take(run_symbols);
            (chunk, chunk_bits) = (chunk | unary << chunk_bits, chunk_bits + run_symbols);
            new_runs = run_symbols - ones(unary);
        }
        let twos = is_two.take(nonzero);
        output.put(chunk | twos << chunk_bits, chunk_bits + nonzero);
        if coding.quotient == Quotient::Unary {
            new_indices -= ones(twos);
        }
        remainders.copy_to(output, indices_owed * coding.divisor);
        // The zeros that fill the last chunk have no remainders.
        indices_owed = new_indices.min(indices - indices_done);
        indices_done += indices_owed;
        if RUNS {
            let bits = runs_owed * coding.run_divisor;
            output.put(run_remainders.take(bits), bits);
            runs_owed = new_runs.min(runs - runs_done);
            runs_done += runs_owed;
        }
    }
}

fn put_remainders(output: &mut BitString, values: &[u16], bits: u32) {
    let mask = (1 << bits) - 1;
    // Four values are one word of 16-bit lanes, whose gaps close in two steps.
    let (lanes, even_lanes) = (mask * 0x0001_0001_0001_0001, 0x0000_ffff_0000_ffff);
    let (quads, rest) = values.as_chunks::<4>();
    output.append(values.len() * bits as usize, |output| {
        for quad in quads {
            let word =
                quad.iter().rev().fold(0, |word, &value| word << 16 | u64::from(value)) & lanes;
            let pairs: u64 = word & even_lanes | (word >> 16 & even_lanes) << bits;
            output.put(pairs & 0xffff_ffff | pairs >> 32 << (2 * bits), 4 * bits);
        }
        rest.iter().for_each(|&value| output.put(u64::from(value) & mask, bits));
    });
}
