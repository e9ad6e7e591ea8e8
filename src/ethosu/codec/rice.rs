//! The choice of Golomb-Rice parameters, and of where they change.

/// A slice's header, and the unused half of its last chunks.
pub const SLICE_OVERHEAD_BITS: u32 = 23 + 8;
pub const LARGEST_RUN_DIVISOR: u32 = 3;

const DIVISORS: usize = 6;
const RUN_DIVISORS: usize = LARGEST_RUN_DIVISOR as usize + 1;
/// Each divisor with a full and a truncated quotient, and plain indices.
const INDEX_CODINGS: usize = 2 * DIVISORS + 1;
const LARGEST_QUOTIENT: u16 = 31;
const LARGEST_TRUNCATED_QUOTIENT: u16 = 2;
/// Parameters change only between pieces of this many indices.
const PIECE: usize = 64;
const IMPOSSIBLE: u32 = u32::MAX / 4;

/// A slice's parameters. A divisor is given as its logarithm, the width of the remainder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Coding {
    pub quotient: Quotient,
    pub divisor: u32,
    pub run_divisor: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quotient {
    Unary,
    /// At most 2, which then needs no terminator.
    Truncated,
    /// The remainder is the whole index.
    Absent,
}

/// What the size of some indices under every coding depends on.
#[derive(Default)]
pub struct Totals {
    count: u32,
    largest: u16,
    /// By divisor: the sum of the quotients.
    quotients: [u32; DIVISORS + 1],
}

impl Totals {
    /// At most [`PIECE`] indices, so that sums fit 16 bits and vectorise well.
    fn of_piece(indices: &[u16]) -> Self {
        let sum =
            |divisor| indices.iter().fold(0u16, |sum, index| sum.wrapping_add(index >> divisor));
        Self {
            count: indices.len() as u32,
            largest: indices.iter().fold(0, |largest, &index| largest.max(index as i16)) as u16,
            quotients: std::array::from_fn(|divisor| sum(divisor).into()),
        }
    }

    /// From how often each index occurs.
    pub fn of_counts(counts: &[u16]) -> Self {
        let largest = counts.iter().rposition(|&count| count > 0).unwrap_or(0);
        let mut totals = Self { largest: largest as u16, ..Self::default() };
        // An index adds one to its quotient at each multiple of the divisor that it reaches.
        let mut by_alignment = [0; DIVISORS + 1];
        for index in (1..=largest).rev() {
            totals.count += u32::from(counts[index]);
            by_alignment[(index | 1 << DIVISORS).trailing_zeros() as usize] += totals.count;
        }
        totals.count += counts.first().map_or(0, |&count| u32::from(count));
        let mut sum = 0;
        for divisor in (0..=DIVISORS).rev() {
            sum += by_alignment[divisor];
            totals.quotients[divisor] = sum;
        }
        totals
    }

    /// With one coding throughout, but for a rare large index, which a short slice can take.
    pub fn fewest_bits(&self, plain_bits: Option<u32>) -> u32 {
        let with_escape = (0..DIVISORS).map(|divisor| self.unary_bits(divisor) + self.count / 2);
        self.bits(plain_bits).into_iter().chain(with_escape).min().unwrap_or(IMPOSSIBLE)
    }

    fn unary_bits(&self, divisor: usize) -> u32 {
        self.count * (1 + divisor as u32) + self.quotients[divisor]
    }

    fn bits(&self, plain_bits: Option<u32>) -> [u32; INDEX_CODINGS] {
        let mut bits = [IMPOSSIBLE; INDEX_CODINGS];
        for divisor in 0..DIVISORS {
            if self.largest >> divisor <= LARGEST_QUOTIENT {
                bits[divisor] = self.unary_bits(divisor);
            }
            if self.largest >> divisor <= LARGEST_TRUNCATED_QUOTIENT {
                // The next divisor's sum counts the quotients of 2.
                bits[DIVISORS + divisor] = self.unary_bits(divisor) - self.quotients[divisor + 1];
            }
        }
        bits[2 * DIVISORS] = plain_bits.map_or(IMPOSSIBLE, |width| self.count * width);
        bits
    }
}

/// The slices that code `indices` in the fewest bits: where each ends, and its coding.
/// `runs` is empty, or has the zeros after each index.
pub fn plan(indices: &[u16], runs: &[u16], plain_bits: Option<u32>) -> Vec<(usize, Coding)> {
    let run_divisors = if runs.is_empty() { 1 } else { RUN_DIVISORS };
    // For each coding: the fewest bits that end in it, and the piece where its slice began.
    let mut totals = [[0; INDEX_CODINGS]; RUN_DIVISORS];
    let mut starts = [[0u32; INDEX_CODINGS]; RUN_DIVISORS];
    let mut best_total = 0;
    // After each piece: the last slice of the best path so far.
    let mut last_slices = Vec::with_capacity(indices.len().div_ceil(PIECE));
    for (piece, indices) in indices.chunks(PIECE).enumerate() {
        let index_bits = Totals::of_piece(indices).bits(plain_bits);
        let runs = runs.get(piece * PIECE..).map_or(&[][..], |runs| &runs[..runs.len().min(PIECE)]);
        let restart = best_total + SLICE_OVERHEAD_BITS;
        let mut best = (u32::MAX, 0, 0);
        for run_divisor in 0..run_divisors {
            let bits_of = |&run: &u16| u32::from(run >> run_divisor) + 1 + run_divisor as u32;
            let run_bits: u32 = runs.iter().map(bits_of).sum();
            let (totals, starts) = (&mut totals[run_divisor], &mut starts[run_divisor]);
            for kind in 0..INDEX_CODINGS {
                starts[kind] = if restart < totals[kind] { piece as u32 } else { starts[kind] };
                totals[kind] = totals[kind].min(restart) + index_bits[kind] + run_bits;
                if totals[kind] < best.0 {
                    best = (totals[kind], run_divisor, kind);
                }
            }
        }
        let (total, run_divisor, kind) = best;
        best_total = total;
        last_slices
            .push((starts[run_divisor][kind] as usize, coding(kind, run_divisor, plain_bits)));
    }
    let mut slices = Vec::new();
    let mut pieces = last_slices.len();
    while pieces > 0 {
        let (start, coding) = last_slices[pieces - 1];
        slices.push((indices.len().min(pieces * PIECE), coding));
        pieces = start;
    }
    slices.reverse();
    slices
}

fn coding(kind: usize, run_divisor: usize, plain_bits: Option<u32>) -> Coding {
    let (quotient, divisor) = match kind / DIVISORS {
        0 => (Quotient::Unary, kind as u32),
        1 => (Quotient::Truncated, (kind - DIVISORS) as u32),
        _ => (Quotient::Absent, plain_bits.unwrap_or(0)),
    };
    Coding { quotient, divisor, run_divisor: run_divisor as u32 }
}
