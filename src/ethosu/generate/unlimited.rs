//! What `Performance` takes of shared memory if there is no limit. One schedule usually does.

use super::assembly::assemble;
use super::ladder::{self, CurvePoint};
use super::{LONGEST_SEARCHED, Programs, SUSPICIOUS, Search};
use crate::ethosu::binary::Binary;
use crate::ethosu::error::BackendError;
use crate::ethosu::schedule::{Ceiling, Fit, Fitter, Flow, Style};

/// In a program of up to this many operations, one lean form can outweigh all else, so that the
/// least arena is also the quickest.
const SHORT: usize = 48;

impl<P: Programs> Search<'_, P> {
    /// The `usual` binary, unless a smaller one is quicker. Those are searched only if it is far from
    /// what could be hoped for in its memory.
    pub(super) fn unlimited(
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
