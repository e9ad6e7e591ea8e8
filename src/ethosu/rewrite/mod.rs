//! Exact rewrites of a [`Program`] that make it smaller or quicker.
//!
//! What is seen from outside an NPU run keeps its buffer, its shape and its values.

mod channels;
mod constant;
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
    for step in &mut program.steps {
        let Step::Npu(run) = step else { continue };
        for operation in std::mem::take(run) {
            run.extend(thin::fold(operation, &mut program.buffers, target));
        }
        run.iter_mut().for_each(pointwise::quicken);
    }
    order::for_lowest_peak(program);
}
