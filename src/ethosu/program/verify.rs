//! The invariants of a [`Program`] that hold for every target.
//!
//! 1. Every buffer that is named exists, and every view is aligned and lies inside its buffer.
//! 2. No constant is written. An arena buffer is an input or has been written before it is read,
//!    and so has each output by the end.
//! 3. The shapes of operands, weights and result agree, and the weights lie inside their data.
//! 4. An operation writes over the start of its own input only if it works in place.
//! 5. A clamp is not empty, and a function suits the output's element.
//!
//! A target's own limits are checked when the program is scheduled.

use super::{
    Buffer, BufferId, Convolution, Element, Elementwise, Function, Kernel, Operation, Pooling,
    Program, Reorder, Shape, Step, Storage, Table, View, Weights,
};

/// The most rows, columns or channels of a view, and the largest size or stride of a window.
const LONGEST_SIDE: u32 = 1 << 16;
/// The same for a transfer, which has no feature maps, and a matrix product, which the emitter cuts.
const LONGEST_LINE: u32 = 1 << 28;
const WIDEST_DILATION: u32 = 256;
/// Offsets and strides, in bytes, stay below the NPU's address space.
const ADDRESS_SPACE: u64 = 1 << 40;

impl Program {
    /// The first broken invariant, with the line of the text form that breaks it.
    pub fn verify(&self) -> Result<(), String> {
        let named = self.steps.iter().flat_map(Step::buffers);
        let mut named = named.chain(self.inputs.iter().chain(&self.outputs).copied());
        if let Some(id) = named.find(|id| id.0 >= self.buffers.len()) {
            return Err(format!("there is no buffer {id}"));
        }
        let has_values = |buffer: &Buffer| buffer.storage != Storage::Arena;
        let mut is_written: Vec<_> = self.buffers.iter().map(has_values).collect();
        self.inputs.iter().for_each(|id| is_written[id.0] = true);
        for step in &self.steps {
            match step {
                Step::Npu(run) => {
                    for operation in run {
                        operation
                            .check_operands(|id| self.buffer(id))
                            .and_then(|()| operation.check_output())
                            .and_then(|()| {
                                written(operation.inputs().map(|v| v.buffer), &is_written)
                            })
                            .map_err(|fault| format!("{fault}, in `{}`", self.show(operation)))?;
                        is_written[operation.output.buffer.0] = true;
                    }
                }
                Step::Cpu(cpu) => {
                    written(cpu.reads.iter().copied(), &is_written).map_err(|fault| {
                        format!("{fault}, in the CPU step of node {}", cpu.node)
                    })?;
                    cpu.writes.iter().for_each(|id| is_written[id.0] = true);
                }
            }
        }
        written(self.outputs.iter().copied(), &is_written).map_err(|f| format!("{f}, as an output"))
    }
}

fn written(mut reads: impl Iterator<Item = BufferId>, is_written: &[bool]) -> Result<(), String> {
    match reads.find(|id| !is_written[id.0]) {
        Some(id) => Err(format!("a read of {id} before anything writes it")),
        None => Ok(()),
    }
}

impl Operation {
    /// The invariants without which later stages would leave a buffer. Every build checks these.
    pub fn check_operands<'a>(
        &self,
        buffer: impl Fn(BufferId) -> &'a Buffer,
    ) -> Result<(), String> {
        let longest = match self.kernel {
            Kernel::Indexed { .. } | Kernel::Matmul { .. } => LONGEST_LINE,
            _ => LONGEST_SIDE,
        };
        for view in self.inputs().chain([&self.output]) {
            check_view(view, buffer(view.buffer), longest)?;
        }
        if matches!(buffer(self.output.buffer).storage, Storage::Constant(_)) {
            return Err("a write to a constant".to_owned());
        }
        let window = self.kernel.window();
        let numbers = [window.size, window.stride, window.dilation];
        if !numbers.as_flattened().iter().all(|number| (1..=LONGEST_SIDE).contains(number))
            || window.dilation.iter().any(|&dilation| dilation > WIDEST_DILATION)
        {
            return Err(format!("a window with size, stride and dilation {numbers:?}"));
        }
        self.shapes_agree().then_some(()).ok_or_else(|| "operands whose shapes do not agree".into())
    }

    fn check_output(&self) -> Result<(), String> {
        let faults = [
            (self.overwrites_input(), "an output that overlaps its input"),
            (self.activation.clamp.is_some_and(|(low, high)| low > high), "an empty clamp"),
            (!self.function_suits_output(), "a function that is not for the output's element"),
        ];
        faults.iter().find(|(is_found, _)| *is_found).map_or(Ok(()), |&(_, f)| Err(f.to_owned()))
    }

    fn shapes_agree(&self) -> bool {
        let (input, output) = (self.input.shape, self.output.shape);
        match &self.kernel {
            Kernel::Convolution(convolution) => filter_agrees(convolution, output.c, input.c),
            Kernel::Depthwise(convolution) => {
                input.c == output.c && filter_agrees(convolution, output.c, 1)
            }
            Kernel::Pool { mode: Pooling::ReduceSum, .. } => output.c == 1,
            Kernel::Pool { .. } => input.c == output.c,
            Kernel::Matmul { second, .. } => {
                (input.h, output) == (1, Shape::new(1, input.w, second.shape.w))
                    && (second.shape.h, second.shape.c) == (1, input.c)
            }
            Kernel::Product { streams, .. } => {
                (input.h, input.w) == (output.h, output.w) && streams.is_dense()
            }
            Kernel::Resize(resize) => {
                input.c == output.c
                    && resize.axes.iter().all(|axis| axis.is_valid(resize.is_bilinear))
            }
            Kernel::Reorder(Reorder::Transpose) => output == Shape::new(input.h, input.c, input.w),
            Kernel::Reorder(Reorder::Turn) => output == Shape::new(input.w, input.h, input.c),
            Kernel::Reorder(_) => output == input,
            Kernel::Indexed { positions, scatters } => {
                let listed = if *scatters { input } else { output };
                (input.h, output.h, input.c) == (1, 1, output.c)
                    && positions.shape == Shape::new(1, 1, listed.w)
            }
            Kernel::Elementwise { mode, second, .. } => {
                use Elementwise::{Abs, CountLeadingZeros, LeakyRelu};
                let is_unary = matches!(mode, LeakyRelu | Abs | CountLeadingZeros);
                let broadcasts = |View { shape, .. }: &View| {
                    let sides = [(shape.h, output.h), (shape.w, output.w), (shape.c, output.c)];
                    sides.iter().all(|&(own, full)| own == full || own == 1)
                };
                is_unary == second.is_none()
                    && self.inputs().all(broadcasts)
                    && self.inputs().any(|view| view.shape == output)
            }
        }
    }

    /// Only views with a common start are compared: whether strided views meet is costly to know.
    fn overwrites_input(&self) -> bool {
        let start = |view: &View| (view.buffer, view.offset);
        let walk = |View { shape, row_stride, column_stride, element, .. }: &View| {
            let strides = [(shape.h, *row_stride), (shape.w, *column_stride)];
            (*shape, element.bytes(), strides.map(|(count, stride)| (count > 1).then_some(stride)))
        };
        let is_in_place = |view: &View| self.is_pointwise() && walk(view) == walk(&self.output);
        self.inputs().any(|view| start(view) == start(&self.output) && !is_in_place(view))
    }

    fn function_suits_output(&self) -> bool {
        let bytes = match &self.activation.function {
            None => return true,
            Some(Function::Table(Table::Bytes(_))) => 1,
            Some(Function::Tanh | Function::Sigmoid | Function::Table(Table::Interpolated(_))) => 2,
            Some(Function::Table(Table::Words(_))) => 4,
        };
        self.output.element.bytes() == bytes
    }
}

fn check_view(view: &View, buffer: &Buffer, longest: u32) -> Result<(), String> {
    let Shape { h, w, c } = view.shape;
    if ![h, w, c].iter().all(|side| (1..=longest).contains(side)) {
        let shape = view.shape;
        return Err(format!("a feature map of {shape}, when each side must be 1 to {longest}"));
    }
    let size = match &buffer.storage {
        Storage::Constant(bytes) => bytes.len() as u64,
        _ => buffer.bytes(),
    };
    let is_aligned = |distance: i64| {
        distance.unsigned_abs() < ADDRESS_SPACE && distance % i64::from(view.element.bytes()) == 0
    };
    let is_inside = || view.span().start >= 0 && view.span().end as u64 <= size;
    if [view.offset, view.row_stride, view.column_stride].into_iter().all(is_aligned) && is_inside()
    {
        return Ok(());
    }
    Err(format!("a view that is misaligned or outside `{}`", buffer.name.escape_debug()))
}

fn filter_agrees(convolution: &Convolution, outputs: u32, inputs: u32) -> bool {
    let (filter, [height, width]) = (&convolution.filter, convolution.window.size);
    filter.weights.shape == [outputs, height, width, inputs]
        && filter.channels.len() == outputs as usize
        && weights_are_readable(&filter.weights)
}

fn weights_are_readable(weights: &Weights) -> bool {
    let Some(data) = &weights.data else { return true };
    let axes = weights.shape.iter().zip(weights.strides);
    let reaches = axes.map(|(&size, stride)| i128::from(size - 1) * i128::from(stride));
    let first = i128::from(weights.offset) + reaches.clone().map(|r| r.min(0)).sum::<i128>();
    let last = i128::from(weights.offset) + reaches.map(|r| r.max(0)).sum::<i128>();
    matches!(weights.element, Element::I8 | Element::U8 | Element::I16)
        && i16::try_from(weights.zero_point).is_ok()
        && first >= 0
        && (last + 1) * i128::from(weights.element.bytes()) <= data.len() as i128
}
