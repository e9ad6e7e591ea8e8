//! Rolling buffers in a conservative build. Vela's streams wrap round the end of one only in bricks,
//! and only for the input of a convolution or a depthwise one, or the output of a convolution.
//! Such a build has no chains.

use std::ops::Range;

use super::Schedule;
use super::cascade::{Cascade, Map};
use super::geometry::{broadcast_area, input_area};
use super::layout::Layouts;
use super::rows::Walk;
use crate::ethosu::binary::Layout;
use crate::ethosu::command::Area;
use crate::ethosu::program::{Kernel, Operation, Upscale, View};

fn may_wrap_input(operation: &Operation, layouts: &Layouts) -> bool {
    operation.kernel.convolution().is_some()
        && layouts.of(operation.input.buffer) == Layout::Nhcwb16
}

/// Whether `cascade` can be cut so that nothing else wraps. A window of several rows cannot. Nor
/// does a stream of Vela's step over the rows of a rolling buffer, or resize in stripes.
pub fn allows(cascade: &Cascade<'_>, layouts: &Layouts) -> bool {
    let tasks = &cascade.workload.tasks[cascade.tasks.clone()];
    let mut operations = tasks.iter().filter_map(|task| Some(&task.chain.as_ref()?.head));
    let mut rings = cascade.maps.iter().filter(|map| cascade.is_ring(map));
    let takes_each_row = |map: &Map| {
        let (writers, readers) = (map.writers.iter(), map.readers.iter());
        writers.map(|each| each.1).chain(readers.map(|each| each.1.walk)).all(|walk| walk.step == 1)
    };
    rings.all(takes_each_row)
        && operations.all(|operation| {
            let window = operation.kernel.window();
            let can_be_cut = window.extent()[0] == 1
                || may_wrap_input(operation, layouts)
                || cascade.ring_buffers().all(|ring| ring != operation.input.buffer);
            can_be_cut && window.upscale == Upscale::None && !operation.kernel.reads_whole_input()
        })
}

impl Schedule<'_> {
    /// The stripe `rows` of `task`, in a conservative build cut wherever it may not wrap.
    pub(super) fn stripe_pieces(&self, task: usize, rows: &Range<u32>) -> Vec<Range<u32>> {
        let mut pieces = vec![rows.clone()];
        let operation = self.workload.tasks[task].chain.as_ref().map(|chain| &chain.head);
        let Some(operation) = operation.filter(|_| self.target.conservative) else { return pieces };
        let mut start = rows.start;
        for row in rows.start + 1..rows.end {
            if self.wraps_beyond_known_ground(operation, start..row + 1) {
                pieces.pop();
                pieces.extend([start..row, row..rows.end]);
                start = row;
            }
        }
        pieces
    }

    fn wraps_beyond_known_ground(&self, operation: &Operation, rows: Range<u32>) -> bool {
        let wraps = |view: &View, area: &Area| {
            let (buffer, held) =
                (self.workload.buffer(view.buffer), self.memory.rows[view.buffer.0]);
            let top =
                Walk::of(view, buffer).map(|walk| walk.first).filter(|_| held < buffer.shape.h);
            top.is_some_and(|top| (top + area.rows.start) % held + area.rows.len() as u32 > held)
        };
        let (area, layouts) =
            (Area { rows, ..Area::all(operation.output.shape) }, &self.memory.layouts);
        let may_wrap_output = matches!(operation.kernel, Kernel::Convolution(_))
            && layouts.of(operation.output.buffer) == Layout::Nhcwb16;
        let read = input_area(operation, &area).filter(|_| !may_wrap_input(operation, layouts));
        let mut second = operation.inputs().skip(1);
        !may_wrap_output && wraps(&operation.output, &area)
            || read.is_some_and(|(read, _)| wraps(&operation.input, &read))
            || second.any(|view| wraps(view, &broadcast_area(view.shape, &area)))
    }
}
