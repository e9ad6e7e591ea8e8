//! Cascades and addresses for the feature maps: whole, in the least memory, or within a size.

use std::cell::OnceCell;

use super::Group;
use super::candidates::Candidates;
use super::flow::Flow;
use super::grouping::{Bounds, Grouping};
use super::layout::Layouts;
use super::memory::{Home, MemoryPlan};
use super::slicing::PlacedTask;
use super::workload::Workload;
use crate::ethosu::binary::Region;
use crate::ethosu::error::BackendError;
use crate::ethosu::host::Host;

/// Feature maps leave one part in this many of a dedicated SRAM free for weights.
const CACHE_SHARE_FOR_WEIGHTS: u64 = 8;
/// Packing can need more than the bytes alive. The search then aims lower, this many times.
const RETRIES: usize = 4;
/// A retry moves its aim by one part in this many. The first steps double with each retry.
const FIRST_STEP_DOWN: u64 = 128;
const LONGEST_STEP_DOWN: u64 = 16;
/// The searches for the least arena, until one packs within the limit of the next. Each has a limit
/// in 64ths above the lowest peak, and an aim in eighths of that limit.
const LEAST_SEARCHES: [(u64, u64); 8] =
    [(0, 8), (0, 7), (0, 5), (0, 0), (1, 8), (1, 6), (3, 8), (7, 8)];

pub struct Fit<'a> {
    pub workload: &'a Workload<'a>,
    pub groups: Vec<Group>,
    pub memory: MemoryPlan,
}

impl<'a> Fit<'a> {
    /// By task; `None` on the CPU.
    pub fn placed(&self) -> Vec<Option<PlacedTask<'a>>> {
        let Workload { target, forecasts, tasks, .. } = self.workload;
        let members =
            self.groups.iter().flat_map(|group| group.tasks.clone().map(move |task| (group, task)));
        let place = |(group, task): (&Group, usize)| {
            let (chain, rows) = (tasks[task].chain.as_ref()?, group.tallest_stripe(task));
            Some(PlacedTask::new(target, forecasts, chain, rows, |id| {
                self.memory.access(target, id)
            }))
        };
        members.map(place).collect()
    }

    pub fn arena_bytes(&self) -> u64 {
        self.memory.bytes(Region::Arena)
    }

    /// What the feature maps take of the memory that a limit applies to.
    pub fn sram_bytes(&self) -> u64 {
        self.memory.bytes(self.workload.target.sram_of(Region::Arena, Region::FastScratch))
    }

    /// Whether the arena has something that only the NPU sees.
    pub fn spills(&self) -> bool {
        let is_private =
            |home: &Home| !home.buffers.iter().any(|id| self.workload.usages[id.0].public);
        self.memory.homes_in(Region::Arena).any(is_private)
    }

    /// Of at least one, in `ceiling` bytes of fast memory.
    pub fn quickest(mut fits: Vec<Self>, ceiling: u64) -> Result<Self, BackendError> {
        let estimate = |fit| Flow::of(fit).map(|flow| flow.cycles(ceiling, 1.0));
        let cycles = fits.iter().map(estimate).collect::<Result<Vec<_>, _>>()?;
        let best = (0..fits.len()).min_by(|&a, &b| cycles[a].total_cmp(&cycles[b]));
        Ok(fits.swap_remove(best.expect("there is a fit")))
    }
}

/// Makes the fits of one workload in one set of layouts. Each depends only on the size asked for.
pub struct Fitter<'a> {
    pub workload: &'a Workload<'a>,
    pub layouts: &'a Layouts,
    pub host: &'a Host<'a>,
    /// For the arena and for the dedicated SRAM.
    groupings: [OnceCell<Grouping<'a>>; 2],
}

impl<'a> Fitter<'a> {
    pub fn new(workload: &'a Workload<'a>, layouts: &'a Layouts, host: &'a Host<'a>) -> Self {
        Self { workload, layouts, host, groupings: Default::default() }
    }

    /// The dedicated SRAM in which feature maps may take `bytes`.
    pub fn cache_for(bytes: u64) -> u64 {
        bytes + bytes.div_ceil(CACHE_SHARE_FOR_WEIGHTS - 1)
    }

    /// No cascades. `cache_bytes` is the room for feature maps in a dedicated SRAM.
    pub fn whole(&self, cache_bytes: u64) -> Fit<'a> {
        let tasks = 0..self.workload.tasks.len();
        self.place(tasks.map(|task| Group::whole(self.workload, task)).collect(), cache_bytes)
    }

    /// The quickest that was found in an arena of `limit`, and its cycles, if those are `below` so many.
    pub fn within(&self, limit: u64, below: f64) -> Result<Option<(Fit<'a>, f64)>, BackendError> {
        let mut aim = limit;
        for retry in 0..=RETRIES {
            let found = self.grouping(Region::Arena).quickest(Bounds::at(aim), below, self.host)?;
            let Some((groups, cycles)) = found else { break };
            let fit = self.place(groups, 0);
            if fit.arena_bytes() <= limit {
                return Ok(Some((fit, cycles)));
            }
            let excess = (fit.arena_bytes() - limit).min(limit / LONGEST_STEP_DOWN);
            aim = aim.saturating_sub(excess.max((limit / FIRST_STEP_DOWN) << retry));
        }
        Ok(None)
    }

    /// The one with the smallest arena, beside a dedicated SRAM of `cache_bytes`.
    pub fn least(&self, cache_bytes: u64) -> Result<Fit<'a>, BackendError> {
        let grouping = self.grouping(Region::Arena);
        let (mut best, lowest) =
            (self.whole(cache_bytes), grouping.candidates.lowest_peak(self.host));
        for (index, (above, eighths)) in LEAST_SEARCHES.into_iter().enumerate() {
            let limit = lowest + lowest * above / 64;
            // With a dedicated SRAM, the arena takes less than is alive.
            if best.arena_bytes() <= limit && (index > 0 || cache_bytes == 0) {
                break;
            }
            let bounds = Bounds { aim: limit * eighths / 8, ..Bounds::at(limit) };
            if let Some((groups, _)) = grouping.quickest(bounds, f64::INFINITY, self.host)? {
                best =
                    std::cmp::min_by_key(best, self.place(groups, cache_bytes), Fit::arena_bytes);
            }
        }
        Ok(best)
    }

    /// For a dedicated SRAM of `cache_bytes`: whole feature maps, and if those do not fit it,
    /// cascades that do. Where they `may_spill`, the maps stay in the arena if that is quicker.
    pub fn cached(&self, cache_bytes: u64, may_spill: bool) -> Result<Vec<Fit<'a>>, BackendError> {
        let for_maps = cache_bytes - cache_bytes / CACHE_SHARE_FOR_WEIGHTS;
        let mut fits = vec![self.whole(for_maps)];
        if cache_bytes > 0 && fits[0].spills() {
            // Few weights, or none, can do without their share.
            fits.push(self.whole(cache_bytes));
            let grouping = self.grouping(Region::FastScratch);
            let aim = if may_spill {
                for_maps
            } else {
                for_maps.max(grouping.candidates.lowest_peak(self.host))
            };
            let found = grouping.quickest(
                Bounds { may_spill, ..Bounds::at(aim) },
                f64::INFINITY,
                self.host,
            )?;
            fits.extend(found.map(|(groups, _)| self.place(groups, cache_bytes)));
        }
        Ok(fits)
    }

    fn grouping(&self, region: Region) -> &Grouping<'a> {
        let cell = &self.groupings[usize::from(region == Region::FastScratch)];
        cell.get_or_init(|| Grouping::new(Candidates::new(self.workload, self.layouts, region)))
    }

    fn place(&self, mut groups: Vec<Group>, cache_bytes: u64) -> Fit<'a> {
        let memory = MemoryPlan::new(self.workload, &groups, self.layouts.clone(), cache_bytes);
        groups.iter_mut().for_each(|group| group.settle(self.workload, &memory));
        Fit { workload: self.workload, groups, memory }
    }
}
