//! Normalisations, as means, products and `rsqrt`.

use super::One;
use crate::formats::error::{Error, Result};
use crate::formats::onnx::call::{Call, axes};
use crate::formats::onnx::emit::Emitter;
use crate::graph::TensorId;
use crate::ops::{Fold, UnaryKind};

pub fn mapping(op: &str) -> Option<One> {
    Some(match op {
        "BatchNormalization" => batch,
        "GroupNormalization" => group,
        "InstanceNormalization" => |out, call| {
            let x = call.input(0)?;
            let unit = standardized(out, x, &(2..out.rank(x)).collect::<Vec<_>>(), epsilon(call))?;
            scaled_by_channel(out, unit, call.input(1)?, call.input(2)?)
        },
        "LayerNormalization" | "RMSNormalization" | "SimplifiedLayerNormalization" => layer,
        "LpNormalization" => length,
        "MeanVarianceNormalization" => |out, call| {
            let x = call.input(0)?;
            let axes = axes(&call.ints("axes").unwrap_or(vec![0, 2, 3]), out.rank(x))?;
            let mean = out.reduce(Fold::Mean, x, &axes, true)?;
            let centred = out.subtract(x, mean)?;
            let squares = out.multiply(centred, centred)?;
            let variance = out.reduce(Fold::Mean, squares, &axes, true)?;
            let deviation = out.unary(UnaryKind::Sqrt, variance)?;
            let divisor = out.affine(deviation, 1.0, call.float("epsilon", 1e-9))?;
            let factor = out.reciprocal(divisor)?;
            out.multiply(centred, factor)
        },
        _ => return None,
    })
}

fn epsilon(call: &Call) -> f32 {
    call.float("epsilon", 1e-5)
}

/// `x` over the root of its squares' mean or sum.
fn over_root(
    out: &mut Emitter,
    x: TensorId,
    fold: Fold,
    axes: &[usize],
    epsilon: f32,
) -> Result<TensorId> {
    let squares = out.multiply(x, x)?;
    let power = out.reduce(fold, squares, axes, true)?;
    let power = out.affine(power, 1.0, epsilon)?;
    let factor = out.unary(UnaryKind::Rsqrt, power)?;
    out.multiply(x, factor)
}

fn standardized(out: &mut Emitter, x: TensorId, axes: &[usize], epsilon: f32) -> Result<TensorId> {
    let mean = out.reduce(Fold::Mean, x, axes, true)?;
    let centred = out.subtract(x, mean)?;
    over_root(out, centred, Fold::Mean, axes, epsilon)
}

/// `x * scale + bias`, with one of each for every position along axis 1.
fn scaled_by_channel(
    out: &mut Emitter,
    x: TensorId,
    scale: TensorId,
    bias: TensorId,
) -> Result<TensorId> {
    let mut shape = vec![1; out.rank(x).saturating_sub(1).max(1)];
    shape[0] = out.ty(scale).shape.elements();
    let (scale, bias) = (out.reshape(scale, &shape)?, out.reshape(bias, &shape)?);
    let scaled = out.multiply(x, scale)?;
    out.add(scaled, bias)
}

fn batch(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    if call.flag("training_mode") {
        return Err(call.lacks("training_mode").help("export the model after `model.eval()`"));
    }
    let variance = out.affine(call.input(4)?, 1.0, epsilon(call))?;
    let factor = out.unary(UnaryKind::Rsqrt, variance)?;
    let scale = out.multiply(call.input(1)?, factor)?;
    let shift = out.multiply(call.input(3)?, scale)?;
    let bias = out.subtract(call.input(2)?, shift)?;
    scaled_by_channel(out, call.input(0)?, scale, bias)
}

fn layer(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let x = call.input(0)?;
    let axes: Vec<_> = (call.axis(-1, out.rank(x))?..out.rank(x)).collect();
    let unit = match call.op() {
        "LayerNormalization" => standardized(out, x, &axes, epsilon(call))?,
        _ => over_root(out, x, Fold::Mean, &axes, epsilon(call))?,
    };
    let scaled = out.multiply(unit, call.input(1)?)?;
    call.optional(2).map_or(Ok(scaled), |bias| out.add(scaled, bias))
}

fn group(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let (x, scale, bias) = (call.input(0)?, call.input(1)?, call.input(2)?);
    let shape = out.shape(x);
    let divides = |&n: &usize| n > 0 && shape.get(1).is_some_and(|all| all.is_multiple_of(n));
    let groups = usize::try_from(call.int("num_groups", 0)).ok().filter(divides);
    let groups = groups.ok_or_else(|| Error::new("its groups do not divide its channels"))?;
    let apart =
        out.reshape(x, &[shape[0], groups, shape[1] / groups, shape[2..].iter().product()])?;
    let mut unit = standardized(out, apart, &[2, 3], epsilon(call))?;
    // Before opset 21 there is a scale for each group, and not for each channel.
    if out.shape(scale) != [groups] {
        unit = out.reshape(unit, &shape)?;
    }
    let scaled = scaled_by_channel(out, unit, scale, bias)?;
    out.reshape(scaled, &shape)
}

fn length(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let x = call.input(0)?;
    let axes = [call.axis(-1, out.rank(x))?];
    // The smallest normal float keeps a vector of zeros at zero, and changes no other.
    match call.int("p", 2) {
        2 => over_root(out, x, Fold::Sum, &axes, f32::MIN_POSITIVE),
        1 => {
            let magnitudes = out.unary(UnaryKind::Abs, x)?;
            let sum = out.reduce(Fold::Sum, magnitudes, &axes, true)?;
            let sum = out.affine(sum, 1.0, f32::MIN_POSITIVE)?;
            let factor = out.reciprocal(sum)?;
            out.multiply(x, factor)
        }
        _ => Err(call.lacks("p")),
    }
}
