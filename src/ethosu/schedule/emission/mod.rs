//! From a schedule and compressed weights to command streams.

mod commands;

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use super::Schedule;
use super::layout::ALIGNMENT;
use super::residents::{self, Setting};
use super::space::{Need, Space};
use super::staging::{self, Chunk, Home, Staging, Timing};
use crate::ethosu::binary::NodeCost;
use crate::ethosu::command::{Block, Extent};
use crate::ethosu::emit::Slots;
use crate::ethosu::generation::Chain;

/// More memory is spent on weights only while it saves this share of the time.
const WORTH_MEMORY: f64 = 0.005;

/// Without a limit, a build may take one part in this many beyond its double buffers, since real
/// streams can exceed their estimate. That, and keeping shared weights, must save this share.
const GROWTH_SHARE: u64 = 16;
const WORTH_GROWTH: f64 = 0.015;

/// The ceilings that are tried for staged weights are multiples of this many bytes apart.
const CEILING_STEP: u64 = 1024;

/// In bytes: how much of shared weights a build without a limit may keep in fast memory.
const MOST_KEPT: u64 = 256 * 1024;

/// For each core or weight decoder, its scales and its weights.
pub type Streams = Vec<[Extent; 2]>;

/// The read-only region, and where each part of it lies.
pub struct Constants {
    pub bytes: Vec<u8>,
    /// By task and slice. Empty for a task without weights.
    pub streams: Vec<Vec<Streams>>,
    /// By task and member of its chain.
    pub tables: Vec<SmallVec<[Option<Extent>; 1]>>,
    /// By buffer, for the constant ones that the NPU reads.
    pub buffers: Vec<Option<Extent>>,
    /// Some weights were placeholders.
    pub estimated: bool,
}

/// One slice of one stripe, or a CPU step.
struct Part {
    task: usize,
    rows: Range<u32>,
    slice: usize,
}

/// Every kernel command in order, with its weights staged.
pub struct Emission<'a> {
    schedule: &'a Schedule<'a>,
    constants: &'a Constants,
    parts: Vec<Part>,
    timings: Vec<Timing>,
    chunks: Vec<Chunk>,
    staging: Staging,
}

impl Schedule<'_> {
    /// The chain of `task`, a block that gives the order of its weights, and the channels of its slices.
    pub fn slicing(&self, task: usize) -> Option<(&Chain, &Block, &[Range<u32>])> {
        let (_, slicing) = self.slicings[task].as_ref()?;
        Some((self.workload.tasks[task].chain.as_ref()?, &slicing.direct_block, &slicing.slices))
    }
}

impl<'a> Emission<'a> {
    pub fn new(schedule: &'a Schedule<'a>, constants: &'a Constants) -> Self {
        let mut emission = Self {
            schedule,
            constants,
            parts: Vec::new(),
            timings: Vec::new(),
            chunks: Vec::new(),
            staging: Staging::default(),
        };
        // By task: the parts of its group.
        let mut parts_during = Vec::new();
        for group in schedule.groups {
            let (start, mut chunks) = (emission.parts.len(), BTreeMap::new());
            for (task, rows) in &group.stripes {
                for slice in 0..schedule.slicing(*task).map_or(1, |(_, _, slices)| slices.len()) {
                    for rows in schedule.stripe_pieces(*task, rows) {
                        emission.push(Part { task: *task, rows, slice }, &mut chunks);
                    }
                }
            }
            parts_during.extend(group.tasks.clone().map(|_| (start, emission.parts.len() - 1)));
        }
        emission.time_tables();
        let mut space = Space::new(emission.parts.len().max(1));
        for home in schedule.memory.homes_in(schedule.fast_region()) {
            let during = |task: usize| parts_during.get(task).copied().unwrap_or_default();
            let (first, last) = (during(home.need.first).0, during(home.need.last).1);
            space.occupy(Need { first, last, ..home.need }, home.offset);
        }
        emission.staging = emission.stage(space);
        emission
    }

    /// The size of the region in which weights are staged.
    pub fn fast_bytes(&self) -> u64 {
        self.staging.bytes
    }

    pub fn node_costs(&self) -> BTreeMap<usize, NodeCost> {
        let mut costs: BTreeMap<usize, NodeCost> = BTreeMap::new();
        for (index, part) in self
            .parts
            .iter()
            .enumerate()
            .filter(|(_, part)| self.schedule.slicing(part.task).is_some())
        {
            let cost = costs.entry(self.schedule.workload.tasks[part.task].node).or_default();
            cost.cycles += self.staging.cycles[index] as u64;
            let chunk = self.timings[index].chunk.map(|chunk| &self.chunks[chunk]);
            cost.weight_bytes +=
                chunk.filter(|chunk| chunk.first == index).map_or(0, |chunk| chunk.bytes as u32);
        }
        costs
    }

    /// Follows which tables the NPU holds, as the emitter will.
    fn time_tables(&mut self) {
        let (mut slots, mut step) = (Slots::new(0), 0);
        for (part, timing) in self.parts.iter().zip(&mut self.timings) {
            if std::mem::replace(&mut step, timing.step) != timing.step {
                slots.destroy();
            }
            for &table in self.constants.tables[part.task].iter().flatten() {
                if !slots.place(table).loaded {
                    timing.table_cycles += self.schedule.target.transfer_cycles(table.length);
                }
            }
        }
    }

    fn streams(&self, part: &Part) -> Option<&'a Streams> {
        self.constants.streams[part.task].get(part.slice)
    }

    /// `chunks` has those of the current group, by task and slice.
    fn push(&mut self, part: Part, chunks: &mut BTreeMap<(usize, usize), usize>) {
        let (schedule, index) = (self.schedule, self.parts.len());
        let mut timing =
            Timing { step: schedule.workload.tasks[part.task].step, ..Timing::default() };
        let streams = self.streams(&part);
        if let Some((placed, slicing)) = &schedule.slicings[part.task] {
            let weight_bytes =
                streams.into_iter().flatten().map(|[_, weights]| weights.length).sum();
            let (rows, channels) =
                (part.rows.len() as u32, slicing.slices[part.slice].len() as u32);
            let [direct, staged] =
                [false, true].map(|staged| placed.work(rows, channels, weight_bytes, staged));
            timing.direct_cycles = placed.cycles(&direct, &slicing.direct_block);
            timing.direct_reading = direct.weight_traffic(&slicing.direct_block)
                / schedule.target.bytes_per_cycle(direct.weight_port);
            timing.staged_cycles = streams
                .map_or(timing.direct_cycles, |_| placed.cycles(&staged, &slicing.staged_block));
        }
        if let Some(streams) = streams {
            let chunk = *chunks.entry((part.task, part.slice)).or_insert_with(|| {
                let bytes = streams.iter().flatten().map(|stream| stream.length).sum();
                let transfer_cycles = schedule.target.transfer_cycles(bytes);
                self.chunks.push(Chunk {
                    bytes,
                    first: index,
                    last: index,
                    transfer_cycles,
                    home: Home::Gap,
                });
                self.chunks.len() - 1
            });
            self.chunks[chunk].last = index;
            timing.chunk = Some(chunk);
        }
        self.parts.push(part);
        self.timings.push(timing);
    }

    /// Stages the weights in the least memory that is about as quick as the most, halving the
    /// extra memory from one try to the next.
    fn stage(&self, space: Space) -> Staging {
        let streams = self.chunks.iter().filter_map(|chunk| self.streams(&self.parts[chunk.first]));
        let families = residents::families(&self.chunks, &self.timings, &Vec::from_iter(streams));
        let shared = residents::total_bytes(&families, &self.chunks);
        let plain = Setting { passes: self.timings.clone(), chunks: self.chunks.clone(), space };
        // Residents take room from the weights that pass through, so all, half and none are tried.
        let under = |ceiling: u64| {
            let room = shared.min(ceiling);
            let keeping = |most| {
                let mut setting = plain.clone();
                setting.keep(&families, ceiling, most, |bytes| {
                    self.schedule.target.transfer_cycles(bytes)
                });
                staging::plan(setting, ceiling)
            };
            let others = [room / 2, room].into_iter().filter(|&most| most > 0).map(keeping);
            others.fold(keeping(0), |best, other| {
                if other.total_cycles() < best.total_cycles() { other } else { best }
            })
        };
        let (wanted, most) = self.schedule.ceilings;
        let (most, worth) = match self.schedule.may_grow {
            true => (most + most / GROWTH_SHARE + shared.min(MOST_KEPT), WORTH_GROWTH),
            false => (most, WORTH_MEMORY),
        };
        let all_weights: u64 = self.chunks.iter().map(|chunk| chunk.bytes).sum();
        let mut extra = (most - wanted).min(all_weights) / ALIGNMENT * ALIGNMENT;
        let mut best = under(wanted + extra);
        let mut quickest = best.total_cycles();
        while extra > 0 {
            extra = extra / 2 / CEILING_STEP * CEILING_STEP;
            let lower = under(wanted + extra);
            quickest = quickest.min(lower.total_cycles());
            if lower.total_cycles() <= quickest * (1.0 + worth) {
                best = lower;
            }
        }
        best
    }
}
