//! Maximum and average pools.

use super::call::{Call, call};
use super::values::{float_clamp, integer_clamp, kernel_window, with_integer};
use crate::ops::{Layer, Pool, PoolKind};

pub fn prepare(op: &Pool, layer: &Layer) -> Option<Call> {
    let output = &layer.output().element;
    let window = kernel_window(&op.window(&layer.input().shape), layer);
    if output.dtype.is_float() {
        let clamp = float_clamp(op.activation);
        return Some(match op.kind == PoolKind::Max {
            true => call!((window, clamp) reads(input: f32) writes(out: f32) {
                pool::max_f32(&window, clamp, input, out)
            }),
            false => call!((window, clamp) reads(input: f32) writes(out: f32) {
                pool::average_f32(&window, clamp, input, out)
            }),
        });
    }
    let clamp = integer_clamp(op.activation, output);
    with_integer!(output.dtype, T => match op.kind == PoolKind::Max {
        true => call!((window, clamp) reads(input: T) writes(out: T) {
            pool::max(&window, clamp, input, out)
        }),
        false => call!((window, clamp) reads(input: T) writes(out: T) {
            pool::average(&window, clamp, input, out)
        }),
    })
}
