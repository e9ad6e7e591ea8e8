//! Decides the order of work and the place of every byte, for any generation of NPU.
//!
//! Feature maps come first ([`Schedule::new`]). What they leave free decides how weights are
//! sliced; once those are compressed, [`passes`] stages them and hands the commands to the emitter.

mod cascade;
mod fit;
mod geometry;
mod grouping;
mod layer;
mod memory;
pub mod model;
pub mod passes;
mod space;
mod staging;
mod validate;

use std::ops::Range;

use fit::Fit;
use layer::{Layer, Placed};
use memory::MemoryPlan;
use model::Model;

use super::binary::Region;
use super::error::BackendError;
use super::host::Host;
use super::program::BufferId;
use super::target::{Optimise, Target};

/// Consecutive tasks that take turns, a few rows at a time. Most groups are one whole task.
pub struct Group {
    pub tasks: Range<usize>,
    /// In order of execution: a task and rows of its output.
    pub stripes: Vec<(usize, Range<u32>)>,
    /// The buffers that hold only so many rows at a time.
    pub rings: Vec<(BufferId, u32)>,
}

impl Group {
    fn whole(model: &Model<'_>, task: usize) -> Self {
        let rows =
            model.tasks[task].operation.as_ref().map_or(1, |operation| operation.output.shape.h);
        Self { tasks: task..task + 1, stripes: vec![(task, 0..rows)], rings: Vec::new() }
    }

    fn tallest_stripe(&self, task: usize) -> u32 {
        let own = self.stripes.iter().filter(|stripe| stripe.0 == task);
        own.map(|stripe| stripe.1.len() as u32).max().unwrap_or(1)
    }
}

pub struct Schedule<'a> {
    pub model: &'a Model<'a>,
    pub target: &'a Target,
    groups: Vec<Group>,
    pub memory: MemoryPlan,
    /// By task; `None` on the CPU.
    layers: Vec<Option<(Placed<'a>, Layer)>>,
    /// How far weights may grow the fast memory: enough for double buffering, and at the most.
    ceilings: (u64, u64),
}

impl<'a> Schedule<'a> {
    pub fn new(
        model: &'a Model<'a>,
        target: &'a Target,
        host: &dyn Host,
    ) -> Result<Self, BackendError> {
        let fit = Fit::new(model, target, host)?;
        let placed = fit.placed(model, target);
        let Fit { groups, memory } = fit;
        let mut schedule =
            Self { model, target, groups, memory, layers: Vec::new(), ceilings: (0, 0) };
        schedule.plan_layers(placed, host)?;
        Ok(schedule)
    }

    /// Where weights are staged.
    fn fast_region(&self) -> Region {
        if self.target.has_dedicated_sram() { Region::FastScratch } else { Region::Arena }
    }

    fn plan_layers(
        &mut self,
        placed: Vec<Option<Placed<'a>>>,
        host: &dyn Host,
    ) -> Result<(), BackendError> {
        let (model, target) = (self.model, self.target);
        let space = self.memory.space(self.fast_region(), model.duration());
        if target.constants_port != target.cache_port {
            let mut wanted = space.top();
            for group in &self.groups {
                let own = placed[group.tasks.clone()].iter().flatten();
                let bytes = own.map(Placed::wanted_room).sum::<Result<u64, _>>()?;
                wanted = wanted.max(space.occupied(group.tasks.start) + bytes);
            }
            let most = self.most_fast_memory(space.top(), wanted);
            self.ceilings = (wanted.min(most), most);
        }
        for (task, placed) in placed.into_iter().enumerate() {
            host.checkpoint();
            let [room, early_room] = [task, task.saturating_sub(1)].map(|from| {
                let gaps = space.gaps(from, task, self.ceilings.0);
                gaps.iter().map(|gap| gap.end - gap.start).max().unwrap_or(0)
            });
            let layer = placed.map(|placed| placed.layer(room, early_room)).transpose()?;
            self.layers.push(placed.zip(layer));
        }
        Ok(())
    }

    /// Only a size that the user has given is used beyond what double buffering wants.
    fn most_fast_memory(&self, feature_maps: u64, wanted: u64) -> u64 {
        let target = self.target;
        let most = match (target.has_dedicated_sram(), target.optimise) {
            (true, _) => target.arena_cache_size.unwrap_or(wanted),
            (false, Optimise::Performance) => target.arena_limit().unwrap_or(wanted),
            (false, Optimise::Size) => feature_maps,
        };
        most.min(i32::MAX as u64) / 16 * 16
    }
}
