//! Comparisons, selection, bits, casts and indexing.

use avior_rt::kernels::gather::Indexing;
use avior_rt::kernels::logic::{Bitwise, Comparison};

use super::Error;
use super::call::{Call, call};
use super::integer::broadcast;
use super::parameter::literal;
use super::values::{full_rank, with_integer, with_width};
use crate::ops::{Bits, Gather, Layer};
use crate::tensor::DType;

literal!(
    enum Bitwise {
        And,
        Or,
        Xor,
        ShiftLeft,
        ShiftRight,
        ShiftRightRounding,
        ShiftRightLogical,
        Divide,
    }
);
literal!(
    enum Comparison {
        Equal,
        NotEqual,
        Greater,
        GreaterEqual,
        Less,
        LessEqual,
    }
);
literal!(struct Indexing { outer, extent, inner, count });

/// The integer types, and `bool` as a byte.
macro_rules! with_stored {
    ($dtype:expr, $type:ident => $body:expr $(, $variant:ident $other:ty)*) => {
        with_integer!($dtype, $type => $body, Bool u8, I8 i8, U8 u8, I16 i16, I32 i32, I64 i64 $(, $variant $other)*)
    };
}

pub fn prepare_comparison(comparison: Comparison, layer: &Layer) -> Result<Option<Call>, Error> {
    let shapes = broadcast(layer)?;
    Ok(with_stored!(layer.input().dtype(), T => {
        call!((comparison, shapes) reads(a: T, b: T) writes(out: u8) { comparison.apply(&shapes, a, b, out) })
    }, F32 f32))
}

pub fn prepare_select(layer: &Layer) -> Result<Call, Error> {
    let [condition, a, b] = [0, 1, 2].map(|index| full_rank(&layer.operands[index].ty.shape, 1));
    let shapes = [condition?, a?, b?];
    Ok(with_width!(layer.output().dtype(), T => {
        call!((shapes) reads(condition: u8, a: T, b: T) writes(out: T) { logic::select(&shapes, condition, a, b, out) })
    }))
}

pub fn prepare_bits(op: Bits, layer: &Layer) -> Result<Option<Call>, Error> {
    let dtype = layer.input().dtype();
    Ok(match op {
        Bits::Binary(function) => {
            let shapes = broadcast(layer)?;
            with_stored!(dtype, T => {
                call!((function, shapes) reads(a: T, b: T) writes(out: T) { function.apply(&shapes, a, b, out) })
            })
        }
        Bits::CountLeadingZeros => Some(
            call!(() reads(input: i32) writes(out: i32) { logic::count_leading_zeros(input, out) }),
        ),
        Bits::Not => {
            let mask: i64 = if dtype == DType::Bool { 1 } else { -1 };
            with_stored!(dtype, T => call!((mask) reads(input: T) writes(out: T) { logic::invert(mask, input, out) }))
        }
    })
}

pub fn prepare_cast(layer: &Layer) -> Option<Call> {
    let to_bool = layer.output().dtype() == DType::Bool;
    with_stored!(layer.input().dtype(), I => with_stored!(layer.output().dtype(), O => {
        call!((to_bool) reads(input: I) writes(out: O) { logic::cast(to_bool, input, out) })
    })?)
}

pub fn prepare_gather(op: &Gather, layer: &Layer) -> Option<Call> {
    let indexing = op.indexing(layer);
    with_integer!(layer.operands[1].ty.dtype(), I => with_width!(layer.input().dtype(), T => {
        if op.scatters {
            call!((indexing) reads(values: T, indices: I, updates: T) writes(out: T) {
                indexing.scatter(values, indices, updates, out)
            })
        } else {
            call!((indexing) reads(values: T, indices: I) writes(out: T) { indexing.gather(values, indices, out) })
        }
    }), I32 i32, I64 i64)
}
