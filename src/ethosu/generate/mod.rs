//! The back end's entry point: which of a model's schedules a goal and a limit select.

mod assembly;
mod ladder;
#[cfg(test)]
pub(super) mod tests;

use assembly::{assemble, sram_bytes};
pub use ladder::CurvePoint;
use ladder::{Choice, LARGEST, Ladder, Sizes};

use super::binary::Binary;
use super::cache::Cache;
use super::error::BackendError;
use super::host::Host;
use super::program::Program;
use super::schedule::workload::Workload;
use super::schedule::{Ceiling, Fit, Fitter, Flow, Forecasts, Layouts, Style};
use super::target::{Optimise, Target};

/// Without a limit, smaller schedules are searched only if whole feature maps and double buffers
/// take this many times as long as could be hoped for in their memory.
const SUSPICIOUS: f64 = 1.15;
/// Nor are they searched for a program of more operations than this, which would take seconds.
const LONGEST_SEARCHED: usize = 256;
/// In a program of up to this many operations, one lean form can outweigh all else, so that the
/// least arena is also the quickest.
const SHORT: usize = 48;

/// A model as a program of either style. Each is lowered only if it is asked for.
pub trait Programs {
    fn program(&self, style: Style) -> Result<&Program, BackendError>;
}

/// Schedules one of `programs`, compresses its weights, plans its memory and emits its commands.
///
/// The result depends on nothing but `programs` and `target`. With a `host` that caches, a second
/// call compresses only the weights that changed, which makes it cheap enough for an editor.
pub fn generate(
    programs: &impl Programs,
    target: &Target,
    host: &Host<'_>,
) -> Result<(Style, Binary), BackendError> {
    let (forecasts, spare_cache) = (Forecasts::new(target, host.memo()), Cache::default());
    let search = Search::new(programs, target, &forecasts, host, &spare_cache);
    match target.optimise {
        Optimise::Performance => search.quickest(),
        Optimise::Size => search.smallest(),
    }
}

/// What [`generate`] gives under `Performance` and any limit up to `most`, by rising SRAM.
pub fn sram_curve(
    programs: &impl Programs,
    target: &Target,
    most: u64,
    host: &Host<'_>,
) -> Result<Vec<CurvePoint>, BackendError> {
    let (forecasts, spare_cache) = (Forecasts::new(target, host.memo()), Cache::default());
    Search::new(programs, target, &forecasts, host, &spare_cache).curve(most)
}

struct Search<'a, P> {
    programs: &'a P,
    target: &'a Target,
    forecasts: &'a Forecasts<'a>,
    host: Host<'a>,
}

impl<'a, P: Programs> Search<'a, P> {
    /// Without the host's cache, `spare_cache` keeps compressed weights from one schedule to the next.
    fn new(
        programs: &'a P,
        target: &'a Target,
        forecasts: &'a Forecasts<'a>,
        host: &Host<'a>,
        spare_cache: &'a Cache,
    ) -> Self {
        let host = Host { cache: host.cache.or(Some(spare_cache)), ..*host };
        Self { programs, target, forecasts, host }
    }

    fn workload(&self, style: Style) -> Result<Workload<'a>, BackendError> {
        Workload::new(self.programs.program(style)?, style, self.target, self.forecasts)
    }

    /// In bytes of the arena, or of the dedicated SRAM if there is one.
    fn limit(&self) -> Option<u64> {
        self.target.sram_of(self.target.arena_limit(), self.target.arena_cache_size)
    }

    fn quickest(&self) -> Result<(Style, Binary), BackendError> {
        let workload = self.workload(Style::Quick)?;
        let layouts = Layouts::fastest(&workload);
        let whole = self.whole(&workload, &layouts);
        let (flow, usual) = (Flow::of(&whole)?, self.usual(&whole, self.limit())?);
        let (limit, usual) = match (self.limit(), usual) {
            (None, Some(binary)) if !self.target.has_dedicated_sram() => {
                let share = ladder::compression(&binary, &flow);
                let fair = SUSPICIOUS * flow.cycles(binary.arena_bytes.into(), share);
                // The scheduler's own estimate is at hand, so the cycle model is asked second.
                let estimate: u64 = binary.nodes.values().map(|node| node.cycles).sum();
                if workload.tasks.len() > LONGEST_SEARCHED
                    || estimate as f64 <= fair
                    || CurvePoint::of(&binary, self.target).cycles as f64 <= fair
                {
                    let is_short = workload.tasks.len() <= SHORT;
                    let lean =
                        is_short.then(|| self.least_if_quicker(&binary, share)).transpose()?;
                    return Ok(lean
                        .flatten()
                        .map_or((Style::Quick, binary), |lean| (Style::Lean, lean)));
                }
                (binary.arena_bytes.into(), Some(binary))
            }
            (limit, usual) => (limit.unwrap_or(LARGEST), usual),
        };
        let usual = usual.map(|binary| Choice::new(Style::Quick, binary, self.target));
        let sizes = self.sizes(&whole, &flow, usual.as_ref());
        self.with_ladder(&whole, sizes, |ladder| {
            let built = ladder.choose(limit, usual)?.and_then(|choice| choice.built);
            built.ok_or_else(|| ladder.overflow(limit))
        })
    }

    fn curve(&self, most: u64) -> Result<Vec<CurvePoint>, BackendError> {
        let workload = self.workload(Style::Quick)?;
        let layouts = Layouts::fastest(&workload);
        let whole = self.whole(&workload, &layouts);
        let usual =
            self.usual(&whole, None)?.map(|binary| Choice::new(Style::Quick, binary, self.target));
        let sizes = self.sizes(&whole, &Flow::of(&whole)?, usual.as_ref());
        let rival = usual.map(|choice| choice.point);
        self.with_ladder(&whole, sizes, |ladder| ladder.curve(most, rival))
    }

    /// Whole feature maps, all in the dedicated SRAM if there is one.
    fn whole<'b>(&'b self, workload: &'b Workload<'b>, layouts: &'b Layouts) -> Fit<'b> {
        Fitter::new(workload, layouts, &self.host).whole(self.target.sram_of(0, LARGEST))
    }

    /// `whole` feature maps, if those fit `limit`. In the arena, weights get double buffers; in a
    /// dedicated SRAM, as much as pays.
    fn usual(&self, whole: &Fit<'_>, limit: Option<u64>) -> Result<Option<Binary>, BackendError> {
        let ceiling = self.target.sram_of(Ceiling::DoubleBuffers, Ceiling::AtMost(LARGEST));
        let may_fit = limit.is_none_or(|limit| whole.sram_bytes() <= limit);
        may_fit.then(|| assemble(whole, ceiling, &self.host)).transpose()
    }

    fn sizes(&self, whole: &Fit<'_>, flow: &Flow, usual: Option<&Choice>) -> Sizes {
        let whole = whole.sram_bytes();
        let usual = usual.map_or(whole, |choice| choice.point.sram_bytes);
        // Feature maps never fill a dedicated SRAM.
        let maps = self.target.sram_of(whole, Fitter::cache_for(whole));
        Sizes { whole, whole_cycles: flow.cycles(whole, 1.0), usual, ample: flow.ample_bytes(maps) }
    }

    fn with_ladder<T>(
        &self,
        whole: &Fit<'_>,
        sizes: Sizes,
        climb: impl FnOnce(&mut Ladder<'_>) -> Result<T, BackendError>,
    ) -> Result<T, BackendError> {
        let quick = || Fitter::new(whole.workload, &whole.memory.layouts, &self.host);
        if self.target.has_dedicated_sram() {
            return climb(&mut Ladder::of_cache(quick(), sizes));
        }
        let workload = self.workload(Style::Lean)?;
        let layouts = Layouts::smallest(&workload);
        climb(&mut Ladder::of_arena(quick(), Fitter::new(&workload, &layouts, &self.host), sizes)?)
    }

    /// The least arena in shared memory, if it is both smaller and quicker than `usual`, whose
    /// weights take this `share` of their upper estimate.
    fn least_if_quicker(&self, usual: &Binary, share: f64) -> Result<Option<Binary>, BackendError> {
        let (workload, rival) = (self.workload(Style::Lean)?, CurvePoint::of(usual, self.target));
        let layouts = Layouts::smallest(&workload);
        let fit = Fitter::new(&workload, &layouts, &self.host).least(0)?;
        let bytes = fit.arena_bytes();
        let is_hopeless =
            Flow::of(&fit)?.fewest_cycles(bytes, share) > SUSPICIOUS * rival.cycles as f64;
        if bytes >= rival.sram_bytes || is_hopeless {
            return Ok(None);
        }
        let least = assemble(&fit, Ceiling::Exactly(bytes), &self.host)?;
        Ok(Some(least).filter(|least| CurvePoint::of(least, self.target).cycles < rival.cycles))
    }

    /// The lean program's least arena, unless the usual schedule needs no more and is quicker.
    fn smallest(&self) -> Result<(Style, Binary), BackendError> {
        let lean = self.leanest()?;
        if self.target.has_dedicated_sram() || lean.nodes.len() > LONGEST_SEARCHED {
            return Ok((Style::Lean, lean));
        }
        let workload = self.workload(Style::Quick)?;
        let layouts = Layouts::fastest(&workload);
        let usual = self.usual(&self.whole(&workload, &layouts), Some(lean.arena_bytes.into()))?;
        let rank =
            |binary: &Binary| (binary.arena_bytes, CurvePoint::of(binary, self.target).cycles);
        Ok(match usual {
            Some(usual) if rank(&usual) < rank(&lean) => (Style::Quick, usual),
            _ => (Style::Lean, lean),
        })
    }

    /// In shared memory this is the lowest rung of the ladder.
    fn leanest(&self) -> Result<Binary, BackendError> {
        let (workload, limit) = (self.workload(Style::Lean)?, self.limit().unwrap_or(u64::MAX));
        let layouts = [Layouts::fastest(&workload), Layouts::smallest(&workload)];
        let [padded, lean] =
            layouts.each_ref().map(|layouts| Fitter::new(&workload, layouts, &self.host));
        if !self.target.has_dedicated_sram() {
            let fit = lean.least(0)?;
            return match fit.arena_bytes() {
                bytes if bytes <= limit => assemble(&fit, Ceiling::Exactly(bytes), &self.host),
                _ => Err(BackendError::DoesNotFit(fit.memory.overflow(&workload, limit))),
            };
        }
        let cache_bytes = limit.min(LARGEST);
        let mut fits = padded.cached(cache_bytes, false)?;
        // If every hidden feature map is in the NPU's own SRAM, the arena cannot shrink.
        if fits.iter().all(Fit::spills) {
            fits.extend(lean.cached(cache_bytes, false)?);
            fits.push(lean.least(cache_bytes)?);
        }
        let least = fits.iter().map(Fit::arena_bytes).min();
        fits.retain(|fit| Some(fit.arena_bytes()) == least);
        assemble(&Fit::quickest(fits, cache_bytes)?, Ceiling::AtMost(cache_bytes), &self.host)
    }
}
