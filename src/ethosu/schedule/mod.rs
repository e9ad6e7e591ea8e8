//! Decides the order of work and the place of every byte, for any generation of NPU.
//!
//! Feature maps come first ([`Fit`]). What they leave free decides how weights are
//! sliced; once those are compressed, [`emission`] stages them and hands the commands to the emitter.

mod candidates;
mod cascade;
mod chaining;
pub mod emission;
mod fit;
mod flow;
mod forecasts;
mod geometry;
mod grouping;
mod known_ground;
mod layout;
mod memory;
mod pack;
mod residents;
mod rows;
mod slicing;
mod space;
mod staging;
mod turns;
mod validate;
pub mod workload;

use std::collections::HashMap;
use std::ops::Range;

pub use candidates::peak_with_cascades;
pub use fit::{Fit, Fitter};
pub use flow::Flow;
pub use forecasts::Forecasts;
use layout::ALIGNMENT;
pub use layout::Layouts;
use memory::MemoryPlan;
use slicing::{PlacedTask, Room, Slicing};
use workload::Workload;

use super::binary::Region;
use super::error::BackendError;
use super::host::Host;
use super::program::BufferId;
use super::target::Target;

/// What a program and its schedule favour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Quick,
    /// A frugal lowering, no padded bricks, and no weight format that buys speed with size.
    Lean,
}

/// How far staged weights may grow the fast memory, in bytes.
#[derive(Clone, Copy)]
pub enum Ceiling {
    /// By what double buffering wants, and to keep weights that several operations read.
    DoubleBuffers,
    /// Less is taken where that is about as quick.
    AtMost(u64),
    Exactly(u64),
}

/// Consecutive tasks that take turns, a few rows at a time. Most groups are one whole task.
pub struct Group {
    pub tasks: Range<usize>,
    /// In order of execution.
    pub stripes: Vec<Stripe>,
    /// The buffers that hold only so many rows at a time.
    pub rings: Vec<(BufferId, u32)>,
    overwrite: Option<Overwrite>,
}

/// A task and rows of its output.
type Stripe = (usize, Range<u32>);

/// A group's result may lie over part of an input.
struct Overwrite {
    /// The input and the result.
    buffers: [BufferId; 2],
    /// How far they may overlap.
    bytes: u64,
    /// The stripes for a result that lies above the input.
    upwards: Vec<Stripe>,
}

impl Group {
    fn whole(workload: &Workload<'_>, task: usize) -> Self {
        let rows = workload.tasks[task].chain.as_ref().map_or(1, |chain| chain.output().shape.h);
        let stripes = vec![(task, 0..rows)];
        Self { tasks: task..task + 1, stripes, rings: Vec::new(), overwrite: None }
    }

    /// Runs the stripes upwards if packing put the result above the input that it overwrites, and
    /// undoes the striping of a single task if the two do not overlap after all.
    fn settle(&mut self, workload: &Workload<'_>, memory: &MemoryPlan) {
        let Some(Overwrite { buffers, bytes, upwards }) = self.overwrite.take() else { return };
        let [Some(input), Some(output)] = buffers.map(|id| memory.home(id)) else { return };
        let [input_end, output_end] = [input, output].map(|home| home.offset + home.need.bytes);
        if input.region != output.region || input_end <= output.offset || output_end <= input.offset
        {
            if self.tasks.len() == 1 {
                *self = Self::whole(workload, self.tasks.start);
            }
        } else if output_end > input.offset + bytes {
            self.stripes = upwards;
        }
    }

    fn tallest_stripe(&self, task: usize) -> u32 {
        let own = self.stripes.iter().filter(|stripe| stripe.0 == task);
        own.map(|stripe| stripe.1.len() as u32).max().unwrap_or(1)
    }
}

pub struct Schedule<'a> {
    pub workload: &'a Workload<'a>,
    pub target: &'a Target,
    groups: &'a [Group],
    pub memory: &'a MemoryPlan,
    /// By task; `None` on the CPU.
    slicings: Vec<Option<(PlacedTask<'a>, Slicing)>>,
    /// The least and the most bytes to which staged weights may grow the fast memory.
    ceilings: (u64, u64),
    /// The most may rise where that pays well.
    may_grow: bool,
}

impl<'a> Schedule<'a> {
    pub fn new(fit: &'a Fit<'a>, ceiling: Ceiling, host: &Host<'_>) -> Result<Self, BackendError> {
        let (Fit { workload, groups, memory }, target) = (fit, fit.workload.target);
        let may_grow =
            matches!(ceiling, Ceiling::DoubleBuffers) && target.constants_port != target.cache_port;
        let mut schedule = Self {
            workload,
            target,
            groups,
            memory,
            slicings: Vec::new(),
            ceilings: (0, 0),
            may_grow,
        };
        schedule.plan_slicings(fit.placed(), ceiling, host)?;
        Ok(schedule)
    }

    /// Where weights are staged.
    fn fast_region(&self) -> Region {
        if self.target.has_dedicated_sram() { Region::FastScratch } else { Region::Arena }
    }

    fn plan_slicings(
        &mut self,
        placed: Vec<Option<PlacedTask<'a>>>,
        ceiling: Ceiling,
        host: &Host<'_>,
    ) -> Result<(), BackendError> {
        let (workload, target) = (self.workload, self.target);
        let space = self.memory.space(self.fast_region(), workload.duration());
        let wanted =
            placed.iter().map(|placed| placed.map_or(Ok(0), |placed| placed.wanted_room()));
        let wanted = wanted.collect::<Result<Vec<_>, _>>()?;
        if target.constants_port != target.cache_port {
            let during = |group: &Group| match wanted[group.tasks.clone()].iter().sum::<u64>() {
                0 => 0,
                bytes => space.top_with(group.tasks.start, bytes),
            };
            let [least, most] = match ceiling {
                Ceiling::DoubleBuffers => {
                    [self.groups.iter().map(during).fold(space.top(), u64::max); 2]
                }
                Ceiling::AtMost(bytes) => [space.top().min(bytes), bytes],
                Ceiling::Exactly(bytes) => [bytes; 2],
            }
            .map(|bytes| bytes.min(i32::MAX as u64) / ALIGNMENT * ALIGNMENT);
            self.ceilings = (least, most);
        }
        // In bytes: the weights that DMA has had time to fetch ahead, and the previous task's last
        // slice, which is still being read.
        let (mut lead, mut in_use) = (0, 0);
        let mut first_users = HashMap::new();
        for (task, placed) in placed.into_iter().enumerate() {
            host.progress("Choosing blocks", task as u64, workload.tasks.len() as u64);
            let Some(placed) = placed else {
                (lead, in_use) = (0, 0);
                self.slicings.push(None);
                continue;
            };
            let widest_gap = |from| {
                let gaps = space.gaps(from, task, self.ceilings.1);
                gaps.iter().map(|gap| gap.end - gap.start).max().unwrap_or(0)
            };
            let bytes = if placed.weights().is_some() { widest_gap(task) } else { 0 };
            let early = if lead > 0 { widest_gap(task.saturating_sub(1)) } else { 0 };
            let room = Room {
                bytes,
                ready: lead.min(early.saturating_sub(in_use)),
                for_next: wanted.get(task + 1).map_or(0, |next| next / 2),
                is_wanted: wanted[task] > 0,
            };
            let mut slicing = placed.slicing(room)?;
            if let Some(weights) = placed.weights()
                && let Some((_, first)) = self
                    .slicings
                    .get(*first_users.entry(weights).or_insert(task))
                    .and_then(Option::as_ref)
            {
                slicing = placed.with_streams_of(first, slicing);
            }
            lead = (room.ready + slicing.fetchable_bytes).saturating_sub(placed.stream_bytes());
            in_use = slicing.slices.last().map_or(0, |last| placed.slice_bytes(last.len() as u32));
            self.slicings.push(Some((placed, slicing)));
        }
        Ok(())
    }
}
