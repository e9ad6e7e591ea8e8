//! Seeded random programs, and what they mean by the plain formulas.

use crate::ethosu::program::*;
use crate::tensor::Blob;

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: u32) -> u32 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as u32 % bound
    }

    pub fn bytes(&mut self, count: u64) -> Vec<u8> {
        (0..count).map(|_| self.below(256) as u8).collect()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }
}

/// Builds a program of int8 operations, with natural rounding throughout.
pub struct Network {
    pub program: Program,
    random: Random,
}

impl Network {
    pub fn new(seed: u64, input: Shape) -> (Self, View) {
        let mut network = Self { program: Program::default(), random: Random(seed) };
        let input = network.map(input);
        network.program.inputs.push(input.buffer);
        (network, input)
    }

    pub fn finish(mut self, output: View) -> Program {
        self.program.outputs.push(output.buffer);
        self.program
    }

    pub fn random(seed: u64) -> Program {
        let mut random = Random(!seed);
        let shape =
            Shape::new(4 + random.below(18), 1 + random.below(9), random.pick(&[1, 3, 16, 20]));
        let (mut network, mut x) = Self::new(seed, shape);
        for _ in 0..2 + random.below(5) {
            let (size, depth) =
                ([1 + random.below(3), 1 + random.below(3)], random.pick(&[1, 8, 16, 33, 48]));
            x = match random.below(12) {
                0 | 1 => network.convolve(x, Some(depth), size, 1 + random.below(2), 1),
                2 => network.convolve(
                    x,
                    None,
                    [random.pick(&[3, 5, 9]), size[1]],
                    1,
                    1 + random.below(2),
                ),
                3 => network.max_pool(x, size),
                4 | 5 => {
                    let wide = network.convolve(x, Some(depth), size, 1, 1);
                    let narrow = network.convolve(wide, Some(x.shape.c), [3, 1], 1, 1);
                    network.add(narrow, x)
                }
                6 => network.concatenate(x),
                7 => {
                    match random.pick(&[Some(x), Some(x.transposed()), None, Some(x.step_by(2, 1))])
                    {
                        Some(input) => network.look_up(input),
                        None => network.mirror(x),
                    }
                }
                8 if x.shape.h < 24 => network.upscale(x, size),
                9 | 10 if x.shape.h < 24 => network.interleave(x),
                _ => network.add(x.window(Shape::default(), Shape { h: 1, ..x.shape }), x),
            };
        }
        network.finish(x)
    }

    /// Depthwise without a `depth`.
    pub fn convolve(
        &mut self,
        input: View,
        depth: Option<u32>,
        size: [u32; 2],
        stride: u32,
        dilation: u32,
    ) -> View {
        let (window, shape) = same(input.shape, size, stride, dilation);
        let filter_shape =
            [depth.unwrap_or(shape.c), size[0], size[1], depth.map_or(1, |_| shape.c)];
        let data = Blob::new(self.random.bytes(filter_shape.iter().product::<u32>().into()));
        let shift = 7 + filter_shape[1..].iter().product::<u32>().ilog2() as u8 / 2;
        let channel = |_| ChannelScale {
            bias: self.random.below(999).into(),
            scale: Scale { multiplier: 1, shift },
        };
        let channels = (0..filter_shape[0]).map(channel).collect();
        let filter =
            Filter { weights: Weights::ohwi(Some(data), Element::I8, 0, filter_shape), channels };
        let convolution = Convolution { window, filter, wide_accumulators: false };
        let kernel = if depth.is_some() {
            Kernel::Convolution(convolution)
        } else {
            Kernel::Depthwise(convolution)
        };
        let output = self.map(Shape { c: filter_shape[0], ..shape });
        self.push(kernel, input, output, None)
    }

    pub fn add(&mut self, a: View, b: View) -> View {
        let (mode, scale) = (
            Elementwise::Add(OperandScaling::Factors { a: 1, b: 1 }),
            Scale { multiplier: 1, shift: 1 },
        );
        let output = self.map(b.shape);
        self.push(
            Kernel::Elementwise { mode, second: Some(Operand::Map(b)), swap: false, scale },
            a,
            output,
            None,
        )
    }

    pub fn upscale_evenly(&mut self, input: View) -> View {
        self.upscale(input, [2, 2])
    }

    /// Twice the rows, in phases as a resize makes them. The last row is written twice.
    pub fn interleave(&mut self, input: View) -> View {
        let Shape { h, w, c } = input.shape;
        let (output, row) = (self.map(Shape::new(2 * h, w, c)), Shape::new(1, w, c));
        for phase in [0, 1] {
            let rows = output.window(Shape::new(phase, 0, 0), Shape::new(2 * h - 1, w, c));
            self.look_up_into(input, rows.step_by(2, 1));
        }
        let [last, edge] =
            [(input, h), (output, 2 * h)].map(|(map, h)| map.window(Shape::new(h - 1, 0, 0), row));
        self.look_up_into(last, edge);
        output
    }

    fn upscale(&mut self, input: View, size: [u32; 2]) -> View {
        let doubled = Shape::new(2 * input.shape.h, 2 * input.shape.w, input.shape.c);
        let output = self.convolve(View { shape: doubled, ..input }, Some(24), size, 1, 1);
        let Some(Step::Npu(run)) = self.program.steps.last_mut() else { unreachable!() };
        let Some(Operation { kernel: Kernel::Convolution(convolution), input: read, .. }) =
            run.last_mut()
        else {
            unreachable!()
        };
        (*read, convolution.window.upscale) = (input, Upscale::Nearest);
        output
    }

    fn max_pool(&mut self, input: View, size: [u32; 2]) -> View {
        let (window, shape) = same(input.shape, size, 2, 1);
        let output = self.map(shape);
        self.push(Kernel::Pool { mode: Pooling::Max, window, scale: None }, input, output, None)
    }

    fn look_up(&mut self, input: View) -> View {
        let output = self.map(input.shape);
        self.look_up_into(input, output)
    }

    fn look_up_into(&mut self, input: View, output: View) -> View {
        let table = Table::Bytes(std::array::from_fn(|_| self.random.below(256) as u8).into());
        let copy = Kernel::Pool { mode: Pooling::Average, window: Window::POINT, scale: None };
        self.push(copy, input, output, Some(Function::Table(table)))
    }

    fn mirror(&mut self, input: View) -> View {
        let output = self.map(input.shape);
        self.look_up_into(input, output.mirror_rows());
        output
    }

    pub fn concatenate(&mut self, input: View) -> View {
        let output = self.map(Shape { c: 2 * input.shape.c, ..input.shape });
        for start in [0, input.shape.c] {
            self.look_up_into(input, output.window(Shape::new(0, 0, start), input.shape));
        }
        output
    }

    fn map(&mut self, shape: Shape) -> View {
        let name = format!("map{}", self.program.buffers.len());
        let id = self.program.add_buffer(Buffer {
            name,
            shape,
            element_bytes: 1,
            storage: Storage::Arena,
        });
        View::dense(id, shape, Element::I8, 0)
    }

    fn push(
        &mut self,
        kernel: Kernel,
        input: View,
        output: View,
        function: Option<Function>,
    ) -> View {
        let (rounding, activation) = (Rounding::Natural, Activation { clamp: None, function });
        self.program.push(Operation {
            node: output.buffer.0,
            kernel,
            input,
            output,
            rounding,
            activation,
        });
        output
    }
}

fn same(input: Shape, size: [u32; 2], stride: u32, dilation: u32) -> (Window, Shape) {
    let mut window = Window { size, stride: [stride; 2], dilation: [dilation; 2], ..Window::POINT };
    let [h, w] = window.extent();
    window.padding = Padding { top: (h - 1) / 2, left: (w - 1) / 2, bottom: h / 2, right: w / 2 };
    (window, Shape::new(input.h.div_ceil(stride), input.w.div_ceil(stride), input.c))
}

/// The output of a program that [`Network`] has built.
pub fn evaluate(program: &Program, input: &[u8]) -> Vec<u8> {
    let initial = |buffer: &Buffer| match &buffer.storage {
        Storage::Constant(bytes) => bytes.to_vec(),
        _ => vec![0; buffer.bytes() as usize],
    };
    let mut memory: Vec<_> = program.buffers.iter().map(initial).collect();
    memory[program.inputs[0].0] = input.to_vec();
    let [Step::Npu(operations)] = &program.steps[..] else { panic!("expected one run") };
    for operation in operations {
        let Shape { h, w, c } = operation.output.shape;
        for at in (0..h * w * c).map(|index| Shape::new(index / c / w, index / c % w, index % c)) {
            let value = compute(operation, at, &memory).clamp(-128, 127);
            memory[operation.output.buffer.0][operation.output.offset_of(at) as usize] =
                match &operation.activation.function {
                    Some(Function::Table(Table::Bytes(table))) => table[(value + 128) as usize],
                    _ => value as u8,
                };
        }
    }
    memory.swap_remove(program.outputs[0].0)
}

fn compute(operation: &Operation, at: Shape, memory: &[Vec<u8>]) -> i64 {
    let read = |view: &View, at: Shape| {
        i64::from(memory[view.buffer.0][view.offset_of(at) as usize] as i8)
    };
    let (input, window) = (&operation.input, operation.kernel.window());
    let taps = (0..window.size[0] * window.size[1]).filter_map(|tap| {
        let h = (at.h * window.stride[0] + tap / window.size[1] * window.dilation[0])
            .checked_sub(window.padding.top)?;
        let w = (at.w * window.stride[1] + tap % window.size[1] * window.dilation[1])
            .checked_sub(window.padding.left)?;
        let (h, w) = match window.upscale {
            Upscale::None => (h, w),
            Upscale::Nearest => (h / 2, w / 2),
        };
        (h < input.shape.h && w < input.shape.w).then_some((tap, Shape { h, w, c: at.c }))
    });
    match &operation.kernel {
        Kernel::Pool { .. } => taps.map(|(_, from)| read(input, from)).max().unwrap(),
        Kernel::Elementwise { .. } => {
            let operands =
                operation.inputs().map(|view| read(view, Shape { h: at.h % view.shape.h, ..at }));
            (operands.sum::<i64>() + 1) >> 1
        }
        Kernel::Convolution(convolution) | Kernel::Depthwise(convolution) => {
            let (weights, channel) =
                (&convolution.filter.weights, convolution.filter.channels[at.c as usize]);
            let ([_, h, w, depth], data) = (weights.shape, weights.data.as_deref().unwrap());
            let mut sum = channel.bias + (1 << channel.scale.shift >> 1);
            for (tap, from) in taps {
                let first = if operation.kernel.mixes_channels() { 0 } else { at.c };
                for c in 0..depth {
                    let weight = data[((at.c * h * w + tap) * depth + c) as usize] as i8;
                    sum += i64::from(weight) * read(input, Shape { c: first + c, ..from });
                }
            }
            sum >> channel.scale.shift
        }
        Kernel::Indexed { .. }
        | Kernel::Matmul { .. }
        | Kernel::Product { .. }
        | Kernel::Resize(_)
        | Kernel::Reorder(_) => {
            unreachable!("these networks use only the kernels that every NPU has")
        }
    }
}

/// Views of the kinds that lowering makes.
impl View {
    fn step_by(self, rows: u32, columns: u32) -> Self {
        let Shape { h, w, c } = self.shape;
        Self {
            shape: Shape::new(h.div_ceil(rows), w.div_ceil(columns), c),
            row_stride: self.row_stride * i64::from(rows),
            column_stride: self.column_stride * i64::from(columns),
            ..self
        }
    }

    fn transposed(self) -> Self {
        let Shape { h, w, c } = self.shape;
        let (row_stride, column_stride) = (self.column_stride, self.row_stride);
        Self { shape: Shape::new(w, h, c), row_stride, column_stride, ..self }
    }

    fn mirror_rows(self) -> Self {
        let last_row = Shape::new(self.shape.h.saturating_sub(1), 0, 0);
        Self { offset: self.offset_of(last_row), row_stride: -self.row_stride, ..self }
    }
}
