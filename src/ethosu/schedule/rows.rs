//! Which rows of its buffers each row of a task's result reads and writes.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::SmallVec;

use super::geometry::{input_area, row_bytes};
use super::workload::Task;
use crate::ethosu::binary::Layout;
use crate::ethosu::command::Area;
use crate::ethosu::program::{
    Buffer, BufferId, Kernel, Operation, Padding, Pooling, Sampling, Shape, Upscale, View,
};

/// Row `y` of a view lies within row `first + y * step` of its buffer.
#[derive(Clone, Copy)]
pub struct Walk {
    pub first: u32,
    pub step: u32,
    /// The rows of the view.
    pub count: u32,
}

impl Walk {
    /// `None` if the view runs backwards, or its rows straddle those of `buffer`.
    pub fn of(view: &View, buffer: &Buffer) -> Option<Self> {
        Self::in_rows_of(view, row_bytes(buffer, Layout::Nhwc).try_into().ok()?)
    }

    /// For a buffer whose rows take `row` bytes.
    fn in_rows_of(view: &View, row: i64) -> Option<Self> {
        let Shape { h, w, c } = view.shape;
        let (start, stride) =
            (view.offset.checked_rem(row)?, if h == 1 { row } else { view.row_stride });
        let (across, pixel) = (i64::from(w - 1) * view.column_stride, c * view.element.bytes());
        let follows_rows = stride > 0
            && stride % row == 0
            && start + across.min(0) >= 0
            && start + across.max(0) + i64::from(pixel) <= row;
        follows_rows.then(|| Self {
            first: (view.offset / row) as u32,
            step: (stride / row) as u32,
            count: h,
        })
    }

    /// From the first to the last row of the buffer that the view's `rows` lie in.
    pub fn span(self, rows: Range<u32>) -> Range<u32> {
        self.first + rows.start * self.step..self.first + (rows.end - 1) * self.step + 1
    }

    /// The rows of the view that lie in the buffer's `rows`.
    pub fn within(self, rows: Range<u32>) -> Range<u32> {
        let from = |row: u32| row.saturating_sub(self.first).div_ceil(self.step).min(self.count);
        from(rows.start)..from(rows.end)
    }
}

/// How an operation reads a buffer.
#[derive(Clone, Copy)]
pub struct Link {
    pub walk: Walk,
    /// Where each row of the result starts to read the view.
    sampling: Sampling,
    /// How far it reads from there, in the units of `sampling`.
    extent: u32,
}

impl Link {
    fn new(view: &View, buffer: &Buffer, reader: &Operation) -> Option<Self> {
        let window = reader.kernel.window();
        let (sampling, extent) = match reader.kernel {
            Kernel::Resize(resize) => (resize.axes[0], resize.axes[0].unit + 1),
            _ => {
                let unit = if window.upscale == Upscale::None { 1 } else { 2 };
                let offset = -(window.padding.top as i32);
                (Sampling { unit, step: window.stride[0], offset }, window.extent()[0])
            }
        };
        Some(Self { walk: Walk::of(view, buffer)?, sampling, extent })
    }

    /// The buffer's rows that the reader's `rows` need.
    pub fn needs(&self, rows: Range<u32>) -> Range<u32> {
        let Sampling { unit, step, offset } = self.sampling;
        let row = |of_result: u32, beyond: u32| {
            let position =
                i64::from(of_result) * i64::from(step) + i64::from(offset + beyond as i32);
            ((position.max(0) / i64::from(unit)) as u32).min(self.walk.count - 1)
        };
        self.walk.span(row(rows.start, 0)..row(rows.end - 1, self.extent - 1) + 1)
    }

    /// By how many of the buffer's rows the reader moves on in `rows` of its own.
    pub fn pace(&self, rows: u32) -> u32 {
        let in_view = rows.saturating_mul(self.sampling.step).div_ceil(self.sampling.unit);
        in_view.saturating_mul(self.walk.step)
    }
}

/// A task that gives the same result a few rows at a time.
pub struct Striping {
    pub output: BufferId,
    pub height: u32,
    /// `None` if the result does not follow the rows of its buffer.
    pub walk: Option<Walk>,
    /// Stripes start at multiples of this many rows.
    pub unit: u32,
    /// `None` for an input that does not follow the rows of its buffer.
    pub reads: SmallVec<[(BufferId, Option<Link>); 2]>,
}

impl Striping {
    pub fn of(task: &Task, buffers: &[Cow<'_, Buffer>]) -> Option<Self> {
        let chain = task.chain.as_ref()?;
        let (output, unit) = (chain.output(), stripe_unit(&chain.head)?);
        let buffer = &buffers[output.buffer.0];
        let walk = Walk::of(output, buffer);
        let keeps_pairs = |walk: Walk| (walk.first % 2, walk.step, buffer.shape.h % 2) == (0, 1, 0);
        let link = |(view, reader): (&View, _)| {
            (view.buffer, Link::new(view, &buffers[view.buffer.0], reader))
        };
        // What a task reads other than as a feature map, it needs whole.
        let others =
            task.reads.iter().filter(|&&id| chain.reads().all(|(view, _)| view.buffer != id));
        (unit == 1 || walk.is_none_or(keeps_pairs)).then(|| Self {
            output: output.buffer,
            height: output.shape.h,
            walk,
            unit,
            reads: chain.reads().map(link).chain(others.map(|&id| (id, None))).collect(),
        })
    }
}

/// The rows at whose multiples the stripes of `operation` may start; `None` if it must run whole.
fn stripe_unit(operation: &Operation) -> Option<u32> {
    let (Shape { h: height, .. }, window) = (operation.output.shape, operation.kernel.window());
    if let Kernel::Resize(resize) = operation.kernel {
        // A stripe beyond the last row of the input would need an offset of over one row.
        let last_sampled = resize.axes[0].position(height - 1).0;
        return (last_sampled < operation.input.shape.h.into()).then_some(1);
    }
    // A stripe of an upscaled input starts with both copies of a row.
    let unit = if window.upscale == Upscale::None { 1 } else { 2 };
    if operation.kernel.reads_whole_input() || height % unit != 0 || window.padding.top % unit != 0
    {
        return None;
    }
    let padding = |row| {
        let area = Area { rows: row..row + unit, ..Area::all(operation.output.shape) };
        input_area(operation, &area).map(|(_, padding)| padding)
    };
    let (first, last) = (padding(0)?, padding(height - unit)?);
    // A stripe of a padded average that had no padding itself would not be divided.
    let loses_padding = matches!(operation.kernel, Kernel::Pool { mode: Pooling::Average, .. })
        && (first.left, first.right) == (0, 0)
        && [first, last] != [Padding::default(); 2];
    (!loses_padding).then_some(unit)
}

/// Another shape for `buffer`, if only in that do all `views` of several rows follow its rows. A
/// model often takes or gives a flat vector and works on it as an image.
pub fn shape_for(buffer: &Buffer, views: &[&View]) -> Option<Shape> {
    let tall = || views.iter().filter(|view| view.shape.h > 1);
    let view = tall().find(|view| Walk::of(view, buffer).is_none())?;
    let Shape { w, c, .. } = view.shape;
    let row = u64::from(w) * u64::from(c) * u64::from(buffer.element_bytes);
    let suits = buffer.bytes().is_multiple_of(row)
        && tall().all(|view| Walk::in_rows_of(view, row as i64).is_some());
    Some(Shape::new((buffer.bytes() / row).try_into().ok()?, w, c)).filter(|_| suits)
}
