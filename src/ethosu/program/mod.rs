//! The seam between lowering and the back end: a whole model as NPU operations on buffers.
//!
//! Lowering says *what* is computed. It never picks a layout, a block, an address or a register
//! value: [`generate`](super::generate) does, and returns a [`Binary`](super::binary::Binary).
//!
//! Lowering may think of every buffer as dense NHWC bytes, and of operations as running one
//! after another, each to its end. The back end keeps that meaning while it stores buffers as
//! bricks, cuts operations into stripes and slices, reorders them and reuses memory.

mod elementwise;
mod operation;
mod output_stage;
mod sampling;
#[cfg(test)]
pub mod tests;
mod text;
mod verify;
mod view;
mod weights;
mod window;

pub use elementwise::{Elementwise, Logic, Operand, OperandScaling};
pub use operation::{ChannelScale, Convolution, Filter, Kernel, Operation, Pooling};
pub use output_stage::{Activation, Function, Rounding, Scale, Table};
pub use sampling::{Reorder, Resize, Sampling};
pub use view::{Element, Shape, View};
pub use weights::Weights;
pub use window::{Padding, Upscale, Window};

use crate::tensor::Blob;

/// A whole model. One arena is planned for all of its steps.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    pub buffers: Vec<Buffer>,
    /// Run in this order.
    pub steps: Vec<Step>,
    /// Filled by the caller before the first step. Dense, and reused after their last read.
    pub inputs: Vec<BufferId>,
    /// Read by the caller after the last step. Dense.
    pub outputs: Vec<BufferId>,
    /// It may be slower for the sake of less working memory.
    pub frugal: bool,
}

impl Program {
    pub fn add_buffer(&mut self, buffer: Buffer) -> BufferId {
        self.buffers.push(buffer);
        BufferId(self.buffers.len() - 1)
    }

    pub fn buffer(&self, id: BufferId) -> &Buffer {
        &self.buffers[id.0]
    }

    /// For each buffer, whether it is an arena buffer that only one NPU run uses. Rewrites may change
    /// the shape and the contents of such a buffer.
    pub fn private_buffers(&self) -> Vec<bool> {
        let is_in_arena = |buffer: &Buffer| buffer.storage == Storage::Arena;
        let mut private: Vec<_> = self.buffers.iter().map(is_in_arena).collect();
        self.inputs.iter().chain(&self.outputs).for_each(|id| private[id.0] = false);
        let mut first_step = vec![None; private.len()];
        for (index, step) in self.steps.iter().enumerate() {
            for BufferId(id) in step.buffers() {
                private[id] &=
                    *first_step[id].get_or_insert(index) == index && matches!(step, Step::Npu(_));
            }
        }
        private
    }

    /// Appends to the last NPU run, or starts a run if the last step is not one.
    pub fn push(&mut self, operation: Operation) {
        match self.steps.last_mut() {
            Some(Step::Npu(run)) => run.push(operation),
            _ => self.steps.push(Step::Npu(vec![operation])),
        }
    }
}

/// An index into [`Program::buffers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BufferId(pub usize);

/// Memory for one tensor. Several operations may each write a part of it.
///
/// An arena buffer is alive from its first use to its last. It stays dense if it is a model input
/// or output, is state, or is used by a CPU step or by more than one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// For reports and errors.
    pub name: String,
    /// Should be the shape of most of its views, with any batch folded into the height: only then
    /// can the scheduler store the buffer as bricks or as a rolling buffer of a few rows.
    pub shape: Shape,
    /// Bytes per element. CPU steps may use types that the NPU lacks.
    pub element_bytes: u32,
    pub storage: Storage,
}

impl Buffer {
    /// The size in bytes, in the dense NHWC layout.
    pub fn bytes(&self) -> u64 {
        self.shape.elements().saturating_mul(self.element_bytes.into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    Arena,
    /// In the arena, and never shared: it keeps its value from one inference to the next.
    State,
    /// Dense read-only bytes. Copied to the binary's constants if the NPU reads them.
    Constant(Blob),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Becomes one command stream.
    Npu(Vec<Operation>),
    Cpu(CpuStep),
}

impl Step {
    /// The buffers that the step reads or writes, with repeats.
    pub fn buffers(&self) -> Box<dyn Iterator<Item = BufferId> + '_> {
        match self {
            Self::Npu(run) => {
                let views = run.iter().flat_map(|each| each.inputs().chain([&each.output]));
                Box::new(views.map(|view| view.buffer))
            }
            Self::Cpu(cpu) => Box::new(cpu.reads.iter().chain(&cpu.writes).copied()),
        }
    }
}

/// A CPU operator. The back end only keeps its input and output buffers alive while it runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CpuStep {
    /// The index of the source node in the graph.
    pub node: usize,
    pub reads: Vec<BufferId>,
    pub writes: Vec<BufferId>,
}
