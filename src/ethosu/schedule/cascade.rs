//! Cascades: operations that take turns, so that only a few rows lie between them at a time.
//!
//! The last operation asks for rows, and the earlier ones make just those that are missing. Several
//! may fill one buffer, as the parts of a concatenation or the phases of a resize do. The result
//! may grow into the rows of an input that are finished with, which is worth having even for a
//! single operation.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::rows::{Link, Walk};
use super::workload::Workload;
use crate::ethosu::program::{BufferId, Storage};

/// It grows backwards from its last task. Members and maps are numbered from that end.
pub struct Cascade<'a> {
    pub workload: &'a Workload<'a>,
    pub tasks: Range<usize>,
    pub members: Vec<Member>,
    /// The first is the result. A map's readers all write to maps before it.
    pub maps: Vec<Map>,
    /// The buffers that members read and none writes.
    inputs: Vec<Input>,
}

pub struct Member {
    pub height: u32,
    /// The map that it writes.
    pub map: usize,
    /// The maps that it reads.
    pub sources: Links,
}

/// A buffer that members write.
pub struct Map {
    pub buffer: BufferId,
    pub height: u32,
    /// From the first to the last row that is written here.
    pub written: Range<u32>,
    /// It advances by multiples of this many rows.
    pub unit: u32,
    /// The last to run comes first.
    pub writers: SmallVec<[(usize, Walk); 1]>,
    pub readers: Links,
    /// Its rows are the buffer's. If not, they are those of its only writer, and it has no reader.
    is_aligned: bool,
}

pub struct Input {
    pub buffer: BufferId,
    pub readers: Links,
    /// Every reader follows its rows.
    is_aligned: bool,
}

/// Members or maps, each with the way in which the one reads the other.
type Links = SmallVec<[(usize, Link); 2]>;

impl<'a> Cascade<'a> {
    /// Without members yet. The first to join will be task `last`.
    pub fn ending_with(workload: &'a Workload<'a>, last: usize) -> Self {
        let (members, maps, inputs) = Default::default();
        Self { workload, tasks: last + 1..last + 1, members, maps, inputs }
    }

    /// Takes in the task before its first. After `None`, which says that it cannot, it is spoilt.
    pub fn extend(&mut self) -> Option<()> {
        let (tasks, first) = (&self.workload.tasks, self.tasks.start.checked_sub(1)?);
        let striping = self.workload.striping(first)?;
        (tasks[first].step == tasks[self.tasks.end - 1].step).then_some(())?;
        let member = self.members.len();
        let walk = striping.walk.unwrap_or(Walk { first: 0, step: 1, count: striping.height });
        let (written, is_aligned) = (walk.span(0..walk.count), striping.walk.is_some());
        let index = self.map_of(striping.output).unwrap_or(self.maps.len());
        if let Some(map) = self.maps.get_mut(index) {
            (map.is_aligned && is_aligned).then_some(())?;
            map.writers.push((member, walk));
            map.written = map.written.start.min(written.start)..map.written.end.max(written.end);
            map.unit = map.unit.max(striping.unit);
        } else {
            let (buffer, mut readers) = (striping.output, Links::new());
            if let Some(place) = self.inputs.iter().position(|input| input.buffer == buffer) {
                let input = self.inputs.remove(place);
                (input.is_aligned && is_aligned).then_some(())?;
                readers = input.readers;
            }
            readers
                .iter()
                .for_each(|&(reader, link)| self.members[reader].sources.push((index, link)));
            let height = if is_aligned { self.workload.buffer(buffer).shape.h } else { walk.count };
            let (unit, writers) = (striping.unit, smallvec![(member, walk)]);
            self.maps.push(Map { buffer, height, written, unit, writers, readers, is_aligned });
        }
        self.members.push(Member { height: striping.height, map: index, sources: Links::new() });
        self.tasks.start = first;
        striping.reads.iter().try_for_each(|&(buffer, link)| self.add_read(member, buffer, link))
    }

    /// `None` if the member itself or a later one writes `buffer`.
    fn add_read(&mut self, member: usize, buffer: BufferId, link: Option<Link>) -> Option<()> {
        self.map_of(buffer).is_none().then_some(())?;
        let known = self.inputs.iter().position(|input| input.buffer == buffer);
        let place = known.unwrap_or_else(|| {
            self.inputs.push(Input { buffer, readers: Links::new(), is_aligned: true });
            self.inputs.len() - 1
        });
        self.inputs[place].is_aligned &= link.is_some();
        self.inputs[place].readers.extend(link.map(|link| (member, link)));
        Some(())
    }

    fn map_of(&self, buffer: BufferId) -> Option<usize> {
        self.maps.iter().position(|map| map.buffer == buffer)
    }

    /// The rows of the result that it writes.
    pub fn height(&self) -> u32 {
        self.maps[0].written.len() as u32
    }

    /// Whether only members use `map`, so that it need not be whole.
    pub fn is_ring(&self, map: &Map) -> bool {
        let usage = &self.workload.usages[map.buffer.0];
        !usage.public
            && !map.readers.is_empty()
            && usage
                .life
                .is_some_and(|(first, last)| self.tasks.start <= first && last < self.tasks.end)
    }

    /// The most rows of `map` that one row of a reader needs, half way down.
    pub fn tallest_window(&self, map: &Map) -> u32 {
        let rows = |(reader, link): &(usize, Link)| {
            let middle = self.members[*reader].height / 2;
            link.needs(middle..middle + 1).len() as u32
        };
        map.readers.iter().map(rows).max().unwrap_or(0)
    }

    pub fn ring_buffers(&self) -> impl Iterator<Item = BufferId> {
        self.maps.iter().filter(|map| self.is_ring(map)).map(|map| map.buffer)
    }

    /// The largest input that nothing needs afterwards, if the result may take its place.
    pub fn spent(&self) -> Option<&Input> {
        let life_in_arena = |id: BufferId| {
            self.workload.usages[id.0]
                .life
                .filter(|_| self.workload.buffer(id).storage == Storage::Arena)
        };
        let result = &self.maps[0];
        let first_writer = self.tasks.end - 1 - result.writers.last()?.0;
        (result.is_aligned && life_in_arena(result.buffer)?.0 == first_writer).then_some(())?;
        let is_spent = |input: &&Input| {
            input.is_aligned
                && !self.workload.usages[input.buffer.0].kept
                && life_in_arena(input.buffer).is_some_and(|(_, last)| last < self.tasks.end)
        };
        let spent = self.inputs.iter().filter(is_spent);
        spent.max_by_key(|input| self.workload.buffer(input.buffer).bytes())
    }

    /// Whether the first member spares any memory by being one.
    pub fn needs_first(&self) -> bool {
        let first = self.members.len() - 1;
        let is_first = |(member, _): &(usize, Link)| *member == first;
        let map = self.members[first].map;
        self.is_ring(&self.maps[map])
            || self.spent().is_some_and(|input| map == 0 || input.readers.iter().any(is_first))
    }

    /// By map: the rows by which it advances in a turn, when the result does by `rows`. For 0,
    /// every map advances as little at a time as it can.
    pub fn paces(&self, rows: u32) -> Vec<u32> {
        if rows == 0 {
            return self.maps.iter().map(|map| map.unit).collect();
        }
        let mut paces: Vec<u32> = Vec::with_capacity(self.maps.len());
        for map in &self.maps {
            let of_reader =
                |(reader, link): &(usize, Link)| link.pace(self.stripe_height(*reader, &paces));
            let in_proportion =
                || (map.written.len() as u64 * u64::from(rows)).div_ceil(self.height().into());
            let pace =
                map.readers.iter().map(of_reader).max().unwrap_or_else(|| in_proportion() as u32);
            paces.push(pace.min(map.height).next_multiple_of(map.unit));
        }
        paces
    }

    fn stripe_height(&self, member: usize, paces: &[u32]) -> u32 {
        let Member { height, map, .. } = self.members[member];
        let step = self.workload.striping(self.task_of(member)).and_then(|striping| striping.walk);
        paces[map].div_ceil(step.map_or(1, |walk| walk.step)).min(height)
    }

    /// Each task in order with the height of its stripes, when the result has stripes of `rows`.
    pub fn stripe_heights(&self, rows: u32) -> impl Iterator<Item = (usize, u32)> {
        let paces = self.paces(rows);
        let members = (0..self.members.len()).rev();
        members.map(move |member| (self.task_of(member), self.stripe_height(member, &paces)))
    }

    pub fn task_of(&self, member: usize) -> usize {
        self.tasks.end - 1 - member
    }
}
