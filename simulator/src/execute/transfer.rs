//! DMA transfers.

use super::Machine;
use crate::memory::{Span, locate_writable};
use crate::stream::{Dma, DmaTarget, Side};
use crate::violation::{Checked, require};

impl Machine<'_> {
    pub(super) fn transfer(&mut self, dma: &Dma) -> Checked {
        let Some(repeat) = &dma.repeat else { return self.copy_run(dma, [0; 2]) };
        for outer in 0..i64::from(repeat.counts[1]) {
            for inner in 0..i64::from(repeat.counts[0]) {
                let mut counters = [inner; 2];
                if let Some((side, index)) = self.index(dma, inner, outer)? {
                    counters[side as usize] = index;
                }
                let shifts = [0, 1].map(|side| {
                    let [each, each_outer] = repeat.strides[side];
                    // Far outside any region, yet safe to add to.
                    counters[side].saturating_mul(each).clamp(-1 << 60, 1 << 60)
                        + outer * each_outer
                });
                self.copy_run(dma, shifts)?;
            }
        }
        Ok(())
    }

    /// The indexed side, if there is one, and its index for a run.
    fn index(&self, dma: &Dma, inner: i64, outer: i64) -> Checked<Option<(Side, i64)>> {
        let Some((indices, pattern)) = dma.indices().zip(dma.index_pattern()) else {
            return Ok(None);
        };
        let offset = pattern.first.offset + 4 * inner + outer * pattern.axes[1].1;
        let bytes = self.read(Span { offset, length: 4, ..pattern.first }, "the DMA's index")?;
        let (index, max) = (i64::from(i32::from_le_bytes(bytes.as_chunks().0[0])), indices.max);
        require!(
            (0..=max.into()).contains(&index),
            Overflow,
            "the DMA's index {index} is not in 0..={max}"
        );
        Ok(Some((indices.side, index)))
    }

    /// `shifts` are the bytes from the first run to this one, on each side.
    fn copy_run(&mut self, dma: &Dma, shifts: [i64; 2]) -> Checked {
        let shifted =
            |span: Span, side: Side| Span { offset: span.offset + shifts[side as usize], ..span };
        let bytes = self.read(shifted(dma.source, Side::Source), "the DMA source")?.to_vec();
        let target = match dma.target {
            DmaTarget::Memory(span) => {
                let span = shifted(span, Side::Target);
                let start = locate_writable(self.regions, span, "the DMA target")?;
                &mut self.ram[start + span.offset as usize..]
            }
            DmaTarget::Tables(address) => &mut self.tables[address.bytes(dma.source.length)?],
        };
        target[..bytes.len()].copy_from_slice(&bytes);
        Ok(())
    }
}
