//! Chooses the layouts and cascades that meet the target's goal and limit.

use super::Group;
use super::grouping::Grouping;
use super::layer::Placed;
use super::memory::{Home, Layouts, MemoryPlan};
use super::model::Model;
use crate::ethosu::binary::Region;
use crate::ethosu::error::BackendError;
use crate::ethosu::host::Host;
use crate::ethosu::target::{Optimise, Target};

/// The share of a dedicated SRAM that feature maps leave to weights.
const CACHE_SHARE_FOR_WEIGHTS: u64 = 8;
/// Packing can need more than the bytes alive. The search then aims lower, this many times.
const RETRIES: usize = 4;

pub struct Fit {
    pub groups: Vec<Group>,
    pub memory: MemoryPlan,
}

impl Fit {
    pub fn new(model: &Model<'_>, target: &Target, host: &dyn Host) -> Result<Self, BackendError> {
        let search =
            Search { model, target, host, limit: target.arena_limit().unwrap_or(u64::MAX) };
        let quick = search.quickest()?;
        // With all that the NPU keeps to itself in its own SRAM, the arena can be no smaller.
        let is_smallest = target.has_dedicated_sram() && !quick.spills(model);
        let fit = match target.optimise {
            Optimise::Performance if quick.arena_bytes() <= search.limit => quick,
            _ if is_smallest => quick,
            Optimise::Performance => {
                search.within_limit()?.map_or_else(|| search.smallest(quick), Ok)?
            }
            Optimise::Size => search.smallest(quick)?,
        };
        match fit.arena_bytes() <= search.limit {
            true => Ok(fit),
            false => Err(BackendError::DoesNotFit(fit.memory.overflow(model, search.limit))),
        }
    }

    /// By task; `None` on the CPU.
    pub fn placed<'a>(&self, model: &'a Model<'_>, target: &'a Target) -> Vec<Option<Placed<'a>>> {
        let tasks =
            self.groups.iter().flat_map(|group| group.tasks.clone().map(move |task| (group, task)));
        let place = |(group, task): (&Group, usize)| {
            let operation = model.tasks[task].operation.as_ref()?;
            Some(Placed::new(target, operation, group.tallest_stripe(task), |id| {
                self.memory.access(target, id)
            }))
        };
        tasks.map(place).collect()
    }

    fn arena_bytes(&self) -> u64 {
        self.memory.bytes(Region::Arena)
    }

    /// Whether the arena has something that only the NPU sees.
    fn spills(&self, model: &Model<'_>) -> bool {
        let is_private = |home: &Home| !home.buffers.iter().any(|id| model.usages[id.0].public);
        self.memory.homes_in(Region::Arena).any(is_private)
    }
}

struct Search<'a> {
    model: &'a Model<'a>,
    target: &'a Target,
    host: &'a dyn Host,
    /// Of the arena.
    limit: u64,
}

impl Search<'_> {
    /// Whole feature maps, unless cascades that stay in a dedicated SRAM are quicker.
    fn quickest(&self) -> Result<Fit, BackendError> {
        let (model, layouts) = (self.model, Layouts::fastest(self.model));
        let cache = self.cache_bytes();
        let for_maps = cache - cache / CACHE_SHARE_FOR_WEIGHTS;
        let whole = self.place(
            (0..model.tasks.len()).map(|task| Group::whole(model, task)).collect(),
            &layouts,
            for_maps,
        );
        if cache == 0 || !whole.spills(model) {
            return Ok(whole);
        }
        let mut grouping =
            Grouping::new(model, self.target, &layouts, Region::FastScratch, self.host);
        let aim = for_maps.max(grouping.lowest_peak());
        let (groups, _) = grouping.quickest(aim, self.host)?.expect("the lowest peak is reachable");
        let cascaded = self.place(groups, &layouts, cache);
        let cycles = |fit: &Fit| -> Result<f64, BackendError> {
            fit.placed(model, self.target)
                .iter()
                .flatten()
                .map(|placed| placed.total_cycles(true))
                .sum()
        };
        let size_first =
            self.target.optimise == Optimise::Size && cascaded.arena_bytes() < whole.arena_bytes();
        Ok(if size_first || cycles(&cascaded)? < cycles(&whole)? { cascaded } else { whole })
    }

    /// The quickest fit that was found under the arena's limit.
    fn within_limit(&self) -> Result<Option<Fit>, BackendError> {
        let mut choices = vec![Layouts::fastest(self.model), Layouts::smallest(self.model)];
        choices.dedup();
        let mut fits = Vec::new();
        for layouts in &choices {
            let mut grouping =
                Grouping::new(self.model, self.target, layouts, Region::Arena, self.host);
            let mut aim = self.limit;
            for _ in 0..=RETRIES {
                let Some((groups, cycles)) = grouping.quickest(aim, self.host)? else { break };
                let fit = self.place(groups, layouts, self.cache_bytes());
                if fit.arena_bytes() <= self.limit {
                    fits.push((fit, cycles));
                    break;
                }
                aim = aim.saturating_sub((fit.arena_bytes() - self.limit).max(self.limit / 64));
            }
        }
        Ok(fits.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).map(|(fit, _)| fit))
    }

    /// The fit with the lowest peak, or `quick` if that is no larger.
    fn smallest(&self, quick: Fit) -> Result<Fit, BackendError> {
        let layouts = Layouts::smallest(self.model);
        let mut grouping =
            Grouping::new(self.model, self.target, &layouts, Region::Arena, self.host);
        let (groups, _) = grouping
            .quickest(grouping.lowest_peak(), self.host)?
            .expect("the lowest peak is reachable");
        let fit = self.place(groups, &layouts, self.cache_bytes());
        Ok(if fit.arena_bytes() < quick.arena_bytes() { fit } else { quick })
    }

    /// 0 without a dedicated SRAM.
    fn cache_bytes(&self) -> u64 {
        let size = self.target.arena_cache_size.unwrap_or(u64::MAX).min(i32::MAX as u64);
        if self.target.has_dedicated_sram() { size } else { 0 }
    }

    fn place(&self, groups: Vec<Group>, layouts: &Layouts, cache_bytes: u64) -> Fit {
        Fit { memory: MemoryPlan::new(self.model, &groups, layouts.clone(), cache_bytes), groups }
    }
}
