//! Resizing feature maps.

use avior_rt::kernels::resize::{Resize, Sampling};

use super::call::{Call, call};
use super::parameter::literal;
use super::values::{with_integer, with_width};
use crate::ops::{self, Layer, ResizeKind};
use crate::tensor::DType;

literal!(struct Resize { rows, columns, depth });
literal!(struct Sampling { input, output, align_corners, half_pixel });

pub fn prepare(op: &ops::Resize, layer: &Layer) -> Option<Call> {
    let shape = &layer.input().shape;
    let [rows, columns] = op.samplings(shape);
    let resize = Resize { rows, columns, depth: shape.depth() };
    match (op.kind, layer.input().dtype()) {
        (ResizeKind::Nearest, dtype) => Some(with_width!(dtype, T => {
            call!((resize) reads(input: T) writes(out: T) { resize.nearest(input, out) })
        })),
        (_, DType::F32) => Some(call!((resize) reads(input: f32) writes(out: f32) {
            resize.bilinear_real(input, out, |x| x)
        })),
        (_, DType::U8) => Some(call!((resize) reads(input: u8) writes(out: u8) {
            resize.bilinear_real(input, out, |x| (x + 0.5) as u8)
        })),
        (_, dtype) => with_integer!(dtype, T => call!(<T> (resize) reads(input: T) writes(out: T) {
            resize.bilinear_fixed(input, out, |x| x as T)
        }), I8 i8, I16 i16),
    }
}
