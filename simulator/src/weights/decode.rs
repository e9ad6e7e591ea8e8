//! Decompresses a weight stream.
//!
//! A stream is a series of slices. Each holds Golomb-Rice codes for palette indices and, optionally,
//! for the run of zeros after each. The codes come in chunks: a chunk carries up to 12 quotients of
//! each kind, then the remainders that belong to the chunk before it.

use std::fmt;

use super::bits::Bits;

// Values of a slice's first field, which otherwise gives the remainder bits of its zero runs.
const NO_ZERO_RUNS: u32 = 6;
const PADDING: u32 = 7;
/// In place of the remainder bits of indices: they have a fixed width and no quotient.
const FIXED_WIDTH: u32 = 7;
/// Indices pause when they are this far ahead of the zero runs.
const MAX_LEAD: usize = 8;

/// Why some bytes are not a weight stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WeightError {
    Truncated,
    BadHeader,
    /// A weight needs more than 9 bits.
    OutOfRange,
    /// The stream holds more weights than the caller allowed.
    TooLong,
}

impl fmt::Display for WeightError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Truncated => "it ends in the middle of a slice",
            Self::BadHeader => "a slice has an invalid header",
            Self::OutOfRange => "a weight does not fit in 9 bits",
            Self::TooLong => "it holds too many weights",
        })
    }
}

impl std::error::Error for WeightError {}

/// The weights of a compressed stream, in stream order. More than `limit` of them is an error.
pub fn decode_weights(stream: &[u8], limit: usize) -> Result<Vec<i16>, WeightError> {
    let mut bits = Bits::new(stream);
    let mut weights = Vec::new();
    let mut palette = None;
    let (mut indices, mut runs) = (Codes::default(), Codes::default());
    while !bits.is_finished() {
        let run_bits = match bits.take(3)? {
            PADDING => {
                bits.skip_to_byte();
                palette = None;
                continue;
            }
            NO_ZERO_RUNS => None,
            run_bits @ 0..4 => Some(run_bits),
            _ => return Err(WeightError::BadHeader),
        };
        let slice = Slice::read(&mut bits, run_bits, &mut palette)?;
        slice.read_codes(&mut bits, &mut indices, &mut runs)?;
        let palette = palette.as_ref().ok_or(WeightError::BadHeader)?;
        slice.expand(palette, &indices.values, &runs.values, limit, &mut weights)?;
    }
    Ok(weights)
}

/// The weight for a code whose low bit is the sign.
pub(crate) fn from_sign_magnitude(code: u32) -> i16 {
    (code >> 1) as i16 * if code & 1 == 1 { -1 } else { 1 }
}

struct Palette {
    /// The weight for each index: the listed entries, then the directly coded ones.
    weights: Vec<i16>,
    fixed_width: u32,
    has_zero_runs: bool,
}

impl Palette {
    fn read(bits: &mut Bits, has_zero_runs: bool) -> Result<Self, WeightError> {
        let first_direct = bits.take(5)?;
        let entries = match bits.take(5)? {
            0 => 0,
            size => size + 1,
        };
        let entry_bits = bits.take(3)? + 2;
        let mut codes =
            (0..entries).map(|_| bits.take(entry_bits)).collect::<Result<Vec<_>, _>>()?;
        codes.extend((first_direct..512).take(512 - codes.len()));
        Ok(Self {
            weights: codes.into_iter().map(from_sign_magnitude).collect(),
            fixed_width: if entries == 0 {
                entry_bits
            } else {
                entries.next_power_of_two().ilog2()
            },
            has_zero_runs,
        })
    }
}

struct Slice {
    index_count: usize,
    index_bits: u32,
    is_fixed_width: bool,
    /// Quotients stop at 2, so the largest needs no terminator.
    is_truncated: bool,
    run_count: usize,
    run_bits: u32,
}

impl Slice {
    fn read(
        bits: &mut Bits,
        run_bits: Option<u32>,
        palette: &mut Option<Palette>,
    ) -> Result<Self, WeightError> {
        let index_count = bits.take(15)? as usize + 1;
        let index_bits = bits.take(3)?;
        let is_truncated = bits.take(1)? == 1;
        let has_new_palette = bits.take(1)? == 1;
        if has_new_palette {
            *palette = Some(Palette::read(bits, run_bits.is_some())?);
        }
        let palette = palette.as_ref().ok_or(WeightError::BadHeader)?;
        if palette.has_zero_runs != run_bits.is_some() || index_bits == 6 {
            return Err(WeightError::BadHeader);
        }
        let is_fixed_width = index_bits == FIXED_WIDTH;
        Ok(Self {
            index_count,
            index_bits: if is_fixed_width { palette.fixed_width } else { index_bits },
            is_fixed_width,
            is_truncated,
            // A slice with a new palette also has a run before its first index.
            run_count: run_bits.map_or(0, |_| index_count + usize::from(has_new_palette)),
            run_bits: run_bits.unwrap_or(0),
        })
    }

    fn read_codes(
        &self,
        bits: &mut Bits,
        indices: &mut Codes,
        runs: &mut Codes,
    ) -> Result<(), WeightError> {
        indices.clear();
        runs.clear();
        loop {
            let (index_end, run_end) = (indices.values.len(), runs.values.len());
            let wants_indices = index_end < self.index_count
                && (self.run_count == 0 || index_end < run_end + MAX_LEAD);
            let wants_runs = run_end < self.run_count && run_end <= index_end;
            let nonzero = if wants_indices && !self.is_fixed_width { bits.take(12)? } else { 0 };
            if wants_runs {
                self.read_run_quotients(bits, runs)?;
            }
            if wants_indices {
                self.read_index_quotients(bits, nonzero, indices)?;
            }
            indices.read_remainders(bits, index_end.min(self.index_count), self.index_bits)?;
            runs.read_remainders(bits, run_end.min(self.run_count), self.run_bits)?;
            if !wants_indices && !wants_runs {
                return Ok(());
            }
        }
    }

    fn read_run_quotients(&self, bits: &mut Bits, runs: &mut Codes) -> Result<(), WeightError> {
        let length = if self.run_bits < 3 { 12 } else { 8 };
        let unary = bits.take(length)?;
        for position in 0..length {
            let bit = unary >> position & 1;
            runs.add_to_quotient(bit, bit == 0);
        }
        Ok(())
    }

    /// Each position adds 0, 1 or 2 to a quotient: `nonzero` says which need a second bit.
    fn read_index_quotients(
        &self,
        bits: &mut Bits,
        nonzero: u32,
        indices: &mut Codes,
    ) -> Result<(), WeightError> {
        let positions = if self.is_fixed_width && self.index_bits > 5 { 8 } else { 12 };
        let mut second_bits = bits.take(nonzero.count_ones())?;
        for position in 0..positions {
            let first = nonzero >> position & 1;
            let step = first + (first & second_bits);
            second_bits >>= first;
            indices.add_to_quotient(step, step < 2 || self.is_truncated);
        }
        Ok(())
    }

    fn expand(
        &self,
        palette: &Palette,
        indices: &[u32],
        runs: &[u32],
        limit: usize,
        weights: &mut Vec<i16>,
    ) -> Result<(), WeightError> {
        let runs = &runs[..self.run_count];
        let zeros: u64 = runs.iter().map(|&run| u64::from(run)).sum();
        let end = (weights.len() + self.index_count) as u64 + zeros;
        if end > limit as u64 {
            return Err(WeightError::TooLong);
        }
        let (leading, runs) = runs.split_at(self.run_count.saturating_sub(self.index_count));
        let mut position = weights.len() + leading.first().map_or(0, |&run| run as usize);
        weights.resize(end as usize, 0);
        for (number, &index) in indices[..self.index_count].iter().enumerate() {
            weights[position] =
                *palette.weights.get(index as usize).ok_or(WeightError::OutOfRange)?;
            position += 1 + runs.get(number).map_or(0, |&run| run as usize);
        }
        Ok(())
    }
}

/// Golomb-Rice codes of one kind: the first `complete` values are whole, the rest only quotients.
#[derive(Default)]
struct Codes {
    values: Vec<u32>,
    complete: usize,
    quotient: u32,
}

impl Codes {
    fn clear(&mut self) {
        self.values.clear();
        (self.complete, self.quotient) = (0, 0);
    }

    #[inline]
    fn add_to_quotient(&mut self, step: u32, is_last: bool) {
        self.quotient = self.quotient.saturating_add(step);
        if is_last {
            self.values.push(std::mem::take(&mut self.quotient));
        }
    }

    fn read_remainders(
        &mut self,
        bits: &mut Bits,
        end: usize,
        width: u32,
    ) -> Result<(), WeightError> {
        for value in &mut self.values[self.complete..end] {
            *value = value.saturating_mul(1 << width) | bits.take(width)?;
        }
        self.complete = end;
        Ok(())
    }
}
