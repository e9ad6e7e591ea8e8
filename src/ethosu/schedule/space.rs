//! Memory over time, and the packing of buffers into it.

use std::cmp::Reverse;
use std::ops::Range;

/// Orders tried from each start when the lower bound is not reached at once.
const ATTEMPTS: usize = 24;

/// Bytes that are needed from one moment to another, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Need {
    pub bytes: u64,
    pub first: usize,
    pub last: usize,
}

#[derive(Clone)]
pub struct Space {
    /// By moment: what is occupied then, and what of that has just begun.
    alive: Vec<Vec<Range<u64>>>,
    starting: Vec<Vec<Range<u64>>>,
    top: u64,
}

impl Space {
    pub fn new(duration: usize) -> Self {
        Self { alive: vec![Vec::new(); duration], starting: vec![Vec::new(); duration], top: 0 }
    }

    /// The end of the highest occupant.
    pub fn top(&self) -> u64 {
        self.top
    }

    pub fn occupied(&self, moment: usize) -> u64 {
        self.alive[moment].iter().map(|bytes| bytes.end - bytes.start).sum()
    }

    pub fn occupy(&mut self, need: Need, offset: u64) {
        let bytes = offset..offset + need.bytes;
        self.alive[need.first..=need.last].iter_mut().for_each(|alive| alive.push(bytes.clone()));
        self.top = self.top.max(bytes.end);
        self.starting[need.first].push(bytes);
    }

    /// What is free below `ceiling` from moment `first` to `last`, lowest first.
    pub fn gaps(&self, first: usize, last: usize, ceiling: u64) -> Vec<Range<u64>> {
        let later = self.starting[first + 1..=last].iter().flatten();
        let mut taken: Vec<_> = self.alive[first].iter().chain(later).cloned().collect();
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

    /// The lowest offset at which `need` fits, however high that is.
    fn lowest_fit(&self, need: Need) -> u64 {
        let gaps = self.gaps(need.first, need.last, u64::MAX);
        gaps.iter().find(|gap| gap.end - gap.start >= need.bytes).map_or(self.top, |gap| gap.start)
    }

    /// Against the floor or the ceiling if possible, which leaves the middle in one piece.
    fn snug_fit(&self, need: Need, ceiling: u64) -> u64 {
        let mut gaps = self.gaps(need.first, need.last, ceiling);
        gaps.retain(|gap| gap.end - gap.start >= need.bytes);
        match &gaps[..] {
            [] => self.lowest_fit(need),
            [lowest, ..] if lowest.start == 0 => 0,
            [.., highest] if highest.end == ceiling => ceiling - need.bytes,
            [lowest, ..] => lowest.start,
        }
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

/// An offset for each need, such that the top is as close as we can get to the most bytes alive.
pub fn pack(needs: &[Need], duration: usize) -> Vec<u64> {
    let bound = live_bytes(needs.iter().copied(), duration).into_iter().max().unwrap_or(0);
    let sorted_by = |key: fn(&Need) -> (usize, Reverse<u64>)| {
        let mut order: Vec<_> = (0..needs.len()).collect();
        order.sort_by_key(|&index| key(&needs[index]));
        order
    };
    let mut orders = [
        sorted_by(|need| (0, Reverse(need.bytes))),
        sorted_by(|need| (need.first, Reverse(need.bytes))),
    ];
    let mut best = (u64::MAX, Vec::new());
    for attempt in 0..orders.len() * ATTEMPTS {
        let order = &mut orders[attempt % 2];
        let (mut space, mut offsets) = (Space::new(duration), vec![0; needs.len()]);
        for &index in order.iter() {
            offsets[index] = space.snug_fit(needs[index], bound);
            space.occupy(needs[index], offsets[index]);
        }
        // What stuck out goes first next time.
        order.sort_by_key(|&index| offsets[index] + needs[index].bytes <= bound);
        if space.top < best.0 {
            best = (space.top, offsets);
        }
        if best.0 <= bound {
            break;
        }
    }
    best.1
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn top(needs: &[Need], offsets: &[u64]) -> u64 {
        needs.iter().zip(offsets).map(|(need, offset)| offset + need.bytes).max().unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

        #[test]
        fn what_is_alive_together_never_overlaps(raw in prop::collection::vec((1..99u64, 0..12usize, 0..5usize), 1..25)) {
            let needs: Vec<_> = raw.iter().map(|&(bytes, first, span)| Need { bytes, first, last: first + span }).collect();
            let placed: Vec<_> = needs.iter().zip(pack(&needs, 17)).collect();
            for (index, &(a, at)) in placed.iter().enumerate() {
                for &(b, other) in &placed[..index] {
                    prop_assert!(a.last < b.first || b.last < a.first || at + a.bytes <= other || other + b.bytes <= at);
                }
            }
        }

        #[test]
        fn a_chain_needs_only_its_largest_pair(sizes in prop::collection::vec(1..999u64, 2..30)) {
            let needs: Vec<_> = sizes.iter().enumerate().map(|(first, &bytes)| Need { bytes, first, last: first + 1 }).collect();
            let largest_pair = sizes.windows(2).map(|pair| pair[0] + pair[1]).max().unwrap();
            prop_assert_eq!(top(&needs, &pack(&needs, sizes.len() + 1)), largest_pair);
        }
    }
}
