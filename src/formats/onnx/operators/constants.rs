//! Elementwise operators on constants, in all of ONNX's types: the arithmetic on shapes, masks
//! and position tables that exporters leave in a model.

use crate::formats::error::{Error, Result};
use crate::formats::onnx::call::Call;
use crate::formats::onnx::emit::Emitter;
use crate::formats::onnx::tensors;
use crate::graph::TensorId;
use crate::tensor::{DType, Shape};

#[derive(Clone, Copy)]
pub enum Function {
    /// Of one or more operands: for integers, which gives `None` if undefined, and for floats.
    Fold(fn(i64, i64) -> Option<i64>, fn(f64, f64) -> f64),
    /// Of one operand, which for integers of up to 53 bits is exact as well.
    Map(fn(f64) -> f64),
    Compare(fn(f64, f64) -> bool),
    Test(fn(f64) -> bool),
    Cast,
    Where,
}

pub fn function(op: &str) -> Option<Function> {
    use Function::*;
    Some(match op {
        "Add" | "Sum" => Fold(i64::checked_add, |a, b| a + b),
        "Sub" => Fold(i64::checked_sub, |a, b| a - b),
        "Mul" => Fold(i64::checked_mul, |a, b| a * b),
        "Div" => Fold(i64::checked_div, |a, b| a / b),
        "Max" => Fold(|a, b| Some(a.max(b)), f64::max),
        "Min" => Fold(|a, b| Some(a.min(b)), f64::min),
        "Pow" => Fold(|a, b| a.checked_pow(b.try_into().ok()?), f64::powf),
        "Mod" => Fold(
            |a, b| a.checked_rem(b)?.checked_add(b)?.checked_rem(b),
            |a, b| if a % b != 0.0 && (a < 0.0) != (b < 0.0) { a % b + b } else { a % b },
        ),
        "And" => Compare(|a, b| a != 0.0 && b != 0.0),
        "Or" => Compare(|a, b| a != 0.0 || b != 0.0),
        "Xor" => Compare(|a, b| a != b),
        "Equal" => Compare(|a, b| a == b),
        "Greater" => Compare(|a, b| a > b),
        "GreaterOrEqual" => Compare(|a, b| a >= b),
        "Less" => Compare(|a, b| a < b),
        "LessOrEqual" => Compare(|a, b| a <= b),
        "Not" => Test(|x| x == 0.0),
        "IsNaN" => Test(f64::is_nan),
        "Abs" => Map(f64::abs),
        "Neg" => Map(|x| -x),
        "Sign" => Map(|x| if x == 0.0 { 0.0 } else { x.signum() }),
        "Ceil" => Map(f64::ceil),
        "Floor" => Map(f64::floor),
        "Round" => Map(f64::round_ties_even),
        "Sin" => Map(f64::sin),
        "Cos" => Map(f64::cos),
        "Cast" | "CastLike" => Cast,
        "Where" => Where,
        _ => return None,
    })
}

/// The result, if `call` is one of these operators and its inputs are constants.
pub fn evaluate(out: &mut Emitter, call: &Call) -> Result<Option<TensorId>> {
    let Some(mut function) = function(call.op()).filter(|_| call.node.is_standard()) else {
        return Ok(None);
    };
    if call.op() == "Mod" && call.flag("fmod") {
        function = Function::Fold(i64::checked_rem, |a, b| a % b);
    }
    let count = match function {
        Function::Fold(..) => call.inputs.len().max(1),
        Function::Map(_) | Function::Test(_) | Function::Cast => 1,
        Function::Compare(_) => 2,
        Function::Where => 3,
    };
    let inputs = (0..count).map(|index| call.input(index)).collect::<Result<Vec<_>>>()?;
    if inputs.iter().any(|&id| out.data(id).is_none()) {
        return Ok(None);
    }
    let shape =
        inputs.iter().try_fold(Shape::default(), |all, &id| all.broadcast(&out.ty(id).shape));
    let shape = shape.ok_or_else(|| Error::new("the shapes of its inputs do not broadcast"))?;
    let dtype = match function {
        Function::Fold(..) | Function::Map(_) => out.ty(inputs[0]).dtype(),
        Function::Compare(_) | Function::Test(_) => DType::Bool,
        Function::Cast => cast_target(out, call)?,
        Function::Where => out.ty(inputs[1]).dtype(),
    };
    if shape.contains(&0) {
        return out.generate(dtype, &shape, |_, _| {}).map(Some);
    }
    let has_floats = inputs.iter().any(|&id| out.ty(id).dtype().is_float());
    let mut operands = Vec::new();
    for id in inputs {
        out.spend(shape.elements())?;
        let whole = out.expand(id, &shape)?;
        operands.extend(out.data(whole).map(|data| (out.ty(whole).dtype(), data.clone())));
    }
    let stored = |operand: usize, at: usize| {
        let (dtype, data) = &operands[operand];
        (*dtype, &data[at * dtype.bytes()..][..dtype.bytes()])
    };
    let float = |operand, at| stored(operand, at).0.floats(stored(operand, at).1).sum::<f64>();
    let integer = |operand, at| stored(operand, at).0.integers(stored(operand, at).1).sum::<i64>();
    let push = |value: f64, bytes: &mut Vec<u8>| {
        dtype.push_float(if dtype.is_float() { value } else { value.trunc() }, bytes);
    };
    let copy = |operand: usize, at, bytes: &mut Vec<u8>| match dtype {
        DType::Bool => bytes.push((float(operand, at) != 0.0).into()),
        _ if dtype.is_float() => push(float(operand, at), bytes),
        _ => dtype.push_integer(integer(operand, at), bytes),
    };
    let mut is_defined = true;
    let result = out.generate(dtype, &shape, |at, bytes| match function {
        Function::Fold(_, step) if has_floats => {
            push((1..count).fold(float(0, at), |all, next| step(all, float(next, at))), bytes);
        }
        Function::Fold(step, _) => {
            let value = (1..count).try_fold(integer(0, at), |all, i| step(all, integer(i, at)));
            is_defined &= value.is_some();
            dtype.push_integer(value.unwrap_or(0), bytes);
        }
        Function::Map(map) => push(map(float(0, at)), bytes),
        Function::Compare(holds) => bytes.push(holds(float(0, at), float(1, at)).into()),
        Function::Test(holds) => bytes.push(holds(float(0, at)).into()),
        Function::Cast => copy(0, at, bytes),
        Function::Where => copy(if integer(0, at) != 0 { 1 } else { 2 }, at, bytes),
    })?;
    match is_defined {
        true => Ok(Some(result)),
        false => Err(Error::new("its integers overflow, or are divided by zero")),
    }
}

pub fn cast_target(out: &Emitter, call: &Call) -> Result<DType> {
    match call.op() {
        "CastLike" => Ok(out.ty(call.input(1)?).dtype()),
        _ => tensors::dtype(call.required("to")?.int),
    }
}
