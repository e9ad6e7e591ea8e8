//! To and from the brick layout.

use avior_rt::kernels::bricks::Row;

use super::call::{Call, call};
use super::parameter::literal;
use crate::ops::{Bricks, Layer};

literal!(struct Row { width, channels, element_bytes });

pub fn prepare(op: Bricks, layer: &Layer) -> Call {
    let [_, _, width, channels] = op.nhwc(&layer.input().shape);
    let row = Row { width, channels, element_bytes: layer.input().dtype().bytes() };
    match op == Bricks::Pack {
        true => call!((row) reads(input: u8) writes(out: u8) { row.pack(input, out) }),
        false => call!((row) reads(input: u8) writes(out: u8) { row.unpack(input, out) }),
    }
}
