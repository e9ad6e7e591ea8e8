//! TOSA's integer operators.

use avior_rt::kernels::broadcast::Broadcast;
use avior_rt::kernels::integer::Clamp;
use avior_rt::kernels::tosa::{Convolution, Factor, Output, Rescale};

use super::Error;
use super::call::{Call, call};
use super::parameter::{List, literal};
use super::values::{full_rank, kernel_window, with_integer};
use crate::ops::integer::{self, IntegerConvolution, OutputStage, factors};
use crate::ops::{ConvolutionKind, Integer, Layer};
use crate::tensor::DType;

literal!(struct Convolution { window, depthwise, input_zero_point, filter_zero_point, output });
literal!(struct Factor { multiplier, shift });
literal!(struct Output { rounds_twice, zero_point, clamp });
literal!(struct Rescale { input_mask, input_zero_point, output });

macro_rules! with_signed {
    ($dtype:expr, $type:ident => $body:expr) => {
        with_integer!($dtype, $type => $body, I8 i8, I16 i16, I32 i32, I64 i64)
    };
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
            let [left, right] = [0, 1].map(|index| full_rank(&layer.operands[index].ty.shape, 1));
            let (shapes, shift) = (Broadcast { left: left?, right: right? }, shift as u8);
            with_signed!(dtype, T => call!((shapes, shift) reads(a: T, b: T) writes(out: i32) {
                tosa::multiply(&shapes, shift, a, b, out)
            }))
        }
        Integer::Rescale(op) => rescale(op, layer),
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
        output: output(&op.output, op.output.bounds(to.range())),
    };
    macro_rules! summing {
        ($input:ty, $sum:ty) => {
            with_signed!(to, O => {
                call!((kernel, factors) reads(input: $input, filter: i8, bias: $sum) writes(out: O) {
                    kernel.apply(factors, input, filter, bias, out)
                })
            })
        };
    }
    if from == DType::I16 { summing!(i16, i64) } else { summing!(i8, i32) }
}
