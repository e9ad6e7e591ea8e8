//! Functions of one element, and softmax.

use super::One;
use crate::formats::error::Result;
use crate::formats::onnx::call::Call;
use crate::formats::onnx::emit::Emitter;
use crate::graph::TensorId;
use crate::ops::{BinaryKind, Fold, Op, Real, Softmax, UnaryKind};

/// `erf(x)` is within 6e-7 of `tanh(x * p(x * x))` for this `p`, highest power first: a weighted
/// least-squares fit over 0 to [`ERF_REACH`], where `erf` is 1 in `f32`.
const ERF_POLYNOMIAL: [f32; 6] =
    [-2.857_228_8e-6, 6.838_619_4e-5, -5.631_613e-4, -2.637_659e-4, 0.102_803_506, 1.128_375_2];
const ERF_REACH: f32 = 4.0;

pub fn mapping(op: &str) -> Option<One> {
    Some(match op {
        _ if plain(op).is_some() => |out, call| {
            let kind = plain(call.op()).expect("it was found before");
            out.unary(kind, call.input(0)?)
        },
        "Celu" => |out, call| {
            let alpha = call.float("alpha", 1.0);
            let scaled = out.affine(call.input(0)?, alpha.recip(), 0.0)?;
            let unit = out.unary(UnaryKind::Elu, scaled)?;
            match alpha > 0.0 {
                true => out.affine(unit, alpha, 0.0),
                false => Err(call.lacks("alpha")),
            }
        },
        "Clip" => clip,
        "Elu" => |out, call| elu(out, call.input(0)?, call.float("alpha", 1.0)),
        "Erf" => |out, call| erf(out, call.input(0)?),
        "Gelu" => |out, call| {
            let approximate = call.text("approximate", "none") == "tanh";
            out.unary(UnaryKind::Gelu { approximate }, call.input(0)?)
        },
        "HardSigmoid" => |out, call| {
            hard_sigmoid(out, call.input(0)?, call.float("alpha", 0.2), call.float("beta", 0.5))
        },
        "LeakyRelu" => |out, call| leaky_relu(out, call.input(0)?, call.float("alpha", 0.01)),
        "LogSoftmax" | "Softmax" => |out, call| softmax(out, call, call.input(0)?, call.opset),
        "Mish" => |out, call| {
            let soft = softplus(out, call.input(0)?)?;
            let gate = out.unary(UnaryKind::Tanh, soft)?;
            out.multiply(call.input(0)?, gate)
        },
        "PRelu" => |out, call| out.binary(BinaryKind::Prelu, call.input(0)?, call.input(1)?),
        "Selu" => |out, call| {
            let unit = elu(out, call.input(0)?, call.float("alpha", 1.673_263_2))?;
            out.affine(unit, call.float("gamma", 1.050_701), 0.0)
        },
        "Softplus" => |out, call| softplus(out, call.input(0)?),
        "Softsign" => |out, call| {
            let magnitude = out.unary(UnaryKind::Abs, call.input(0)?)?;
            let divisor = out.affine(magnitude, 1.0, 1.0)?;
            let factor = out.reciprocal(divisor)?;
            out.multiply(call.input(0)?, factor)
        },
        "Swish" => |out, call| swish(out, call.input(0)?, call.float("alpha", 1.0)),
        _ => return None,
    })
}

/// The functions without attributes that the language has as they are.
pub fn plain(op: &str) -> Option<UnaryKind> {
    Some(match op {
        "Abs" => UnaryKind::Abs,
        "Exp" => UnaryKind::Exp,
        "HardSwish" => UnaryKind::HardSwish,
        "Log" => UnaryKind::Log,
        "Neg" => UnaryKind::Neg,
        "Relu" => UnaryKind::Relu,
        "Sigmoid" => UnaryKind::Logistic,
        "Sqrt" => UnaryKind::Sqrt,
        "Tanh" => UnaryKind::Tanh,
        _ => return None,
    })
}

fn clip(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let mut x = call.input(0)?;
    if [1, 2].iter().filter_map(|&index| call.optional(index)).all(|id| out.data(id).is_some()) {
        let low = call.number(out, "min", 1)?.unwrap_or(f32::MIN);
        let high = call.number(out, "max", 2)?.unwrap_or(f32::MAX);
        return out.clip(x, low, high);
    }
    for (index, kind) in [(1, BinaryKind::Maximum), (2, BinaryKind::Minimum)] {
        let is_bound = |&id: &TensorId| !out.number(id).is_ok_and(|own| own.abs() >= f32::MAX);
        if let Some(bound) = call.optional(index).filter(is_bound) {
            x = out.binary(kind, x, bound)?;
        }
    }
    Ok(x)
}

pub fn hard_sigmoid(out: &mut Emitter, x: TensorId, alpha: f32, beta: f32) -> Result<TensorId> {
    let line = out.affine(x, alpha, beta)?;
    out.clip(line, 0.0, 1.0)
}

pub fn swish(out: &mut Emitter, x: TensorId, alpha: f32) -> Result<TensorId> {
    let scaled = out.affine(x, alpha, 0.0)?;
    let gate = out.unary(UnaryKind::Logistic, scaled)?;
    out.multiply(x, gate)
}

fn leaky_relu(out: &mut Emitter, x: TensorId, alpha: f32) -> Result<TensorId> {
    out.unary(UnaryKind::LeakyRelu { alpha: Real(alpha) }, x)
}

fn elu(out: &mut Emitter, x: TensorId, alpha: f32) -> Result<TensorId> {
    let unit = out.unary(UnaryKind::Elu, x)?;
    if alpha == 1.0 { Ok(unit) } else { leaky_relu(out, unit, alpha) }
}

/// `relu(x) + log(1 + exp(-|x|))`, which cannot overflow.
fn softplus(out: &mut Emitter, x: TensorId) -> Result<TensorId> {
    let steps = [UnaryKind::Abs, UnaryKind::Neg, UnaryKind::Exp];
    let small = steps.into_iter().try_fold(x, |x, kind| out.unary(kind, x))?;
    let shifted = out.affine(small, 1.0, 1.0)?;
    let (bend, ramp) = (out.unary(UnaryKind::Log, shifted)?, out.unary(UnaryKind::Relu, x)?);
    out.add(ramp, bend)
}

/// Nearly always part of a GELU, which a pass then recognises as a whole.
fn erf(out: &mut Emitter, x: TensorId) -> Result<TensorId> {
    let x = out.clip(x, -ERF_REACH, ERF_REACH)?;
    let square = out.multiply(x, x)?;
    let mut sum = out.affine(square, ERF_POLYNOMIAL[0], ERF_POLYNOMIAL[1])?;
    for &coefficient in &ERF_POLYNOMIAL[2..] {
        let product = out.multiply(sum, square)?;
        sum = out.affine(product, 1.0, coefficient)?;
    }
    let argument = out.multiply(sum, x)?;
    out.unary(UnaryKind::Tanh, argument)
}

pub fn softmax(out: &mut Emitter, call: &Call, x: TensorId, opset: i64) -> Result<TensorId> {
    let shape = out.shape(x);
    // Before opset 13, all the axes from `axis` on count as one.
    let axis = call.axis(if opset < 13 { 1 } else { -1 }, shape.len())?;
    let mut merged = shape.clone();
    if opset < 13 {
        merged.splice(axis.., [shape[axis..].iter().product()]);
    }
    let x = out.reshape(x, &merged)?;
    let result = match call.op() {
        "Softmax" | "QLinearSoftmax" => probabilities(out, x, axis)?,
        _ => {
            let largest = out.reduce(Fold::Max, x, &[axis], true)?;
            let centred = out.subtract(x, largest)?;
            let powers = out.unary(UnaryKind::Exp, centred)?;
            let total = out.reduce(Fold::Sum, powers, &[axis], true)?;
            let logarithm = out.unary(UnaryKind::Log, total)?;
            out.subtract(centred, logarithm)?
        }
    };
    out.reshape(result, &shape)
}

pub fn probabilities(out: &mut Emitter, x: TensorId, axis: usize) -> Result<TensorId> {
    let last = out.rank(x) - 1;
    let (mut there, mut back): (Vec<_>, Vec<_>) = ((0..=last).collect(), (0..=last).collect());
    there[axis..].rotate_left(1);
    back[axis..].rotate_right(1);
    let scores = out.transpose(x, &there)?;
    let result = out.apply(Op::Softmax(Softmax { beta: Real(1.0), out: None }), &[scores])?;
    out.transpose(result, &back)
}
