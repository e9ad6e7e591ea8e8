//! Memory over time.

use std::ops::Range;

/// Bytes that are needed from one moment to another, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Need {
    pub bytes: u64,
    pub first: usize,
    pub last: usize,
}

#[derive(Clone)]
pub struct Space {
    /// By moment: the occupants then, and those of them that have just begun.
    alive: Vec<Vec<usize>>,
    starting: Vec<Vec<usize>>,
    /// In the order of their arrival.
    occupants: Vec<Range<u64>>,
    top: u64,
}

impl Space {
    pub fn new(duration: usize) -> Self {
        Self {
            alive: vec![Vec::new(); duration],
            starting: vec![Vec::new(); duration],
            occupants: Vec::new(),
            top: 0,
        }
    }

    /// The end of the highest occupant.
    pub fn top(&self) -> u64 {
        self.top
    }

    pub fn occupied(&self, moment: usize) -> u64 {
        let gaps = self.gaps(moment, moment, self.top);
        self.top - gaps.iter().map(|gap| gap.end - gap.start).sum::<u64>()
    }

    /// Occupants are numbered from 0.
    pub fn occupy(&mut self, need: Need, offset: u64) {
        let number = self.occupants.len();
        self.occupants.push(offset..offset + need.bytes);
        self.alive[need.first..=need.last].iter_mut().for_each(|alive| alive.push(number));
        self.starting[need.first].push(number);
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
        let later = self.starting[first + 1..=last].iter().flatten();
        let numbers = self.alive[first].iter().chain(later).filter(|&&number| counts(number));
        let mut taken: Vec<_> = numbers.map(|&number| self.occupants[number].clone()).collect();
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
