//! What `Performance` takes if the user sets no limit. One schedule is built where that will do.

use super::assembly::{assemble, sram_bytes};
use super::ladder::{self, CurvePoint, Ladder};
use super::{LONGEST_SEARCHED, Programs, Search};
use crate::ethosu::binary::Binary;
use crate::ethosu::error::BackendError;
use crate::ethosu::schedule::{Ceiling, Fit, Fitter, Flow, Style};

/// Smaller schedules are searched only if whole feature maps and double buffers take this many
/// times as long as could be hoped for in their memory.
const SUSPICIOUS: f64 = 1.15;
/// In a program of up to this many operations, one lean form can outweigh all else, so that the
/// least arena is also the quickest.
const SHORT: usize = 48;

impl<P: Programs> Search<'_, P> {
    /// The `usual` binary, unless a smaller one is quicker.
    pub(super) fn unlimited_in_arena(
        &self,
        whole: &Fit<'_>,
        flow: &Flow,
        usual: Binary,
    ) -> Result<(Style, Binary), BackendError> {
        let (length, share) = (whole.workload.tasks.len(), ladder::compression(&usual, flow));
        let bytes = usual.arena_bytes.into();
        let fair = SUSPICIOUS * flow.cycles(bytes, share);
        // The scheduler's own estimate is at hand, so the cycle model is asked second.
        let estimate: u64 = usual.nodes.values().map(|node| node.cycles).sum();
        if length <= LONGEST_SEARCHED
            && estimate as f64 > fair
            && CurvePoint::of(&usual, self.target).cycles as f64 > fair
        {
            return self.within(whole, flow, Some(usual), bytes);
        }
        let least = if length <= SHORT { self.least_if_quicker(&usual, share)? } else { None };
        Ok(least.map_or((Style::Quick, usual), |least| (Style::Lean, least)))
    }

    /// The `usual` binary if it fits a dedicated SRAM of `size`, else the highest rung that does.
    pub(super) fn unlimited_in_cache(
        &self,
        whole: &Fit<'_>,
        flow: &Flow,
        usual: Option<Binary>,
        size: u64,
    ) -> Result<(Style, Binary), BackendError> {
        if let Some(usual) = usual.filter(|usual| sram_bytes(usual, self.target) <= size) {
            return Ok((Style::Quick, usual));
        }
        let quick = Fitter::new(whole.workload, &whole.memory.layouts, &self.host);
        Ladder::of_cache(quick, self.sizes(whole, flow, None)).highest_within(size)
    }

    /// The least arena, if it is both smaller and quicker than `usual`, whose weights take this
    /// `share` of their upper estimate.
    fn least_if_quicker(&self, usual: &Binary, share: f64) -> Result<Option<Binary>, BackendError> {
        let (rival, (workload, layouts)) = (CurvePoint::of(usual, self.target), self.lean()?);
        let fit = Fitter::new(&workload, &layouts, &self.host).least(0)?;
        let bytes = fit.arena_bytes();
        if bytes >= rival.sram_bytes
            || Flow::of(&fit)?.fewest_cycles(bytes, share) > SUSPICIOUS * rival.cycles as f64
        {
            return Ok(None);
        }
        let least = assemble(&fit, Ceiling::Exactly(bytes), &self.host)?;
        Ok(Some(least).filter(|least| CurvePoint::of(least, self.target).cycles < rival.cycles))
    }
}
