//! Which input a part of an output needs, and where a part of a view is in memory.

use std::ops::Range;

use crate::ethosu::binary::{Layout, Placement, Region};
use crate::ethosu::command::{Area, BRICK, FeatureMap};
use crate::ethosu::program::{Buffer, Kernel, Operation, Padding, Shape, Upscale, View};

/// The part of the first input that `output` depends on, and the padding that is used.
/// `None` if it depends on padding alone, or starts between two upscaled positions.
pub fn input_area(operation: &Operation, output: &Area) -> Option<(Area, Padding)> {
    let (window, input) = (operation.kernel.window(), operation.input.shape);
    if let Kernel::Resize(resize) = operation.kernel {
        let row = |output, neighbour: i64| {
            (resize.axes[0].position(output).0 + neighbour).clamp(0, i64::from(input.h) - 1) as u32
        };
        let rows = row(output.rows.start, 0)..row(output.rows.end - 1, 1) + 1;
        return Some((Area { rows, ..Area::all(input) }, Padding::default()));
    }
    if operation.kernel.reads_whole_input() {
        return Some((Area::all(input), Padding::default()));
    }
    let factor = if window.upscale == Upscale::None { 1 } else { 2 };
    let along = |axis: usize, outputs: &Range<u32>, padding: u32, length: u32| {
        let position =
            |output: u32| i64::from(output) * i64::from(window.stride[axis]) - i64::from(padding);
        let (first, end) =
            (position(outputs.start), position(outputs.end - 1) + i64::from(window.extent()[axis]));
        let (start, stop) = (first.max(0), end.min(i64::from(length * factor)));
        (start < stop && start % i64::from(factor) == 0).then(|| {
            let stored = start as u32 / factor..(stop as u32).div_ceil(factor);
            (stored, (start - first) as u32, u32::try_from(end - stop).unwrap_or(u32::MAX))
        })
    };
    let (rows, top, bottom) = along(0, &output.rows, window.padding.top, input.h)?;
    let (columns, left, right) = along(1, &output.columns, window.padding.left, input.w)?;
    let channels =
        if operation.kernel.mixes_channels() { 0..input.c } else { output.channels.clone() };
    Some((Area { rows, columns, channels }, Padding { top, left, bottom, right }))
}

/// The part of an elementwise operand of this shape that `output` depends on.
pub fn broadcast_area(operand: Shape, output: &Area) -> Area {
    let along =
        |length: u32, outputs: &Range<u32>| if length == 1 { 0..1 } else { outputs.clone() };
    Area {
        rows: along(operand.h, &output.rows),
        columns: along(operand.w, &output.columns),
        channels: along(operand.c, &output.channels),
    }
}

/// A view in the coordinates of its buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Anchor {
    pub origin: Shape,
    /// Rows of the buffer per row of the view.
    pub row_step: i64,
}

impl Anchor {
    /// `None` unless the view's columns and channels are a window of the buffer's.
    pub fn of(view: &View, buffer: &Buffer) -> Option<Self> {
        if view.element.bytes() != buffer.element_bytes {
            return None;
        }
        let element = i64::from(buffer.element_bytes);
        let pixel = element * i64::from(buffer.shape.c);
        let row = pixel.checked_mul(buffer.shape.w.into()).filter(|&row| row > 0)?;
        let [h, w, c] =
            [view.offset / row, view.offset % row / pixel, view.offset % pixel / element];
        let origin = Shape::new(h as u32, w as u32, c as u32);
        let row_stride = if view.shape.h == 1 { row } else { view.row_stride };
        let is_window = (view.shape.w == 1 || view.column_stride == pixel)
            && row_stride % row == 0
            && origin.w + view.shape.w <= buffer.shape.w
            && origin.c + view.shape.c <= buffer.shape.c;
        is_window.then_some(Self { origin, row_step: row_stride / row })
    }

    /// A write may spoil the rest of its last brick.
    pub fn allows_bricks(&self, view: &View, buffer: &Buffer, written: bool) -> bool {
        let end = self.origin.c + view.shape.c;
        self.origin.c.is_multiple_of(BRICK)
            && (!written || end == buffer.shape.c || end.is_multiple_of(BRICK))
    }
}

/// Whether `view` is all of `buffer`, row for row.
pub fn is_whole(view: &View, buffer: &Buffer) -> bool {
    covers(view, buffer) && view.shape.h == buffer.shape.h
}

/// Whether `view` has all the bytes of `buffer`, in order.
pub fn covers(view: &View, buffer: &Buffer) -> bool {
    view.is_dense() && view.shape.elements() * u64::from(view.element.bytes()) == buffer.bytes()
}

/// The bytes of one row of `buffer`.
pub fn row_bytes(buffer: &Buffer, layout: Layout) -> u64 {
    let Shape { w, c, .. } = buffer.shape;
    let depth = if layout == Layout::Nhcwb16 { c.next_multiple_of(BRICK) } else { c };
    u64::from(w) * u64::from(depth) * u64::from(buffer.element_bytes)
}

/// All of `view`, when its buffer is dense and starts at `base`.
pub fn dense_map(view: &View, region: Region, base: i64) -> FeatureMap {
    FeatureMap {
        is_chained: false,
        region,
        layout: Layout::Nhwc,
        shape: view.shape,
        element: view.element,
        zero_point: view.zero_point,
        bases: [base + view.offset, base],
        upper_rows: view.shape.h,
        row_stride: view.row_stride,
        column_stride: view.column_stride,
        brick_stride: view.element.bytes().into(),
    }
}

/// `area` of a result that one command of a chain hands to the next.
pub fn chained_map(view: &View, area: &Area) -> FeatureMap {
    let map = dense_map(&View { shape: area.shape(), ..*view }, Region::Arena, 0);
    FeatureMap { is_chained: true, layout: Layout::Nhcwb16, ..map }
}

/// `area` of `view`, when its buffer is at `placement` and holds `rows` rows at a time.
pub fn feature_map(
    view: &View,
    area: &Area,
    buffer: &Buffer,
    placement: &Placement,
    rows: u32,
) -> FeatureMap {
    let origin = Shape::new(area.rows.start, area.columns.start, area.channels.start);
    let part = view.window(origin, area.shape());
    let mut map = dense_map(&part, placement.region, placement.offset.into());
    if placement.layout == Layout::Nhwc && rows == buffer.shape.h {
        return map;
    }
    let row = row_bytes(buffer, placement.layout) as i64;
    let (top, row_step, within_row) = match placement.layout {
        Layout::Nhwc => {
            let row_step = if part.shape.h == 1 { 1 } else { part.row_stride / row };
            ((part.offset / row) as u32, row_step, part.offset % row)
        }
        Layout::Nhcwb16 => {
            let Anchor { origin, row_step } =
                Anchor::of(&part, buffer).expect("only windows are bricks");
            map.column_stride = i64::from(BRICK * buffer.element_bytes);
            map.brick_stride = i64::from(buffer.shape.w) * map.column_stride;
            let bricks = i64::from(origin.c / BRICK) * map.brick_stride;
            (origin.h, row_step, i64::from(origin.w) * map.column_stride + bricks)
        }
    };
    (map.layout, map.row_stride) = (placement.layout, row_step * row);
    let in_first_row = i64::from(placement.offset) + within_row;
    map.bases = [in_first_row + i64::from(top % rows) * row, in_first_row];
    if rows < buffer.shape.h {
        let (step, to_end) = (row_step as u32, rows - top % rows);
        map.upper_rows = map.shape.h.min(to_end.div_ceil(step));
        map.bases[1] += i64::from(to_end.next_multiple_of(step) - to_end) * row;
    }
    map
}
