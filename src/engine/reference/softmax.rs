//! Softmax.

use avior_rt::kernels::fixed_point::Rescale;

use super::call::{Call, call};
use super::parameter::Table;
use super::values::with_integer;
use crate::fixed_point::softmax::{exponentials8, exponentials16, multiplier16, reciprocals16};
use crate::ops::{Layer, Softmax};
use crate::tensor::DType;

pub fn prepare(op: &Softmax, layer: &Layer) -> Option<Call> {
    let (beta, input, depth) = (op.beta.0, &layer.input().element, layer.input().shape.depth());
    match input.dtype {
        DType::F32 => Some(call!((depth, beta) reads(input: f32) writes(out: f32) {
            softmax::softmax_f32(depth, beta, f32::exp, input, out)
        })),
        DType::I16 => {
            let rescale: Rescale = multiplier16(beta, input.scale()).into();
            let exponentials = Table(exponentials16().into());
            let reciprocals = Table(reciprocals16().into());
            Some(
                call!((depth, rescale, exponentials, reciprocals) reads(input: i16) writes(out: i16) {
                    softmax::Softmax16 { depth, rescale, exponentials, reciprocals }.apply(input, out)
                }),
            )
        }
        dtype => {
            let exponentials = Table(exponentials8(beta, input.scale()).into());
            with_integer!(dtype, I => with_integer!(layer.output().dtype(), O => {
                call!((depth, exponentials) reads(input: I) writes(out: O) {
                    softmax::Softmax8 { depth, exponentials }.apply(input, out)
                })
            })?, I8 i8, U8 u8)
        }
    }
}
