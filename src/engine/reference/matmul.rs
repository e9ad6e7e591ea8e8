//! Products of matrices.

use avior_rt::kernels::matmul::{Matrices, Product};

use super::call::{Call, call};
use super::parameter::literal;
use super::values::{output_stage, with_integer};
use crate::fixed_point::scaling;
use crate::ops::{Activation, Layer, Matmul};
use crate::tensor::DType;

literal!(struct Matrices { output, steps, inner, inner_steps });
literal!(struct Product { zero_points, rescale, output });

pub fn prepare(op: &Matmul, layer: &Layer) -> Option<Call> {
    let matrices = matrices(op, layer);
    let ([left, right], out) = ([0, 1].map(|i| &layer.operands[i].ty.element), layer.output());
    if out.dtype() == DType::F32 {
        return Some(call!((matrices) reads(left: f32, right: f32) writes(out: f32) {
            matrices.multiply_floats(left, right, out)
        }));
    }
    let math = Product {
        zero_points: [left, right].map(|element| element.zero_point() as i32),
        rescale: scaling::matrix_product(left, right, &out.element).into(),
        output: output_stage(Activation::None, &out.element),
    };
    with_integer!(out.dtype(), T => call!((matrices, math) reads(left: T, right: T) writes(out: T) {
        matrices.multiply(&math, left, right, out)
    }), I8 i8, I16 i16)
}

fn matrices(op: &Matmul, layer: &Layer) -> Matrices {
    const STACK_AXES: usize = 3;
    let mut matrices = Matrices {
        output: [1; 5],
        steps: [[0; 5]; 2],
        inner: op.inner(layer),
        inner_steps: [0; 2],
    };
    let shape = &layer.output().shape;
    matrices.output[STACK_AXES + 2 - shape.rank()..].copy_from_slice(shape);
    for (side, operand) in layer.operands.iter().enumerate() {
        let shape = &operand.ty.shape;
        let step = |axis: usize| shape[axis + 1..].iter().product::<usize>();
        for axis in (0..shape.rank() - 2).filter(|&axis| shape[axis] > 1) {
            matrices.steps[side][STACK_AXES + 2 - shape.rank() + axis] = step(axis);
        }
        let [kept, summed] = op.axes(side, shape);
        matrices.steps[side][STACK_AXES + side] = step(kept);
        matrices.inner_steps[side] = step(summed);
    }
    matrices
}
