//! Joins each elementwise operation to the one before it, where the NPU can hand the result on
//! without storing it.

use smallvec::smallvec;

use super::workload::Task;
use crate::ethosu::generation::{Chain, Generation};
use crate::ethosu::program::{Kernel, Operation, Program, Shape, Step, View};

/// `tasks` are those of `program`, one for each operation or CPU step.
pub fn join(tasks: &mut Vec<Task>, program: &Program, generation: &dyn Generation) {
    let passes_once = written_and_read_once(program);
    tasks.dedup_by(|next, task| {
        let (Some(chain), Some(Chain { head: reader, .. })) = (&mut task.chain, &next.chain) else {
            return false;
        };
        let joins = passes_once[chain.output().buffer.0]
            && matches!(reader.kernel, Kernel::Elementwise { .. })
            && generation.can_chain(chain, reader);
        let Some(follower) = joins.then(|| aligned(reader, chain.output())).flatten() else {
            return false;
        };
        chain.followers.push(follower);
        task.reads = chain.reads().map(|(view, _)| view.buffer).collect();
        task.writes = smallvec![chain.output().buffer];
        true
    });
}

/// By buffer: whether only its own run sees it, through one write and one read.
fn written_and_read_once(program: &Program) -> Vec<bool> {
    let mut uses = vec![0_usize; program.buffers.len()];
    program.steps.iter().flat_map(Step::buffers).for_each(|id| uses[id.0] += 1);
    let private = program.private_buffers().into_iter();
    private.zip(uses).map(|(is_private, uses)| is_private && uses == 2).collect()
}

/// `reader` in the shape of `result`, if one of its operands is `result`, element for element.
fn aligned(reader: &Operation, result: &View) -> Option<Operation> {
    let mut reader = reader.clone();
    if reader.output.shape != result.shape {
        let elements = result.shape.elements();
        for view in reader.views_mut().filter(|view| view.shape.elements() > 1) {
            *view = reshaped(view, result.shape).filter(|_| view.shape.elements() == elements)?;
        }
    }
    let is_result = |view: &View| {
        let same_steps = (view.shape.h == 1 || view.row_stride == result.row_stride)
            && (view.shape.w == 1 || view.column_stride == result.column_stride);
        (view.buffer, view.offset, view.shape, view.element)
            == (result.buffer, result.offset, result.shape, result.element)
            && same_steps
    };
    let is_aligned = reader.output.shape == result.shape && reader.inputs().any(is_result);
    is_aligned.then_some(reader)
}

/// The same elements in the same order as `shape`, if they follow each other without a gap.
fn reshaped(view: &View, shape: Shape) -> Option<View> {
    let dense = View::dense(view.buffer, shape, view.element, view.zero_point);
    View { offset: 0, ..*view }.is_dense().then_some(View { offset: view.offset, ..dense })
}
