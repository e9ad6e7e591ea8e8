//! A rough estimate of a layer's cycles on a Cortex-M55, under TensorFlow Lite Micro with CMSIS-NN.
//!
//! The rates are fitted to the cycles that Ambiq publishes for the 8-bit layers of two models on an
//! Apollo5 (AmbiqAI/neuralSPOT). Other kinds of layer take the rate of the nearest measured one.

use crate::ops::{Layer, Op, Rearrange};
use crate::tensor::DType;

/// What a call costs before any element.
const CALL: f64 = 1000.0;
/// A loop that is not vectorised, as in a ReLU. For each element.
const SCALAR_ELEMENT: f64 = 27.0;
const BROADCAST_ELEMENT: f64 = 78.0;
/// A reduction or a softmax. For each element read.
const REDUCED_ELEMENT: f64 = 165.0;
/// Rescaling and storing one result of a convolution.
const CONVOLUTION_RESULT: f64 = 20.0;
const CONVOLUTION_MAC: f64 = 0.16;
/// Gathering one tap of a window larger than 1x1, for each pixel.
const GATHERED_TAP: f64 = 35.0;
const DENSE_MAC: f64 = 0.37;
const DEPTHWISE_MAC: f64 = 3.2;
/// A product that misses the vector path.
const SCALAR_MAC: f64 = 38.0;
const POOLED_TAP: f64 = 1.7;
/// Assumed, since no published layer copies enough to tell.
const COPIED_BYTE: f64 = 1.0;

/// `None` for an operator whose work Avior does not know.
pub fn cpu_cycles(layer: &Layer) -> Option<u64> {
    if matches!(layer.op, Op::Foreign(_) | Op::EthosU(_) | Op::Control(_)) {
        return None;
    }
    let operand = |index: usize| layer.operands.get(index).map(|operand| &operand.ty);
    let elements = |index| operand(index).map_or(0.0, |ty| ty.shape.elements() as f64);
    let extent = |index, axis: usize| {
        operand(index).and_then(|ty| ty.shape.get(axis)).map_or(1.0, |&extent| extent as f64)
    };
    let results: f64 = layer.results.iter().map(|ty| ty.shape.elements() as f64).sum();
    let channels = layer.results.first().and_then(|ty| ty.shape.last()).map_or(1, |&c| c.max(1));
    let macs = layer.op.macs(layer) as f64;
    // Vectors hold half as many 16-bit values, and the kernels for floats use none.
    let mac = |rate: f64| match operand(0).map(|ty| ty.dtype()) {
        Some(DType::I8) => rate,
        Some(DType::I16) => 2.0 * rate,
        _ => SCALAR_MAC,
    };
    let work = match (&layer.op, layer.op.name()) {
        (op, "depthwise_conv2d" | "integer_depthwise_conv2d") => {
            let is_dilated = matches!(op, Op::Convolution(it) if it.dilation != [1, 1]);
            let is_vector = !is_dilated && extent(0, 3) == channels as f64 && channels > 1;
            macs * if is_vector { mac(DEPTHWISE_MAC) } else { SCALAR_MAC }
        }
        (_, "conv2d" | "integer_conv2d") => {
            let (pixels, taps) = (results / channels as f64, extent(1, 1) * extent(1, 2));
            let gathering = if taps > 1.0 { pixels * taps * GATHERED_TAP } else { 0.0 };
            gathering + macs * mac(CONVOLUTION_MAC) + results * CONVOLUTION_RESULT
        }
        (Op::TransposeConv(_), _) => macs * mac(DEPTHWISE_MAC) + results * CONVOLUTION_RESULT,
        (Op::Correlation(_), _) => macs * SCALAR_MAC,
        (Op::Dense(_), _) => macs * mac(DENSE_MAC),
        _ if macs > 0.0 => macs * mac(DENSE_MAC) + results * CONVOLUTION_RESULT,
        (Op::Pool(pool), _) => {
            results * pool.size[0] as f64 * pool.size[1] as f64 * mac(POOLED_TAP)
        }
        (Op::Aggregate(_) | Op::Reduce(_) | Op::Softmax(_), _) => elements(0) * REDUCED_ELEMENT,
        (Op::Arithmetic(_) | Op::Binary(_), _) if elements(0) != elements(1) => {
            results * BROADCAST_ELEMENT
        }
        (Op::Rearrange(Rearrange::Transpose { .. }), _) => results * SCALAR_ELEMENT,
        (Op::Concat(_) | Op::Pad(_) | Op::Rearrange(_) | Op::Reshape(_) | Op::Variable(_), _) => {
            let written = layer.results.first().or(operand(0)).map_or(1, |ty| ty.dtype().bytes());
            results.max(elements(0).min(elements(1))) * written as f64 * COPIED_BYTE
        }
        _ => results.max(elements(0)) * SCALAR_ELEMENT,
    };
    Some((CALL + work) as u64)
}
