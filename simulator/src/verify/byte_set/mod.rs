//! Sets of addresses. A regular stride takes one entry, however often it repeats.

mod piece;

use std::ops::Range;

use smallvec::smallvec;

use piece::{Keep, Run, combine, combine_part, overlay, unite};
pub(super) use piece::{Piece, Pieces};

/// The pieces are sorted, and their ranges do not overlap.
#[derive(Clone, Debug, Default)]
pub(super) struct ByteSet(Pieces);

impl From<Run> for ByteSet {
    fn from(run: Run) -> Self {
        Self(if run.is_empty() { Pieces::new() } else { smallvec![run.into()] })
    }
}

impl ByteSet {
    /// The union of `pieces`.
    pub fn from_pieces(pieces: Pieces) -> Self {
        let are_apart = |pieces: &[Piece]| {
            let apart = |end, Piece { range, .. }: &Piece| {
                (end <= range.start && !range.is_empty()).then_some(range.end)
            };
            pieces.iter().try_fold(i64::MIN, apart).is_some()
        };
        if pieces.len() < 2 && are_apart(&pieces) {
            return Self(pieces);
        }
        let mut pieces = pieces.into_vec();
        pieces.retain(|piece| !piece.range.is_empty());
        // The input is mostly a few sorted sequences, which a stable sort merges in linear time.
        pieces.sort_by_key(|piece| piece.range.start);
        pieces.dedup_by(|next, kept| {
            let joins = next.is_solid() && kept.is_solid() && next.range.start <= kept.range.end;
            if joins {
                kept.range.end = kept.range.end.max(next.range.end);
            }
            joins
        });
        Self(if are_apart(&pieces) { pieces.into() } else { unite(&pieces) })
    }

    /// The longest runs of its addresses, in order.
    pub fn runs(&self) -> impl Iterator<Item = Run> {
        let mut runs =
            self.0.iter().flat_map(|piece| piece.runs_in(piece.range.clone())).peekable();
        std::iter::from_fn(move || {
            let mut run = runs.next()?;
            while let Some(next) = runs.next_if(|next| next.start == run.end) {
                run.end = next.end;
            }
            Some(run)
        })
    }

    /// The set, if it is one run.
    pub fn as_run(&self) -> Option<Run> {
        let mut runs = self.runs();
        runs.next().filter(|_| runs.next().is_none())
    }

    pub fn len(&self) -> i64 {
        self.0.iter().map(Piece::len).sum()
    }

    /// The indices of the pieces that overlap or touch the hull of `other`.
    fn near(&self, other: &Self) -> Range<usize> {
        let (Some(first), Some(last)) = (other.0.first(), other.0.last()) else { return 0..0 };
        self.0.partition_point(|piece| piece.range.end < first.range.start)
            ..self.0.partition_point(|piece| piece.range.start <= last.range.end)
    }

    pub fn insert(&mut self, other: &Self) {
        self.update(other, |ours, theirs| ours || theirs);
    }

    pub fn remove(&mut self, other: &Self) {
        self.update(other, |ours, theirs| ours && !theirs);
    }

    fn update(&mut self, other: &Self, keep: Keep) {
        let old = self.near(other);
        let new = combine([&self.0[old.clone()], &other.0], keep);
        if old.len() == new.len() {
            return self.0[old].clone_from_slice(&new);
        }
        let mut pieces = std::mem::take(&mut self.0).into_vec();
        pieces.splice(old, new);
        self.0 = pieces.into();
    }

    /// The lowest address that is in both sets.
    pub fn first_shared(&self, other: &Self) -> Option<i64> {
        let lists = [&self.0[self.near(other)], &other.0[other.near(self)]];
        if lists.iter().any(|list| list.is_empty()) {
            return None;
        }
        let mut in_both = overlay(lists).filter(|(_, pieces)| pieces.iter().all(Option::is_some));
        in_both.find_map(|(part, pieces)| {
            let mut shared = Self::default();
            combine_part(part, pieces, |ours, theirs| ours && theirs, &mut shared.0);
            shared.runs().next().map(|run| run.start)
        })
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.first_shared(other).is_some()
    }

    pub fn touches(&self, range: Run) -> bool {
        let rest = &self.0[self.0.partition_point(|piece| piece.range.end <= range.start)..];
        rest.iter().take_while(|piece| piece.range.start < range.end).any(|piece| {
            let window = piece.range.start.max(range.start)..piece.range.end.min(range.end);
            piece.runs_in(window).next().is_some()
        })
    }

    /// The lowest run of addresses that are in this set but not in `other`.
    pub fn first_outside(&self, other: &Self) -> Option<Run> {
        let lists = [&self.0[..], &other.0[other.near(self)]];
        Self(combine(lists, |ours, theirs| ours && !theirs)).runs().next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Bit `n` of a mask stands for address `n + LOWEST`, so that some addresses are negative.
    const LOWEST: i64 = -20;

    fn mask(set: &ByteSet) -> u128 {
        set.runs().flatten().fold(0, |mask, address| mask | 1 << (address - LOWEST))
    }

    /// Solid and strided sets, then unions of two of them, each with its mask.
    fn samples() -> Vec<(ByteSet, u128)> {
        let mut samples =
            vec![(ByteSet::default(), 0), (ByteSet::from(-9..70), ((1 << 79) - 1) << 11)];
        let mut simple = Vec::new();
        for (first, length, count, stride) in [
            (0, 1, 60, 2),
            (1, 1, 40, 2),
            (5, 2, 30, 3),
            (3, 3, 25, 4),
            (18, 1, 9, 4),
            (7, 6, 3, 31),
            (40, 9, 1, 10),
            (2, 4, 20, 6),
        ] {
            let piece = Piece::strided(LOWEST + first..LOWEST + first + length, count, stride);
            let bits = (0..count)
                .fold(0_u128, |bits, turn| bits | ((1 << length) - 1) << (first + turn * stride));
            simple.push((piece, bits));
        }
        for (index, (a, a_bits)) in simple.iter().enumerate() {
            for (b, b_bits) in &simple[index..] {
                samples
                    .push((ByteSet::from_pieces(smallvec![b.clone(), a.clone()]), a_bits | b_bits));
            }
        }
        samples
    }

    #[test]
    fn every_operation_agrees_with_bit_masks() {
        let lowest = |mask: u128| (mask != 0).then(|| LOWEST + i64::from(mask.trailing_zeros()));
        let samples = samples();
        for (ours, a) in &samples {
            assert_eq!((mask(ours), ours.len()), (*a, a.count_ones().into()));
            for (theirs, b) in &samples {
                let (mut union, mut rest) = (ours.clone(), ours.clone());
                union.insert(theirs);
                rest.remove(theirs);
                assert_eq!((mask(&union), mask(&rest)), (a | b, a & !b));
                assert_eq!(rest.len(), (a & !b).count_ones().into());
                assert_eq!(theirs.runs().any(|run| ours.touches(run)), a & b != 0);
                assert_eq!(ours.first_shared(theirs), lowest(a & b));
                assert_eq!(ours.first_outside(theirs).map(|run| run.start), lowest(a & !b));
            }
        }
    }

    #[test]
    fn a_terabyte_that_is_written_a_lane_at_a_time_stays_small() {
        let (lanes, pixels) = (16, 1 << 36);
        let mut written = ByteSet::default();
        for lane in (0..lanes).map(|turn| turn * 7 % lanes) {
            written.insert(&ByteSet::from_pieces(smallvec![Piece::strided(
                lane..lane + 1,
                pixels,
                lanes
            )]));
            assert!(written.0.len() <= 2 * lanes as usize);
        }
        assert_eq!(written.as_run(), Some(0..lanes * pixels));
    }
}
