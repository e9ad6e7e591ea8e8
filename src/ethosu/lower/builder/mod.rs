//! The state of lowering: which memory holds each tensor, and the operations so far.

mod border;
mod fusion;
mod walk;

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::relocation::Relocation;
use super::{Map, Pointwise};
use crate::ethosu::generation::{Limits, Native, WrittenWeights};
use crate::ethosu::program::{
    self, Activation, Buffer, BufferId, Element, Kernel, Operation, Program, Rounding, Step,
    Storage,
};
use crate::graph::{Graph, TensorId};
use crate::tensor::{Blob, Contents, DType, Shape};

/// A tensor as lowering knows it.
#[derive(Clone)]
enum Value {
    Stored(Map),
    /// The NHWC `inner` padded with `value` on the four `sides`; a tensor of rank 3 is its one row.
    /// It is written, at the cost of `node`, only if a reader cannot do the padding itself.
    Bordered {
        inner: Map,
        sides: [usize; 4],
        value: i32,
        node: usize,
    },
}

/// Lowers one node at a time. Operands and results are named by their position in that node.
pub struct Builder<'a> {
    graph: &'a Graph,
    /// What one operation of the target can do.
    pub limits: &'static Limits,
    pub native: &'static Native,
    /// `None` if the NPU is not to write weight streams.
    pub written_weights: Option<WrittenWeights>,
    program: Program,
    values: Vec<Option<Value>>,
    /// The buffers that were made for tensors. A tensor that is a view of another has none.
    own_buffers: Vec<Option<BufferId>>,
    /// For each buffer, a lower bound on the index in its run of the first operation that uses it.
    first_uses: Vec<usize>,
    /// Tensors that something outside their own run reads, so that they must be dense buffers.
    shared: Vec<bool>,
    node: usize,
    /// The first buffer that was made during this run.
    run_start: usize,
    /// How many more repetitions this node may make; `None` once it has asked for too many.
    allowance: Option<usize>,
    /// Whether only the number of operations matters, not the values of constants.
    counting: bool,
    /// Prefer lowerings with less working memory to faster ones.
    pub frugal: bool,
    /// The tensors that may be views whose channels are not adjacent.
    pub strided: FxHashSet<TensorId>,
}

/// The NPU's type for `dtype`, which legality has accepted.
pub fn element(dtype: DType) -> Element {
    match dtype {
        DType::U8 | DType::Bool => Element::U8,
        DType::I8 => Element::I8,
        DType::I16 => Element::I16,
        DType::I32 => Element::I32,
        DType::I64 | DType::U32 | DType::U64 | DType::F16 | DType::F32 => {
            unreachable!("legality refuses `{dtype}`")
        }
    }
}

fn buffer_shape(shape: &[usize]) -> program::Shape {
    let [n, h, w, c] = Shape::from(shape).nhwc();
    let [h, w, c] = [n.saturating_mul(h), w, c].map(|e| u32::try_from(e).unwrap_or(u32::MAX));
    program::Shape::new(h, w, c)
}

/// What the lowering of each operator calls.
impl Builder<'_> {
    /// Operand `index`, perhaps with gaps between rows or columns. Its channels are adjacent unless
    /// it is among the `strided` tensors.
    pub fn input(&mut self, index: usize) -> Map {
        self.tensor(self.graph.nodes[self.node].inputs[index])
    }

    /// As [`Self::input`], for any tensor that has been computed.
    pub fn tensor(&mut self, id: TensorId) -> Map {
        match self.values[id.0].clone() {
            Some(Value::Stored(map)) => map,
            Some(Value::Bordered { inner, sides, value, node }) => {
                let reader = std::mem::replace(&mut self.node, node);
                let map = self.write_bordered(id, &inner, sides, value);
                self.node = reader;
                map
            }
            None => self.own_map(id),
        }
    }

    /// Dense memory for result `index`, for the caller to fill.
    pub fn output(&mut self, index: usize) -> Map {
        self.own_map(self.graph.nodes[self.node].outputs[index])
    }

    /// Dense memory for the 64-bit result `index`, as `[elements, low and high word]`.
    pub fn output_words(&mut self, index: usize) -> Map {
        self.words(self.graph.nodes[self.node].outputs[index])
    }

    /// The 64-bit operand `index`, in the same form.
    pub fn input_words(&mut self, index: usize) -> Map {
        self.words(self.graph.nodes[self.node].inputs[index])
    }

    fn words(&mut self, id: TensorId) -> Map {
        Map::dense(self.own_buffer(id), &[self.graph[id].ty.shape.elements(), 2], Element::I32, 0)
    }

    /// Says that result `index` holds the stored values of `map` in row-major order. They are
    /// copied only if addressing cannot do it.
    pub fn define(&mut self, index: usize, map: &Map) {
        let id = self.graph.nodes[self.node].outputs[index];
        let ty = &self.graph[id].ty;
        let usable = |alias: &Map| match self.shared[id.0] {
            true => self.is_whole_result(alias),
            false if self.storage(alias) == &Storage::State => false,
            false if self.strided.contains(&id) => !alias.is_broadcast() && !alias.is_backwards(),
            false => alias.is_feature_map(),
        };
        if let Some(alias) = map.reshaped(&ty.shape).filter(usable) {
            let alias = alias.with_zero_point(ty.element.zero_point() as i32);
            self.values[id.0] = Some(Value::Stored(alias));
        } else {
            let output = self.own_map(id);
            self.copy_reshaped(map, &output);
        }
    }

    /// Redirects the operations that computed `input` to write `part` instead, which saves a copy.
    /// `part` is one contiguous range in each of the `rows` of its buffer. Maps of `input` that the
    /// caller holds are stale afterwards. `None` if strides cannot express the move.
    pub fn relocate(&mut self, input: &Map, part: &Map, rows: usize) -> Option<()> {
        let holds_input = |value: &Option<Value>| {
            matches!(value,
            Some(Value::Stored(map) | Value::Bordered { inner: map, .. }) if map.buffer == input.buffer)
        };
        let holders: Vec<_> =
            (0..self.values.len()).filter(|&id| holds_input(&self.values[id])).collect();
        if !self.is_whole_result(input) || holders.iter().any(|&id| self.shared[id]) {
            return None;
        }
        let [length, pitch] =
            [input, part].map(|map| self.program.buffer(map.buffer).bytes() as i64 / rows as i64);
        let offset = part.offset * i64::from(part.element.bytes());
        let relocation = Relocation { from: input.buffer, to: part.buffer, offset, length, pitch };

        let mut values = Vec::new();
        for id in holders {
            let mut value = self.values[id].clone()?;
            let (Value::Stored(map) | Value::Bordered { inner: map, .. }) = &mut value;
            *map = relocation.map(map)?;
            values.push((id, value));
        }
        let Some(Step::Npu(run)) = self.program.steps.last_mut() else { return None };
        let first_use = self.first_uses[input.buffer.0];
        let users = run[first_use..].iter_mut().filter(|operation| relocation.touches(operation));
        let moved = users.map(|old| Some((relocation.operation(old)?, old)));
        moved.collect::<Option<Vec<_>>>()?.into_iter().for_each(|(new, old)| *old = new);
        values.into_iter().for_each(|(id, value)| self.values[id] = Some(value));
        self.first_uses[part.buffer.0] = first_use.min(self.first_uses[part.buffer.0]);
        Some(())
    }

    /// Dense memory for a step within this node, with a zero point of 0.
    pub fn temporary(&mut self, element: Element, shape: &[usize]) -> Map {
        self.unnamed(element, shape, Storage::Arena)
    }

    /// Dense read-only `values`, with a zero point of 0.
    pub fn constant(
        &mut self,
        element: Element,
        shape: &[usize],
        values: impl IntoIterator<Item = i32>,
    ) -> Map {
        let width = element.bytes() as usize;
        let bytes =
            values.into_iter().flat_map(|value| value.to_le_bytes().into_iter().take(width));
        self.unnamed(element, shape, Storage::Constant(Blob::new(bytes.collect::<Vec<_>>())))
    }

    /// `0..count`, for a loop that emits operations. Every loop whose length the model chooses
    /// goes through here: it comes back empty once the node is too long, which legality reports.
    pub fn repeat(&mut self, count: usize) -> Range<usize> {
        self.allowance = self.allowance.and_then(|left| left.checked_sub(count.saturating_sub(1)));
        if self.allowance.is_some() { 0..count } else { 0..0 }
    }

    /// Calls `step` for each of `0..count`, where all steps are cut into equally many pieces.
    /// Counting them then takes only the first.
    pub fn repeat_alike(&mut self, count: usize, mut step: impl FnMut(&mut Self, usize)) {
        let (steps, before) = (self.repeat(count), self.allowance);
        if !self.counting || steps.is_empty() {
            return steps.for_each(|index| step(self, index));
        }
        step(self, 0);
        self.allowance = (before.zip(self.allowance))
            .and_then(|(before, after)| before.checked_sub((before - after).checked_mul(count)?));
    }

    /// `(start, length)` of the parts of `0..total` that are at most `most` long.
    pub fn chunks(
        &mut self,
        total: usize,
        most: usize,
    ) -> impl Iterator<Item = (usize, usize)> + use<> {
        let starts = self.repeat(total.div_ceil(most)).map(move |index| index * most);
        starts.map(move |start| (start, most.min(total - start)))
    }

    /// Appends one operation as it is: the last three axes of both maps must suit the hardware.
    pub fn emit(
        &mut self,
        kernel: Kernel,
        input: &Map,
        output: &Map,
        rounding: Rounding,
        activation: &Activation,
    ) {
        let zero_point_fits =
            output.element != Element::I16 || i8::try_from(output.zero_point).is_ok();
        if !zero_point_fits && !self.native.wide_zero_points {
            let centred = self.temporary(Element::I32, &output.shape());
            self.emit(kernel, input, &centred, rounding, &Activation::default());
            let add = Pointwise::add(&centred, output.zero_point);
            return self.write(&output.raw(), add.finish(rounding, activation.clone()));
        }
        let operation = Operation::new(self.node, kernel, input.view(), output.view());
        self.push(Operation { rounding, activation: activation.clone(), ..operation });
    }

    /// Appends an operation on views that no [`Map`] describes, and charges it to this node.
    pub fn push(&mut self, operation: Operation) {
        self.program.push(Operation { node: self.node, ..operation });
    }

    fn unnamed(&mut self, element: Element, shape: &[usize], storage: Storage) -> Map {
        let buffer = self.add_buffer(Buffer {
            name: [&self.graph.nodes[self.node].name, " (working memory)"].concat(),
            shape: buffer_shape(shape),
            element_bytes: element.bytes(),
            storage,
        });
        Map::dense(buffer, shape, element, 0)
    }

    fn add_buffer(&mut self, buffer: Buffer) -> BufferId {
        self.first_uses.push(self.run_length());
        self.program.add_buffer(buffer)
    }

    fn storage(&self, map: &Map) -> &Storage {
        &self.program.buffer(map.buffer).storage
    }

    /// Whether `map` is the whole of a buffer that this run wrote, and so can be a result of the run.
    fn is_whole_result(&self, map: &Map) -> bool {
        let buffer = self.program.buffer(map.buffer);
        let is_whole = map.offset == 0 && buffer.shape.elements() == map.elements() as u64;
        let is_result = map.buffer.0 >= self.run_start && buffer.storage == Storage::Arena;
        is_result && is_whole && map.is_dense()
    }

    fn own_map(&mut self, id: TensorId) -> Map {
        let ty = &self.graph[id].ty;
        let buffer = self.own_buffer(id);
        let map =
            Map::dense(buffer, &ty.shape, element(ty.dtype()), ty.element.zero_point() as i32);
        self.values[id.0] = Some(Value::Stored(map.clone()));
        map
    }

    fn own_buffer(&mut self, id: TensorId) -> BufferId {
        if let Some(buffer) = self.own_buffers[id.0] {
            return buffer;
        }
        let tensor = &self.graph[id];
        let storage = match &tensor.contents {
            Contents::Runtime => Storage::Arena,
            Contents::State => Storage::State,
            Contents::Constant(data) => Storage::Constant(data.clone()),
            Contents::Placeholder if self.counting => Storage::Constant(Blob::new(Vec::new())),
            Contents::Placeholder => Storage::Constant(Blob::new(vec![0; tensor.ty.bytes()])),
        };
        let buffer = self.add_buffer(Buffer {
            name: tensor.name.clone(),
            shape: buffer_shape(&tensor.ty.shape),
            element_bytes: tensor.ty.dtype().bytes() as u32,
            storage,
        });
        *self.own_buffers[id.0].insert(buffer)
    }
}
