//! How a section turns weights into indices.
//!
//! The first indices name the palette's entries. The others count up through the codes from
//! `direct_offset`.

use super::Code;
use super::bits::BitString;
use super::rice::{LARGEST_RUN_DIVISOR, SLICE_OVERHEAD_BITS, Totals};

const CODES: usize = 512;
const MOST_ENTRIES: usize = 32;
const LARGEST_OFFSET: usize = 31;
const HEADER_BITS: u32 = 13;

/// How often each code occurs.
pub struct Histogram([u16; CODES]);

impl Histogram {
    pub fn of(codes: &[Code]) -> Self {
        // Separate counts keep equal neighbours from waiting for each other.
        let mut lanes = [[0u16; CODES]; 4];
        let (quads, rest) = codes.as_chunks::<4>();
        for quad in quads {
            for (lane, &code) in lanes.iter_mut().zip(quad) {
                lane[usize::from(code) % CODES] += 1;
            }
        }
        for &code in rest {
            lanes[0][usize::from(code) % CODES] += 1;
        }
        Self(std::array::from_fn(|code| lanes.iter().map(|lane| lane[code]).sum()))
    }

    pub fn without(&self, part: &Self) -> Self {
        Self(std::array::from_fn(|code| self.0[code] - part.0[code]))
    }
}

#[derive(Clone, Copy)]
pub struct Palette {
    entries: [Code; MOST_ENTRIES],
    /// 0, or 2 to 32.
    size: usize,
    direct_offset: usize,
    /// The width of an entry, or without entries that of a plain index.
    entry_bits: u32,
    /// The width of an index stored without Golomb-Rice coding, where that is allowed.
    pub plain_bits: Option<u32>,
    pub zero_runs: bool,
    /// For the whole section, as one slice.
    pub estimated_bits: u32,
}

impl Palette {
    /// The best of a few palettes, with and without zero runs.
    pub fn design(histogram: &Histogram) -> Self {
        let used = histogram.0.iter().rposition(|&count| count > 0).map_or(1, |last| last + 1);
        let counts = &histogram.0[..used];
        let ranking = commonest(counts);
        let dense = Self::best_size(counts, &ranking);
        let zeros = u32::from(counts[0]);
        let others: u32 = counts[1..].iter().map(|&count| u32::from(count)).sum();
        if zeros * 8 < others {
            return dense;
        }
        let mut without_zeros = histogram.0;
        without_zeros[0] = u16::from(others == 0);
        let ranking: Vec<_> = ranking.into_iter().filter(|&code| code != 0).collect();
        let mut sparse = Self::best_size(&without_zeros[..used], &ranking);
        sparse.zero_runs = true;
        sparse.estimated_bits += run_bits(zeros, others + 1);
        if sparse.estimated_bits < dense.estimated_bits { sparse } else { dense }
    }

    fn best_size(counts: &[u16], ranking: &[Code]) -> Self {
        let most = ranking.len().min(MOST_ENTRIES);
        let sizes =
            [3, 8, 16].into_iter().filter(|&size| size < most).chain((most > 0).then_some(most));
        let direct = Self::with_entries(counts, &[]);
        let with_entries = sizes.map(|size| Self::with_entries(counts, &ranking[..size]));
        with_entries.fold(direct, |best, next| match next.estimated_bits < best.estimated_bits {
            true => next,
            false => best,
        })
    }

    fn with_entries(counts: &[u16], chosen: &[Code]) -> Self {
        let size = if chosen.len() == 1 { 2 } else { chosen.len() };
        let mut entries = [0; MOST_ENTRIES];
        entries[..chosen.len()].copy_from_slice(chosen);
        // The counts by index: the entries, then the other codes from the offset on.
        let mut by_index = [0; MOST_ENTRIES + CODES];
        by_index[MOST_ENTRIES..][..counts.len()].copy_from_slice(counts);
        for &code in chosen {
            by_index[MOST_ENTRIES + usize::from(code)] = 0;
        }
        let direct = &by_index[MOST_ENTRIES..][..counts.len()];
        let last_direct = direct.iter().rposition(|&count| count > 0);
        let first_direct = direct.iter().position(|&count| count > 0);
        let direct_offset = first_direct.unwrap_or(0).min(LARGEST_OFFSET);
        let end = MOST_ENTRIES + last_direct.map_or(0, |last| last + 1);
        let start = MOST_ENTRIES + direct_offset - size;
        for (slot, &code) in by_index[start..].iter_mut().zip(chosen) {
            *slot = counts[usize::from(code)];
        }
        let widest = chosen.iter().map(|&code| usize::from(code)).max().or(last_direct);
        let entry_bits = width(widest.unwrap_or(0)).max(2);
        let plain_bits = match (size, last_direct) {
            (0, _) => Some(entry_bits),
            (_, None) => Some(width(size - 1)),
            _ => None,
        };
        let header = SLICE_OVERHEAD_BITS + HEADER_BITS + size as u32 * entry_bits;
        let body = match end - start <= CODES {
            true => Totals::of_counts(&by_index[start..end]).fewest_bits(plain_bits),
            false => u32::MAX / 4,
        };
        let estimated_bits = header + body;
        Self {
            entries,
            size,
            direct_offset,
            entry_bits,
            plain_bits,
            zero_runs: false,
            estimated_bits,
        }
    }

    /// The index of each code that the section has.
    pub fn indices(&self) -> [u16; CODES] {
        let shift = (self.size as u16).wrapping_sub(self.direct_offset as u16);
        let mut table = std::array::from_fn(|code| (code as u16).wrapping_add(shift));
        // In reverse, so that the filler after a lone entry never wins.
        for (index, &code) in self.entries[..self.size].iter().enumerate().rev() {
            table[usize::from(code)] = index as u16;
        }
        table
    }

    pub fn write(&self, output: &mut BitString) {
        output.put(self.direct_offset as u64, 5);
        output.put(self.size.saturating_sub(1) as u64, 5);
        output.put(u64::from(self.entry_bits - 2), 3);
        for &entry in &self.entries[..self.size] {
            output.put(entry.into(), self.entry_bits);
        }
    }
}

/// The commonest codes, commonest first: one more than a palette holds, since zero may drop out.
fn commonest(counts: &[u16]) -> Vec<Code> {
    let present = counts.iter().zip(0u32..).filter(|&(&count, _)| count > 0);
    let mut keys: Vec<u32> = present.map(|(&count, code)| u32::from(!count) << 16 | code).collect();
    if keys.len() > MOST_ENTRIES + 1 {
        keys.select_nth_unstable(MOST_ENTRIES + 1);
        keys.truncate(MOST_ENTRIES + 1);
    }
    keys.sort_unstable();
    keys.into_iter().map(|key| key as Code).collect()
}

/// About how many bits `runs` runs take that hold `zeros` in all.
fn run_bits(zeros: u32, runs: u32) -> u32 {
    let with_divisor = |bits: u32| {
        let in_remainders = (runs * ((1 << bits) - 1) / 3).min(zeros / 2);
        runs * (1 + bits) + ((zeros - in_remainders) >> bits)
    };
    (0..=LARGEST_RUN_DIVISOR).map(with_divisor).min().unwrap_or(0)
}

fn width(value: usize) -> u32 {
    usize::BITS - value.leading_zeros()
}
