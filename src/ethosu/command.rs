//! The terms in which the scheduler hands work to an emitter, with every address decided.

use std::ops::Range;

use super::binary::{Layout, Region};
use super::program::{Element, Shape};

/// Channels in a brick of [`Layout::Nhcwb16`].
pub const BRICK: u32 = 16;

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

#[derive(Clone, Copy, Debug)]
pub struct FeatureMap {
    pub region: Region,
    pub layout: Layout,
    pub shape: Shape,
    pub element: Element,
    pub zero_point: i32,
    /// Top left, top right, bottom left, bottom right.
    pub bases: [i64; 4],
    pub left_width: u32,
    pub left_height: u32,
    pub right_height: u32,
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
    /// The rows and columns of each tile. Unused tiles are empty.
    pub fn tiles(&self) -> [(Range<u32>, Range<u32>); 4] {
        let Shape { h, w, .. } = self.shape;
        let (left, right) = (0..self.left_width.min(w), self.left_width..w);
        [
            (0..self.left_height.min(h), left.clone()),
            (0..self.right_height.min(h), right.clone()),
            (self.left_height..h, left),
            (self.right_height..h, right),
        ]
    }

    /// For each tile that `area` touches, the bytes from the area's first to its last.
    pub fn spans(&self, area: &Area) -> impl Iterator<Item = Range<i64>> + use<> {
        let (map, area) = (*self, area.clone());
        self.tiles().into_iter().zip(self.bases).filter_map(move |((rows, columns), base)| {
            let (top, bottom) = offsets(&area.rows, &rows, map.row_stride)?;
            let (left, right) = offsets(&area.columns, &columns, map.column_stride)?;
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
