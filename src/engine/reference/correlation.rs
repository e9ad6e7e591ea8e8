//! The cost volume.

use avior_rt::kernels::correlation::{Patches, Scaling};

use super::call::{Call, call};
use super::parameter::literal;
use super::values::{output_stage, with_integer};
use crate::fixed_point::Multiplier;
use crate::ops::{Activation, Correlation, Layer};

literal!(struct Patches { input, positions, origin, size, stride, radius, step, multiplies });
literal!(struct Scaling { zero_points, factors, rescale, output });

pub fn prepare(op: &Correlation, layer: &Layer) -> Option<Call> {
    let output = layer.output();
    let patches = Patches {
        input: layer.input().shape.nhwc(),
        positions: [output.shape[1], output.shape[2]],
        origin: op.origin(),
        size: op.kernel_size,
        stride: op.stride1,
        radius: op.radius(),
        step: op.stride2,
        multiplies: op.multiplies,
    };
    if output.dtype().is_float() {
        return Some(call!((patches) reads(a: f32, b: f32) writes(out: f32) {
            patches.floats([a, b], out)
        }));
    }
    let scaling = op.scaling(layer).ok()?;
    let scaling = Scaling {
        zero_points: [0, 1].map(|index| layer.operands[index].ty.element.zero_point() as i32),
        factors: scaling.factors,
        rescale: Multiplier::from_real(scaling.factor).into(),
        output: output_stage(Activation::None, &output.element),
    };
    with_integer!(layer.input().dtype(), T => with_integer!(output.dtype(), U => {
        call!((patches, scaling) reads(a: T, b: T) writes(out: U) {
            patches.integers(&scaling, [a, b], out)
        })
    }, I8 i8, U8 u8, I16 i16), I8 i8, U8 u8)?
}
