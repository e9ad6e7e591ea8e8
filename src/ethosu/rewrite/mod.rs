//! Exact rewrites of a [`Program`] that make it smaller or quicker.
//!
//! What is seen from outside an NPU run keeps its buffer, its shape and its values.

mod channels;
mod constant;
mod operands;
mod order;
mod pointwise;
mod split;
#[cfg(test)]
mod tests;
mod thin;

use std::collections::VecDeque;

use super::memo::Memo;
use super::program::{Program, Step};
use super::target::Target;

/// Of `target`, only the NPU and its memories matter.
pub fn improve(program: &mut Program, target: &Target, memo: Option<&Memo>) {
    split::split_buffers(program);
    channels::drop_idle(program, memo);
    let private = program.private_buffers();
    for step in &mut program.steps {
        let Step::Npu(run) = step else { continue };
        // A queue turns the run over in its own memory, which can be megabytes.
        let mut queue = VecDeque::from(std::mem::take(run));
        for _ in 0..queue.len() {
            let Some(operation) = queue.pop_front() else { break };
            let is_far = target.has_dedicated_sram() && !private[operation.input.buffer.0];
            queue.extend(thin::fold(operation, is_far, &mut program.buffers, target));
        }
        *run = queue.into();
        run.iter_mut().for_each(pointwise::quicken);
    }
    order::for_lowest_peak(program);
    if target.constants_port != target.cache_port {
        operands::fetch_broadcast_constants(program);
    }
}
