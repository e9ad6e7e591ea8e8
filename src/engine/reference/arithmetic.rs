//! Add, subtract and multiply.

use avior_rt::kernels::broadcast::Broadcast;
use avior_rt::kernels::elementwise::{Addend, Plain, Product, Sum};
use avior_rt::kernels::integer::Clamp;

use super::Error;
use super::values::{float_clamp, full_rank, output_stage, produce, view, with_integer};
use crate::graph::{DType, Element, Layer};
use crate::ops::{Arithmetic, ArithmeticKind};
use crate::quant::Multiplier;
use crate::quant::scaling::{self, SumScaling};

#[derive(Clone, Debug)]
pub struct Call {
    pub shapes: Broadcast,
    pub operation: Operation,
}

#[derive(Clone, Debug)]
pub enum Operation {
    Add(Sum),
    Subtract(Sum),
    Multiply(Product),
    Integers(Plain, Clamp<i32>),
    Floats(Plain, Clamp<f32>),
}

pub fn prepare(op: &Arithmetic, layer: &Layer) -> Result<Call, Error> {
    let [left, right] = [0, 1].map(|index| &layer.operands[index].ty);
    let shapes = Broadcast { left: full_rank(&left.shape, 1)?, right: full_rank(&right.shape, 1)? };
    let (left, right, result) = (&left.element, &right.element, &layer.output().element);
    let output = output_stage(op.activation, result);
    let sum = || {
        let scaling = SumScaling::new(left, right, result);
        let (left, right) = (addend(left, scaling.left), addend(right, scaling.right));
        Sum { left, right, headroom: scaling.headroom, rescale: scaling.output.into(), output }
    };
    let plain = match op.kind {
        ArithmeticKind::Add => Plain::Add,
        ArithmeticKind::Subtract => Plain::Subtract,
        ArithmeticKind::Multiply => Plain::Multiply,
    };
    let operation = match (result.dtype, op.kind) {
        (DType::F32, _) => Operation::Floats(plain, float_clamp(op.activation)),
        (DType::I32, _) => Operation::Integers(plain, output.clamp),
        (_, ArithmeticKind::Add) => Operation::Add(sum()),
        (_, ArithmeticKind::Subtract) => Operation::Subtract(sum()),
        (_, ArithmeticKind::Multiply) => Operation::Multiply(Product {
            left_zero_point: left.zero_point() as i32,
            right_zero_point: right.zero_point() as i32,
            rescale: scaling::product(left, right, result).into(),
            output,
        }),
    };
    Ok(Call { shapes, operation })
}

fn addend(element: &Element, multiplier: Multiplier) -> Addend {
    Addend { zero_point: element.zero_point() as i32, rescale: multiplier.into() }
}

impl Call {
    pub fn execute(&self, layer: &Layer, operands: &[&[u8]]) -> Option<Vec<u8>> {
        let (shapes, a, b) = (&self.shapes, operands[0], operands[1]);
        let dtype = layer.output().dtype();
        match &self.operation {
            Operation::Add(sum) => with_integer!(dtype, T => {
                produce::<T>(layer, |out| sum.add(shapes, &view(a), &view(b), out))
            }),
            Operation::Subtract(sum) => with_integer!(dtype, T => {
                produce::<T>(layer, |out| sum.subtract(shapes, &view(a), &view(b), out))
            }),
            Operation::Multiply(product) => with_integer!(dtype, T => {
                produce::<T>(layer, |out| product.multiply(shapes, &view(a), &view(b), out))
            }),
            Operation::Integers(plain, clamp) => with_integer!(dtype, T => {
                produce::<T>(layer, |out| plain.integers(shapes, *clamp, &view(a), &view(b), out))
            }),
            Operation::Floats(plain, clamp) => {
                Some(produce(layer, |out| plain.floats(shapes, *clamp, &view(a), &view(b), out)))
            }
        }
    }
}
