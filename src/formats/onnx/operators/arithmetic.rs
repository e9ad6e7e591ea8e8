//! Arithmetic on computed tensors, element by element.

use super::{One, logic};
use crate::formats::error::{Error, Result};
use crate::formats::onnx::call::Call;
use crate::formats::onnx::emit::Emitter;
use crate::graph::TensorId;
use crate::ops::{BinaryKind, Dequantize, Op, UnaryKind};
use crate::tensor::{DType, Element};

pub fn mapping(op: &str) -> Option<One> {
    Some(match op {
        "Add" | "Sum" => |out, call| fold(out, call, Emitter::add),
        "Sub" => |out, call| fold(out, call, Emitter::subtract),
        "Mul" => |out, call| fold(out, call, Emitter::multiply),
        "Div" => |out, call| fold(out, call, divide),
        "Max" => |out, call| fold(out, call, |out, a, b| out.binary(BinaryKind::Maximum, a, b)),
        "Min" => |out, call| fold(out, call, |out, a, b| out.binary(BinaryKind::Minimum, a, b)),
        "Mean" => |out, call| {
            let sum = fold(out, call, Emitter::add)?;
            out.affine(sum, (call.inputs.len() as f32).recip(), 0.0)
        },
        "Pow" => power,
        "Reciprocal" => |out, call| out.reciprocal(call.input(0)?),
        _ => return None,
    })
}

fn fold(
    out: &mut Emitter,
    call: &Call,
    step: fn(&mut Emitter, TensorId, TensorId) -> Result<TensorId>,
) -> Result<TensorId> {
    let inputs = call.all_inputs()?;
    inputs[1..].iter().try_fold(inputs[0], |all, &next| step(out, all, next))
}

fn divide(out: &mut Emitter, a: TensorId, b: TensorId) -> Result<TensorId> {
    if !out.ty(b).dtype().is_float() {
        return Err(Error::new("Avior divides integers only where they are constants"));
    }
    let factor = out.reciprocal(b)?;
    out.multiply(a, factor)
}

fn power(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let (base, exponents) = (call.input(0)?, call.input(1)?);
    if let Ok(base) = out.number(base)
        && base > 0.0
    {
        let exponent = out.affine(exponents, base.ln(), 0.0)?;
        let result = out.unary(UnaryKind::Exp, exponent)?;
        return out.expand(result, &out.ty(call.input(0)?).shape.clone());
    }
    let exponent = out.number(exponents).map_err(|error| error.at("its exponent"))?;
    let base = out.expand(base, &out.ty(exponents).shape.clone())?;
    raise(out, base, exponent)
}

pub fn raise(out: &mut Emitter, base: TensorId, exponent: f32) -> Result<TensorId> {
    match exponent {
        0.0 => out.affine(base, 0.0, 1.0),
        0.5 => out.unary(UnaryKind::Sqrt, base),
        -0.5 => out.unary(UnaryKind::Rsqrt, base),
        1.0 => Ok(base),
        _ if exponent.fract() != 0.0 => {
            let logarithm = out.unary(UnaryKind::Log, base)?;
            let scaled = out.affine(logarithm, exponent, 0.0)?;
            out.unary(UnaryKind::Exp, scaled)
        }
        ..0.0 => raise(out, base, -exponent).and_then(|power| out.reciprocal(power)),
        _ => {
            let half = raise(out, base, (exponent / 2.0).floor())?;
            let square = out.multiply(half, half)?;
            if exponent % 2.0 == 0.0 { Ok(square) } else { out.multiply(square, base) }
        }
    }
}

/// The floats that the stored integers `x` stand for under `element`. ONNX gives a scale with
/// each use of a tensor, where the graph gives it once.
pub fn real_values(out: &mut Emitter, mut x: TensorId, element: &Element) -> Result<TensorId> {
    if out.graph.inputs.contains(&x) && !out.is_read(x) {
        out.graph[x].ty.element = element.clone();
    }
    if !out.ty(x).element.is_quantized() && out.ty(x).dtype().bytes() <= 2 {
        x = logic::stored_as(out, x, Element::quantized(DType::I16, 1.0, 0))?;
    }
    let own = out.ty(x).element.clone();
    let real = out.apply(Op::Dequantize(Dequantize), &[x])?;
    let offset = (own.zero_point() - element.zero_point()) as f64 * element.scale();
    out.affine(real, (element.scale() / own.scale()) as f32, offset as f32)
}
