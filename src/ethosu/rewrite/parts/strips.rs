//! A streaming layer joins its state and its new input, convolves that history depthwise, and copies
//! the end back to the state. A frugal program does all that for a strip of channels at a time, so
//! that only a strip of the history is in memory beside the state.

use std::ops::Range;

use super::part;
use crate::ethosu::command::BRICK;
use crate::ethosu::program::{
    Buffer, BufferId, Kernel, Operation, Program, Shape, Step, Storage, View,
};
use crate::ethosu::rewrite::survey::{peak_to_lower, users};

/// A history is cut if it takes at least one in this many of the most bytes alive.
const LEAST_SHARE: u64 = 6;
const MOST_STRIPS: u32 = 4;
/// A thinner strip saves less memory than its commands take of flash.
const LEAST_DEPTH: u32 = 2 * BRICK;

pub fn strip_histories(program: &mut Program) {
    let Some(peak) = peak_to_lower(program) else { return };
    let private = program.private_buffers();
    for step in &mut program.steps {
        let Step::Npu(run) = step else { continue };
        let (users, whole, mut next) = (users(run), std::mem::take(run), 0);
        while let Some(first) = whole.get(next) {
            let (id, buffers) = (first.output.buffer, &mut program.buffers);
            let (users, is_large) = (&users[&id], LEAST_SHARE * buffers[id.0].bytes() >= peak);
            let follow = users[0] == next && users.last() == Some(&(next + users.len() - 1));
            let stripped = (private[id.0] && is_large && follow)
                .then(|| in_strips(&whole[next..][..users.len()], id, buffers));
            next += match stripped.flatten() {
                Some(operations) => {
                    run.extend(operations);
                    users.len()
                }
                None => {
                    run.push(first.clone());
                    1
                }
            };
        }
    }
}

/// `operations` are all that use the buffer `history`.
fn in_strips(
    operations: &[Operation],
    history: BufferId,
    buffers: &mut Vec<Buffer>,
) -> Option<Vec<Operation>> {
    let whole = buffers[history.0].clone();
    let copies_state = |operation: &Operation| {
        operation.is_pointwise()
            && operation.output.buffer == history
            && buffers[operation.input.buffer.0].storage == Storage::State
    };
    (operations.iter().any(copies_state) && whole.shape.c >= 2 * LEAST_DEPTH).then_some(())?;
    let firsts = operations.iter().map(|operation| first_channel(operation, operations, &whole));
    let firsts: Vec<_> = firsts.collect::<Option<_>>()?;

    let (depth, mut stripped) =
        (whole.shape.c.div_ceil(MOST_STRIPS).next_multiple_of(BRICK).max(LEAST_DEPTH), Vec::new());
    let mut strips = Vec::new();
    for start in (0..whole.shape.c).step_by(depth as usize) {
        let (strip, id) =
            (start..whole.shape.c.min(start + depth), BufferId(buffers.len() + strips.len()));
        strips.push(Buffer {
            shape: Shape { c: strip.len() as u32, ..whole.shape },
            ..whole.clone()
        });
        for (operation, &first) in operations.iter().zip(&firsts) {
            let (from, to) = (start.max(first), strip.end.min(first + operation.output.shape.c));
            if from < to {
                let mut own = part(operation, from - first..to - first)?;
                for view in own.views_mut().filter(|view| view.buffer == history) {
                    *view = View { buffer: id, ..within(view, &strip, whole.shape.c) };
                }
                stripped.push(own);
            }
        }
    }
    buffers.extend(strips);
    Some(stripped)
}

/// The channel of `history` that the operation's first is. `None` unless it is that same channel in
/// every buffer through which `all` depend on each other, so that strips do not.
fn first_channel(operation: &Operation, all: &[Operation], history: &Buffer) -> Option<u32> {
    let (bytes, depth) = (i64::from(history.element_bytes), i64::from(history.shape.c));
    let is_written = |view: &&View| all.iter().any(|other| other.output.buffer == view.buffer);
    let first_of = |view: &View| {
        let Shape { h, w, c } = view.shape;
        let first = view.offset / bytes % depth;
        let keeps_channels = view.element.bytes() == history.element_bytes
            && (h == 1 || view.row_stride % (depth * bytes) == 0)
            && (w == 1 || view.column_stride % (depth * bytes) == 0)
            && c == operation.output.shape.c
            && first + i64::from(c) <= depth;
        keeps_channels.then_some(first as u32)
    };
    let first = first_of(&operation.output)?;
    let mixes = matches!(operation.kernel, Kernel::Convolution(_));
    let mut linked = operation.inputs().filter(is_written);
    linked.all(|view| !mixes && first_of(view) == Some(first)).then_some(first)
}

/// `view` of a buffer of `depth` channels, in one that has only the channels of `strip`.
fn within(view: &View, strip: &Range<u32>, depth: u32) -> View {
    let bytes = i64::from(view.element.bytes());
    let [old, new] = [depth, strip.len() as u32].map(|channels| i64::from(channels) * bytes);
    let offset = view.offset / old * new + view.offset % old - i64::from(strip.start) * bytes;
    let [row_stride, column_stride] = [view.row_stride, view.column_stride]
        .map(|stride| if stride % old == 0 { stride / old * new } else { new });
    View { offset, row_stride, column_stride, ..*view }
}
