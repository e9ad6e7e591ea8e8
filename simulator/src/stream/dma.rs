//! Transfers by the NPU's DMA engine.

use std::ops::Range;

use super::feature_map::MAX_ELEMENTS;
use crate::memory::Span;
use crate::violation::{Checked, require};

/// The size of the internal memory that holds lookup tables.
pub(crate) const TABLE_AREA_BYTES: usize = 2048;

#[derive(Clone, Debug)]
pub(crate) struct Dma {
    /// The first run of bytes, as is the target.
    pub source: Span,
    pub target: DmaTarget,
    /// `None` for a transfer of one run.
    pub repeat: Option<Box<Repeat>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Source,
    Target,
}

/// Two loops around the copying of one run. Pairs are for the inner loop, then the outer.
#[derive(Clone, Debug)]
pub(crate) struct Repeat {
    pub counts: [u32; 2],
    /// In bytes, for each [`Side`].
    pub strides: [[i64; 2]; 2],
    pub indices: Option<Indices>,
}

/// An int32 for each run, which on one side stands in for the inner loop's counter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Indices {
    pub side: Side,
    pub region: u8,
    pub offset: i64,
    /// The bytes between the indices of one inner loop and those of the next.
    pub skip: i64,
    pub max: u32,
}

/// Bytes in a regular pattern: `first`, repeated along two axes that are each a count and a stride.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pattern {
    pub first: Span,
    pub axes: [(usize, i64); 2],
}

impl Pattern {
    /// The smallest span that holds it all.
    pub fn extent(self) -> Span {
        // Far outside any region, yet safe to add to.
        let limit = 1 << 60;
        let reaches = self
            .axes
            .map(|(count, stride)| stride.saturating_mul(count as i64 - 1).clamp(-limit, limit));
        let [below, above] =
            [i64::min, i64::max].map(|pick| pick(reaches[0], 0) + pick(reaches[1], 0));
        Span {
            offset: self.first.offset + below,
            length: self.first.length + above - below,
            ..self.first
        }
    }
}

impl Dma {
    fn counts(&self) -> [u32; 2] {
        self.repeat.as_ref().map_or([1; 2], |repeat| repeat.counts)
    }

    /// How many bytes are copied.
    pub fn bytes(&self) -> i64 {
        self.counts()
            .iter()
            .fold(self.source.length, |bytes, &count| bytes.saturating_mul(count.into()))
    }

    pub fn check_size(&self) -> Checked {
        let runs: u64 = self.counts().iter().map(|&count| u64::from(count)).product();
        require!(
            runs <= MAX_ELEMENTS,
            TooLarge,
            "a DMA copies {runs} runs of bytes, and the limit is {MAX_ELEMENTS}"
        );
        Ok(())
    }

    pub fn indices(&self) -> Option<Indices> {
        self.repeat.as_ref()?.indices
    }

    /// Every byte that `side`, whose first run is `first`, may touch with any indices.
    fn pattern(&self, side: Side, first: Span) -> Pattern {
        let [inner, outer] = self.counts().map(|count| count as usize);
        let indices = self.indices().filter(|indices| indices.side == side);
        let inner = indices.map_or(inner, |indices| indices.max as usize + 1);
        let strides = self.repeat.as_ref().map_or([0; 2], |repeat| repeat.strides[side as usize]);
        Pattern { first, axes: [(inner, strides[0]), (outer, strides[1])] }
    }

    pub fn source_pattern(&self) -> Pattern {
        self.pattern(Side::Source, self.source)
    }

    /// `first` is the target's first run.
    pub fn target_pattern(&self, first: Span) -> Pattern {
        self.pattern(Side::Target, first)
    }

    /// Where the indices lie: a run for each inner loop.
    pub fn index_pattern(&self) -> Option<Pattern> {
        let (Indices { region, offset, skip, .. }, [inner, outer]) =
            (self.indices()?, self.counts());
        let length = 4 * i64::from(inner);
        Some(Pattern {
            first: Span { region, offset, length },
            axes: [(1, 0), (outer as usize, length + skip)],
        })
    }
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
