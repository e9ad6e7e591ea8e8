//! Quantized models. Each `QLinear` operator is its float one between a dequantization and a
//! quantization, as in a QDQ file, and a pass turns both kinds into quantized layers.

use super::{One, activation, arithmetic, convolution, pool, product};
use crate::formats::error::{Error, Result};
use crate::formats::onnx::call::{Call, axis as axis_in};
use crate::formats::onnx::emit::Emitter;
use crate::formats::onnx::tensors;
use crate::graph::TensorId;
use crate::ops::{Fold, Op, PoolKind, Quantize, Real, UnaryKind};
use crate::passes::float::real_values;
use crate::tensor::{DType, Element, Quantization, TensorType};

pub fn mapping(op: &str) -> Option<One> {
    Some(match op {
        "DequantizeLinear" => |out, call| real(out, call, 0, call.int("axis", 1)),
        "QuantizeLinear" => |out, call| stored(out, call, call.input(0)?, 1),
        "QLinearConv" => |out, call| {
            let (x, filter) = (real(out, call, 0, 0)?, real(out, call, 3, 0)?);
            let bias = bias(out, call, 8)?;
            let result = convolution::convolve(out, call, x, filter, bias)?;
            stored(out, call, result, 6)
        },
        "QLinearMatMul" => |out, call| of_two(out, call, product::matmul),
        _ => return None,
    })
}

/// What ONNX Runtime's quantizer writes where the standard has no operator.
pub fn contributed(op: &str) -> Option<One> {
    Some(match op {
        "DequantizeLinear" | "QuantizeLinear" => return mapping(op),
        "QGemm" => |out, call| {
            let (a, b) =
                (real(out, call, 0, 0)?, real(out, call, 3, (!call.flag("transB")).into())?);
            let bias =
                bias(out, call, 6)?.map(|bias| out.affine(bias, call.float("alpha", 1.0), 0.0));
            let result = product::gemm(out, call, a, b, bias.transpose()?)?;
            if call.optional(7).is_some() { stored(out, call, result, 7) } else { Ok(result) }
        },
        "QLinearAdd" => |out, call| of_two(out, call, Emitter::add),
        "QLinearMul" => |out, call| of_two(out, call, Emitter::multiply),
        "QLinearAveragePool" => {
            |out, call| of_one(out, call, |out, x| pool::pool(out, call, x, PoolKind::Average))
        }
        "QLinearGlobalAveragePool" => {
            |out, call| of_one(out, call, |out, x| pool::global(out, x, Fold::Mean))
        }
        "QLinearLeakyRelu" => |out, call| {
            let kind = UnaryKind::LeakyRelu { alpha: Real(call.float("alpha", 0.01)) };
            of_one(out, call, |out, x| out.unary(kind, x))
        },
        "QLinearSigmoid" => {
            |out, call| of_one(out, call, |out, x| out.unary(UnaryKind::Logistic, x))
        }
        "QLinearSoftmax" => |out, call| {
            of_one(out, call, |out, x| activation::softmax(out, call, x, call.int("opset", 13)))
        },
        "QLinearConcat" => |out, call| {
            let parts = (2..call.inputs.len().max(3)).step_by(3).map(|at| real(out, call, at, 0));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            let joined = out.concat(&parts, call.axis(0, out.rank(parts[0]))?)?;
            stored(out, call, joined, 0)
        },
        _ => return None,
    })
}

fn of_one(
    out: &mut Emitter,
    call: &Call,
    function: impl FnOnce(&mut Emitter, TensorId) -> Result<TensorId>,
) -> Result<TensorId> {
    if call.flag("channels_last") {
        return Err(call.lacks("channels_last"));
    }
    let x = real(out, call, 0, 0)?;
    let result = function(out, x)?;
    stored(out, call, result, 3)
}

fn of_two(
    out: &mut Emitter,
    call: &Call,
    function: fn(&mut Emitter, TensorId, TensorId) -> Result<TensorId>,
) -> Result<TensorId> {
    let (a, b) = (real(out, call, 0, 0)?, real(out, call, 3, -1)?);
    let result = function(out, a, b)?;
    stored(out, call, result, 6)
}

/// The quantization of `x` by the scale that is input `first` and the zero point after it.
fn quantization(
    out: &Emitter,
    call: &Call,
    x: TensorId,
    first: usize,
    axis: i64,
) -> Result<Quantization> {
    if call.flag("block_size") {
        return Err(call.lacks("block_size"));
    }
    let scales = out.floats(call.input(first)?).map_err(|error| error.at("its scale"))?;
    let zeros = call.optional(first + 1).map_or(Ok(vec![0]), |id| out.integers(id));
    let zeros = zeros.map_err(|error| error.at("its zero point"))?;
    along(out, x, scales.into_iter().map(|scale| scale as f32).collect(), zeros, axis)
}

fn along(
    out: &Emitter,
    x: TensorId,
    scales: Vec<f32>,
    zeros: Vec<i64>,
    axis: i64,
) -> Result<Quantization> {
    let (shape, count) = (&out.ty(x).shape, scales.len().max(zeros.len()));
    if let Some(scale) = scales.iter().find(|&&scale| !Quantization::is_usable_scale(scale)) {
        return Err(Error::new(format!("its scale {scale:?} is not a finite number above zero")));
    }
    if zeros.iter().any(|zero| !DType::I32.range().contains(zero)) {
        return Err(Error::new("its zero point is too large"));
    }
    let axis = if count > 1 { axis_in(axis, shape.rank())? } else { 0 };
    let found = Quantization::per_axis(scales, zeros, axis);
    match found.filter(|_| count == 1 || shape[axis] == count) {
        Some(_) if count > 1 && out.data(x).is_none() => {
            Err(Error::new("Avior takes one scale for the whole of a computed tensor"))
        }
        Some(found) => Ok(found),
        None => Err(Error::new(format!("its scales do not suit axis {axis} of {shape}"))),
    }
}

/// Dequantizes input `index`, whose scale and zero point follow it.
fn real(out: &mut Emitter, call: &Call, index: usize, axis: i64) -> Result<TensorId> {
    let x = call.input(index)?;
    let quantization = quantization(out, call, x, index + 1, axis)?;
    dequantized(out, x, quantization)
}

fn dequantized(out: &mut Emitter, x: TensorId, quantization: Quantization) -> Result<TensorId> {
    let element = Element { dtype: out.ty(x).dtype(), quantization: Some(quantization) };
    let Some(data) = out.data(x).cloned() else {
        return arithmetic::real_values(out, x, &element);
    };
    let stored = out.constant(TensorType::new(element, out.shape(x)), data);
    out.graph[stored].name = out.graph[x].name.clone();
    if out.ty(stored).dtype().bytes() <= 2 {
        return out.dequantized_weights(stored);
    }
    // A bias, which a quantized layer rounds back to the same integers.
    let values = Vec::from_iter(real_values(&out.graph[stored]).into_iter().flatten());
    out.float_constant(&out.shape(x), |at| values[at] as f32)
}

/// Input `index`, in units of the input's scale times the weights'.
fn bias(out: &mut Emitter, call: &Call, index: usize) -> Result<Option<TensorId>> {
    let Some(bias) = call.optional(index) else { return Ok(None) };
    let (input, weights) = (out.number(call.input(1)?)?, out.floats(call.input(4)?)?);
    let scales = weights.into_iter().map(|scale| input * scale as f32).collect();
    let quantization = along(out, bias, scales, vec![0], -1)?;
    dequantized(out, bias, quantization).map(Some)
}

/// Quantizes `x` by the scale that is input `first` and the zero point after it.
fn stored(out: &mut Emitter, call: &Call, x: TensorId, first: usize) -> Result<TensorId> {
    let dtype = match (call.optional(first + 1), call.int("output_dtype", 0)) {
        (Some(zero), _) => out.ty(zero).dtype(),
        (None, 0) if call.op() != "QuantizeLinear" => out.ty(call.input(0)?).dtype(),
        (None, 0) => DType::U8,
        (None, code) => tensors::dtype(code)?,
    };
    let scales = quantization(out, call, x, first, call.int("axis", 1))?;
    if out.data(x).is_none() {
        let element = Element { dtype, quantization: Some(scales) };
        return out.apply(Op::Quantize(Quantize { out: element }), &[x]);
    }
    // Quantization-aware training exports float weights, and quantizes them in the graph.
    let (shape, values) = (out.shape(x), out.floats(x)?);
    let inner: usize = scales.axis().map_or(1, |axis| shape[axis + 1..].iter().product());
    let result = out.generate(dtype, &shape, |at, bytes| {
        let channel = at / inner % scales.scales().len();
        let steps = (values[at] as f32 / scales.scales()[channel]).round_ties_even() as i64;
        dtype.push_integer(
            dtype.saturate(steps.saturating_add(scales.zero_point_at(channel))),
            bytes,
        );
    })?;
    out.graph[result].name = out.graph[x].name.clone();
    Ok(result)
}
