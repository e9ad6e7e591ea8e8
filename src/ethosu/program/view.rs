//! Feature maps: how an operation sees a buffer.

use std::ops::Range;

use super::BufferId;

/// Height, width and channels; also a position in those three.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    pub h: u32,
    pub w: u32,
    pub c: u32,
}

impl Shape {
    pub const fn new(h: u32, w: u32, c: u32) -> Self {
        Self { h, w, c }
    }

    pub fn elements(self) -> u64 {
        (u64::from(self.h) * u64::from(self.w)).saturating_mul(self.c.into())
    }
}

/// The types that the NPU reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    U8,
    I8,
    I16,
    I32,
}

impl Element {
    pub const fn bytes(self) -> u32 {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 => 4,
        }
    }

    pub const fn is_signed(self) -> bool {
        !matches!(self, Self::U8)
    }

    /// The least and the greatest value.
    pub const fn range(self) -> (i32, i32) {
        match self {
            Self::U8 => (0, 255),
            Self::I8 => (-128, 127),
            Self::I16 => (-32768, 32767),
            Self::I32 => (i32::MIN, i32::MAX),
        }
    }
}

/// A feature map within a buffer, which is thought of as dense bytes.
///
/// Element (y, x, c) is at byte `offset + y * row_stride + x * column_stride + c * element.bytes()`.
/// Channels are always adjacent; strides may be anything, zero and negative too. The element may
/// differ from the buffer's, to get at the bytes of wider numbers. No side may exceed 65,536,
/// except in a transfer or a matrix product.
///
/// Start from [`View::dense`] and narrow it. The back end recognises the views that are plain
/// windows of the buffer's own shape, however they were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub buffer: BufferId,
    pub shape: Shape,
    pub element: Element,
    /// Subtracted on reading, added on writing. The hardware ignores it on 32-bit output.
    pub zero_point: i32,
    pub offset: i64,
    pub row_stride: i64,
    pub column_stride: i64,
}

impl View {
    /// The start of `buffer` as a dense `shape`. With another shape than the buffer's, a reshape.
    pub fn dense(buffer: BufferId, shape: Shape, element: Element, zero_point: i32) -> Self {
        let column_stride = i64::from(shape.c) * i64::from(element.bytes());
        let row_stride = column_stride.saturating_mul(shape.w.into());
        Self { buffer, shape, element, zero_point, offset: 0, row_stride, column_stride }
    }

    /// Whether the pixels of each row follow each other without a gap.
    pub fn has_dense_rows(&self) -> bool {
        let pixel = i64::from(self.shape.c) * i64::from(self.element.bytes());
        self.shape.w == 1 || self.column_stride == pixel
    }

    /// Whether its elements follow each other from the start of the buffer.
    pub fn is_dense(&self) -> bool {
        let row =
            i64::from(self.shape.w) * i64::from(self.shape.c) * i64::from(self.element.bytes());
        self.offset == 0 && self.has_dense_rows() && (self.shape.h == 1 || self.row_stride == row)
    }

    /// Whether its rows or its columns lie at falling addresses.
    pub fn is_backwards(&self) -> bool {
        self.shape.h > 1 && self.row_stride < 0 || self.shape.w > 1 && self.column_stride < 0
    }

    /// The byte offset in the buffer of the element at `position`.
    pub fn offset_of(&self, position: Shape) -> i64 {
        self.offset
            + i64::from(position.h) * self.row_stride
            + i64::from(position.w) * self.column_stride
            + i64::from(position.c) * i64::from(self.element.bytes())
    }

    /// The byte offsets from its first element to the end of its last, gaps included.
    pub fn span(&self) -> Range<i64> {
        let Shape { h, w, c } = self.shape;
        let reaches = [i64::from(h - 1) * self.row_stride, i64::from(w - 1) * self.column_stride];
        let start = self.offset + reaches[0].min(0) + reaches[1].min(0);
        start..start + reaches[0].abs() + reaches[1].abs() + i64::from(c * self.element.bytes())
    }

    /// The part of size `shape` at `origin`: a slice to read, or a part of a concatenation to write.
    pub fn window(self, origin: Shape, shape: Shape) -> Self {
        Self { offset: self.offset_of(origin), shape, ..self }
    }
}
