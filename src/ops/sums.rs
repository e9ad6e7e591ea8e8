//! How large the sums of a layer with weights can be.

use super::{Layer, Op};
use crate::diagnostics::{Place, Problem, rule};
use crate::tensor::DType;

rule!(pub SUM_OVERFLOW, "sum-overflow", Warning);

/// Of a stored weight less its zero point.
const LARGEST_WEIGHT: i64 = 255;

/// What the reference kernels subtract from the layer's second operand. Their convolutions take
/// signed weights to be symmetric, whatever their type says.
pub fn weight_zero_point(layer: &Layer) -> i64 {
    let filter = &layer.operands[1].ty.element;
    let is_convolution = matches!(layer.op, Op::Convolution(_) | Op::TransposeConv(_));
    if is_convolution && filter.dtype == DType::I8 { 0 } else { filter.zero_point() }
}

/// The least and the greatest input, less its zero point.
fn centred_inputs(layer: &Layer) -> [i64; 2] {
    let input = &layer.input().element;
    let (range, zero_point) = (input.dtype.range(), input.dtype.saturate(input.zero_point()));
    [range.start() - zero_point, range.end() - zero_point]
}

/// No sum is further from 0, whatever the weights. It spares reading them.
pub fn bound(layer: &Layer, channel_axis: usize) -> i64 {
    let (filter, [low, high]) = (&layer.operands[1].ty.shape, centred_inputs(layer));
    (filter.elements() / filter[channel_axis].max(1)) as i64 * LARGEST_WEIGHT * (high - low)
}

/// The least and the greatest sum of each output channel over all inputs, without the bias. Zeros
/// if the weights are not known.
pub fn extremes(layer: &Layer, channel_axis: usize) -> Vec<[i64; 2]> {
    let (filter, inputs) = (&layer.operands[1], centred_inputs(layer));
    let channels = filter.ty.shape[channel_axis];
    let taps = filter.ty.shape.elements() / channels.max(1);
    let mut sums = vec![[0; 2]; channels];
    let Some(data) = filter.contents.data() else { return sums };
    let weight_zero = filter.ty.dtype().saturate(weight_zero_point(layer));
    for (index, stored) in filter.ty.dtype().integers(data).enumerate() {
        let channel = if channel_axis == 0 { index / taps } else { index % channels };
        let [a, b] = inputs.map(|value| value * (stored - weight_zero));
        sums[channel][0] += a.min(b);
        sums[channel][1] += a.max(b);
    }
    sums
}

/// With an `i32` bias the CPU kernels add in 32 bits and wrap, where the NPU has bits to spare.
pub(super) fn check_overflow(layer: &Layer, channel_axis: usize) -> Option<Problem> {
    let bias = layer.operands.get(2).filter(|bias| bias.ty.dtype() == DType::I32)?;
    let data = bias.contents.data()?;
    let (range, biases) = (DType::I32.range(), || DType::I32.integers(data));
    if range.contains(&(biases().map(i64::abs).max()? + bound(layer, channel_axis))) {
        return None;
    }
    let mut channels = extremes(layer, channel_axis).into_iter().zip(biases()).enumerate();
    let (channel, total) = channels.find_map(|(channel, (sums, bias))| {
        Some((channel, sums.into_iter().map(|sum| sum + bias).find(|sum| !range.contains(sum))?))
    })?;
    let message = format!("with its bias, the sum for channel {channel} can overflow `i32`");
    let problem = Problem::new(&SUM_OVERFLOW, Place::Operand(2), message)
        .label(format!("it can reach {total}"))
        .help("give this channel's weights a larger scale, which shrinks them and the stored bias")
        .note("TensorFlow Lite Micro then wraps round, and the NPU gives another result");
    Some(problem)
}
