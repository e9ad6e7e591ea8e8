//! Padding with one value or with a mirror image.

use avior_rt::kernels::pad::Pad;

use super::Error;
use super::call::{Call, call};
use super::parameter::literal;
use super::values::{full_rank, view, with_width, zero_of};
use crate::ops::{self, Border, Layer};

literal!(struct Pad { input, output, before });

pub fn prepare(op: &ops::Pad, layer: &Layer) -> Result<Call, Error> {
    let pad = Pad {
        input: full_rank(&layer.input().shape, 1)?,
        output: full_rank(&layer.output().shape, 1)?,
        before: full_rank(&op.before, 0)?,
    };
    let element = &layer.output().element;
    let mut value = Vec::new();
    match op.border {
        Border::Zero => value = zero_of(element),
        Border::Stored(stored) => element.dtype.push_integer(stored, &mut value),
        Border::Mirror { repeats_edge } => {
            return Ok(with_width!(element.dtype, T => {
                call!((pad, repeats_edge) reads(input: T) writes(out: T) {
                    pad.mirror(repeats_edge, input, out)
                })
            }));
        }
    }
    Ok(with_width!(element.dtype, T => {
        let value = view::<T>(&value)[0];
        call!((pad, value) reads(input: T) writes(out: T) { pad.apply(value, input, out) })
    }))
}
