//! Functions of one element.

use avior_rt::kernels::rsqrt::Rsqrt;
use avior_rt::kernels::sigmoid::Sigmoid16;
use avior_rt::kernels::unary::{Curve, Ramp};

use super::call::{Call, call};
use super::parameter::{Table, literal};
use super::values::with_integer;
use crate::fixed_point::unary::{Form16, curve, form16, table8};
use crate::ops::{Layer, Lookup, Unary};
use crate::tensor::DType;

literal!(struct Ramp { zero_point, below, above, output });
literal!(struct Rsqrt { zero_point, rescale, output_zero_point });
literal!(struct Sigmoid16 { multiplier, shift });
literal!(
    enum Curve {
        Abs,
        Clamp(low, high),
        Elu,
        Exp,
        Gelu,
        GeluByTanh,
        HardSwish,
        LeakyRelu(alpha),
        Log,
        Logistic,
        Neg,
        Rsqrt,
        Sqrt,
        Tanh,
    }
);

pub fn prepare(op: &Unary, layer: &Layer) -> Option<Call> {
    let (from, to) = (&layer.input().element, &layer.output().element);
    match from.dtype {
        DType::F32 => {
            let curve = curve(op.kind);
            Some(call!((curve) reads(input: f32) writes(out: f32) { curve.apply(input, out) }))
        }
        DType::I16 => Some(wide(form16(op.kind, from, to))),
        dtype => by_table(dtype, table8(op.kind, from, to)),
    }
}

pub fn prepare_lookup(layer: &Layer) -> Option<Call> {
    by_table(layer.input().dtype(), Lookup::entries(layer))
}

/// The result is written in the input's type, which has the same bytes as the other 8-bit one.
fn by_table(dtype: DType, entries: [i32; Lookup::ENTRIES]) -> Option<Call> {
    with_integer!(dtype, T => {
        let table = Table(entries.map(|entry| entry as T).into());
        call!((table) reads(input: T) writes(out: T) { unary::look_up(table, input, out) })
    }, I8 i8, U8 u8)
}

fn wide(form: Form16) -> Call {
    match form {
        Form16::Ramp(ramp) => {
            call!((ramp) reads(input: i16) writes(out: i16) { ramp.apply(input, out) })
        }
        Form16::Logistic(gain) => {
            call!((gain) reads(input: i16) writes(out: i16) { gain.logistic(input, out) })
        }
        Form16::Rsqrt(rsqrt) => {
            call!((rsqrt) reads(input: i16) writes(out: i16) { rsqrt.apply(input, out) })
        }
        Form16::Tanh(gain) => {
            call!((gain) reads(input: i16) writes(out: i16) { gain.tanh(input, out) })
        }
        Form16::Table(table) => {
            let table = Table(table);
            call!((table) reads(input: i16) writes(out: i16) {
                unary::look_up_between(table, input, out)
            })
        }
    }
}
