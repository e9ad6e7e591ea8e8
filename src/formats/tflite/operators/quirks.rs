//! Odd scales and zero points on which both runtimes leave the real values, and agree.
//!
//! The importer spells out what they compute, so that the operators of the language keep one meaning.

use super::Operator;
use crate::formats::tflite::remarks;
use crate::graph::{Graph, Tensor, TensorId};
use crate::ops::{Attribute, Convolution, ConvolutionKind, Op};
use crate::tensor::{DType, Element, Quantization};

/// A result of this scale rounds every value to its zero point.
const COARSEST: f32 = 1e30;

/// Has a layer read its weights without a zero point for each channel, if the kernels skip those.
/// LiteRT refuses them in a full convolution, so there the real values decide.
pub fn skip_zero_points(op: &Op, inputs: &mut [TensorId], operator: &Operator, graph: &mut Graph) {
    let skips = matches!(
        op,
        Op::Dense(_)
            | Op::TransposeConv(_)
            | Op::Convolution(Convolution { kind: ConvolutionKind::Depthwise, .. })
    );
    let ([input, filter, ..], true) = (inputs, skips) else { return };
    let Tensor { name, mut ty, contents, .. } = graph[*filter].clone();
    let Some(found) = &ty.element.quantization else { return };
    let Some(axis) = found.axis() else { return };
    let is_integer = ty.dtype() == DType::I8 && graph[*input].ty.element.is_quantized();
    if is_integer && contents.is_constant() && found.zero_points().iter().any(|&zero| zero != 0) {
        ty.element.quantization = Quantization::per_axis(found.scales().to_vec(), vec![0], axis);
        graph.remarks.push(remarks::skipped_zero_points(operator, &name));
        *filter = graph.add_tensor(Tensor::new(name, ty, contents));
    }
}

/// `op`, but storing only its zero point if it rescales to a scale of 0. The runtimes' multiplier
/// overflows to 0 there.
pub fn without_zero_scale(op: Op, input: &Element) -> Op {
    let attributes = op.attributes();
    match attributes.get("out") {
        Some(Attribute::Element(out))
            if input.is_quantized()
                && out.quantization.as_ref().is_some_and(|found| found.scales() == [0.0])
                && !matches!(op, Op::Concat(_)) =>
        {
            let out = Element::quantized(out.dtype, COARSEST, out.zero_point());
            (op.signature().build)(&attributes.clone().replaced("out", Attribute::Element(out)))
        }
        _ => op,
    }
}
