//! A [`Program`] as text, for developers and for the tests of rewrites.
//!
//! ```text
//! input %0 8x8x3 bytes=1 "image"
//! output %1 8x8x16 bytes=1 "conv"
//! npu
//!     %1:i8(-128) = convolve %0:i8 size=3x3 pad=1,1,1,1 scale=1/2^9 clamp=-128,90 node=0
//! ```
//!
//! A view is `%buffer:element(zero point)[shape]+offset/row stride,column stride`, with offset and
//! strides in bytes. Each part is left out where it is that of the whole dense buffer, and each
//! option where it has its default. Weights, tables and constants appear without their values.

use std::fmt::{self, Write};

use super::{
    BufferId, Element, Elementwise, Filter, Function, Kernel, Logic, Operand, OperandScaling,
    Operation, Padding, Pooling, Program, Reorder, Resize, Rounding, Sampling, Scale, Shape, Step,
    Storage, Table, Upscale, View, Window,
};

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.frugal {
            writeln!(f, "frugal")?;
        }
        for (index, buffer) in self.buffers.iter().enumerate() {
            let id = BufferId(index);
            let role =
                match (&buffer.storage, self.inputs.contains(&id), self.outputs.contains(&id)) {
                    (Storage::Constant(_), ..) => "constant",
                    (Storage::State, ..) => "state",
                    (Storage::Arena, true, true) => "input,output",
                    (Storage::Arena, true, false) => "input",
                    (Storage::Arena, false, true) => "output",
                    (Storage::Arena, false, false) => "buffer",
                };
            writeln!(
                f,
                "{role} {id} {} bytes={} {:?}",
                buffer.shape, buffer.element_bytes, buffer.name
            )?;
        }
        for step in &self.steps {
            match step {
                Step::Npu(run) => {
                    writeln!(f, "npu")?;
                    run.iter().try_for_each(|each| writeln!(f, "    {}", self.show(each)))?;
                }
                Step::Cpu(cpu) => {
                    let (reads, writes) = (joined(&cpu.reads, ","), joined(&cpu.writes, ","));
                    writeln!(f, "cpu reads={reads} writes={writes} node={}", cpu.node)?;
                }
            }
        }
        Ok(())
    }
}

impl Program {
    /// One line of the text form.
    pub fn show<'a>(&'a self, operation: &'a Operation) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| {
            self.write_view(f, &operation.output)?;
            write!(f, " = {} ", mnemonic(&operation.kernel))?;
            self.write_view(f, &operation.input)?;
            self.write_kernel(f, &operation.kernel)?;
            write_output_stage(f, operation)?;
            write!(f, " node={}", operation.node)
        })
    }

    fn write_view(&self, f: &mut impl Write, view: &View) -> fmt::Result {
        write!(f, "{}:{}", view.buffer, view.element)?;
        if view.zero_point != 0 {
            write!(f, "({})", view.zero_point)?;
        }
        if self.buffers.get(view.buffer.0).is_none_or(|buffer| buffer.shape != view.shape) {
            write!(f, "[{}]", view.shape)?;
        }
        if view.offset != 0 {
            write!(f, "+{}", view.offset)?;
        }
        let dense = View::dense(view.buffer, view.shape, view.element, 0);
        if (view.row_stride, view.column_stride) != (dense.row_stride, dense.column_stride) {
            write!(f, "/{},{}", view.row_stride, view.column_stride)?;
        }
        Ok(())
    }

    fn write_kernel(&self, f: &mut impl Write, kernel: &Kernel) -> fmt::Result {
        match kernel {
            Kernel::Convolution(convolution) | Kernel::Depthwise(convolution) => {
                write_window(f, &convolution.window)?;
                write_filter(f, &convolution.filter)?;
                f.write_str(if convolution.wide_accumulators { " sums=wide" } else { "" })
            }
            Kernel::Pool { window, scale, .. } => {
                write_window(f, window)?;
                scale.iter().try_for_each(|scale| write!(f, " scale={scale}"))
            }
            Kernel::Matmul { second, scale } | Kernel::Product { streams: second, scale } => {
                f.write_char(' ')?;
                self.write_view(f, second)?;
                write!(f, " scale={scale}")
            }
            Kernel::Resize(Resize { axes, rounds_up, .. }) => {
                f.write_str(if *rounds_up { " halves=up" } else { "" })?;
                ["rows", "columns"].iter().zip(axes).try_for_each(|(name, sampling)| {
                    let Sampling { unit, step, offset } = sampling;
                    write!(f, " {name}={step},{offset},{unit}")
                })
            }
            Kernel::Reorder(_) => Ok(()),
            Kernel::Indexed { positions, .. } => {
                f.write_char(' ').and(self.write_view(f, positions))
            }
            Kernel::Elementwise { mode, second, swap, scale } => {
                match second {
                    Some(Operand::Map(view)) => f.write_char(' ').and(self.write_view(f, view))?,
                    Some(Operand::Scalar { value, zero_point: 0 }) => write!(f, " {value}")?,
                    Some(Operand::Scalar { value, zero_point }) => {
                        write!(f, " {value}({zero_point})")?
                    }
                    None => {}
                }
                f.write_str(if *swap { " order=swapped" } else { "" })?;
                if let Elementwise::Add(scaling) | Elementwise::Subtract(scaling) = *mode {
                    match scaling {
                        OperandScaling::NONE => {}
                        OperandScaling::Factors { a, b } => write!(f, " factors={a},{b}")?,
                        OperandScaling::ScaleA(scale) => write!(f, " scale_a={scale}")?,
                        OperandScaling::ScaleB(scale) => write!(f, " scale_b={scale}")?,
                    }
                }
                if *scale != Scale::ONE {
                    write!(f, " scale={scale}")?;
                }
                Ok(())
            }
        }
    }
}

pub(super) fn mnemonic(kernel: &Kernel) -> &'static str {
    match kernel {
        Kernel::Convolution(_) => "convolve",
        Kernel::Depthwise(_) => "depthwise",
        Kernel::Pool { mode: Pooling::Average, .. } => "average_pool",
        Kernel::Pool { mode: Pooling::Max, .. } => "max_pool",
        Kernel::Pool { mode: Pooling::ReduceSum, .. } => "reduce_sum",
        Kernel::Pool { mode: Pooling::Min, .. } => "min_pool",
        Kernel::Pool { mode: Pooling::ArgMax, .. } => "arg_max",
        Kernel::Indexed { scatters: false, .. } => "gather",
        Kernel::Indexed { scatters: true, .. } => "scatter",
        Kernel::Matmul { .. } => "matmul",
        Kernel::Product { .. } => "product",
        Kernel::Resize(Resize { is_bilinear: true, .. }) => "resize_bilinear",
        Kernel::Resize(_) => "resize_nearest",
        Kernel::Reorder(Reorder::Transpose) => "transpose",
        Kernel::Reorder(Reorder::Turn) => "turn",
        Kernel::Reorder(Reorder::ReverseRows) => "reverse_rows",
        Kernel::Reorder(Reorder::ReverseColumns) => "reverse_columns",
        Kernel::Reorder(Reorder::ReverseChannels) => "reverse_channels",
        Kernel::Elementwise { mode, .. } => match mode {
            Elementwise::Multiply => "multiply",
            Elementwise::Add(_) => "add",
            Elementwise::Subtract(_) => "subtract",
            Elementwise::Min => "min",
            Elementwise::Max => "max",
            Elementwise::LeakyRelu => "leaky_relu",
            Elementwise::Abs => "abs",
            Elementwise::CountLeadingZeros => "count_leading_zeros",
            Elementwise::ShiftRight => "shift_right",
            Elementwise::ShiftLeft => "shift_left",
            Elementwise::Logic(Logic::Equal) => "equal",
            Elementwise::Logic(Logic::NotEqual) => "not_equal",
            Elementwise::Logic(Logic::Greater) => "greater",
            Elementwise::Logic(Logic::GreaterOrEqual) => "greater_or_equal",
            Elementwise::Logic(Logic::And) => "and",
            Elementwise::Logic(Logic::Or) => "or",
            Elementwise::Logic(Logic::AndNot) => "and_not",
            Elementwise::Logic(Logic::Divide) => "divide",
        },
    }
}

fn write_window(f: &mut impl Write, window: &Window) -> fmt::Result {
    let pairs = [("size", window.size), ("stride", window.stride), ("dilation", window.dilation)];
    for (name, [height, width]) in pairs.into_iter().filter(|&(_, pair)| pair != [1, 1]) {
        write!(f, " {name}={height}x{width}")?;
    }
    let Padding { top, left, bottom, right } = window.padding;
    if window.padding != Padding::default() {
        write!(f, " pad={top},{left},{bottom},{right}")?;
    }
    if window.upscale != Upscale::None {
        write!(f, " upscale={}", format!("{:?}", window.upscale).to_lowercase())?;
    }
    Ok(())
}

/// The bias and the scale, where all channels share them.
fn write_filter(f: &mut impl Write, filter: &Filter) -> fmt::Result {
    let Some((first, others)) = filter.channels.split_first() else { return Ok(()) };
    match others.iter().all(|channel| channel.bias == first.bias) {
        true if first.bias == 0 => {}
        true => write!(f, " bias={}", first.bias)?,
        false => f.write_str(" bias=each")?,
    }
    match others.iter().all(|channel| channel.scale == first.scale) {
        true => write!(f, " scale={}", first.scale),
        false => f.write_str(" scale=each"),
    }
}

fn write_output_stage(f: &mut impl Write, operation: &Operation) -> fmt::Result {
    if operation.rounding != Rounding::default() {
        write!(f, " round={}", format!("{:?}", operation.rounding).to_lowercase())?;
    }
    if let Some((low, high)) = operation.activation.clamp {
        write!(f, " clamp={low},{high}")?;
    }
    f.write_str(match &operation.activation.function {
        None => "",
        Some(Function::Tanh) => " function=tanh",
        Some(Function::Sigmoid) => " function=sigmoid",
        Some(Function::Table(Table::Bytes(_))) => " function=table",
        Some(Function::Table(Table::Words(_))) => " function=word_table",
        Some(Function::Table(Table::Interpolated(_))) => " function=interpolated_table",
    })
}

fn joined(items: &[impl fmt::Display], separator: &str) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
}

impl fmt::Display for BufferId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}x{}", self.h, self.w, self.c)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_signed() { 'i' } else { 'u' }, 8 * self.bytes())
    }
}

impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/2^{}", self.multiplier, self.shift)
    }
}
