//! The memory behind a stream's regions.

use std::ops::Range;

use crate::violation::{Checked, fault, require};

/// What one of the NPU's base addresses points at. A stream's regions are a slice of these.
#[derive(Clone, Copy, Debug)]
pub enum Region<'a> {
    /// Read-only data.
    Constant(&'a [u8]),
    /// A window on the one writable memory. Windows may overlap, as they do with shared SRAM.
    Ram { start: usize, size: usize },
}

/// A run of bytes, addressed as the stream addresses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub region: u8,
    pub offset: i64,
    pub length: i64,
}

impl Span {
    pub fn range(self) -> Range<i64> {
        self.offset..self.offset + self.length
    }
}

/// The region that holds `span`, which `what` names in messages.
pub(crate) fn locate<'a>(regions: &[Region<'a>], span: Span, what: &str) -> Checked<Region<'a>> {
    let index = span.region;
    let region = *regions
        .get(usize::from(index))
        .ok_or_else(|| fault!(OutOfRegion, "{what} is in region {index}, which has no memory"))?;
    let size = match region {
        Region::Constant(bytes) => bytes.len(),
        Region::Ram { size, .. } => size,
    };
    let Range { start, end } = span.range();
    require!(
        start >= 0 && end as u64 <= size as u64,
        OutOfRegion,
        "{what} covers bytes {start}..{end} of region {index}, which has {size}"
    );
    Ok(region)
}

/// As [`locate`] for bytes to be written: gives the RAM address at which their region starts.
pub(crate) fn locate_writable(regions: &[Region], span: Span, what: &str) -> Checked<usize> {
    match locate(regions, span, what)? {
        Region::Ram { start, .. } => Ok(start),
        Region::Constant(_) => {
            Err(fault!(WriteToConstant, "{what} is in region {}, which is read-only", span.region))
        }
    }
}
