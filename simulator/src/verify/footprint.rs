//! The bytes that an operation reads and writes.
//!
//! Addresses are those of the RAM, with the table area placed below zero. Constants never
//! change, so they are left out.

use std::ops::Range;

use super::byte_set::{ByteSet, Piece, Pieces};
use crate::generation::Generation;
use crate::memory::{Region, Span, locate, locate_writable};
use crate::stream::{
    Area, Dma, DmaTarget, FeatureMap, Input, Operation, Pattern, Side, TABLE_AREA_BYTES,
};
use crate::violation::Checked;

/// Fewer runs than this are quicker to handle one by one than as a stride.
const FEWEST_STRIDED_RUNS: usize = 32;

/// The addresses of some bytes of the table area.
pub(super) fn table_bytes(range: Range<usize>) -> ByteSet {
    let address = |offset| offset as i64 - TABLE_AREA_BYTES as i64;
    (address(range.start)..address(range.end)).into()
}

/// Names an address in a message.
pub(super) fn describe(address: i64) -> String {
    if address < 0 { "the lookup tables".to_owned() } else { format!("RAM address {address:#x}") }
}

#[derive(Clone, Copy)]
pub(super) struct AddressSpace<'a>(pub &'a [Region<'a>]);

impl AddressSpace<'_> {
    /// Where a region starts, if it is in RAM.
    pub fn start_of(self, region: u8) -> Option<i64> {
        match self.0.get(usize::from(region)) {
            Some(&Region::Ram { start, .. }) => Some(start as i64),
            _ => None,
        }
    }

    pub fn span(self, span: Span) -> ByteSet {
        let place = |start| Span { offset: start + span.offset, ..span }.range().into();
        self.start_of(span.region).map(place).unwrap_or_default()
    }

    fn pattern(self, Pattern { first, axes: [inner, outer] }: Pattern) -> ByteSet {
        let mut runs = Pieces::new();
        if let Some(start) = self.start_of(first.region) {
            repeat(
                Span { offset: start + first.offset, ..first }.range(),
                [inner, outer, (1, 0)],
                &mut runs,
            );
        }
        ByteSet::from_pieces(runs)
    }

    /// The bytes of the elements in `area`.
    pub fn elements(self, map: &FeatureMap, area: &Area) -> ByteSet {
        let Some(start) = self.start_of(map.region).filter(|_| !area.c.is_empty()) else {
            return ByteSet::default();
        };
        let mut runs = Pieces::new();
        for tile in map.tiles(area) {
            let rows = (tile.y.len(), map.stride_y);
            let columns = (tile.x.len(), map.stride_x);
            for (channels, bricks) in channel_runs(map, &area.c) {
                let first = start + tile.origin + map.channel_offset(channels.start);
                let run = first..first + channels.len() as i64 * i64::from(map.element.bytes);
                repeat(run, [columns, (bricks, map.stride_brick), rows], &mut runs);
            }
        }
        ByteSet::from_pieces(runs)
    }

    /// The bytes that writing `area` may change: NHCWB16 is written in whole bricks.
    pub fn written(self, map: &FeatureMap, area: &Area) -> ByteSet {
        let end = if area.c.end == map.shape.depth { map.stored_depth() } else { area.c.end };
        self.elements(map, &Area { c: area.c.start..end, ..area.clone() })
    }
}

/// Splits channels into contiguous runs, each with the number of bricks over which it repeats.
fn channel_runs(
    map: &FeatureMap,
    channels: &Range<u32>,
) -> impl Iterator<Item = (Range<u32>, usize)> {
    let Range { start, end } = *channels;
    let head_end = if map.bricks { start.next_multiple_of(16).min(end) } else { end };
    let whole = (end - head_end) / 16;
    [
        (start..head_end, 1),
        (head_end..head_end + 16, whole as usize),
        (head_end + 16 * whole..end, 1),
    ]
    .into_iter()
    .filter(|(run, count)| !run.is_empty() && *count > 0)
}

/// Appends `run` repeated along three axes, each a count and a stride, merging what is contiguous.
fn repeat(mut run: Range<i64>, mut axes: [(usize, i64); 3], runs: &mut Pieces) {
    axes.sort_unstable_by_key(|&(_, stride)| stride.abs());
    for (count, stride) in &mut axes {
        let reach = (*count as i64 - 1) * *stride;
        run = run.start + reach.min(0)..run.end + reach.min(0);
        *stride = stride.abs();
        if *stride <= run.end - run.start {
            run.end += reach.abs();
            *count = 1;
        }
    }
    if let [(1, _), (1, _), (1, _)] = axes {
        return runs.push(run.into());
    }
    // The axes that are left come first, the shortest stride innermost.
    axes.sort_by_key(|&(count, _)| count == 1);
    for outer in 1..3 {
        if axes[outer].1 == axes[0].0 as i64 * axes[0].1 {
            axes[0].0 *= std::mem::replace(&mut axes[outer].0, 1);
        }
    }
    let (count, stride) = axes[0];
    let is_strided = count >= FEWEST_STRIDED_RUNS && stride > run.end - run.start;
    // A plain vector is quicker to fill.
    let mut all = std::mem::take(runs).into_vec();
    let steps = |(count, stride): (usize, i64)| (0..count as i64).map(move |index| index * stride);
    let shifted = |shift: i64| run.start + shift..run.end + shift;
    for outer in steps(axes[2]) {
        for middle in steps(axes[1]) {
            if is_strided {
                all.push(Piece::strided(shifted(outer + middle), count as i64, stride));
            } else {
                all.extend(
                    steps(axes[0]).map(|inner| Piece::from(shifted(outer + middle + inner))),
                );
            }
        }
    }
    *runs = all.into();
}

/// Fails if the kernel leaves its regions or writes a constant.
pub(super) fn check_regions(space: AddressSpace, kernel: &impl Operation) -> Checked {
    for (name, span) in
        kernel.inputs().map(|input| (input.name, input.map.extent())).chain(kernel.streams())
    {
        locate(space.0, span, name)?;
    }
    kernel.output().map_or(Ok(()), |ofm| locate_writable(space.0, ofm.extent(), "OFM").map(drop))
}

/// What one operation touches.
#[derive(Default)]
pub(super) struct Footprint {
    /// Each thing read, with its name. A kernel's inputs come first, in their order.
    pub reads: Vec<(&'static str, ByteSet)>,
    /// Every byte that may change.
    pub writes: ByteSet,
    /// The bytes of `writes` that are left holding nothing of use.
    pub spoils: ByteSet,
    /// Whether only some of `writes` are written, and data decides which.
    pub is_scattered: bool,
}

impl Footprint {
    pub fn of_kernel<G: Generation>(
        npu: G,
        space: AddressSpace,
        kernel: &G::Kernel,
    ) -> Checked<Self> {
        check_regions(space, kernel)?;
        let mut reads = Vec::with_capacity(4);
        reads.extend(
            kernel
                .inputs()
                .map(|Input { name, map, .. }| (name, space.elements(map, &map.shape.area()))),
        );
        reads.extend(kernel.streams().map(|(name, span)| (name, space.span(span))));
        reads.extend(kernel.tables().map(|bytes| ("the lookup table", table_bytes(bytes))));

        let (mut writes, mut spoils) = kernel.output().map_or_else(Default::default, |ofm| {
            let unused_lanes = Area { c: ofm.shape.depth..ofm.stored_depth(), ..ofm.shape.area() };
            (space.written(ofm, &ofm.shape.area()), space.elements(ofm, &unused_lanes))
        });
        if npu.destroys_tables(kernel) {
            writes.insert(&table_bytes(0..TABLE_AREA_BYTES));
            spoils.insert(&table_bytes(0..TABLE_AREA_BYTES));
        }
        Ok(Self { reads, writes, spoils, is_scattered: false })
    }

    /// Fails if the transfer leaves its regions or writes a constant.
    pub fn of_dma(space: AddressSpace, dma: &Dma) -> Checked<Self> {
        let mut reads = Vec::new();
        for (name, pattern) in [
            ("the DMA source", Some(dma.source_pattern())),
            ("the DMA's index list", dma.index_pattern()),
        ] {
            let Some(pattern) = pattern else { continue };
            locate(space.0, pattern.extent(), name)?;
            reads.push((name, space.pattern(pattern)));
        }
        let writes = match dma.target {
            DmaTarget::Memory(first) => {
                let pattern = dma.target_pattern(first);
                locate_writable(space.0, pattern.extent(), "the DMA target")?;
                space.pattern(pattern)
            }
            DmaTarget::Tables(address) => table_bytes(address.bytes(dma.source.length)?),
        };
        let is_scattered = dma.indices().is_some_and(|indices| indices.side == Side::Target);
        Ok(Self { reads, writes, spoils: ByteSet::default(), is_scattered })
    }

    /// An address that this operation reads and `other` writes.
    pub fn reads_from(&self, other: &Self) -> Option<i64> {
        self.reads.iter().find_map(|(_, bytes)| bytes.first_shared(&other.writes))
    }

    /// An address that both operations touch and at least one writes.
    pub fn conflict(&self, other: &Self) -> Option<i64> {
        self.reads_from(other)
            .or_else(|| other.reads_from(self))
            .or_else(|| self.writes.first_shared(&other.writes))
    }
}
