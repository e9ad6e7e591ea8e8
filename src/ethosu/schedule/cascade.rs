//! Cascades: operations that take turns, so that only a few rows lie between them at a time.
//!
//! The last operation asks for rows, and each earlier one makes just those that are missing. Its
//! result may grow into the rows of an input that are finished with, which is worth having even
//! for a single operation. No stripe writes over what it reads itself.

use std::ops::Range;

use smallvec::SmallVec;

use super::geometry::{first_row, input_area, is_whole, row_bytes};
use super::layout::Layouts;
use super::workload::Workload;
use super::{Group, Overwrite, Stripe};
use crate::ethosu::command::Area;
use crate::ethosu::program::{
    BufferId, Kernel, Operation, Padding, Pooling, Storage, Upscale, View,
};

/// Whether an operation gives the same result a few rows at a time.
pub fn can_stripe(operation: &Operation) -> bool {
    let shape = operation.output.shape;
    let row = |row| input_area(operation, &Area { rows: row..row + 1, ..Area::all(shape) });
    let (Some((_, first)), Some((_, last))) = (row(0), row(shape.h - 1)) else { return false };
    // A stripe of a padded average that had no padding itself would not be divided.
    let loses_padding = matches!(operation.kernel, Kernel::Pool { mode: Pooling::Average, .. })
        && (first.left, first.right) == (0, 0)
        && [first, last] != [Padding::default(); 2];
    shape.h > 1
        && !operation.kernel.reads_whole_input()
        && !loses_padding
        && operation.kernel.window().upscale == Upscale::None
}

pub struct Cascade {
    tasks: Range<usize>,
    members: Vec<CascadeMember>,
    spent: Option<Spent>,
}

struct CascadeMember {
    height: u32,
    /// How many rows it makes for each row that the last member makes.
    pace: u32,
    /// Its output buffer, if only the cascade reads it: that can then be a rolling buffer.
    ring: Option<BufferId>,
    /// The members whose output it reads, and those that read its own.
    sources: Links,
    readers: Links,
}

/// Inline, since a long model has a few hundred thousand members among its candidates.
type Links = SmallVec<[(usize, Link); 1]>;

/// The largest input that nothing needs afterwards, and the result that may take its place.
struct Spent {
    input: BufferId,
    output: BufferId,
    readers: Vec<(usize, Link)>,
}

/// The order in which rows are made. Upwards, rows are counted from the bottom.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Down,
    Up,
}

/// How a member reads a buffer.
#[derive(Clone, Copy)]
struct Link {
    /// The rows of the reader's output and of the buffer.
    heights: (u32, u32),
    first_row: u32,
    rows: u32,
    stride: u32,
    extent: u32,
    padding: u32,
}

impl Link {
    fn new(workload: &Workload<'_>, view: &View, reader: &Operation) -> Option<Self> {
        let (window, buffer) = (reader.kernel.window(), workload.buffer(view.buffer));
        Some(Self {
            heights: (reader.output.shape.h, buffer.shape.h),
            first_row: first_row(view, buffer)?,
            rows: view.shape.h,
            stride: window.stride[0],
            extent: window.extent()[0],
            padding: window.padding.top,
        })
    }

    /// The buffer's rows that the reader's `row` needs.
    fn needs(&self, row: u32, direction: Direction) -> Range<u32> {
        if direction == Direction::Up {
            return flipped(self.needs(self.heights.0 - 1 - row, Direction::Down), self.heights.1);
        }
        let start = (row * self.stride).saturating_sub(self.padding).min(self.rows - 1);
        let end = (row * self.stride + self.extent - self.padding).min(self.rows);
        self.first_row + start..self.first_row + end
    }
}

fn flipped(rows: Range<u32>, height: u32) -> Range<u32> {
    height - rows.end..height - rows.start
}

impl Spent {
    fn find(workload: &Workload<'_>, tasks: &Range<usize>) -> Option<Self> {
        let chain = |task: usize| workload.tasks[task].chain.as_ref();
        let written = chain(tasks.end - 1)?.output();
        let (output, usage) = (written.buffer, &workload.usages[written.buffer.0]);
        let is_in_arena = |id| workload.buffer(id).storage == Storage::Arena;
        let starts_here = usage.writers[..] == [tasks.end - 1] && usage.life?.0 == tasks.end - 1;
        if !starts_here || !is_in_arena(output) || !is_whole(written, workload.buffer(output)) {
            return None;
        }
        let is_spent = |&id: &BufferId| {
            let usage = &workload.usages[id.0];
            is_in_arena(id)
                && !usage.kept
                && usage.life.is_some_and(|(_, last)| last < tasks.end)
                && usage.writers.last().is_none_or(|&writer| writer < tasks.start)
        };
        let reads = workload.tasks[tasks.clone()].iter().flat_map(|task| &task.reads);
        let input =
            reads.copied().filter(is_spent).max_by_key(|&id| workload.buffer(id).bytes())?;
        let mut readers = Vec::new();
        for (member, task) in tasks.clone().enumerate() {
            for (view, reader) in chain(task)?.reads().filter(|(view, _)| view.buffer == input) {
                readers.push((member, Link::new(workload, view, reader)?));
            }
        }
        Some(Self { input, output, readers })
    }
}

impl Cascade {
    /// `None` unless `tasks`, which can all be striped, pass whole rows on and end in the last.
    pub fn new(workload: &Workload<'_>, tasks: Range<usize>) -> Option<Self> {
        let mut members: Vec<CascadeMember> = Vec::with_capacity(tasks.len());
        for (index, task) in tasks.clone().enumerate() {
            let chain = workload.tasks[task].chain.as_ref()?;
            let mut sources = Links::new();
            for (view, operation) in chain.reads() {
                let writers = &workload.usages[view.buffer.0].writers;
                let from_here = &writers[writers.partition_point(|&writer| writer < tasks.start)..];
                let Some(&writer) = from_here.first().filter(|&&writer| writer < tasks.end) else {
                    continue;
                };
                let written = workload.tasks[writer].chain.as_ref()?.output();
                if writer >= task
                    || writers.len() > 1
                    || !is_whole(written, workload.buffer(view.buffer))
                {
                    return None;
                }
                let (source, link) = (writer - tasks.start, Link::new(workload, view, operation)?);
                members[source].readers.push((index, link));
                sources.push((source, link));
            }
            let id = chain.output().buffer;
            let usage = &workload.usages[id.0];
            let private = !usage.public
                && workload.buffer(id).storage == Storage::Arena
                && usage.life.is_some_and(|(_, last)| last < tasks.end)
                && task + 1 < tasks.end;
            let (height, ring) = (chain.output().shape.h, private.then_some(id));
            members.push(CascadeMember { height, pace: 1, ring, sources, readers: Links::new() });
        }
        for index in (0..members.len() - 1).rev() {
            let readers = members[index].readers.iter();
            let paces = readers.map(|(reader, link)| members[*reader].pace * link.stride);
            members[index].pace = paces.max()?.min(members[index].height);
        }
        Some(Self { spent: Spent::find(workload, &tasks), tasks, members })
    }

    /// The rows of the last operation's output.
    pub fn height(&self) -> u32 {
        self.members[self.members.len() - 1].height
    }

    /// The buffers that need not be whole.
    pub fn ring_buffers(&self) -> impl Iterator<Item = BufferId> {
        self.members.iter().filter_map(|member| member.ring)
    }

    /// The input that the result may be written over, and the result.
    pub fn overwrites(&self) -> Option<[BufferId; 2]> {
        self.spent.as_ref().map(|spent| [spent.input, spent.output])
    }

    /// Each task with the height of its stripes, when the last has stripes of `rows`.
    pub fn stripe_heights(&self, rows: u32) -> impl Iterator<Item = (usize, u32)> {
        let heights =
            self.members.iter().map(move |member| (member.pace * rows).min(member.height));
        self.tasks.clone().zip(heights)
    }

    /// The rows that each rolling buffer must hold, estimated from the first few stripes.
    pub fn likely_rings(&self, rows: u32) -> Vec<(BufferId, u32)> {
        const TURNS: u32 = 4;
        let run = |&direction: &Direction| {
            let mut run = Progress::new(self, rows, direction);
            run.advance(self.members.len() - 1, TURNS * rows);
            run
        };
        self.rings(&self.directions().iter().map(run).collect::<Vec<_>>())
    }

    /// The bytes by which the result may overlap its input, in either direction.
    pub fn shared_bytes(
        &self,
        workload: &Workload<'_>,
        layouts: &Layouts,
        rows: u32,
        is_exact: bool,
    ) -> u64 {
        /// An estimate looks only at this many stripes at each end, where the overlap is tightest.
        const ENDS: u32 = 2;
        let Some(spent) = &self.spent else { return 0 };
        let row = |id| row_bytes(workload.buffer(id), layouts.of(id));
        let (height, turns) = (self.height(), self.height().div_ceil(rows));
        let free = |turn: u32, direction| {
            let stripe = turn * rows..height.min((turn + 1) * rows);
            let unwritten = u64::from(height - stripe.end) * row(spent.output);
            let finished = self.finished_rows(spent, stripe, direction);
            unwritten + u64::from(finished) * row(spent.input)
        };
        let tried = (0..turns).filter(|&turn| is_exact || turn < ENDS || turn + ENDS >= turns);
        let free = tried.map(|turn| free(turn, Direction::Down).min(free(turn, Direction::Up)));
        let whole =
            [spent.input, spent.output].map(|id| row(id) * u64::from(workload.buffer(id).shape.h));
        free.chain(whole).min().unwrap_or(0) / workload.alignment * workload.alignment
    }

    /// The rows of the spent input that are finished with when the last member writes `stripe`.
    fn finished_rows(&self, spent: &Spent, stripe: Range<u32>, direction: Direction) -> u32 {
        let (mut done, last) = (vec![0; self.members.len()], self.members.len() - 1);
        done[last] = stripe.end;
        for (index, member) in self.members.iter().enumerate().rev() {
            for (source, link) in &member.sources {
                done[*source] = done[*source].max(link.needs(done[index] - 1, direction).end);
            }
        }
        done[last] = stripe.start;
        let oldest = |(reader, link): &(usize, Link)| match done[*reader] < link.heights.0 {
            true => link.needs(done[*reader], direction).start,
            false => link.heights.1,
        };
        spent.readers.iter().map(oldest).min().unwrap_or(0)
    }

    /// The result may overlap its input by `shared_bytes`.
    pub fn group(&self, rows: u32, shared_bytes: u64) -> Group {
        let run = |&direction: &Direction| {
            let mut run = Progress::new(self, rows, direction);
            // Rows that no member reads may still be wanted after the cascade.
            let whole = self.members.iter().enumerate().filter(|(_, member)| member.ring.is_none());
            whole.rev().for_each(|(index, member)| run.advance(index, member.height));
            run
        };
        let runs: Vec<_> = self.directions().iter().map(run).collect();
        let rings = self.rings(&runs);
        let mut orders = runs.into_iter().map(|run| run.stripes);
        let stripes = orders.next().unwrap_or_default();
        let overwrite = self.overwrites().zip(orders.next()).filter(|_| shared_bytes > 0);
        let overwrite =
            overwrite.map(|(buffers, upwards)| Overwrite { buffers, bytes: shared_bytes, upwards });
        Group { tasks: self.tasks.clone(), rings, stripes, overwrite }
    }

    /// Whether the result lies below or above its input is left to the packing.
    fn directions(&self) -> &'static [Direction] {
        if self.spent.is_some() { &[Direction::Down, Direction::Up] } else { &[Direction::Down] }
    }

    fn rings(&self, runs: &[Progress<'_>]) -> Vec<(BufferId, u32)> {
        let held = |member: usize| runs.iter().map(|run| run.held[member]).max();
        let members = self.members.iter().enumerate();
        members.filter_map(|(index, member)| member.ring.zip(held(index))).collect()
    }
}

/// Plays a cascade through, to find the order of its stripes and the rows that it must hold.
struct Progress<'a> {
    cascade: &'a Cascade,
    rows: u32,
    direction: Direction,
    /// By member: the rows made, and the most that were ever needed at once.
    done: Vec<u32>,
    held: Vec<u32>,
    stripes: Vec<Stripe>,
}

impl<'a> Progress<'a> {
    fn new(cascade: &'a Cascade, rows: u32, direction: Direction) -> Self {
        let zeros = vec![0; cascade.members.len()];
        Self { cascade, rows, direction, done: zeros.clone(), held: zeros, stripes: Vec::new() }
    }

    fn advance(&mut self, index: usize, until: u32) {
        let (members, direction) = (&self.cascade.members, self.direction);
        let (member, until) = (&members[index], until.min(members[index].height));
        while self.done[index] < until {
            let stripe = self.done[index]..until.min(self.done[index] + member.pace * self.rows);
            for (source, link) in &member.sources {
                self.advance(*source, link.needs(stripe.end - 1, direction).end);
            }
            let readers = member.readers.iter();
            let oldest = (readers
                .filter(|(reader, _)| self.done[*reader] < members[*reader].height))
            .map(|(reader, link)| link.needs(self.done[*reader], direction).start)
            .fold(stripe.start, u32::min);
            self.held[index] = self.held[index].max(stripe.end - oldest);
            self.done[index] = stripe.end;
            let rows =
                if direction == Direction::Up { flipped(stripe, member.height) } else { stripe };
            self.stripes.push((self.cascade.tasks.start + index, rows));
        }
    }
}
