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

use super::program::{Program, Step};
use super::target::Target;

/// Of `target`, only the NPU and its memories matter.
pub fn improve(program: &mut Program, target: &Target) {
    split::split_buffers(program);
    channels::drop_idle(program);
    let private = program.private_buffers();
    for step in &mut program.steps {
        let Step::Npu(run) = step else { continue };
        for operation in std::mem::take(run) {
            let is_far = target.has_dedicated_sram() && !private[operation.input.buffer.0];
            run.extend(thin::fold(operation, is_far, &mut program.buffers, target));
        }
        run.iter_mut().for_each(pointwise::quicken);
    }
    order::for_lowest_peak(program);
    if target.constants_port != target.cache_port {
        operands::fetch_broadcast_constants(program);
    }
}
