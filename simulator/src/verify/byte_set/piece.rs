//! The parts of a set of addresses, and how two lists of them combine.

use std::ops::Range;
use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

pub(in crate::verify) type Run = Range<i64>;
/// Most feature maps are one piece, which then needs no allocation.
pub(in crate::verify) type Pieces = SmallVec<[Piece; 1]>;
/// Whether an address is in a result, given whether it is in each of two sets.
pub(super) type Keep = fn(bool, bool) -> bool;

/// A range of addresses: all of them, or those that a comb picks.
#[derive(Clone, Debug)]
pub(in crate::verify) struct Piece {
    pub range: Run,
    comb: Option<Rc<Comb>>,
}

/// Picks each address whose remainder by `period` lies in a tooth.
#[derive(Debug, PartialEq, Eq)]
struct Comb {
    period: i64,
    /// Sorted, and at least one. They neither overlap nor touch, and leave a gap.
    teeth: Vec<Run>,
}

impl From<Run> for Piece {
    fn from(range: Run) -> Self {
        Self { range, comb: None }
    }
}

impl Piece {
    /// `count` copies of `run`, which is shorter than the `stride` between them.
    pub fn strided(run: Run, count: i64, stride: i64) -> Self {
        let start = run.start.rem_euclid(stride);
        let end = start + run.end - run.start;
        let teeth = [0..end - stride, start..end.min(stride)];
        let teeth = teeth.into_iter().filter(|tooth| !tooth.is_empty()).collect();
        let comb = Some(Rc::new(Comb { period: stride, teeth }));
        Self { range: run.start..run.end + (count - 1) * stride, comb }
    }

    pub(super) fn is_solid(&self) -> bool {
        self.comb.is_none()
    }

    pub(super) fn len(&self) -> i64 {
        let Range { start, end } = self.range;
        self.comb
            .as_ref()
            .map_or(end - start, |comb| comb.count_below(end) - comb.count_below(start))
    }

    /// Its addresses in `window`, as if its range had no ends.
    pub(super) fn runs_in(&self, window: Run) -> impl Iterator<Item = Run> {
        let Range { start, end } = window;
        let combed = self.comb.iter().flat_map(move |comb| {
            let bases = (start.div_euclid(comb.period)..).map(|turn| turn * comb.period);
            bases.take_while(move |&base| base < end).flat_map(move |base| {
                let teeth =
                    &comb.teeth[comb.teeth.partition_point(|tooth| base + tooth.end <= start)..];
                let teeth = teeth.iter().take_while(move |tooth| base + tooth.start < end);
                teeth.map(move |tooth| (base + tooth.start).max(start)..(base + tooth.end).min(end))
            })
        });
        self.is_solid().then_some(window).into_iter().chain(combed)
    }
}

impl Comb {
    /// How many addresses from 0 up to `address` it picks; negative below 0.
    fn count_below(&self, address: i64) -> i64 {
        let (turns, rest) = (address.div_euclid(self.period), address.rem_euclid(self.period));
        let count = |tooth: &Run| {
            turns * (tooth.end - tooth.start) + rest.clamp(tooth.start, tooth.end) - tooth.start
        };
        self.teeth.iter().map(count).sum()
    }
}

/// Appends a piece that starts no earlier than the last ends, and joins the two if it can.
pub(super) fn push(pieces: &mut Pieces, piece: Piece) {
    match pieces.last_mut() {
        Some(last) if last.range.end == piece.range.start && last.comb == piece.comb => {
            last.range.end = piece.range.end;
        }
        _ => pieces.push(piece),
    }
}

/// Cuts two sorted lists wherever either has an edge. Gives each part, and the pieces that cover it.
pub(super) fn overlay(
    mut lists: [&[Piece]; 2],
) -> impl Iterator<Item = (Run, [Option<&Piece>; 2])> {
    let mut position = i64::MIN;
    std::iter::from_fn(move || {
        for list in &mut lists {
            if list.first().is_some_and(|piece| piece.range.end <= position) {
                *list = &list[1..];
            }
        }
        let next = lists.map(<[Piece]>::first);
        let start = next.iter().flatten().map(|piece| piece.range.start).min()?.max(position);
        let covers = |piece: &&Piece| piece.range.start <= start;
        let edge = |piece: &&Piece| if covers(piece) { piece.range.end } else { piece.range.start };
        position = next.iter().flatten().map(edge).min()?;
        Some((start..position, next.map(|piece| piece.filter(covers))))
    })
}

pub(super) fn combine(lists: [&[Piece]; 2], keep: Keep) -> Pieces {
    let mut result = Pieces::new();
    for (part, pieces) in overlay(lists) {
        combine_part(part, pieces, keep, &mut result);
    }
    result
}

/// Appends what `keep` picks of one part of an [`overlay`].
#[inline]
pub(super) fn combine_part(
    part: Run,
    pieces: [Option<&Piece>; 2],
    keep: Keep,
    result: &mut Pieces,
) {
    if pieces.iter().flatten().any(|piece| !piece.is_solid()) {
        combine_combs(part, pieces, keep, result);
    } else if keep(pieces[0].is_some(), pieces[1].is_some()) {
        push(result, part.into());
    }
}

fn combine_combs(part: Run, pieces: [Option<&Piece>; 2], keep: Keep, result: &mut Pieces) {
    let within = |window: Run| {
        let [a, b] = pieces.map(|piece| match piece {
            Some(piece) => piece.runs_in(window.clone()).map(Piece::from).collect(),
            None => Pieces::new(),
        });
        combine([&a, &b], keep)
    };
    let [a, b] = pieces
        .map(|piece| piece.and_then(|piece| piece.comb.as_ref()).map_or(1, |comb| comb.period));
    let period = (a / common_divisor(a, b)).saturating_mul(b);
    // A comb that hardly repeats saves nothing.
    if period > (part.end - part.start) / 2 {
        return within(part).into_iter().for_each(|piece| push(result, piece));
    }
    let teeth = Vec::from_iter(within(0..period).into_iter().map(|tooth| tooth.range));
    let comb = match &teeth[..] {
        [] => return,
        [whole] if *whole == (0..period) => None,
        _ => Some(Rc::new(Comb { period, teeth })),
    };
    push(result, Piece { range: part, comb });
}

fn common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

/// The union of pieces that are sorted by their starts, and may overlap.
pub(super) fn unite(pieces: &[Piece]) -> Pieces {
    match pieces {
        [] => Pieces::new(),
        [piece] => smallvec![piece.clone()],
        _ => {
            let (low, high) = pieces.split_at(pieces.len() / 2);
            combine([&unite(low), &unite(high)], |a, b| a || b)
        }
    }
}
