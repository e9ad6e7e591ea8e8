//! Cuts a large buffer into the parts that no operation spans.
//!
//! A tensor with a side too long for the hardware is worked on in pieces. As buffers of their own,
//! those need not all be alive at once, and can be cascaded.

use std::ops::Range;

use crate::ethosu::program::{Buffer, BufferId, Program, Shape, Step, View};

/// The sizes, in bytes, of buffers that are split. Smaller ones would only slow the allocator, and
/// the scheduler refuses larger ones.
const SIZES: Range<u64> = 1 << 16..1 << 31;

pub fn split_buffers(program: &mut Program) {
    let private = program.private_buffers();
    let mut uses: Vec<Vec<&mut View>> = program.buffers.iter().map(|_| Vec::new()).collect();
    for step in &mut program.steps {
        let Step::Npu(run) = step else { continue };
        run.iter_mut()
            .flat_map(|each| each.views_mut())
            .for_each(|view| uses[view.buffer.0].push(view));
    }
    let buffers = &mut program.buffers;
    for (id, mut views) in uses.into_iter().enumerate() {
        let whole = buffers[id].clone();
        let is_plain = |view: &&mut View| view.element.bytes() == whole.element_bytes;
        if !private[id] || !SIZES.contains(&whole.bytes()) || !views.iter().all(is_plain) {
            continue;
        }
        let parts = parts(views.iter().map(|view| view.span()).collect());
        if parts.len() < 2 {
            continue;
        }
        let mut ids = vec![None; parts.len()];
        for view in &mut views {
            let index = parts.partition_point(|part| part.end <= view.span().start);
            let bytes = &parts[index];
            view.offset -= bytes.start;
            // The first view of a part is the one that writes it.
            view.buffer = *ids[index].get_or_insert_with(|| {
                let part = Buffer { shape: shape_of(view, bytes), ..whole.clone() };
                if index > 0 {
                    buffers.push(part);
                    return BufferId(buffers.len() - 1);
                }
                buffers[id] = part;
                BufferId(id)
            });
        }
    }
}

/// Merges the overlapping byte ranges of `spans`.
fn parts(mut spans: Vec<Range<i64>>) -> Vec<Range<i64>> {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    spans
}

fn shape_of(writer: &View, bytes: &Range<i64>) -> Shape {
    let elements = (bytes.end - bytes.start) as u64 / u64::from(writer.element.bytes());
    match writer.is_dense() && writer.shape.elements() == elements {
        true => writer.shape,
        false => Shape::new(1, 1, elements as u32),
    }
}
