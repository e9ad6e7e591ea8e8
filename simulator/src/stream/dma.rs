//! Transfers by the NPU's DMA engine.

use std::ops::Range;

use crate::memory::Span;
use crate::violation::{Checked, require};

/// The size of the internal memory that holds lookup tables.
pub(crate) const TABLE_AREA_BYTES: usize = 2048;

#[derive(Clone, Debug)]
pub(crate) struct Dma {
    pub source: Span,
    pub target: DmaTarget,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum DmaTarget {
    Memory(Span),
    Tables(TableAddress),
}

/// An address in the NPU's internal memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TableAddress {
    pub address: i64,
    /// The address of the table area.
    pub area: i64,
}

impl TableAddress {
    /// Where `length` bytes at this address lie in the table area.
    pub fn bytes(self, length: i64) -> Checked<Range<usize>> {
        let (address, start, end) = (self.address, self.area, self.area + TABLE_AREA_BYTES as i64);
        require!(
            address >= start && address + length <= end,
            ShramLayout,
            "a DMA writes SHRAM bytes {address}..{}, but tables lie at {start}..{end}",
            address + length
        );
        Ok((address - start) as usize..(address - start + length) as usize)
    }
}
