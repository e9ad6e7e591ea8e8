//! TOSA's integer operators.

use avior_rt::kernels::broadcast::Broadcast;
use avior_rt::kernels::integer::Clamp;
use avior_rt::kernels::tosa::{
    Average, Combine, Convolution, Factor, Matmul, Output, Positions, Rescale, Rescaled, Resize,
    Sum, TransposeConvolution,
};

use super::Error;
use super::call::{Call, call};
use super::parameter::{List, literal};
use super::values::{full_rank, kernel_window, with_integer};
use crate::ops::integer::{
    self, IntegerAverage, IntegerConvolution, IntegerMatmul, IntegerResize, IntegerSum,
    IntegerTransposeConv, OutputStage, factors,
};
use crate::ops::{ConvolutionKind, Integer, Layer};
use crate::tensor::DType;

literal!(
    enum Combine {
        Add,
        Subtract,
        Multiply,
    }
);
literal!(struct Average { window, input_zero_point, output });
literal!(struct Matmul { shape, zero_points, output });
literal!(struct Positions { unit, step, offset });
literal!(struct Rescaled { combine, zero_points, factors, output });
literal!(struct Resize { shapes, positions, bilinear, output });
literal!(struct Sum { length, inner, input_zero_point, output });
literal!(struct TransposeConvolution { shapes, size, stride, origin, input_zero_point, filter_zero_point, output });
literal!(struct Convolution { window, depthwise, input_zero_point, filter_zero_point, output });
literal!(struct Factor { multiplier, shift });
literal!(struct Output { rounds_twice, zero_point, clamp });
literal!(struct Rescale { input_mask, input_zero_point, output });

macro_rules! with_signed {
    ($dtype:expr, $type:ident => $body:expr) => {
        with_integer!($dtype, $type => $body, I8 i8, I16 i16, I32 i32, I64 i64)
    };
}

/// For the operands and rescaled results of the operators that take only `i8` and `i16`.
macro_rules! with_narrow {
    ($dtype:expr, $type:ident => $body:expr) => {
        with_integer!($dtype, $type => $body, I8 i8, I16 i16)
    };
}

/// The call of a `$kernel` that takes an input, a filter and a bias.
macro_rules! weighted {
    ($kernel:expr, $factors:expr, $from:expr, $to:expr) => {
        match $from {
            DType::I16 => weighted!($kernel, $factors, $to; i16, i64),
            _ => weighted!($kernel, $factors, $to; i8, i32),
        }
    };
    ($kernel:expr, $factors:expr, $to:expr; $input:ty, $sum:ty) => {{
        let (kernel, factors) = ($kernel, $factors);
        with_signed!($to, O => {
            call!((kernel, factors) reads(input: $input, filter: i8, bias: $sum) writes(out: O) {
                kernel.apply(factors, input, filter, bias, out)
            })
        })
    }};
}

/// The call of a `$kernel` that takes one `i8` or `i16` tensor.
macro_rules! of_one_input {
    ($kernel:expr, $factors:expr, $layer:expr) => {{
        let (kernel, factors) = ($kernel, $factors);
        with_narrow!($layer.input().dtype(), I => with_signed!($layer.output().dtype(), O => {
            call!((kernel, factors) reads(input: I) writes(out: O) { kernel.apply(factors, input, out) })
        })?)
    }};
}

pub fn prepare(op: &Integer, layer: &Layer) -> Result<Option<Call>, Error> {
    let dtype = layer.input().dtype();
    Ok(match op {
        &Integer::Clamp { low, high } => {
            let output = OutputStage { low: Some(low), high: Some(high), ..Default::default() };
            rescale(&integer::Rescale { output, ..Default::default() }, layer)
        }
        Integer::Convolution(op) => convolution(op, layer),
        &Integer::Multiply { shift } => {
            let (shapes, shift) = (broadcast(layer)?, shift as u8);
            with_signed!(dtype, T => call!((shapes, shift) reads(a: T, b: T) writes(out: i32) {
                tosa::multiply(&shapes, shift, a, b, out)
            }))
        }
        Integer::Average(op) => average(op, layer),
        Integer::Matmul(op) => matmul(op, layer),
        Integer::Rescale(op) => rescale(op, layer),
        Integer::Rescaled(op) => rescaled(op.kernel(layer), broadcast(layer)?, layer),
        Integer::Resize(op) => resize(op, layer),
        Integer::Sum(op) => sum(op, layer),
        Integer::TransposeConv(op) => transposed(op, layer),
        Integer::Table { .. } if layer.output().dtype() == DType::I16 => {
            Some(call!(() reads(input: i16, table: i16) writes(out: i16) {
                tosa::interpolate_rounded(table, input, out)
            }))
        }
        Integer::Table { .. } if dtype == DType::I8 => {
            Some(call!(() reads(input: i8, table: i8) writes(out: i8) {
                tosa::look_up(table, input, out)
            }))
        }
        Integer::Table { .. } => Some(call!(() reads(input: i16, table: i16) writes(out: i32) {
            tosa::interpolate(table, input, out)
        })),
    })
}

pub(super) fn broadcast(layer: &Layer) -> Result<Broadcast, Error> {
    let [left, right] = [0, 1].map(|index| full_rank(&layer.operands[index].ty.shape, 1));
    Ok(Broadcast { left: left?, right: right? })
}

fn signed_output(stage: &OutputStage, layer: &Layer) -> Output {
    output(stage, stage.bounds(layer.output().dtype().range()))
}

fn output(stage: &OutputStage, [min, max]: [i64; 2]) -> Output {
    let (rounds_twice, zero_point) = (stage.rounds_twice, stage.zero_point as i32);
    Output { rounds_twice, zero_point, clamp: Clamp { min, max } }
}

fn rescale(op: &integer::Rescale, layer: &Layer) -> Option<Call> {
    let (from, to) = (layer.input().dtype(), layer.output().dtype());
    let factors = List(factors(&layer.operands[1..]));
    let kernel = Rescale {
        input_mask: if op.input_unsigned { (1 << (8 * from.bytes())) - 1 } else { -1 },
        input_zero_point: op.input_zero_point as i32,
        output: output(&op.output, op.bounds(to)),
    };
    with_signed!(from, I => with_signed!(to, O => {
        call!((kernel, factors) reads(input: I) writes(out: O) { kernel.apply(factors, input, out) })
    })?)
}

fn convolution(op: &IntegerConvolution, layer: &Layer) -> Option<Call> {
    let window = op.geometry().window(&layer.input().shape, &layer.operands[1].ty.shape);
    let (from, to) = (layer.input().dtype(), layer.output().dtype());
    let factors = List(factors(&layer.operands[IntegerConvolution::FACTORS..]));
    let kernel = Convolution {
        window: kernel_window(&window, layer),
        depthwise: op.kind == ConvolutionKind::Depthwise,
        input_zero_point: op.input_zero_point as i32,
        filter_zero_point: op.filter_zero_point as i32,
        output: signed_output(&op.output, layer),
    };
    weighted!(kernel, factors, from, to)
}

fn transposed(op: &IntegerTransposeConv, layer: &Layer) -> Option<Call> {
    let (filter, to) = (&layer.operands[1].ty.shape, layer.output().dtype());
    let factors = List(factors(&layer.operands[IntegerConvolution::FACTORS..]));
    let kernel = TransposeConvolution {
        shapes: [layer.input(), layer.output()].map(|ty| ty.shape.nhwc()),
        size: [filter[1], filter[2]],
        stride: op.stride,
        origin: [op.margin[0] as isize, op.margin[1] as isize],
        input_zero_point: op.input_zero_point as i32,
        filter_zero_point: op.filter_zero_point as i32,
        output: signed_output(&op.output, layer),
    };
    weighted!(kernel, factors, layer.input().dtype(), to)
}

fn matmul(op: &IntegerMatmul, layer: &Layer) -> Option<Call> {
    let (input, result) = (layer.input(), layer.output());
    let factors = List(factors(&layer.operands[IntegerMatmul::FACTORS..]));
    let kernel = Matmul {
        shape: [input.shape[1], input.shape[2], result.shape[2]],
        zero_points: op.zero_points.map(|zero_point| zero_point as i32),
        output: signed_output(&op.output, layer),
    };
    with_narrow!(input.dtype(), I => with_signed!(result.dtype(), O => {
        call!((kernel, factors) reads(a: I, b: I) writes(out: O) { kernel.apply(factors, a, b, out) })
    })?)
}

fn rescaled(kernel: Rescaled, shapes: Broadcast, layer: &Layer) -> Option<Call> {
    with_narrow!(layer.input().dtype(), I => with_narrow!(layer.output().dtype(), O => {
        call!((kernel, shapes) reads(a: I, b: I) writes(out: O) { kernel.apply(&shapes, a, b, out) })
    })?)
}

fn average(op: &IntegerAverage, layer: &Layer) -> Option<Call> {
    let stage = OutputStage { zero_point: op.zero_points[1], ..Default::default() };
    let kernel = Average {
        window: kernel_window(&op.geometry().window(&layer.input().shape), layer),
        input_zero_point: op.zero_points[0] as i32,
        output: signed_output(&stage, layer),
    };
    with_narrow!(layer.input().dtype(), T => {
        call!((kernel) reads(input: T) writes(out: T) { kernel.apply(input, out) })
    })
}

fn sum(op: &IntegerSum, layer: &Layer) -> Option<Call> {
    let (shape, factors) = (&layer.input().shape, List(factors(&layer.operands[1..])));
    let kernel = Sum {
        length: op.count(shape),
        inner: shape[op.axes.last()? + 1..].iter().product(),
        input_zero_point: op.input_zero_point as i32,
        output: signed_output(&op.output, layer),
    };
    of_one_input!(kernel, factors, layer)
}

fn resize(op: &IntegerResize, layer: &Layer) -> Option<Call> {
    let factors = List(factors(&layer.operands[1..]));
    let kernel = Resize {
        shapes: [layer.input(), layer.output()].map(|ty| ty.shape.nhwc()),
        positions: op.positions(),
        bilinear: op.is_bilinear,
        output: signed_output(&op.output, layer),
    };
    of_one_input!(kernel, factors, layer)
}
