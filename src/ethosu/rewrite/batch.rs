//! Joins equal dense layers that read evenly spaced parts of one tensor, as the input projections of
//! an unrolled recurrent layer do. They then fetch and decode their weights once.
//! Their results are alive together, so a frugal program does without.

use rustc_hash::FxHashMap;

use super::survey::users;
use crate::ethosu::program::{
    Buffer, BufferId, Kernel, Operation, Program, Shape, Step, View, Window,
};

/// The MAC array waits for the weight decoder if it has fewer pixels.
const MOST_LAYERS: u64 = 16;
/// What the further results of a batch may take.
const ROOM_BYTES: u64 = 8 << 10;

pub fn batch_dense_layers(program: &mut Program) {
    let private = program.private_buffers();
    for step in program.steps.iter_mut().filter(|_| !program.frugal) {
        let Step::Npu(run) = step else { continue };
        let mut places = FxHashMap::default();
        let mut is_kept = vec![true; run.len()];
        for mut series in equal_layers(run, &program.buffers, &private) {
            // Converters list the steps in any order.
            series.sort_by_key(|&member| run[member].input.offset);
            let each = program.buffers[run[series[0]].output.buffer.0].clone();
            let most = MOST_LAYERS.min(1 + ROOM_BYTES / each.bytes());
            for members in series.chunks(most as usize).filter(|members| members.len() > 1) {
                let id = BufferId(program.buffers.len());
                let Some((batch, results)) = join(run, members, id) else { continue };
                let offsets = (0..).map(|at| (id, at * each.bytes() as i64));
                places.extend(results.into_iter().zip(offsets));
                program.buffers.push(Buffer { shape: batch.output.shape, ..each.clone() });
                let first = *members.iter().min().expect("there are several");
                members.iter().for_each(|&member| is_kept[member] = member == first);
                run[first] = batch;
            }
        }
        let mut is_kept = is_kept.into_iter();
        run.retain(|_| is_kept.next() == Some(true));
        for view in run.iter_mut().flat_map(Operation::views_mut) {
            if let Some(&(buffer, offset)) = places.get(&view.buffer) {
                (view.buffer, view.offset) = (buffer, view.offset + offset);
            }
        }
    }
}

/// The dense layers that differ only in where they read a buffer and in their own result, with no
/// write to that buffer between them.
fn equal_layers(run: &[Operation], buffers: &[Buffer], private: &[bool]) -> Vec<Vec<usize>> {
    let (users, mut writes) = (users(run), vec![0; buffers.len()]);
    let (mut found, mut positions) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
    for (index, operation) in run.iter().enumerate() {
        let Operation { kernel, input, output, rounding, activation, .. } = operation;
        let (id, buffer) = (output.buffer, &buffers[output.buffer.0]);
        let is_dense_layer = matches!(kernel, Kernel::Convolution(c) if c.window == Window::POINT)
            && [input, output].iter().all(|view| (view.shape.h, view.shape.w) == (1, 1))
            && buffers[input.buffer.0].shape.elements() > input.shape.elements();
        let has_own_result = || {
            private[id.0]
                && (buffer.shape, buffer.element_bytes) == (output.shape, output.element.bytes())
                && users[&id].iter().all(|&user| (run[user].output.buffer == id) == (user == index))
        };
        if is_dense_layer && has_own_result() {
            let types = [input, output].map(|view| (view.element, view.zero_point));
            let key = (kernel, rounding, activation, types, input.buffer, writes[input.buffer.0]);
            let position = *positions.entry(key).or_insert(found.len());
            found.resize(found.len().max(position + 1), Vec::new());
            found[position].push(index);
        }
        writes[id.0] += 1;
    }
    found
}

/// One operation for `members` that writes to `buffer`, and whose results its pixels are. `None`
/// unless their inputs are evenly spaced.
fn join(
    run: &[Operation],
    members: &[usize],
    buffer: BufferId,
) -> Option<(Operation, Vec<BufferId>)> {
    let layers: Vec<_> = members.iter().map(|&member| &run[member]).collect();
    let (input, output, w) = (layers[0].input, layers[0].output, layers.len() as u32);
    let column_stride = layers[1].input.offset - input.offset;
    let is_even = column_stride >= i64::from(input.shape.c * input.element.bytes())
        && layers
            .windows(2)
            .all(|pair| pair[1].input.offset - pair[0].input.offset == column_stride);
    let row_stride = column_stride * i64::from(w);
    let batch = Operation {
        input: View { shape: Shape { w, ..input.shape }, row_stride, column_stride, ..input },
        output: View::dense(buffer, Shape { w, ..output.shape }, output.element, output.zero_point),
        ..run[members[0]].clone()
    };
    is_even.then(|| (batch, layers.iter().map(|layer| layer.output.buffer).collect()))
}
