//! Reads the text form of a program, for tests. It panics on a mistake.
//!
//! Weights, tables and constants get seeded random values. The extra option `live=N` makes all of
//! a convolution's filters zero but the first `N`.

use std::collections::HashMap;
use std::str::FromStr;

use crate::ethosu::generate::tests::network::Random;
use crate::ethosu::program::text::mnemonic;
use crate::ethosu::program::*;

pub fn parse(text: &str) -> Program {
    let mut parser = Parser { program: Program::default(), random: Random(1) };
    let lines = text.lines().map(str::trim);
    lines.filter(|line| !line.is_empty() && !line.starts_with("//")).for_each(|l| parser.line(l));
    parser.program
}

struct Parser {
    program: Program,
    random: Random,
}

/// The `key=value` words of a line that have not been read yet.
struct Options<'a>(HashMap<&'a str, &'a str>);

impl Options<'_> {
    fn numbers<T: FromStr, const N: usize>(&mut self, key: &str) -> Option<[T; N]> {
        self.0.remove(key).map(numbers)
    }

    fn scale(&mut self, key: &str) -> Option<Scale> {
        let (multiplier, shift) = self.0.remove(key)?.split_once("/2^").expect("a scale is M/2^S");
        Some(Scale { multiplier: number(multiplier), shift: number(shift) })
    }

    fn buffers(&mut self, key: &str) -> Vec<BufferId> {
        self.0.remove(key).unwrap_or_default().split_terminator(',').map(buffer_id).collect()
    }

    fn node(&mut self) -> usize {
        self.0.remove("node").map_or(0, number)
    }

    fn window(&mut self) -> Window {
        let [size, stride, dilation] =
            ["size", "stride", "dilation"].map(|key| self.numbers(key).unwrap_or([1, 1]));
        let [top, left, bottom, right] = self.numbers("pad").unwrap_or_default();
        let upscale = match self.0.remove("upscale") {
            None => Upscale::None,
            Some("nearest") => Upscale::Nearest,
            Some(other) => panic!("there is no upscaling `{other}`"),
        };
        Window { size, stride, dilation, padding: Padding { top, left, bottom, right }, upscale }
    }

    fn operand_scaling(&mut self) -> OperandScaling {
        let factors = self.numbers("factors").map(|[a, b]| OperandScaling::Factors { a, b });
        factors
            .or(self.scale("scale_a").map(OperandScaling::ScaleA))
            .or(self.scale("scale_b").map(OperandScaling::ScaleB))
            .unwrap_or(OperandScaling::NONE)
    }
}

impl Parser {
    fn line(&mut self, line: &str) {
        let (line, name) = line.split_once('"').unwrap_or((line, ""));
        let (options, words): (Vec<_>, Vec<_>) = line
            .split_whitespace()
            .filter(|&word| word != "=")
            .partition(|word| word.contains('='));
        let mut options = Options(options.iter().filter_map(|word| word.split_once('=')).collect());
        match words[..] {
            ["frugal"] => self.program.frugal = true,
            ["npu"] => self.program.steps.push(Step::Npu(Vec::new())),
            ["cpu"] => {
                let (reads, writes) = (options.buffers("reads"), options.buffers("writes"));
                self.program.steps.push(Step::Cpu(CpuStep { node: options.node(), reads, writes }));
            }
            [output, kernel, input, ref second @ ..] if output.starts_with('%') => {
                let (input, output) = (self.view(input), self.view(output));
                let second = second.first().map(|text| self.operand(text));
                let kernel = self.kernel(kernel, [input, output], second, &mut options);
                let operation = Operation::new(options.node(), kernel, input, output);
                let operation = self.with_output_stage(operation, &mut options);
                self.program.push(operation);
            }
            [role, id, sides] => {
                let element_bytes = options.0.remove("bytes").map_or(1, number);
                let (name, shape) = (name.trim_end_matches('"').to_owned(), shape(sides));
                let buffer = Buffer { name, shape, element_bytes, storage: Storage::Arena };
                assert_eq!(self.declare(role, buffer), buffer_id(id), "number buffers in order");
            }
            _ => panic!("cannot read `{line}`"),
        }
        assert!(options.0.is_empty(), "unknown options {:?} in `{line}`", options.0);
    }

    fn declare(&mut self, roles: &str, mut buffer: Buffer) -> BufferId {
        let id = BufferId(self.program.buffers.len());
        for role in roles.split(',') {
            match role {
                "buffer" => {}
                "input" => self.program.inputs.push(id),
                "output" => self.program.outputs.push(id),
                "state" => buffer.storage = Storage::State,
                "constant" => {
                    buffer.storage =
                        Storage::Constant(Blob::new(self.random.bytes(buffer.bytes())));
                }
                _ => panic!("there is no kind of buffer `{role}`"),
            }
        }
        self.program.add_buffer(buffer)
    }

    fn view(&self, text: &str) -> View {
        let (text, strides) = cut(text, '/');
        let (text, offset) = cut(text, '+');
        let (text, sides) = cut(text, '[');
        let (text, zero_point) = cut(text, '(');
        let (id, element) = text.split_once(':').expect("a view is %buffer:element");
        let elements = [Element::U8, Element::I8, Element::I16, Element::I32];
        let element = elements.into_iter().find(|own| own.to_string() == element);
        let id = buffer_id(id);
        let shape = sides.map_or_else(|| self.program.buffer(id).shape, shape);
        let dense =
            View::dense(id, shape, element.expect("an element"), zero_point.map_or(0, number));
        let [row_stride, column_stride] =
            strides.map_or([dense.row_stride, dense.column_stride], numbers);
        View { offset: offset.map_or(0, number), row_stride, column_stride, ..dense }
    }

    fn operand(&self, text: &str) -> Operand {
        if text.starts_with('%') {
            return Operand::Map(self.view(text));
        }
        let (value, zero_point) = cut(text, '(');
        Operand::Scalar { value: number(value), zero_point: zero_point.map_or(0, number) }
    }

    fn kernel(
        &mut self,
        name: &str,
        [input, output]: [View; 2],
        second: Option<Operand>,
        options: &mut Options,
    ) -> Kernel {
        use Elementwise::*;
        let (window, scale) = (options.window(), options.scale("scale"));
        if let "convolve" | "depthwise" = name {
            let depth = if name == "convolve" { input.shape.c } else { 1 };
            let shape = [output.shape.c, window.size[0], window.size[1], depth];
            let filter = self.filter(shape, scale.unwrap_or(Scale::ONE), options);
            let wide_accumulators = options.0.remove("sums") == Some("wide");
            let kind = if name == "convolve" { Kernel::Convolution } else { Kernel::Depthwise };
            return kind(Convolution { window, filter, wide_accumulators });
        }
        let (scaling, swap) = (options.operand_scaling(), options.0.remove("order").is_some());
        let pools = [Pooling::Max, Pooling::Average, Pooling::ReduceSum].map(|mode| Kernel::Pool {
            mode,
            window,
            scale,
        });
        let scale = scale.unwrap_or(Scale::ONE);
        let unary = [LeakyRelu, Abs, CountLeadingZeros];
        let binary = [Multiply, Add(scaling), Subtract(scaling), Min, Max, ShiftRight, ShiftLeft];
        let elementwise = unary.into_iter().chain(binary).map(|mode| Kernel::Elementwise {
            mode,
            second,
            swap,
            scale,
        });
        let found = pools.into_iter().chain(elementwise).find(|kernel| mnemonic(kernel) == name);
        found.unwrap_or_else(|| panic!("there is no kernel `{name}`"))
    }

    fn filter(&mut self, shape: [u32; 4], scale: Scale, options: &mut Options) -> Filter {
        let each = u64::from(shape[1..].iter().product::<u32>());
        let live = options.0.remove("live").map_or(shape[0], number);
        let mut bytes = self.random.bytes(u64::from(live) * each);
        bytes.resize((u64::from(shape[0]) * each) as usize, 0);
        let channel = ChannelScale { bias: options.0.remove("bias").map_or(0, number), scale };
        Filter {
            weights: Weights::ohwi(Some(Blob::new(bytes)), Element::I8, 0, shape),
            channels: vec![channel; shape[0] as usize].into(),
        }
    }

    fn with_output_stage(&mut self, operation: Operation, options: &mut Options) -> Operation {
        let rounding = match options.0.remove("round") {
            None => Rounding::Double,
            Some("natural") => Rounding::Natural,
            Some(other) => panic!("there is no rounding `{other}`"),
        };
        let mut entry = |_| self.random.below(256) as u8;
        let function = options.0.remove("function").map(|name| match name {
            "tanh" => Function::Tanh,
            "sigmoid" => Function::Sigmoid,
            "table" => Function::Table(Table::Bytes(std::array::from_fn(&mut entry).into())),
            _ => panic!("there is no function `{name}`"),
        });
        let clamp = options.numbers("clamp").map(|[low, high]| (low, high));
        Operation { rounding, activation: Activation { clamp, function }, ..operation }
    }
}

/// What comes before `mark`, and what follows it without any closing bracket.
fn cut(text: &str, mark: char) -> (&str, Option<&str>) {
    text.split_once(mark).map_or((text, None), |(a, b)| (a, Some(b.trim_end_matches([')', ']']))))
}

fn number<T: FromStr>(text: &str) -> T {
    text.parse().unwrap_or_else(|_| panic!("`{text}` is no suitable number"))
}

fn numbers<T: FromStr, const N: usize>(text: &str) -> [T; N] {
    let all: Vec<T> = text.split([',', 'x']).map(number).collect();
    all.try_into().unwrap_or_else(|_| panic!("`{text}` must be {N} numbers"))
}

fn shape(text: &str) -> Shape {
    let [h, w, c] = numbers(text);
    Shape::new(h, w, c)
}

fn buffer_id(text: &str) -> BufferId {
    BufferId(number(text.trim_start_matches('%')))
}
