//! Quantize and dequantize.

use avior_rt::kernels::convert::{Affine, Requantize};

use super::call::{Call, call};
use super::parameter::literal;
use super::values::with_integer;
use crate::fixed_point::scaling;
use crate::ops::Layer;
use crate::tensor::Element;

literal!(struct Affine { scale, zero_point });
literal!(struct Requantize { input_zero_point, rescale, output_zero_point });

pub fn prepare(layer: &Layer) -> Option<Call> {
    let (from, to) = (&layer.input().element, &layer.output().element);
    let affine =
        |e: &Element| Affine { scale: e.scale() as f32, zero_point: e.zero_point() as i32 };
    if from.dtype.is_float() {
        let affine = affine(to);
        return with_integer!(to.dtype, O => {
            call!((affine) reads(input: f32) writes(out: O) { affine.quantize(input, out) })
        });
    }
    if to.dtype.is_float() {
        let affine = affine(from);
        return with_integer!(from.dtype, I => {
            call!((affine) reads(input: I) writes(out: f32) { affine.dequantize(input, out) })
        });
    }
    let requantize = Requantize {
        input_zero_point: from.zero_point() as i32,
        rescale: scaling::requantize(from, to).into(),
        output_zero_point: to.zero_point() as i32,
    };
    with_integer!(from.dtype, I => with_integer!(to.dtype, O => {
        call!((requantize) reads(input: I) writes(out: O) { requantize.apply(input, out) })
    })?)
}
