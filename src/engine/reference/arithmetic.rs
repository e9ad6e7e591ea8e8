//! Add, subtract and multiply.

use avior_rt::kernels::broadcast::Broadcast;
use avior_rt::kernels::elementwise::{Addend, Plain, Product, Sum};
use avior_rt::kernels::per_axis::{Channels, Formula, WideSum};

use super::Error;
use super::call::{Call, call};
use super::parameter::{List, literal};
use super::values::{float_clamp, full_rank, output_stage, with_integer};
use crate::fixed_point::Multiplier;
use crate::fixed_point::scaling::{self, SumScaling};
use crate::ops::{Arithmetic, ArithmeticKind, Layer, per_axis};
use crate::tensor::{DType, Element};

literal!(struct Addend { zero_point, rescale });
literal!(struct Broadcast { left, right });
literal!(
    enum Plain {
        Add,
        Subtract,
        Multiply,
    }
);
literal!(struct Product { left_zero_point, right_zero_point, rescale, output });
literal!(struct Sum { left, right, headroom, rescale, output });

literal!(struct Channels { extents, strides });
literal!(
    enum Formula {
        Add(sum),
        Subtract(sum),
        Multiply(product),
        WideSum(sum),
        WideProduct(product),
    }
);
literal!(struct WideSum { left, right, subtracts, output });

pub fn prepare(op: &Arithmetic, layer: &Layer) -> Result<Option<Call>, Error> {
    let [left, right] = [0, 1].map(|index| &layer.operands[index].ty);
    let shapes = Broadcast { left: full_rank(&left.shape, 1)?, right: full_rank(&right.shape, 1)? };
    let result = &layer.output().element;
    let plain = match op.kind {
        ArithmeticKind::Add => Plain::Add,
        ArithmeticKind::Subtract => Plain::Subtract,
        ArithmeticKind::Multiply => Plain::Multiply,
    };
    let formulas: Vec<_> =
        per_axis::parts(layer).map(|part| formula(op, &part.operands, result)).collect();
    let dtype = result.dtype;
    Ok(match (dtype, &formulas[..]) {
        (DType::F32, _) => {
            let clamp = float_clamp(op.activation);
            Some(call!((plain, shapes, clamp) reads(a: f32, b: f32) writes(out: f32) {
                plain.floats(&shapes, clamp, a, b, out)
            }))
        }
        (DType::I32, _) if !op.is_wide(layer) => {
            let clamp = output_stage(op.activation, result).clamp;
            Some(call!((plain, shapes, clamp) reads(a: i32, b: i32) writes(out: i32) {
                plain.integers(&shapes, clamp, a, b, out)
            }))
        }
        (_, &[Formula::Add(sum)]) => with_integer!(dtype, T => {
            call!((sum, shapes) reads(a: T, b: T) writes(out: T) { sum.add(&shapes, a, b, out) })
        }),
        (_, &[Formula::Subtract(sum)]) => with_integer!(dtype, T => {
            call!((sum, shapes) reads(a: T, b: T) writes(out: T) {
                sum.subtract(&shapes, a, b, out)
            })
        }),
        (_, &[Formula::Multiply(product)]) => with_integer!(dtype, T => {
            call!((product, shapes) reads(a: T, b: T) writes(out: T) {
                product.multiply(&shapes, a, b, out)
            })
        }),
        _ => {
            let (channels, formulas) = (channels(layer), List(formulas));
            with_integer!(dtype, T => {
                call!((channels, formulas, shapes) reads(a: T, b: T) writes(out: T) {
                    channels.apply(formulas, &shapes, [a, b], out)
                })
            })
        }
    })
}

fn formula(op: &Arithmetic, [left, right]: &[Element; 2], result: &Element) -> Formula {
    let output = output_stage(op.activation, result);
    let product = Product {
        left_zero_point: left.zero_point() as i32,
        right_zero_point: right.zero_point() as i32,
        rescale: scaling::product(left, right, result).into(),
        output,
    };
    let sum = || {
        let scaling = SumScaling::new(left, right, result);
        let (left, right) = (addend(left, scaling.left), addend(right, scaling.right));
        Sum { left, right, headroom: scaling.headroom, rescale: scaling.output.into(), output }
    };
    match (result.dtype, op.kind) {
        (DType::I32, ArithmeticKind::Multiply) => Formula::WideProduct(product),
        (DType::I32, kind) => {
            let [left, right] = [left, right].map(|x| addend(x, scaling::requantize(x, result)));
            let subtracts = kind == ArithmeticKind::Subtract;
            Formula::WideSum(WideSum { left, right, subtracts, output })
        }
        (_, ArithmeticKind::Add) => Formula::Add(sum()),
        (_, ArithmeticKind::Subtract) => Formula::Subtract(sum()),
        (_, ArithmeticKind::Multiply) => Formula::Multiply(product),
    }
}

fn channels(layer: &Layer) -> Channels {
    let shape = &layer.output().shape;
    let mut channels = Channels { extents: [1; 2], strides: [1; 2] };
    for (slot, axis) in per_axis::varying_axes(layer).into_iter().enumerate() {
        channels.extents[slot] = shape[axis];
        channels.strides[slot] = shape[axis + 1..].iter().product();
    }
    channels
}

fn addend(element: &Element, multiplier: Multiplier) -> Addend {
    Addend { zero_point: element.zero_point() as i32, rescale: multiplier.into() }
}
