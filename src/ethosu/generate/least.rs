//! What `Size` takes.

use super::assembly::{assemble, sram_bytes};
use super::ladder::CurvePoint;
use super::rungs::LARGEST;
use super::{LONGEST_SEARCHED, Programs, Search};
use crate::ethosu::binary::Binary;
use crate::ethosu::error::BackendError;
use crate::ethosu::schedule::workload::Workload;
use crate::ethosu::schedule::{Ceiling, Fit, Fitter, Layouts, Style};

impl<P: Programs> Search<'_, P> {
    /// The lean program's least arena, unless the usual schedule needs no more and is quicker.
    pub(super) fn smallest(&self) -> Result<(Style, Binary), BackendError> {
        let (workload, layouts) = self.lean()?;
        let lean = match self.target.has_dedicated_sram() {
            true => self.least_beside_cache(&workload, &layouts)?,
            false => self.least_arena(&Fitter::new(&workload, &layouts, &self.host))?,
        };
        if lean.nodes.len() > LONGEST_SEARCHED {
            return Ok((Style::Lean, lean));
        }
        let workload = self.workload(Style::Quick)?;
        let layouts = Layouts::fastest(&workload);
        let room = self.target.sram_of(lean.arena_bytes.into(), self.limit().unwrap_or(LARGEST));
        let usual = self.usual(&self.whole(&workload, &layouts), Some(room))?;
        let usual = usual.filter(|usual| sram_bytes(usual, self.target) <= room);
        let rank =
            |binary: &Binary| (binary.arena_bytes, CurvePoint::of(binary, self.target).cycles);
        Ok(match usual {
            Some(usual) if rank(&usual) < rank(&lean) => (Style::Quick, usual),
            _ => (Style::Lean, lean),
        })
    }

    fn least_arena(&self, lean: &Fitter<'_>) -> Result<Binary, BackendError> {
        let (fit, limit) = (lean.least(0)?, self.limit().unwrap_or(u64::MAX));
        match fit.arena_bytes() {
            bytes if bytes <= limit => assemble(&fit, Ceiling::Exactly(bytes), &self.host),
            _ => Err(BackendError::DoesNotFit(fit.memory.overflow(fit.workload, limit))),
        }
    }

    fn least_beside_cache(
        &self,
        workload: &Workload<'_>,
        smallest: &Layouts,
    ) -> Result<Binary, BackendError> {
        let cache_bytes = self.limit().unwrap_or(LARGEST).min(LARGEST);
        let fastest = Layouts::fastest(workload);
        let [padded, lean] =
            [&fastest, smallest].map(|layouts| Fitter::new(workload, layouts, &self.host));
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
