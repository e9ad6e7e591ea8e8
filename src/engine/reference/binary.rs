//! Functions of two elements other than sums and products.

use avior_rt::kernels::binary::Prelu;
use avior_rt::kernels::broadcast::Broadcast;
use avior_rt::kernels::elementwise::{Addend, Sum};

use super::Error;
use super::call::{Call, call};
use super::parameter::literal;
use super::values::{full_rank, output_stage, with_integer};
use crate::fixed_point::{Multiplier, binary};
use crate::ops::{Activation, Binary, BinaryKind, Layer};
use crate::tensor::{DType, Element};

literal!(struct Prelu { zero_point, alpha_zero_point, below, above, output });

pub fn prepare(op: &Binary, layer: &Layer) -> Result<Option<Call>, Error> {
    let [left, right] = [0, 1].map(|index| &layer.operands[index].ty);
    let shapes = Broadcast { left: full_rank(&left.shape, 1)?, right: full_rank(&right.shape, 1)? };
    Ok(select(op.kind, shapes, [&left.element, &right.element, &layer.output().element]))
}

fn select(
    kind: BinaryKind,
    shapes: Broadcast,
    [left, right, result]: [&Element; 3],
) -> Option<Call> {
    match (kind, left.dtype) {
        (BinaryKind::Maximum, dtype) => with_integer!(dtype, T => {
            call!((shapes) reads(a: T, b: T) writes(out: T) { binary::maximum(&shapes, a, b, out) })
        }, I8 i8, U8 u8, I16 i16, I32 i32, F32 f32),
        (BinaryKind::Minimum, dtype) => with_integer!(dtype, T => {
            call!((shapes) reads(a: T, b: T) writes(out: T) { binary::minimum(&shapes, a, b, out) })
        }, I8 i8, U8 u8, I16 i16, I32 i32, F32 f32),
        (BinaryKind::Prelu, DType::F32) => {
            Some(call!((shapes) reads(a: f32, b: f32) writes(out: f32) {
                shapes.zip(a, b, out, |x, alpha| if x < 0.0 { x * alpha } else { x })
            }))
        }
        (BinaryKind::Prelu, dtype) => with_integer!(dtype, T => with_integer!(right.dtype, A => {
            let prelu = prelu(left, right, result);
            call!((prelu, shapes) reads(a: T, b: A) writes(out: T) { prelu.apply(&shapes, a, b, out) })
        })?),
        (BinaryKind::SquaredDifference, DType::F32) => {
            Some(call!((shapes) reads(a: f32, b: f32) writes(out: f32) {
                shapes.zip(a, b, out, |a, b| (a - b) * (a - b))
            }))
        }
        (BinaryKind::SquaredDifference, dtype) => with_integer!(dtype, T => {
            let sum = difference(left, right, result);
            call!((sum, shapes) reads(a: T, b: T) writes(out: T) {
                binary::squared_difference(&sum, &shapes, a, b, out)
            })
        }),
    }
}

fn prelu(input: &Element, alpha: &Element, out: &Element) -> Prelu {
    let [below, above] = binary::prelu(input, alpha, out).map(Into::into);
    let [zero_point, alpha_zero_point] = [input, alpha].map(|element| element.zero_point() as i32);
    Prelu {
        zero_point,
        alpha_zero_point,
        below,
        above,
        output: output_stage(Activation::None, out),
    }
}

fn difference(left: &Element, right: &Element, out: &Element) -> Sum {
    let scaling = binary::squared_difference(left, right, out);
    let addend = |element: &Element, multiplier: Multiplier| Addend {
        zero_point: element.zero_point() as i32,
        rescale: multiplier.into(),
    };
    Sum {
        left: addend(left, scaling.left),
        right: addend(right, scaling.right),
        headroom: scaling.headroom,
        rescale: scaling.output.into(),
        output: output_stage(Activation::None, out),
    }
}
