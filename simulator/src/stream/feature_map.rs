//! Where the elements of a feature map lie: four tiles, in NHWC or NHCWB16.

use std::fmt;
use std::ops::Range;

use crate::memory::Span;
use crate::violation::{Checked, require};

/// The most elements in one feature map: a damaged stream must not exhaust the host's memory.
pub(super) const MAX_ELEMENTS: u64 = 1 << 27;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub height: u32,
    pub width: u32,
    pub depth: u32,
}

impl Shape {
    pub fn elements(self) -> u64 {
        u64::from(self.height) * u64::from(self.width) * u64::from(self.depth)
    }

    /// Fails if a feature map of this shape, which `what` names, is more than the simulator holds.
    pub fn check_size(self, what: &str) -> Checked {
        require!(
            self.elements() <= MAX_ELEMENTS,
            TooLarge,
            "an NPU operation's {what} is {self}, and the limit is {MAX_ELEMENTS} elements"
        );
        Ok(())
    }

    pub fn sizes(self) -> [u32; 3] {
        [self.height, self.width, self.depth]
    }

    pub fn area(self) -> Area {
        Area { y: 0..self.height, x: 0..self.width, c: 0..self.depth }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}x{}", self.height, self.width, self.depth)
    }
}

/// A box of elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Area {
    pub y: Range<u32>,
    pub x: Range<u32>,
    pub c: Range<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Element {
    pub bytes: u32,
    pub signed: bool,
}

impl Element {
    pub const INT8: Self = Self { bytes: 1, signed: true };
    pub const UINT8: Self = Self { bytes: 1, signed: false };
    pub const INT16: Self = Self { bytes: 2, signed: true };
    pub const INT32: Self = Self { bytes: 4, signed: true };

    pub fn min(self) -> i64 {
        if self.signed { -1 << (8 * self.bytes - 1) } else { 0 }
    }

    pub fn max(self) -> i64 {
        if self.signed { !self.min() } else { (1 << (8 * self.bytes)) - 1 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FeatureMap {
    pub region: u8,
    pub shape: Shape,
    pub element: Element,
    pub zero_point: i32,
    /// NHCWB16, not NHWC.
    pub bricks: bool,
    pub bases: [i64; 4],
    pub width0: u32,
    /// The heights of the top left and top right tiles.
    pub heights: [u32; 2],
    pub stride_y: i64,
    pub stride_x: i64,
    /// Between groups of 16 channels, which in NHWC simply follow each other.
    pub stride_brick: i64,
}

/// The part of an area that lies in one tile.
pub(crate) struct Tile {
    /// The offset of channel 0 of the part's first pixel.
    pub origin: i64,
    pub y: Range<u32>,
    pub x: Range<u32>,
}

impl FeatureMap {
    pub fn tiles(&self, area: &Area) -> impl Iterator<Item = Tile> {
        (0..4).filter_map(move |tile| {
            let (right, bottom) = (tile % 2 == 1, tile >= 2);
            let (x, left) = side_of(&area.x, self.width0, right);
            let (y, top) = side_of(&area.y, self.heights[tile % 2], bottom);
            (!x.is_empty() && !y.is_empty()).then(|| {
                let origin = self.bases[tile]
                    + i64::from(y.start - top) * self.stride_y
                    + i64::from(x.start - left) * self.stride_x;
                Tile { origin, y, x }
            })
        })
    }

    /// The offset of channel `c` from channel 0 of the same pixel.
    pub fn channel_offset(&self, c: u32) -> i64 {
        i64::from(c / 16) * self.stride_brick + i64::from(c % 16 * self.element.bytes)
    }

    /// The channels that take up memory: NHCWB16 always occupies whole bricks.
    pub fn stored_depth(&self) -> u32 {
        if self.bricks { self.shape.depth.next_multiple_of(16) } else { self.shape.depth }
    }

    /// The smallest span that holds the whole feature map.
    pub fn extent(&self) -> Span {
        let depth = self.stored_depth();
        let (run, bricks) = if self.bricks { (16, depth / 16) } else { (depth, 1) };
        let (mut start, mut end) = (i64::MAX, i64::MIN);
        for tile in self.tiles(&self.shape.area()) {
            let reaches = [
                (tile.y.len() as i64 - 1) * self.stride_y,
                (tile.x.len() as i64 - 1) * self.stride_x,
                (i64::from(bricks) - 1) * self.stride_brick,
            ];
            let below: i64 = reaches.iter().map(|&reach| reach.min(0)).sum();
            let above: i64 = reaches.iter().map(|&reach| reach.max(0)).sum();
            start = start.min(tile.origin + below);
            end = end.max(tile.origin + above + i64::from(run * self.element.bytes));
        }
        Span { region: self.region, offset: start, length: end - start }
    }

    /// Calls `visit` with the offset, first NHWC element index and length of each run of channels.
    pub fn for_each_run(&self, mut visit: impl FnMut(usize, usize, usize)) {
        let Shape { width, depth, .. } = self.shape;
        let run = if self.bricks { 16 } else { depth };
        for tile in self.tiles(&self.shape.area()) {
            for (row, y) in (0..).zip(tile.y) {
                for c in (0..depth).step_by(run as usize) {
                    let mut offset = tile.origin + row * self.stride_y + self.channel_offset(c);
                    for x in tile.x.clone() {
                        let index = (y * width + x) * depth + c;
                        visit(offset as usize, index as usize, run.min(depth - c) as usize);
                        offset += self.stride_x;
                    }
                }
            }
        }
    }
}

/// The part of `range` before or after `split`, and the coordinate at which that side starts.
fn side_of(range: &Range<u32>, split: u32, after: bool) -> (Range<u32>, u32) {
    if after {
        (range.start.max(split)..range.end, split)
    } else {
        (range.start..range.end.min(split), 0)
    }
}
