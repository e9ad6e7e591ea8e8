//! A program as one list of checked tasks, with what is known about each buffer.

use std::borrow::Cow;
use std::cell::OnceCell;

use smallvec::{SmallVec, smallvec};

use super::forecasts::Forecasts;
use super::geometry::Anchor;
use super::rows::{self, Striping};
use super::validate::validate;
use super::{Style, chaining};
use crate::ethosu::error::{BackendError, check_size};
use crate::ethosu::generation::{Chain, Generation};
use crate::ethosu::program::{
    Buffer, BufferId, Element, Kernel, Operand, Operation, Pooling, Program, Reorder, Shape, Step,
    Storage, View,
};
use crate::ethosu::target::Target;
use crate::tensor::Blob;

pub struct Workload<'a> {
    pub program: &'a Program,
    pub style: Style,
    pub target: &'a Target,
    /// The program's, then constants that scalars have become.
    pub buffers: Vec<Cow<'a, Buffer>>,
    pub usages: Vec<Usage>,
    pub tasks: Vec<Task>,
    pub forecasts: &'a Forecasts<'a>,
    /// By task. Only a search for cascades needs them.
    stripings: OnceCell<Vec<Option<Striping>>>,
    /// Every buffer's size and overlap is a multiple of this many bytes, and so its offset is.
    pub alignment: u64,
    generation: &'static dyn Generation,
}

/// An NPU operation with those that are chained to it, or a CPU step.
pub struct Task {
    pub node: usize,
    /// The index of its step in the program.
    pub step: usize,
    /// `None` on the CPU.
    pub chain: Option<Chain>,
    pub reads: SmallVec<[BufferId; 2]>,
    pub writes: SmallVec<[BufferId; 2]>,
}

#[derive(Clone, Default)]
pub struct Usage {
    /// The first and last task during which it is alive.
    pub life: Option<(usize, usize)>,
    pub writers: SmallVec<[usize; 2]>,
    /// The CPU, the caller or another run uses it, so it must be whole, dense and in the arena.
    pub public: bool,
    /// Its value matters after the last task.
    pub kept: bool,
    /// Some view of it cannot be expressed in bricks.
    pub needs_dense: bool,
}

impl<'a> Workload<'a> {
    pub fn new(
        program: &'a Program,
        style: Style,
        target: &'a Target,
        forecasts: &'a Forecasts<'a>,
    ) -> Result<Self, BackendError> {
        let buffers = program.buffers.iter().map(Cow::Borrowed).collect();
        let mut workload = Self {
            program,
            style,
            target,
            alignment: target.tensor_alignment,
            buffers,
            usages: Vec::new(),
            tasks: Vec::new(),
            forecasts,
            stripings: OnceCell::new(),
            generation: target.generation(),
        };
        for (index, step) in program.steps.iter().enumerate() {
            match step {
                Step::Npu(run) => {
                    run.iter().try_for_each(|operation| workload.add(index, operation))?
                }
                Step::Cpu(cpu) => workload.tasks.push(Task {
                    node: cpu.node,
                    step: index,
                    chain: None,
                    reads: cpu.reads[..].into(),
                    writes: cpu.writes[..].into(),
                }),
            }
        }
        if !target.conservative {
            chaining::join(&mut workload.tasks, program, workload.generation);
        }
        workload.reshape_buffers();
        workload.find_usages(program);
        for id in workload.variables() {
            check_size("a tensor", workload.buffer(id).bytes())?;
        }
        Ok(workload)
    }

    pub fn buffer(&self, id: BufferId) -> &Buffer {
        &self.buffers[id.0]
    }

    /// `None` if `task` must run whole.
    pub fn striping(&self, task: usize) -> Option<&Striping> {
        let all = || self.tasks.iter().map(|task| Striping::of(task, &self.buffers)).collect();
        self.stripings.get_or_init(all)[task].as_ref()
    }

    /// The buffers that need writable memory.
    pub fn variables(&self) -> impl Iterator<Item = BufferId> {
        (0..self.buffers.len()).map(BufferId).filter(|&id| {
            self.usages[id.0].life.is_some()
                && !matches!(self.buffer(id).storage, Storage::Constant(_))
        })
    }

    /// The count of moments in the memory plan. Inputs need one even if nothing runs.
    pub fn duration(&self) -> usize {
        self.tasks.len().max(1)
    }

    fn add(&mut self, step: usize, operation: &Operation) -> Result<(), BackendError> {
        let (node, mut operation) = (operation.node, operation.clone());
        self.normalise_operands(&mut operation);
        validate(&operation, &self.buffers, self.generation)
            .map_err(|reason| BackendError::Unsupported { node, reason })?;
        let reads = operation.inputs().map(|view| view.buffer).collect();
        let writes = smallvec![operation.output.buffer];
        let traits = match &operation.kernel {
            Kernel::Convolution(convolution) => {
                let spares_flash = self.style == Style::Lean;
                self.generation.filter_traits(&convolution.filter.weights, spares_flash)
            }
            _ => Default::default(),
        };
        let chain = Some(Chain::new(operation, traits));
        self.tasks.push(Task { node, step, chain, reads, writes });
        Ok(())
    }

    /// Makes any broadcast operand the second, and a scalar that fits no register a constant.
    fn normalise_operands(&mut self, operation: &mut Operation) {
        let Kernel::Elementwise { second: Some(second), swap, .. } = &mut operation.kernel else {
            return;
        };
        match second {
            Operand::Map(view) if operation.input.shape != operation.output.shape => {
                std::mem::swap(view, &mut operation.input);
                *swap = !*swap;
            }
            &mut Operand::Scalar { value, zero_point }
                if operation.input.element == Element::I32
                    && !self.generation.native().wide_scalars =>
            {
                let (id, shape) = (BufferId(self.buffers.len()), Shape::new(1, 1, 1));
                let storage = Storage::Constant(Blob::new(value.to_le_bytes().to_vec()));
                self.buffers.push(Cow::Owned(Buffer {
                    name: value.to_string(),
                    shape,
                    element_bytes: 4,
                    storage,
                }));
                *second = Operand::Map(View::dense(id, shape, Element::I32, zero_point));
            }
            _ => {}
        }
    }

    /// Gives each buffer the rows in which its views see it.
    fn reshape_buffers(&mut self) {
        let mut views = vec![SmallVec::<[&View; 2]>::new(); self.buffers.len()];
        for chain in self.tasks.iter().filter_map(|task| task.chain.as_ref()) {
            let all = chain.reads().map(|(view, _)| view).chain([chain.output()]);
            all.for_each(|view| views[view.buffer.0].push(view));
        }
        for (buffer, views) in self.buffers.iter_mut().zip(views) {
            if buffer.storage == Storage::Arena
                && let Some(shape) = rows::shape_for(buffer, &views)
            {
                buffer.to_mut().shape = shape;
            }
        }
    }

    fn find_usages(&mut self, program: &Program) {
        let mut usages = vec![Usage::default(); self.buffers.len()];
        for (time, task) in self.tasks.iter().enumerate() {
            task.writes.iter().for_each(|id| usages[id.0].writers.push(time));
            for id in task.reads.iter().chain(&task.writes) {
                let usage = &mut usages[id.0];
                let (first, _) = usage.extend_to(time);
                usage.public |= task.chain.is_none() || self.tasks[first].step != task.step;
            }
            let Some(chain @ Chain { head, .. }) = &task.chain else { continue };
            let (dense_input, dense_output) = match head.kernel {
                Kernel::Pool { mode: Pooling::ReduceSum, .. } => {
                    (!self.generation.native().depth_sums_of_bricks, false)
                }
                Kernel::Reorder(Reorder::ReverseChannels) => (true, true),
                _ => (false, false),
            };
            usages[head.input.buffer.0].needs_dense |= dense_input;
            usages[head.output.buffer.0].needs_dense |= dense_output;
            let views =
                chain.reads().map(|(view, _)| (view, false)).chain([(chain.output(), true)]);
            for (view, written) in views {
                let buffer = self.buffer(view.buffer);
                let anchor = Anchor::of(view, buffer);
                usages[view.buffer.0].needs_dense |= head.kernel.is_transfer()
                    || !anchor.is_some_and(|anchor| anchor.allows_bricks(view, buffer, written));
            }
        }
        let states = (0..self.buffers.len())
            .map(BufferId)
            .filter(|&id| self.buffer(id).storage == Storage::State);
        for id in program.inputs.iter().copied().chain(states.clone()) {
            usages[id.0].extend_to(0);
            usages[id.0].public = true;
        }
        for id in program.outputs.iter().copied().chain(states) {
            usages[id.0].extend_to(self.duration() - 1);
            (usages[id.0].public, usages[id.0].kept) = (true, true);
        }
        self.usages = usages;
    }
}

impl Usage {
    fn extend_to(&mut self, time: usize) -> (usize, usize) {
        let (first, last) = self.life.unwrap_or((time, time));
        *self.life.insert((first.min(time), last.max(time)))
    }
}
