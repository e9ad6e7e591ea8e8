//! What ONNX Runtime's optimiser writes in place of a few standard nodes.

use super::{One, activation, convolution, product};
use crate::formats::error::Result;
use crate::formats::onnx::call::Call;
use crate::formats::onnx::emit::Emitter;
use crate::graph::TensorId;
use crate::ops::{Real, UnaryKind};

pub fn mapping(op: &str) -> Option<One> {
    Some(match op {
        "BiasGelu" | "FastGelu" | "Gelu" => |out, call| {
            let x = call.input(0)?;
            let x = call.optional(1).map_or(Ok(x), |bias| out.add(x, bias))?;
            out.unary(UnaryKind::Gelu { approximate: call.op() == "FastGelu" }, x)
        },
        "FusedConv" => |out, call| {
            let (x, filter) = (call.input(0)?, call.input(1)?);
            let sum = convolution::convolve(out, call, x, filter, call.optional(2))?;
            let sum = call.optional(3).map_or(Ok(sum), |addend| out.add(sum, addend))?;
            let listed = call.attribute("activation_params").map_or(&[][..], |own| &own.floats);
            activate(out, call, sum, listed)
        },
        "FusedGemm" => |out, call| {
            let sum = product::gemm(out, call, call.input(0)?, call.input(1)?, call.optional(2))?;
            let given = ["activation_alpha", "activation_beta"].map(|name| call.attribute(name));
            let given = given.into_iter().map_while(|own| Some(own?.float));
            activate(out, call, sum, &Vec::from_iter(given))
        },
        "QuickGelu" => {
            |out, call| activation::swish(out, call.input(0)?, call.float("alpha", 1.702))
        }
        _ => return None,
    })
}

fn activate(out: &mut Emitter, call: &Call, x: TensorId, parameters: &[f32]) -> Result<TensorId> {
    match (call.text("activation", ""), parameters) {
        ("", _) => Ok(x),
        ("Clip", &[low, high]) => out.clip(x, low, high),
        ("HardSigmoid", &[alpha, beta]) => activation::hard_sigmoid(out, x, alpha, beta),
        ("LeakyRelu", &[alpha]) => out.unary(UnaryKind::LeakyRelu { alpha: Real(alpha) }, x),
        (name, _) => out.unary(activation::plain(name).ok_or_else(|| call.lacks("activation"))?, x),
    }
}
