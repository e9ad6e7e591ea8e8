//! The terms in which the scheduler hands work to an emitter, with every address decided.

use std::ops::Range;

use super::binary::{Layout, Region};
use super::program::{Element, Operation, Padding, Shape};

/// Channels in a brick of [`Layout::Nhcwb16`].
pub const BRICK: u32 = 16;

/// The bytes of one output channel's bias and scale in a scale stream.
pub const SCALE_BYTES: u32 = 10;

/// Some rows and channels of an operation: what one kernel command computes.
pub struct KernelCommand<'a> {
    /// For everything but the shapes, places and padding.
    pub operation: &'a Operation,
    pub input: FeatureMap,
    pub second: Option<FeatureMap>,
    pub output: FeatureMap,
    /// Exactly what is used.
    pub padding: Padding,
    /// The rows of the operation's input and output at which `input` and `output` start.
    pub first_rows: [u32; 2],
    pub block: Block,
    /// For each core or weight decoder, its scales and its weights.
    pub streams: Vec<[Extent; 2]>,
    pub table: Option<Extent>,
}

impl KernelCommand<'_> {
    pub fn inputs(&self) -> impl Iterator<Item = &FeatureMap> {
        std::iter::once(&self.input).chain(&self.second)
    }
}

/// The part of the output that the NPU computes at once, and how it goes through it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub shape: Shape,
    /// The part of a block that the MAC array works on at once.
    pub micro_block: Shape,
    /// The array takes several taps of a few input channels at once, not many channels of one tap.
    pub part_kernel: bool,
    /// The accumulators hold a single row, whatever the block's height.
    pub one_row: bool,
    pub format: WeightFormat,
}

/// How weights are encoded. Every generation has the standard format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WeightFormat {
    Standard,
    /// As the standard one, but the MAC array skips two of every four input channels.
    Sparse,
    /// A fixed number of bits for each weight, which is larger but quicker to decode.
    Fast,
}

/// What the order of weights depends on in a block. Blocks that agree in it read the same streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StreamOrder {
    pub block_depth: u32,
    pub micro_depth: u32,
    pub part_kernel: bool,
    pub format: WeightFormat,
}

impl Block {
    pub fn stream_order(&self) -> StreamOrder {
        let Self { shape, micro_block, part_kernel, format, .. } = *self;
        StreamOrder { block_depth: shape.c, micro_depth: micro_block.c, part_kernel, format }
    }
}

/// A run of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub region: Region,
    pub start: u64,
    pub length: u64,
}

impl Extent {
    pub fn end(&self) -> u64 {
        self.start + self.length
    }
}

/// Copies bytes while kernels run.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub node: usize,
    pub from: Extent,
    pub to: Extent,
}

impl Transfer {
    /// Splits off its first `bytes`, unless that is none.
    pub fn take_front(&mut self, bytes: u64) -> Option<Self> {
        let [from, to] = [&mut self.from, &mut self.to].map(|end| {
            (end.start, end.length) = (end.start + bytes, end.length - bytes);
            Extent { start: end.start - bytes, length: bytes, ..*end }
        });
        (bytes > 0).then_some(Self { from, to, ..*self })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct FeatureMap {
    /// It passes from one command of a chain to the next, and its addresses mean nothing.
    pub is_chained: bool,
    pub region: Region,
    pub layout: Layout,
    pub shape: Shape,
    pub element: Element,
    pub zero_point: i32,
    /// The addresses of row 0 and of row `upper_rows`, where a rolling buffer wraps around.
    pub bases: [i64; 2],
    /// The rows before the wrap: all of them, unless the buffer rolls.
    pub upper_rows: u32,
    pub row_stride: i64,
    pub column_stride: i64,
    /// From one brick to the next in depth.
    pub brick_stride: i64,
}

/// A box of a feature map.
#[derive(Clone, Debug)]
pub struct Area {
    pub rows: Range<u32>,
    pub columns: Range<u32>,
    pub channels: Range<u32>,
}

impl Area {
    pub fn all(shape: Shape) -> Self {
        Self { rows: 0..shape.h, columns: 0..shape.w, channels: 0..shape.c }
    }

    pub fn shape(&self) -> Shape {
        Shape::new(self.rows.len() as u32, self.columns.len() as u32, self.channels.len() as u32)
    }
}

impl FeatureMap {
    /// The addresses of the hardware's four tiles: top left, top right, bottom left and bottom
    /// right. `None` for a tile that is not used.
    pub fn tile_bases(&self) -> [Option<i64>; 4] {
        let wraps = self.upper_rows < self.shape.h;
        [Some(self.bases[0]), None, wraps.then_some(self.bases[1]), None]
    }

    /// On each side of the wrap that `area` touches, the bytes from the area's first to its last.
    pub fn spans(&self, area: &Area) -> impl Iterator<Item = Range<i64>> + use<> {
        let (map, area) = (*self, area.clone());
        let tiles = [0..self.upper_rows.min(self.shape.h), self.upper_rows..self.shape.h];
        let stored = if self.is_chained { 0 } else { tiles.len() };
        tiles.into_iter().take(stored).zip(self.bases).filter_map(move |(rows, base)| {
            let (top, bottom) = offsets(&area.rows, &rows, map.row_stride)?;
            let (left, right) = offsets(&area.columns, &(0..map.shape.w), map.column_stride)?;
            let first = map.channel_offset(area.channels.start);
            let end = map.channel_offset(area.channels.end - 1) + i64::from(map.element.bytes());
            Some(base + top + left + first..base + bottom + right + end)
        })
    }

    fn channel_offset(&self, channel: u32) -> i64 {
        let bytes = self.element.bytes();
        match self.layout {
            Layout::Nhwc => i64::from(channel * bytes),
            Layout::Nhcwb16 => {
                i64::from(channel / BRICK) * self.brick_stride + i64::from(channel % BRICK * bytes)
            }
        }
    }
}

/// The least and greatest offset of the `wanted` positions that lie in `tile`.
fn offsets(wanted: &Range<u32>, tile: &Range<u32>, stride: i64) -> Option<(i64, i64)> {
    let (start, end) = (wanted.start.max(tile.start), wanted.end.min(tile.end));
    (start < end).then(|| {
        let [first, last] =
            [start, end - 1].map(|position| i64::from(position - tile.start) * stride);
        (first.min(last), first.max(last))
    })
}
