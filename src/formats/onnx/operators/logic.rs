//! Comparisons, choices and casts of computed tensors.

use super::arithmetic::real_values;
use super::{One, constants};
use crate::formats::error::{Error, Result};
use crate::formats::onnx::call::Call;
use crate::formats::onnx::emit::Emitter;
use crate::graph::TensorId;
use crate::ops::logic::{Bitwise, Comparison};
use crate::ops::{Bits, Cast, Compare, Dequantize, Op, Select};
use crate::tensor::{DType, Element};

pub fn mapping(op: &str) -> Option<One> {
    Some(match op {
        _ if of_two(op).is_some() => |out, call| {
            let op = of_two(call.op()).expect("it was found before");
            out.apply(op, &[call.input(0)?, call.input(1)?])
        },
        "Cast" | "CastLike" => {
            |out, call| cast(out, call.input(0)?, constants::cast_target(out, call)?)
        }
        "IsNaN" => |out, call| compare(out, Comparison::NotEqual, call.input(0)?, call.input(0)?),
        "Not" => |out, call| out.apply(Op::Bits(Bits::Not), &[call.input(0)?]),
        "Sign" => |out, call| {
            let (x, zero) = (call.input(0)?, out.scalar(0.0)?);
            let above = compare(out, Comparison::Greater, x, zero)?;
            let below = compare(out, Comparison::Less, x, zero)?;
            let negative = either(out, below, -1.0, 0.0)?;
            let one = out.scalar(1.0)?;
            out.apply(Op::Select(Select), &[above, one, negative])
        },
        "Where" => choose,
        _ => return None,
    })
}

fn of_two(op: &str) -> Option<Op> {
    Some(match op {
        "And" => Op::Bits(Bits::Binary(Bitwise::And)),
        "Or" => Op::Bits(Bits::Binary(Bitwise::Or)),
        "Xor" => Op::Bits(Bits::Binary(Bitwise::Xor)),
        "Equal" => Op::Compare(Compare(Comparison::Equal)),
        "Greater" => Op::Compare(Compare(Comparison::Greater)),
        "GreaterOrEqual" => Op::Compare(Compare(Comparison::GreaterEqual)),
        "Less" => Op::Compare(Compare(Comparison::Less)),
        "LessOrEqual" => Op::Compare(Compare(Comparison::LessEqual)),
        _ => return None,
    })
}

fn compare(out: &mut Emitter, how: Comparison, a: TensorId, b: TensorId) -> Result<TensorId> {
    out.apply(Op::Compare(Compare(how)), &[a, b])
}

/// `chosen` where `condition` holds, and `other` elsewhere.
pub fn either(out: &mut Emitter, condition: TensorId, chosen: f32, other: f32) -> Result<TensorId> {
    let (chosen, other) = (out.scalar(chosen)?, out.scalar(other)?);
    out.apply(Op::Select(Select), &[condition, chosen, other])
}

/// The tensor that `x` is a copy of in a wider type. The NPU has no `i64`, which exporters prefer.
fn narrowest(out: &Emitter, mut x: TensorId) -> TensorId {
    while let Some(node) = out.writer(x).filter(|node| matches!(node.op, Op::Cast(_))) {
        let [from, to] = [node.inputs[0], x].map(|id| out.ty(id).dtype());
        if from.bytes() >= to.bytes() {
            break;
        }
        x = node.inputs[0];
    }
    x
}

/// Computed `indices` in a type that `gather` takes.
pub fn as_indices(out: &mut Emitter, indices: TensorId) -> Result<TensorId> {
    let source = narrowest(out, indices);
    match out.ty(source).dtype() {
        DType::I32 | DType::I64 => Ok(source),
        _ => stored_as(out, source, Element::plain(DType::I32)),
    }
}

pub fn stored_as(out: &mut Emitter, x: TensorId, element: Element) -> Result<TensorId> {
    out.apply(Op::Cast(Cast { out: element }), &[x])
}

fn cast(out: &mut Emitter, x: TensorId, to: DType) -> Result<TensorId> {
    if out.ty(x).dtype() == to {
        return Ok(x);
    }
    let x = narrowest(out, x);
    match (out.ty(x).dtype(), to) {
        (from, to) if from == to => Ok(x),
        (DType::F32, DType::Bool) => {
            let zero = out.scalar(0.0)?;
            compare(out, Comparison::NotEqual, x, zero)
        }
        (DType::Bool, DType::F32) => either(out, x, 1.0, 0.0),
        (from @ (DType::I8 | DType::U8 | DType::I16), DType::F32) => {
            real_values(out, x, &Element::quantized(from, 1.0, 0))
        }
        (DType::I32 | DType::I64, DType::F32) => wide_as_floats(out, x),
        (from, to) if from == DType::F32 || to == DType::F32 => {
            Err(Error::new(format!("Avior casts `{from}` to `{to}` only where it is a constant")))
        }
        _ => stored_as(out, x, Element::plain(to)),
    }
}

/// `dequantize` takes 16 bits at most, so the low byte goes apart. Exact for 24 bits with the sign.
fn wide_as_floats(out: &mut Emitter, mut x: TensorId) -> Result<TensorId> {
    if out.ty(x).dtype() == DType::I64 {
        x = stored_as(out, x, Element::plain(DType::I32))?;
    }
    let shift = out.generate(DType::I32, &[], |_, bytes| DType::I32.push_integer(8, bytes))?;
    let high = out.apply(Op::Bits(Bits::Binary(Bitwise::ShiftRight)), &[x, shift])?;
    let low = stored_as(out, x, Element::plain(DType::U8))?;
    let mut real = |part, unit| {
        let part = stored_as(out, part, Element::quantized(DType::I16, unit, 0))?;
        out.apply(Op::Dequantize(Dequantize), &[part])
    };
    let (high, low) = (real(high, 256.0)?, real(low, 1.0)?);
    out.add(high, low)
}

/// A choice of floats by a constant mask, as in attention, is a product and a sum.
fn choose(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let (condition, chosen, other) = (call.input(0)?, call.input(1)?, call.input(2)?);
    if out.data(condition).is_none() || out.ty(chosen).dtype() != DType::F32 {
        return out.apply(Op::Select(Select), &[condition, chosen, other]);
    }
    let (mask, shape) = (out.integers(condition)?, out.shape(condition));
    let mut part = |value: TensorId, is_chosen: bool| {
        let weights = out.float_constant(&shape, |at| f32::from((mask[at] != 0) == is_chosen))?;
        if out.data(value).is_none() {
            return out.multiply(value, weights);
        }
        // The constant is often minus infinity, which no factor turns into zero.
        let value = out.expand(value, &shape.clone().into())?;
        let weights = out.expand(weights, &out.ty(value).shape.clone())?;
        let (values, weights) = (out.floats(value)?, out.floats(weights)?);
        let kept = |at: usize| if weights[at] == 0.0 { 0.0 } else { values[at] as f32 };
        out.float_constant(&out.shape(value), kept)
    };
    let (first, second) = (part(chosen, true)?, part(other, false)?);
    out.add(first, second)
}
