//! The schedules that a limit on SRAM chooses from.
//!
//! Each rung is a size, with one schedule that takes at most that and more than the rung below.
//! Neither depends on the limit, which only picks the quickest that fits, by the simulator's cycle
//! model. So more SRAM is not slower, and a size that was reached is reached again under that limit.

use super::SUSPICIOUS;
use super::assembly::{assemble, sram_bytes};
use super::rungs::{LARGE_CACHE, Sizes};
use crate::ethosu::binary::Binary;
use crate::ethosu::error::BackendError;
use crate::ethosu::schedule::{Ceiling, Fit, Fitter, Flow, Style};
use crate::ethosu::target::Target;

/// A rung is not built if even its hopeful estimate is this many times the best rung's cycles.
const HOPELESS: f64 = 1.01;
/// After this many such rungs in a row, the lower ones are not planned either.
const PATIENCE: usize = 2;
/// Memory beyond the usual must save time: unlimited memory, this share of it.
const PRICE_OF_MEMORY: f64 = 0.005;

/// What a build takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CurvePoint {
    /// The arena, or the used part of the NPU's own SRAM if it has one.
    pub sram_bytes: u64,
    /// By the simulator's cycle model.
    pub cycles: u64,
}

impl CurvePoint {
    pub(super) fn of(binary: &Binary, target: &Target) -> Self {
        let (memory, stalls) = (target.memory_system(), target.calibration.stalls());
        let programs =
            binary.runs.iter().filter_map(|run| avior_sim::Program::decode(&run.payload).ok());
        let cycles = programs.map(|each| avior_sim::estimate_with(&each, &memory, stalls).cycles);
        Self { sram_bytes: sram_bytes(binary, target), cycles: cycles.fold(0, u64::saturating_add) }
    }
}

/// A schedule that a limit could select.
pub struct Choice {
    pub point: CurvePoint,
    /// `None` if an earlier question has built it.
    pub built: Option<(Style, Binary)>,
}

impl Choice {
    pub fn new(style: Style, binary: Binary, target: &Target) -> Self {
        Self { point: CurvePoint::of(&binary, target), built: Some((style, binary)) }
    }
}

pub struct Ladder<'a> {
    quick: Fitter<'a>,
    /// `None` with a dedicated SRAM.
    lean: Option<Fitter<'a>>,
    /// The lean fitter can find what the quick one cannot, also where both fit.
    styles_differ: bool,
    /// By rising size.
    rungs: Vec<Rung<'a>>,
    /// Memory up to this many bytes costs nothing.
    usual_bytes: u64,
    /// What real weights take of their upper estimate, once that is known.
    compression: Option<f64>,
}

#[derive(Default)]
struct Rung<'a> {
    bytes: u64,
    /// Once it is planned, the fit if there is one.
    plan: Option<Option<(Fit<'a>, Flow)>>,
    /// Once it is built.
    point: Option<CurvePoint>,
}

impl Rung<'_> {
    fn all(sizes: Vec<u64>) -> Vec<Self> {
        sizes.into_iter().map(|bytes| Self { bytes, ..Self::default() }).collect()
    }
}

impl<'a> Ladder<'a> {
    /// From the least arena up.
    pub fn of_arena(
        quick: Fitter<'a>,
        lean: Fitter<'a>,
        sizes: Sizes,
    ) -> Result<Self, BackendError> {
        let lowest = lean.least(0)?;
        let (least, flow) = (lowest.arena_bytes(), Flow::of(&lowest)?);
        let stripes: usize = lowest.groups.iter().map(|group| group.stripes.len()).sum();
        let mut rungs = Rung::all(sizes.of_arena(least, flow.cycles(least, 1.0), stripes));
        rungs[0].plan = Some(Some((lowest, flow)));
        let programs = [&quick, &lean].map(|fitter| fitter.workload.program);
        let styles_differ = quick.layouts != lean.layouts || programs[0].steps != programs[1].steps;
        Ok(Self {
            quick,
            lean: Some(lean),
            styles_differ,
            rungs,
            usual_bytes: sizes.usual,
            compression: None,
        })
    }

    /// From no dedicated SRAM up.
    pub fn of_cache(quick: Fitter<'a>, sizes: Sizes) -> Self {
        let rungs = Rung::all(sizes.of_cache());
        Self {
            quick,
            lean: None,
            styles_differ: false,
            rungs,
            usual_bytes: sizes.usual,
            compression: None,
        }
    }

    /// Why no rung is within `limit`.
    pub fn overflow(&self, limit: u64) -> BackendError {
        let (fit, _) = self.rungs[0].plan.iter().flatten().next().expect("the lowest has a fit");
        let mut overflow = fit.memory.overflow(fit.workload, limit);
        overflow.needed = overflow.needed.min(self.usual_bytes);
        BackendError::DoesNotFit(overflow)
    }

    /// What each limit up to `most` selects of the rungs and a `rival`, by rising size.
    pub fn curve(
        &mut self,
        most: u64,
        rival: Option<CurvePoint>,
    ) -> Result<Vec<CurvePoint>, BackendError> {
        let (mut points, mut limit) = (Vec::new(), Some(most));
        while let Some(bytes) = limit
            && let Some(Choice { point, .. }) =
                self.choose(bytes, rival.map(|point| Choice { point, built: None }))?
        {
            // A point is drawn at its own size, so it is that size which must select it.
            points.extend(Some(point).filter(|point| point.sram_bytes == bytes));
            limit = if point.sram_bytes == bytes {
                bytes.checked_sub(1)
            } else {
                Some(point.sram_bytes)
            };
        }
        points.reverse();
        points.dedup_by(|next, kept| next.cycles >= kept.cycles);
        Ok(points)
    }

    /// The best of the rungs and a `rival` within `limit`. The search goes down from the first rung
    /// that is not below the limit, whose schedule may yet be.
    pub fn choose(
        &mut self,
        limit: u64,
        rival: Option<Choice>,
    ) -> Result<Option<Choice>, BackendError> {
        let highest =
            self.rungs.partition_point(|rung| rung.bytes < limit).min(self.rungs.len() - 1);
        let mut best = rival.filter(|rival| rival.point.sram_bytes <= limit);
        // The least ratio of real to estimated cycles, once a rung is built.
        let (mut ratio, mut misses) = (None::<f64>, 0);
        for index in (0..=highest).rev() {
            if self.rungs[index].plan.is_none() {
                self.rungs[index].plan = Some(self.plan(self.rungs[index].bytes)?);
            }
            let Rung { bytes, plan: Some(Some((fit, flow))), point } = &self.rungs[index] else {
                continue;
            };
            let hope = ratio
                .zip(self.compression)
                .map(|(ratio, share)| ratio * flow.fewest_cycles(*bytes, share));
            let is_hopeless = hope
                .zip(best.as_ref())
                .is_some_and(|(hope, best)| hope > self.price(best.point) * HOPELESS);
            misses = if is_hopeless { misses + 1 } else { 0 };
            if misses == PATIENCE {
                break;
            } else if is_hopeless || fit.sram_bytes() > limit {
                continue;
            }
            let choice = match *point {
                Some(point) => Choice { point, built: None },
                None => self.build(fit, *bytes)?,
            };
            if let Some((_, binary)) = &choice.built {
                self.compression.get_or_insert(compression(binary, flow));
            }
            let (point, estimate) =
                (choice.point, flow.fewest_cycles(*bytes, self.compression.unwrap_or(1.0)));
            ratio = Some(ratio.unwrap_or(1.0).min(point.cycles as f64 / estimate));
            self.rungs[index].point = Some(point);
            let key = |point: CurvePoint| (self.price(point), point.sram_bytes);
            if self.is_own(index, point.sram_bytes)
                && point.sram_bytes <= limit
                && best.as_ref().is_none_or(|best| key(point) < key(best.point))
            {
                best = Some(choice);
            }
        }
        Ok(best)
    }

    /// As [`Self::choose`], for a dedicated SRAM of `size`. The `usual` binary, or in a large SRAM the
    /// highest rung, is nearly always the best, so the others are built only if using no SRAM beats it.
    pub fn choose_quickly(
        &mut self,
        size: u64,
        usual: Option<Choice>,
    ) -> Result<Option<Choice>, BackendError> {
        let first = match usual.filter(|usual| usual.point.sram_bytes <= size) {
            None if size >= LARGE_CACHE => self.highest_within(size)?,
            usual => usual,
        };
        match first {
            Some(first) if !self.is_beaten_by_lowest(&first)? => Ok(Some(first)),
            first => self.choose(size, first),
        }
    }

    fn highest_within(&self, size: u64) -> Result<Option<Choice>, BackendError> {
        let rungs = self.rungs.iter().enumerate().filter(|(_, rung)| rung.bytes <= size);
        for (index, &Rung { bytes, .. }) in rungs.rev() {
            let Some((fit, _)) = self.plan(bytes)? else { continue };
            let choice = self.build(&fit, bytes)?;
            if self.is_own(index, choice.point.sram_bytes) {
                return Ok(Some(choice));
            }
        }
        Ok(None)
    }

    fn is_beaten_by_lowest(&self, rival: &Choice) -> Result<bool, BackendError> {
        let (bytes, cycles) = (self.rungs[0].bytes, rival.point.cycles);
        let (Some((fit, flow)), Some((_, binary))) = (self.plan(bytes)?, &rival.built) else {
            return Ok(false);
        };
        let hope = flow.fewest_cycles(bytes, compression(binary, &flow));
        Ok(hope <= cycles as f64 * SUSPICIOUS && self.build(&fit, bytes)?.point.cycles < cycles)
    }

    fn build(&self, fit: &Fit<'_>, bytes: u64) -> Result<Choice, BackendError> {
        let binary = assemble(fit, Ceiling::Exactly(bytes), self.quick.host)?;
        Ok(Choice::new(fit.workload.style, binary, fit.workload.target))
    }

    /// A schedule that would fit the rung below is left to that rung, where a limit looks for it.
    fn is_own(&self, index: usize, sram_bytes: u64) -> bool {
        index == 0 || sram_bytes > self.rungs[index - 1].bytes
    }

    /// In cycles. It never falls with the size, so a larger choice is always a quicker one.
    fn price(&self, point: CurvePoint) -> f64 {
        let unusual = point.sram_bytes.saturating_sub(self.usual_bytes) as f64
            / point.sram_bytes.max(1) as f64;
        point.cycles as f64 * (1.0 + PRICE_OF_MEMORY * unusual)
    }

    fn plan(&self, bytes: u64) -> Result<Option<(Fit<'a>, Flow)>, BackendError> {
        let fit = match &self.lean {
            None => Some(Fit::quickest(self.quick.cached(bytes, true)?, bytes)?),
            Some(lean) => {
                let mut best = self.quick.within(bytes, f64::INFINITY)?;
                if self.styles_differ || best.is_none() {
                    best = lean
                        .within(bytes, best.as_ref().map_or(f64::INFINITY, |best| best.1))?
                        .or(best);
                }
                best.map(|(fit, _)| fit)
            }
        };
        fit.map(|fit| Flow::of(&fit).map(|flow| (fit, flow))).transpose()
    }
}

/// What the weights of `binary` take of their upper estimate.
pub fn compression(binary: &Binary, flow: &Flow) -> f64 {
    let real: u64 = binary.nodes.values().map(|node| u64::from(node.weight_bytes)).sum();
    real as f64 / flow.weight_bytes.max(1) as f64
}
