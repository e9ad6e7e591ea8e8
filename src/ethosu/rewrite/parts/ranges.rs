//! In a frugal program, a large result that is read only in ranges of channels, such as the gates of
//! a recurrent cell, becomes a buffer for each range. Those need not all be alive at once.

use std::ops::Range;

use super::part;
use crate::ethosu::program::{Buffer, BufferId, Operation, Program, Shape, Step, View};
use crate::ethosu::rewrite::survey::{peak_to_lower, users};

/// A result is divided if it takes at least one in this many of the most bytes alive.
const LEAST_SHARE: u64 = 5;
const MOST_PARTS: usize = 8;

pub fn divide_results(program: &mut Program) {
    let Some(peak) = peak_to_lower(program) else { return };
    let private = program.private_buffers();
    for step in &mut program.steps {
        let Step::Npu(run) = step else { continue };
        let users = users(run);
        let mut parts: Vec<_> = run.drain(..).map(|operation| vec![operation]).collect();
        // Backwards, since the parts of an elementwise operation read their operands in ranges too.
        for index in (0..parts.len()).rev() {
            let id = parts[index][0].output.buffer;
            let is_large = LEAST_SHARE * program.buffers[id.0].bytes() >= peak;
            if let (true, [writer, readers @ ..]) = (private[id.0] && is_large, &users[&id][..])
                && *writer == index
            {
                divide(&mut parts, index, readers, &mut program.buffers);
            }
        }
        *run = parts.into_iter().flatten().collect();
    }
}

/// `parts` has what has become of each operation so far.
fn divide(
    parts: &mut [Vec<Operation>],
    writer: usize,
    readers: &[usize],
    buffers: &mut Vec<Buffer>,
) -> Option<()> {
    let whole = parts[writer][0].clone();
    let reads_itself = whole.inputs().any(|view| view.buffer == whole.output.buffer);
    let (id, buffer) = (whole.output.buffer, buffers[whole.output.buffer.0].clone());
    let mut ranges = Vec::new();
    for operation in readers.iter().flat_map(|&reader| &parts[reader]) {
        (operation.output.buffer != id).then_some(())?;
        for view in operation.inputs().filter(|view| view.buffer == id) {
            ranges.push(channels(view, &buffer)?);
        }
    }
    ranges.sort_by_key(|range| (range.start, range.end));
    ranges.dedup();
    let are_apart = ranges.windows(2).all(|pair| pair[0].end <= pair[1].start);
    let is_whole = channels(&whole.output, &buffer)? == (0..buffer.shape.c);
    (is_whole && !reads_itself && are_apart && (2..=MOST_PARTS).contains(&ranges.len()))
        .then_some(())?;
    let pieces = ranges.iter().map(|range| part(&whole, range.clone()));
    parts[writer] = pieces.collect::<Option<_>>()?;

    let first = buffers.len();
    let shape_of = |range: &Range<u32>| Shape { c: range.len() as u32, ..buffer.shape };
    buffers.extend(ranges.iter().map(|range| Buffer { shape: shape_of(range), ..buffer.clone() }));
    for &user in [writer].iter().chain(readers) {
        for view in parts[user].iter_mut().flat_map(Operation::views_mut).filter(|v| v.buffer == id)
        {
            let start = view.offset as u32 / buffer.element_bytes;
            let own = BufferId(first + ranges.partition_point(|range| range.start < start));
            *view = View::dense(own, view.shape, view.element, view.zero_point);
        }
    }
    Some(())
}

/// The channels of `buffer` that `view` has, if it has those of every pixel.
pub fn channels(view: &View, buffer: &Buffer) -> Option<Range<u32>> {
    let (Shape { h, w, c }, all) =
        (view.shape, View::dense(view.buffer, buffer.shape, view.element, 0));
    let start = u32::try_from(view.offset / i64::from(buffer.element_bytes)).ok()?;
    let is_range = (h, w, view.element.bytes()) == (all.shape.h, all.shape.w, buffer.element_bytes)
        && (h == 1 || view.row_stride == all.row_stride)
        && (w == 1 || view.column_stride == all.column_stride);
    (is_range && start + c <= buffer.shape.c).then_some(start..start + c)
}
