//! Sets of addresses, held as sorted intervals.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

type Run = Range<i64>;
/// Most feature maps are one run, which then needs no allocation.
pub(super) type Runs = SmallVec<[Run; 1]>;

/// The runs are sorted, and neither overlap nor touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct ByteSet(Runs);

impl From<Run> for ByteSet {
    fn from(run: Run) -> Self {
        Self(if run.is_empty() { Runs::new() } else { smallvec![run] })
    }
}

impl ByteSet {
    pub fn from_runs(runs: Runs) -> Self {
        let apart = |end, run: &Run| (end < run.start && !run.is_empty()).then_some(run.end);
        if runs.iter().try_fold(i64::MIN, apart).is_some() {
            return Self(runs);
        }
        let mut runs = runs.into_vec();
        runs.retain(|run| !run.is_empty());
        // The input is mostly a few sorted sequences, which a stable sort merges in linear time.
        runs.sort_by_key(|run| run.start);
        runs.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
        Self(runs.into())
    }

    pub fn runs(&self) -> &[Run] {
        &self.0
    }

    pub fn len(&self) -> i64 {
        self.0.iter().map(|run| run.end - run.start).sum()
    }

    /// The indices of the runs that overlap or touch the hull of `other`.
    fn near(&self, other: &Self) -> Range<usize> {
        let (Some(first), Some(last)) = (other.0.first(), other.0.last()) else { return 0..0 };
        self.0.partition_point(|run| run.end < first.start)
            ..self.0.partition_point(|run| run.start <= last.end)
    }

    pub fn insert(&mut self, other: &Self) {
        let near = self.near(other);
        let merged = union(&self.0[near.clone()], &other.0);
        self.replace(near, merged);
    }

    pub fn remove(&mut self, other: &Self) {
        let near = self.near(other);
        let rest = difference(&self.0[near.clone()], &other.0[other.near(self)]);
        self.replace(near, rest);
    }

    fn replace(&mut self, old: Range<usize>, new: Runs) {
        if old.len() == new.len() {
            return self.0[old].clone_from_slice(&new);
        }
        let mut runs = std::mem::take(&mut self.0).into_vec();
        runs.splice(old, new);
        self.0 = runs.into();
    }

    /// The lowest address that is in both sets.
    pub fn first_shared(&self, other: &Self) -> Option<i64> {
        let (mut ours, mut theirs) = (&self.0[self.near(other)], &other.0[other.near(self)]);
        while let (Some(a), Some(b)) = (ours.first(), theirs.first()) {
            if a.end <= b.start {
                ours = &ours[1..];
            } else if b.end <= a.start {
                theirs = &theirs[1..];
            } else {
                return Some(a.start.max(b.start));
            }
        }
        None
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.first_shared(other).is_some()
    }

    pub fn touches(&self, range: Run) -> bool {
        let next = self.0.partition_point(|run| run.end <= range.start);
        self.0.get(next).is_some_and(|run| run.start < range.end)
    }

    /// The lowest run of addresses that are in this set but not in `other`.
    pub fn first_outside(&self, other: &Self) -> Option<Run> {
        difference(&self.0, &other.0[other.near(self)]).into_iter().next()
    }
}

fn union<'a>(mut a: &'a [Run], mut b: &'a [Run]) -> Runs {
    let mut merged = Runs::new();
    loop {
        let is_a_next = b.first().is_none_or(|b| a.first().is_some_and(|a| a.start <= b.start));
        let Some(run) = if is_a_next { &mut a } else { &mut b }.split_off_first() else {
            return merged;
        };
        match merged.last_mut() {
            Some(last) if run.start <= last.end => last.end = last.end.max(run.end),
            _ => merged.push(run.clone()),
        }
    }
}

fn difference(runs: &[Run], mut holes: &[Run]) -> Runs {
    let mut rest = Runs::new();
    for run in runs {
        let mut start = run.start;
        while let Some(hole) = holes.first().filter(|hole| hole.start < run.end) {
            if hole.start > start {
                rest.push(start..hole.start);
            }
            start = start.max(hole.end);
            if hole.end > run.end {
                break;
            }
            holes = &holes[1..];
        }
        if start < run.end {
            rest.push(start..run.end);
        }
    }
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The set of the bits that are set in `mask`.
    fn set(mask: u32) -> ByteSet {
        ByteSet::from_runs(
            (0..8).rev().filter(|bit| mask >> bit & 1 == 1).map(|bit| bit..bit + 1).collect(),
        )
    }

    #[test]
    fn every_operation_agrees_with_bit_masks() {
        let lowest = |mask: u32| (mask != 0).then(|| i64::from(mask.trailing_zeros()));
        for a in 0..256 {
            for b in 0..256 {
                let (mut union, mut rest) = (set(a), set(a));
                union.insert(&set(b));
                rest.remove(&set(b));
                assert_eq!((union, rest), (set(a | b), set(a & !b)));
                assert_eq!(set(b).runs().iter().any(|run| set(a).touches(run.clone())), a & b != 0);
                assert_eq!(set(a).first_shared(&set(b)), lowest(a & b));
                assert_eq!(set(a).first_outside(&set(b)).map(|run| run.start), lowest(a & !b));
            }
        }
    }
}
