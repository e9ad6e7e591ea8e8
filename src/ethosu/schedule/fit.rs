//! Chooses the layouts and cascades that meet the target's goal and limit.

use super::Group;
use super::grouping::Grouping;
use super::memory::{Layouts, MemoryPlan};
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
        let limit = target.arena_limit().unwrap_or(u64::MAX);
        let (fastest, smallest) = (Layouts::fastest(model), Layouts::smallest(model));
        if target.optimise == Optimise::Performance {
            let groups = (0..model.tasks.len()).map(|task| Group::whole(model, task)).collect();
            let whole = Self::place(model, target, groups, &fastest);
            if whole.arena_bytes() <= limit {
                return Ok(whole);
            }
            let mut fits = Vec::new();
            for layouts in
                [&fastest, &smallest].into_iter().take(if fastest == smallest { 1 } else { 2 })
            {
                fits.extend(Self::within(model, target, layouts, limit, host)?);
            }
            if let Some((fit, _)) = fits.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)) {
                return Ok(fit);
            }
        }
        let mut grouping = Grouping::new(model, target, &smallest, host);
        let lowest = grouping.quickest(grouping.lowest_peak(), host)?;
        let fit =
            Self::place(model, target, lowest.expect("the lowest peak is reachable").0, &smallest);
        match fit.arena_bytes() <= limit {
            true => Ok(fit),
            false => Err(BackendError::DoesNotFit(fit.memory.overflow(model, limit))),
        }
    }

    /// The quickest fit that was found under `limit`, with its cycles.
    fn within(
        model: &Model<'_>,
        target: &Target,
        layouts: &Layouts,
        limit: u64,
        host: &dyn Host,
    ) -> Result<Option<(Self, f64)>, BackendError> {
        let mut grouping = Grouping::new(model, target, layouts, host);
        let mut aim = limit;
        for _ in 0..=RETRIES {
            let Some((groups, cycles)) = grouping.quickest(aim, host)? else { break };
            let fit = Self::place(model, target, groups, layouts);
            if fit.arena_bytes() <= limit {
                return Ok(Some((fit, cycles)));
            }
            aim = aim.saturating_sub((fit.arena_bytes() - limit).max(limit / 64));
        }
        Ok(None)
    }

    fn place(model: &Model<'_>, target: &Target, groups: Vec<Group>, layouts: &Layouts) -> Self {
        let cache = target.arena_cache_size.unwrap_or(i32::MAX as u64);
        let cache =
            if target.has_dedicated_sram() { cache - cache / CACHE_SHARE_FOR_WEIGHTS } else { 0 };
        Self { memory: MemoryPlan::new(model, &groups, layouts.clone(), cache), groups }
    }

    fn arena_bytes(&self) -> u64 {
        self.memory.bytes(Region::Arena)
    }
}
