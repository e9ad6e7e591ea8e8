//! Plays a cascade through, to find the order of its stripes, the rows that its rolling buffers must
//! hold, and how far its result may lie over an input. No stripe writes over what it reads itself.

use std::ops::Range;

use super::cascade::{Cascade, Input, Map};
use super::geometry::row_bytes;
use super::layout::Layouts;
use super::rows::Link;
use super::{Group, Overwrite, Stripe};
use crate::ethosu::program::BufferId;

/// An estimate plays only this many turns at the start and at the end.
const OPENING_TURNS: u32 = 4;
const CLOSING_TURNS: u32 = 2;

/// The order in which rows are made.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Down,
    Up,
}

/// The memory that a cascade takes beyond its whole buffers, and what it spares of those.
pub struct Footprint {
    /// The buffers that hold only so many rows at a time.
    pub rings: Vec<(BufferId, u32)>,
    /// By how much the result may overlap the spent input.
    pub shared_bytes: u64,
}

impl Cascade<'_> {
    /// For stripes of `rows`, estimated from the first and the last few turns.
    pub fn likely_footprint(&self, layouts: &Layouts, rows: u32) -> Footprint {
        // With phases, the pattern of stripes repeats only after this many rows.
        let walks = self.maps.iter().flat_map(|map| &map.writers);
        let period = walks.map(|(_, walk)| walk.step).fold(rows.max(1), u32::max);
        let plays = self.play(layouts, rows, false, |play| {
            let (height, opening) = (self.height(), OPENING_TURNS * period);
            play.take_turns(0..opening.min(height));
            let closing = height.saturating_sub(CLOSING_TURNS * period) / play.rows * play.rows;
            if closing > opening {
                play.skip_to(closing);
            }
            play.take_turns(closing.max(opening)..height);
        });
        self.footprint(&plays)
    }

    /// With stripes of `rows`. The result lies over an input only if it `may_overwrite`.
    pub fn group(&self, layouts: &Layouts, rows: u32, may_overwrite: bool) -> Group {
        let plays = self.play(layouts, rows, true, |play| {
            play.take_turns(0..self.height());
            // Rows that no member reads may still be wanted after the cascade.
            for (index, map) in self.maps.iter().enumerate().filter(|(_, map)| !self.is_ring(map)) {
                play.advance(index, map.height);
            }
        });
        let Footprint { rings, shared_bytes: bytes } = self.footprint(&plays);
        let mut orders = plays.into_iter().filter_map(|play| play.stripes);
        let stripes = orders.next().unwrap_or_default();
        let spent = self.spent().filter(|_| may_overwrite && bytes > 0);
        let overwrite = spent.zip(orders.next()).map(|(input, upwards)| Overwrite {
            buffers: [input.buffer, self.maps[0].buffer],
            bytes,
            upwards,
        });
        Group { tasks: self.tasks.clone(), rings, stripes, overwrite }
    }

    /// Both ways if there is a spent input, since the packing decides on which side the result lies.
    fn play(
        &self,
        layouts: &Layouts,
        rows: u32,
        lists_stripes: bool,
        script: impl Fn(&mut Play<'_>),
    ) -> Vec<Play<'_>> {
        let size = |id| {
            let buffer = self.workload.buffer(id);
            (row_bytes(buffer, layouts.of(id)), buffer.shape.h)
        };
        let spent = self.spent().map(|input| {
            let ((input_row, height), (result_row, _)) =
                (size(input.buffer), size(self.maps[0].buffer));
            Spent { input, height, input_row, result_row }
        });
        let directions = [Direction::Down, Direction::Up].into_iter().take(1 + spent.iter().len());
        let play = |direction: Direction| {
            let start = |map: &Map| direction.orient(map.written.clone(), map.height).start;
            let mut play = Play {
                cascade: self,
                direction,
                rows: rows.max(1),
                paces: self.paces(rows),
                done: self.maps.iter().map(start).collect(),
                held: vec![1; self.maps.len()],
                left: self.members.iter().map(|member| 0..member.height).collect(),
                spent,
                shared_bytes: spent.map_or(0, |spent| {
                    let result = spent.result_row * u64::from(self.maps[0].height);
                    result.min(spent.input_row * u64::from(spent.height))
                }),
                stripes: lists_stripes.then(Vec::new),
                is_skipping: false,
            };
            script(&mut play);
            play
        };
        directions.map(play).collect()
    }

    fn footprint(&self, plays: &[Play<'_>]) -> Footprint {
        let held = |map: usize| plays.iter().map(|play| play.held[map]).max();
        let rings = self.maps.iter().enumerate().filter(|(_, map)| self.is_ring(map));
        let shared = plays.iter().map(|play| play.shared_bytes).min().unwrap_or(0);
        Footprint {
            rings: rings.filter_map(|(index, map)| Some((map.buffer, held(index)?))).collect(),
            shared_bytes: shared / self.workload.alignment * self.workload.alignment,
        }
    }
}

impl Direction {
    /// `rows` of `height`, counted from where the work starts; and back again.
    fn orient(self, rows: Range<u32>, height: u32) -> Range<u32> {
        if self == Self::Up { height - rows.end..height - rows.start } else { rows }
    }
}

/// The input that the result grows into.
#[derive(Clone, Copy)]
struct Spent<'a> {
    input: &'a Input,
    height: u32,
    /// In bytes.
    input_row: u64,
    result_row: u64,
}

struct Play<'a> {
    cascade: &'a Cascade<'a>,
    direction: Direction,
    /// Of the result, in each turn.
    rows: u32,
    /// By map: the rows of a turn, those that are made, and the most that were needed at once.
    paces: Vec<u32>,
    done: Vec<u32>,
    held: Vec<u32>,
    /// By member: the rows that it has yet to make.
    left: Vec<Range<u32>>,
    spent: Option<Spent<'a>>,
    shared_bytes: u64,
    stripes: Option<Vec<Stripe>>,
    /// Rows are made all at once, and nothing is measured.
    is_skipping: bool,
}

impl Play<'_> {
    /// Makes these of the rows that the cascade writes of its result.
    fn take_turns(&mut self, rows: Range<u32>) {
        for start in rows.clone().step_by(self.rows as usize) {
            self.reach(rows.end.min(start + self.rows));
        }
    }

    fn skip_to(&mut self, rows: u32) {
        self.is_skipping = true;
        self.reach(rows);
        self.is_skipping = false;
    }

    /// Brings the result to `rows`, and every other map that no member reads as far in proportion.
    fn reach(&mut self, rows: u32) {
        let cascade = self.cascade;
        for (index, map) in cascade.maps.iter().enumerate().rev() {
            if map.readers.is_empty() {
                let start = self.direction.orient(map.written.clone(), map.height).start;
                let share =
                    (map.written.len() as u64 * u64::from(rows)).div_ceil(cascade.height().into());
                self.advance(index, start + share as u32);
            }
        }
    }

    /// The writers of a map keep their order within each step, since they may write the same bytes.
    fn advance(&mut self, index: usize, until: u32) {
        let (cascade, direction) = (self.cascade, self.direction);
        let map = &cascade.maps[index];
        let until = until.next_multiple_of(map.unit).min(map.height);
        while self.done[index] < until {
            let start = self.done[index];
            let paced = (start + self.paces[index]) / map.unit * map.unit;
            let end = if self.is_skipping { until } else { until.min(paced) };
            let stripes = || {
                let rows = direction.orient(start..end, map.height);
                let all = map
                    .writers
                    .iter()
                    .rev()
                    .map(move |&(member, walk)| (member, walk.within(rows.clone())));
                all.filter(|(_, stripe)| !stripe.is_empty())
            };
            for (member, stripe) in stripes() {
                for &(source, link) in &cascade.members[member].sources {
                    let needed =
                        direction.orient(link.needs(stripe.clone()), cascade.maps[source].height);
                    self.advance(source, needed.end);
                }
            }
            if !self.is_skipping {
                self.measure(index, start..end);
            }
            for (member, stripe) in stripes() {
                match direction {
                    Direction::Down => self.left[member].start = stripe.end,
                    Direction::Up => self.left[member].end = stripe.start,
                }
                if let Some(stripes) = &mut self.stripes {
                    stripes.push((cascade.task_of(member), stripe));
                }
            }
            self.done[index] = end;
        }
    }

    /// Notes the memory in use while `rows` of map `index` are written.
    fn measure(&mut self, index: usize, rows: Range<u32>) {
        let map = &self.cascade.maps[index];
        let oldest = self.finished_rows(&map.readers, map.height).min(rows.start);
        self.held[index] = self.held[index].max(rows.end - oldest);
        if let (0, Some(Spent { input, height, input_row, result_row })) = (index, self.spent) {
            let unwritten = u64::from(map.height - rows.end) * result_row;
            let finished = u64::from(self.finished_rows(&input.readers, height)) * input_row;
            self.shared_bytes = self.shared_bytes.min(unwritten + finished);
        }
    }

    /// The rows of a buffer of this `height` that none of its `readers` will read again.
    fn finished_rows(&self, readers: &[(usize, Link)], height: u32) -> u32 {
        let busy = readers.iter().filter(|(reader, _)| !self.left[*reader].is_empty());
        let oldest = |(reader, link): &(usize, Link)| {
            self.direction.orient(link.needs(self.left[*reader].clone()), height).start
        };
        busy.map(oldest).min().unwrap_or(height)
    }
}
