//! Memory over time.

use std::ops::Range;

use smallvec::SmallVec;

/// Bytes that are needed from one moment to another, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Need {
    pub bytes: u64,
    pub first: usize,
    pub last: usize,
}

/// Occupants are indexed by periods of this many moments.
const PERIOD: usize = 8;

#[derive(Clone)]
pub struct Space {
    /// By period: the occupants then, and those of them that begin in it.
    alive: Vec<Vec<usize>>,
    starting: Vec<Vec<usize>>,
    /// With their offsets, in the order of their arrival.
    occupants: Vec<(Need, u64)>,
    top: u64,
}

impl Space {
    pub fn new(duration: usize) -> Self {
        let periods = vec![Vec::new(); duration.div_ceil(PERIOD)];
        Self { alive: periods.clone(), starting: periods, occupants: Vec::new(), top: 0 }
    }

    /// The end of the highest occupant.
    pub fn top(&self) -> u64 {
        self.top
    }

    /// The least top that leaves `bytes` free at `moment`, in one gap or in two halves.
    pub fn top_with(&self, moment: usize, bytes: u64) -> u64 {
        let mut gaps = self.gaps(moment, moment, u64::MAX);
        let highest = gaps.pop().map_or(0, |gap| gap.start);
        let halves: u64 = gaps.iter().map(|gap| 2 * (gap.end - gap.start) / bytes).sum();
        highest + (bytes * 2_u64.saturating_sub(halves)).div_ceil(2)
    }

    /// Occupants are numbered from 0.
    pub fn occupy(&mut self, need: Need, offset: u64) {
        let number = self.occupants.len();
        self.occupants.push((need, offset));
        self.alive[need.first / PERIOD..=need.last / PERIOD]
            .iter_mut()
            .for_each(|alive| alive.push(number));
        self.starting[need.first / PERIOD].push(number);
        self.top = self.top.max(offset + need.bytes);
    }

    /// What is free below `ceiling` from moment `first` to `last`, lowest first.
    pub fn gaps(&self, first: usize, last: usize, ceiling: u64) -> Vec<Range<u64>> {
        self.gaps_among(first, last, ceiling, |_| true)
    }

    /// As [`Self::gaps`], heeding only the occupants that `counts`.
    pub fn gaps_among(
        &self,
        first: usize,
        last: usize,
        ceiling: u64,
        counts: impl Fn(usize) -> bool,
    ) -> Vec<Range<u64>> {
        let later = self.starting[first / PERIOD + 1..=last / PERIOD].iter().flatten();
        let mut taken = SmallVec::<[Range<u64>; 16]>::new();
        for &number in self.alive[first / PERIOD].iter().chain(later) {
            let (need, offset) = self.occupants[number];
            if need.first <= last && first <= need.last && counts(number) {
                taken.push(offset..offset + need.bytes);
            }
        }
        taken.sort_unstable_by_key(|bytes| bytes.start);
        let (mut gaps, mut free_from) = (Vec::new(), 0);
        for bytes in taken.into_iter().chain(std::iter::once(ceiling..ceiling)) {
            if free_from < bytes.start.min(ceiling) {
                gaps.push(free_from..bytes.start.min(ceiling));
            }
            free_from = free_from.max(bytes.end);
        }
        gaps
    }
}

/// The bytes that are alive at each moment.
pub fn live_bytes(needs: impl IntoIterator<Item = Need>, duration: usize) -> Vec<u64> {
    let mut changes = vec![0i64; duration + 1];
    for need in needs {
        changes[need.first] += need.bytes as i64;
        changes[need.last + 1] -= need.bytes as i64;
    }
    let running = |alive: &mut i64, change: &i64| {
        *alive += change;
        Some(*alive as u64)
    };
    changes[..duration].iter().scan(0, running).collect()
}
