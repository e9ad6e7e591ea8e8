//! The back end's entry point: which of a model's schedules a goal and a limit select.

mod assembly;
mod ladder;
mod least;
mod rungs;
#[cfg(test)]
pub(super) mod tests;
mod unlimited;

use assembly::assemble;
pub use ladder::CurvePoint;
use ladder::{Choice, Ladder};
use rungs::{LARGEST, Sizes};

use super::binary::Binary;
use super::cache::Cache;
use super::error::BackendError;
use super::host::Host;
use super::program::Program;
use super::schedule::workload::Workload;
use super::schedule::{Ceiling, Fit, Fitter, Flow, Forecasts, Layouts, Style};
use super::target::{Optimise, Target};

/// Schedules that the goal does not ask for are tried only for a program of up to this many
/// operations. A longer one would take seconds.
const LONGEST_SEARCHED: usize = 256;
/// The factor by which an estimate and the cycle model may differ for no deeper reason.
const SUSPICIOUS: f64 = 1.15;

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
        let flow = Flow::of(&whole)?;
        let (limit, usual) = (self.limit().unwrap_or(LARGEST), self.usual(&whole, self.limit())?);
        match usual {
            Some(usual) if self.limit().is_none() && !self.target.has_dedicated_sram() => {
                self.unlimited(&whole, &flow, usual)
            }
            _ => self.within(&whole, &flow, usual, limit),
        }
    }

    /// The best of the ladder and the `usual` binary.
    fn within(
        &self,
        whole: &Fit<'_>,
        flow: &Flow,
        usual: Option<Binary>,
        limit: u64,
    ) -> Result<(Style, Binary), BackendError> {
        let usual = usual.map(|binary| Choice::new(Style::Quick, binary, self.target));
        let sizes = self.sizes(whole, flow, usual.as_ref());
        self.with_ladder(whole, sizes, |ladder| {
            let choice = match self.target.may_take_all_sram() {
                true => ladder.choose_quickly(limit, usual)?,
                false => ladder.choose(limit, usual)?,
            };
            choice.and_then(|choice| choice.built).ok_or_else(|| ladder.overflow(limit))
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
        let (workload, layouts) = self.lean()?;
        climb(&mut Ladder::of_arena(quick(), Fitter::new(&workload, &layouts, &self.host), sizes)?)
    }

    /// In shared memory, the least fit of these is the ladder's lowest rung.
    fn lean(&self) -> Result<(Workload<'a>, Layouts), BackendError> {
        let workload = self.workload(Style::Lean)?;
        let layouts = Layouts::smallest(&workload);
        Ok((workload, layouts))
    }
}
