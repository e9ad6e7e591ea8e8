//! Chooses the layouts and cascades that meet the target's goal and limit.

use super::Group;
use super::grouping::Grouping;
use super::layout::Layouts;
use super::memory::{Home, MemoryPlan};
use super::slicing::PlacedTask;
use super::workload::Workload;
use crate::ethosu::binary::Region;
use crate::ethosu::error::BackendError;
use crate::ethosu::host::Host;
use crate::ethosu::target::{Optimise, Target};

/// Feature maps leave one part in this many of a dedicated SRAM free for weights.
const CACHE_SHARE_FOR_WEIGHTS: u64 = 8;
/// Packing can need more than the bytes alive. The search then aims lower, this many times.
const RETRIES: usize = 4;
/// A retry moves its aim by one part in this many. The first steps double with each retry.
const FIRST_STEP_DOWN: u64 = 128;
const LONGEST_STEP_DOWN: u64 = 16;
const FIRST_STEP_UP: u64 = 64;
/// The arenas that `Size` tries, in percent above the least possible.
const SIZE_SLACK: [u64; 4] = [0, 5, 10, 20];
/// `Size` takes a larger arena only if each percent of memory saves this many percent of the cycles.
const SIZE_EXCHANGE: i32 = 4;

pub struct Fit {
    pub groups: Vec<Group>,
    pub memory: MemoryPlan,
    /// The size in bytes up to which staged weights may grow the fast memory.
    pub ceiling: Option<u64>,
}

impl Fit {
    pub fn new(
        workload: &Workload<'_>,
        target: &Target,
        host: &Host<'_>,
    ) -> Result<Self, BackendError> {
        let search =
            Search { workload, target, host, limit: target.arena_limit().unwrap_or(u64::MAX) };
        let quick = search.quickest()?;
        // If every hidden feature map is in the NPU's own SRAM, the arena cannot shrink.
        let is_smallest = target.has_dedicated_sram() && !quick.spills(workload);
        let mut fit = match target.optimise {
            _ if is_smallest => quick,
            Optimise::Performance if search.has_room_to_spare(&quick) => quick,
            Optimise::Performance => search.within_limit(quick)?,
            Optimise::Size => search.small(quick)?,
        };
        fit.ceiling = match (target.has_dedicated_sram(), target.optimise) {
            (true, _) => target.arena_cache_size,
            (false, Optimise::Performance) => target.arena_limit(),
            (false, Optimise::Size) => Some(fit.ceiling.unwrap_or(fit.arena_bytes())),
        };
        match fit.arena_bytes() <= search.limit {
            true => Ok(fit),
            false => Err(BackendError::DoesNotFit(fit.memory.overflow(workload, search.limit))),
        }
    }

    /// By task; `None` on the CPU.
    pub fn placed<'a>(
        &self,
        workload: &'a Workload<'_>,
        target: &'a Target,
    ) -> Vec<Option<PlacedTask<'a>>> {
        let tasks =
            self.groups.iter().flat_map(|group| group.tasks.clone().map(move |task| (group, task)));
        let place = |(group, task): (&Group, usize)| {
            let chain = workload.tasks[task].chain.as_ref()?;
            Some(PlacedTask::new(
                target,
                &workload.forecasts,
                chain,
                group.tallest_stripe(task),
                |id| self.memory.access(target, id),
            ))
        };
        tasks.map(place).collect()
    }

    fn arena_bytes(&self) -> u64 {
        self.memory.bytes(Region::Arena)
    }

    /// Whether the arena has something that only the NPU sees.
    fn spills(&self, workload: &Workload<'_>) -> bool {
        let is_private = |home: &Home| !home.buffers.iter().any(|id| workload.usages[id.0].public);
        self.memory.homes_in(Region::Arena).any(is_private)
    }
}

struct Search<'a> {
    workload: &'a Workload<'a>,
    target: &'a Target,
    host: &'a Host<'a>,
    /// The arena's limit, in bytes.
    limit: u64,
}

impl Search<'_> {
    /// Whole feature maps, unless cascades that stay in a dedicated SRAM are quicker.
    fn quickest(&self) -> Result<Fit, BackendError> {
        let (workload, layouts) = (self.workload, Layouts::fastest(self.workload));
        let cache = self.cache_bytes();
        let for_maps = cache - cache / CACHE_SHARE_FOR_WEIGHTS;
        let whole = self.place(
            (0..workload.tasks.len()).map(|task| Group::whole(workload, task)).collect(),
            &layouts,
            for_maps,
        );
        if cache == 0 || !whole.spills(workload) {
            return Ok(whole);
        }
        let mut grouping =
            Grouping::new(workload, self.target, &layouts, Region::FastScratch, self.host);
        let aim = for_maps.max(grouping.lowest_peak());
        let (groups, _) = grouping.quickest(aim, self.host)?.expect("the lowest peak is reachable");
        let cascaded = self.place(groups, &layouts, cache);
        let cycles = |fit: &Fit| -> Result<f64, BackendError> {
            fit.placed(workload, self.target)
                .iter()
                .flatten()
                .map(|placed| placed.total_cycles(true))
                .sum()
        };
        let size_first =
            self.target.optimise == Optimise::Size && cascaded.arena_bytes() < whole.arena_bytes();
        Ok(if size_first || cycles(&cascaded)? < cycles(&whole)? { cascaded } else { whole })
    }

    /// Whether the limit holds `fit` and any double buffer beside it.
    fn has_room_to_spare(&self, fit: &Fit) -> bool {
        let placed = fit.placed(self.workload, self.target).into_iter().flatten();
        let weights = placed.map(|placed| placed.stream_bytes()).max().unwrap_or(0);
        fit.arena_bytes() + if self.target.has_dedicated_sram() { 0 } else { weights } <= self.limit
    }

    /// The quickest fit under the arena's limit, or failing that the smallest.
    fn within_limit(&self, quick: Fit) -> Result<Fit, BackendError> {
        let mut choices = vec![Layouts::fastest(self.workload), Layouts::smallest(self.workload)];
        choices.dedup();
        let (mut fits, mut smallest) = (Vec::new(), None);
        for layouts in &choices {
            let grouping = smallest.insert(self.grouping(layouts));
            fits.extend(self.under(self.limit, grouping, layouts)?);
        }
        match (fits.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)), smallest) {
            (Some((fit, _)), _) => Ok(fit),
            (None, Some(mut grouping)) if quick.arena_bytes() > self.limit => {
                Ok(self.least(&mut grouping, &choices[choices.len() - 1], quick)?.0)
            }
            _ => Ok(quick),
        }
    }

    /// The least arena, or a little more where that is much quicker.
    fn small(&self, quick: Fit) -> Result<Fit, BackendError> {
        let layouts = Layouts::smallest(self.workload);
        let mut grouping = self.grouping(&layouts);
        let (mut best, cycles) = self.least(&mut grouping, &layouts, quick)?;
        let price = |bytes: u64, cycles: f64| {
            (0..SIZE_EXCHANGE).fold(cycles, |price, _| price * bytes as f64)
        };
        let (least, most) = (best.arena_bytes(), grouping.whole_peak().min(self.limit));
        let mut lowest = price(least, cycles);
        let mut limits = SIZE_SLACK.map(|slack| (least + least * slack / 100).min(most)).to_vec();
        limits.dedup();
        for limit in limits.into_iter().filter(|&limit| limit >= least) {
            if let Some((fit, cycles)) = self.under(limit, &mut grouping, &layouts)?
                && price(limit, cycles) < lowest
            {
                (best, lowest) = (Fit { ceiling: Some(limit), ..fit }, price(limit, cycles));
            }
        }
        Ok(best)
    }

    fn grouping<'a>(&'a self, layouts: &'a Layouts) -> Grouping<'a> {
        Grouping::new(self.workload, self.target, layouts, Region::Arena, self.host)
    }

    /// The quickest fit that was found within `limit`, and its cycles.
    fn under(
        &self,
        limit: u64,
        grouping: &mut Grouping<'_>,
        layouts: &Layouts,
    ) -> Result<Option<(Fit, f64)>, BackendError> {
        let mut aim = limit;
        for retry in 0..=RETRIES {
            let Some((groups, cycles)) = grouping.quickest(aim, self.host)? else { break };
            let fit = self.place(groups, layouts, self.cache_bytes());
            if fit.arena_bytes() <= limit {
                return Ok(Some((fit, cycles)));
            }
            let excess = (fit.arena_bytes() - limit).min(limit / LONGEST_STEP_DOWN);
            aim = aim.saturating_sub(excess.max((limit / FIRST_STEP_DOWN) << retry));
        }
        Ok(None)
    }

    /// The fit with the smallest arena and its cycles, or `quick` if that is smaller.
    fn least(
        &self,
        grouping: &mut Grouping<'_>,
        layouts: &Layouts,
        quick: Fit,
    ) -> Result<(Fit, f64), BackendError> {
        let (mut best, mut aim) = ((quick, f64::INFINITY), grouping.lowest_peak());
        // Where packing misses the lowest peak, a higher one may pack better.
        for retry in 0..=RETRIES {
            let (groups, cycles) =
                grouping.quickest(aim, self.host)?.expect("the lowest peak is reachable");
            let fit = self.place(groups, layouts, self.cache_bytes());
            if (fit.arena_bytes(), cycles) < (best.0.arena_bytes(), best.1) {
                best = (fit, cycles);
            }
            aim += (aim / FIRST_STEP_UP + 1) << retry;
            if aim >= best.0.arena_bytes() {
                break;
            }
        }
        Ok(best)
    }

    /// The size of the dedicated SRAM, or 0 without one.
    fn cache_bytes(&self) -> u64 {
        let size = self.target.arena_cache_size.unwrap_or(u64::MAX).min(i32::MAX as u64);
        if self.target.has_dedicated_sram() { size } else { 0 }
    }

    fn place(&self, mut groups: Vec<Group>, layouts: &Layouts, cache_bytes: u64) -> Fit {
        let memory = MemoryPlan::new(self.workload, &groups, layouts.clone(), cache_bytes);
        groups.iter_mut().for_each(|group| group.settle(self.workload, &memory));
        Fit { groups, memory, ceiling: None }
    }
}
