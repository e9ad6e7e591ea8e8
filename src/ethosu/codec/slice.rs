//! The bits of one slice.
//!
//! A quotient is a string of symbols that add 0, 1 or 2; a 2 means that more follow. The decoder
//! reads in chunks: one bit for each of 12 symbols (is it above 0?), some unary bits of zero runs,
//! one more bit for each symbol above 0 (is it 2?), and then the remainders of the values that the
//! *previous* chunk completed. Each of those five strings is built on its own and then interleaved.

use super::bits::BitWriter;
use super::palette::Palette;
use super::rice::{Coding, Quotient};

const NO_ZERO_RUNS: u64 = 6;
const PLAIN_INDICES: u64 = 7;
/// Indices pause when they are this far ahead of the zero runs.
const LARGEST_LEAD: usize = 8;

#[derive(Default)]
pub struct SliceWriter {
    above_zero: BitWriter,
    is_two: BitWriter,
    remainders: BitWriter,
    run_quotients: BitWriter,
    run_remainders: BitWriter,
}

/// A quotient's bits in the first two strings.
#[derive(Clone, Copy)]
struct Symbols {
    above_zero: u16,
    symbols: u8,
    is_two: u16,
    nonzero_symbols: u8,
}

const fn symbol_table(truncated: bool) -> [Symbols; 32] {
    let mut table = [Symbols { above_zero: 0, symbols: 0, is_two: 0, nonzero_symbols: 0 }; 32];
    let mut quotient: u8 = 0;
    while quotient < 32 {
        let (twos, nonzero_symbols) = (quotient / 2, quotient.div_ceil(2));
        table[quotient as usize] = Symbols {
            above_zero: ((1u32 << nonzero_symbols) - 1) as u16,
            symbols: if truncated { 1 } else { twos + 1 },
            is_two: (1 << twos) - 1,
            nonzero_symbols,
        };
        quotient += 1;
    }
    table
}

const UNARY: [Symbols; 32] = symbol_table(false);
const TRUNCATED: [Symbols; 32] = symbol_table(true);

impl SliceWriter {
    pub fn write(
        &mut self,
        output: &mut BitWriter,
        indices: &[u16],
        runs: &[u16],
        coding: Coding,
        new_palette: Option<&Palette>,
    ) {
        let plain = coding.quotient == Quotient::Absent;
        output.put(if runs.is_empty() { NO_ZERO_RUNS } else { coding.run_divisor.into() }, 3);
        output.put(indices.len() as u64 - 1, 15);
        output.put(if plain { PLAIN_INDICES } else { coding.divisor.into() }, 3);
        output.put((coding.quotient == Quotient::Truncated).into(), 1);
        output.put(new_palette.is_some().into(), 1);
        if let Some(palette) = new_palette {
            palette.write(output);
        }
        if !plain {
            self.put_quotients(indices, coding);
        }
        put_remainders(&mut self.remainders, indices, coding.divisor);
        for &run in runs {
            self.run_quotients.put_ones(u32::from(run >> coding.run_divisor));
            self.run_quotients.put(0, 1);
        }
        put_remainders(&mut self.run_remainders, runs, coding.run_divisor);
        self.interleave(output, indices.len(), runs.len(), coding);
    }

    fn put_quotients(&mut self, indices: &[u16], coding: Coding) {
        let table = if coding.quotient == Quotient::Truncated { &TRUNCATED } else { &UNARY };
        // Three quotients of up to 16 symbols fit one word.
        let mut put = |indices: &[u16]| {
            let (mut above_zero, mut symbols, mut is_two, mut nonzero_symbols) = (0, 0, 0, 0);
            for &index in indices {
                let entry = table[usize::from(index >> coding.divisor) % table.len()];
                above_zero |= u64::from(entry.above_zero) << symbols;
                symbols += u32::from(entry.symbols);
                is_two |= u64::from(entry.is_two) << nonzero_symbols;
                nonzero_symbols += u32::from(entry.nonzero_symbols);
            }
            self.above_zero.put(above_zero, symbols);
            self.is_two.put(is_two, nonzero_symbols);
        };
        let (triples, rest) = indices.as_chunks::<3>();
        triples.iter().for_each(|triple| put(triple));
        put(rest);
    }

    fn interleave(&mut self, output: &mut BitWriter, indices: usize, runs: usize, coding: Coding) {
        let (mut above_zero, mut is_two) = (self.above_zero.drain(), self.is_two.drain());
        let (mut remainders, mut run_remainders) =
            (self.remainders.drain(), self.run_remainders.drain());
        let mut run_quotients = self.run_quotients.drain();
        let plain = coding.quotient == Quotient::Absent;
        let symbols = if plain && coding.divisor > 5 { 8 } else { 12 };
        let run_symbols = if coding.run_divisor < 3 { 12 } else { 8 };
        let (mut indices_done, mut runs_done) = (0, 0);
        let (mut indices_owed, mut runs_owed) = (0, 0);
        while indices_done < indices || runs_done < runs || indices_owed + runs_owed > 0 {
            let indices_on =
                indices_done < indices && (runs == 0 || indices_done < runs_done + LARGEST_LEAD);
            let runs_on = runs_done < runs && runs_done <= indices_done;
            let (mut new_indices, mut new_runs, mut nonzero) = (0, 0, 0);
            if indices_on {
                new_indices = symbols;
                if !plain {
                    let bits = above_zero.take(symbols);
                    output.put(bits, symbols);
                    nonzero = bits.count_ones();
                }
            }
            if runs_on {
                let bits = run_quotients.take(run_symbols);
                output.put(bits, run_symbols);
                new_runs = run_symbols - bits.count_ones();
            }
            let twos = is_two.take(nonzero);
            output.put(twos, nonzero);
            if coding.quotient == Quotient::Unary {
                new_indices -= twos.count_ones();
            }
            remainders.copy_to(output, indices_owed as u32 * coding.divisor);
            if runs_owed > 0 {
                run_remainders.copy_to(output, runs_owed as u32 * coding.run_divisor);
            }
            // The zeros that fill the last chunk have no remainders.
            indices_owed = (new_indices as usize).min(indices - indices_done);
            runs_owed = (new_runs as usize).min(runs - runs_done);
            indices_done += indices_owed;
            runs_done += runs_owed;
        }
    }
}

fn put_remainders(output: &mut BitWriter, values: &[u16], bits: u32) {
    if bits == 0 {
        return;
    }
    let mask = (1 << bits) - 1;
    let mut put = |values: &[u16]| {
        let word =
            values.iter().rev().fold(0, |word, &value| word << bits | u64::from(value & mask));
        output.put(word, bits * values.len() as u32);
    };
    // Six remainders of up to 9 bits fit one word.
    let (groups, rest) = values.as_chunks::<6>();
    groups.iter().for_each(|group| put(group));
    put(rest);
}
