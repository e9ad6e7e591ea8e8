//! Add, subtract and multiply.

use avior_rt::kernels::broadcast::Broadcast;
use avior_rt::kernels::elementwise::{Addend, Plain, Product, Sum};
use avior_rt::kernels::integer::Clamp;
use avior_rt::kernels::per_axis::{Channels, Formula, WideSum};

use super::Error;
use super::values::{float_clamp, full_rank, output_stage, produce, view, with_integer};
use crate::graph::{DType, Element, Layer};
use crate::ops::{Arithmetic, ArithmeticKind, per_axis};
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
    PerAxis(Channels, Vec<Formula>),
    Floats(Plain, Clamp<f32>),
}

pub fn prepare(op: &Arithmetic, layer: &Layer) -> Result<Call, Error> {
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
    let operation = match (result.dtype, &formulas[..]) {
        (DType::F32, _) => Operation::Floats(plain, float_clamp(op.activation)),
        (DType::I32, _) if !op.is_wide(layer) => {
            Operation::Integers(plain, output_stage(op.activation, result).clamp)
        }
        (_, &[Formula::Add(sum)]) => Operation::Add(sum),
        (_, &[Formula::Subtract(sum)]) => Operation::Subtract(sum),
        (_, &[Formula::Multiply(product)]) => Operation::Multiply(product),
        _ => Operation::PerAxis(channels(layer), formulas),
    };
    Ok(Call { shapes, operation })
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
            Operation::PerAxis(channels, formulas) => with_integer!(dtype, T => {
                produce::<T>(layer, |out| channels.apply(formulas, shapes, [&view(a), &view(b)], out))
            }),
            Operation::Floats(plain, clamp) => {
                Some(produce(layer, |out| plain.floats(shapes, *clamp, &view(a), &view(b), out)))
            }
        }
    }
}
