//! The QNN checks that several operators share.

use super::{Activation, Bound, Layer, Op, sums};
use crate::diagnostics::{Place, Problem, counted, rule};
use crate::tensor::{DType, Element, Quantization, Shape};

rule!(pub INVALID_SCALE, "invalid-scale", Error);
rule!(pub ZERO_POINT_RANGE, "zero-point-range", Error);
rule!(pub PER_CHANNEL, "per-channel", Error);
rule!(pub BIAS_SCALE, "bias-scale", Error);
rule!(pub MULTIPLIER_RANGE, "multiplier-range", Error);
rule!(pub QUANTIZATION_MISMATCH, "quantization-mismatch", Error);
rule!(CLIP_RANGE, "clip-range", Error);

/// The layer's problems. `None` if it cannot be judged, because one of its scales or zero points is
/// nonsense; that is reported once, where the element is written.
pub fn check(layer: &Layer) -> Option<Vec<Problem>> {
    if matches!(layer.op, Op::Foreign(_)) {
        return Some(Vec::new());
    }
    let operands = || layer.operands.iter().map(|operand| &operand.ty);
    let mut elements = operands().chain(&layer.results).map(|ty| &ty.element);
    if elements.any(|element| check_element(Place::Operator, element).is_some())
        || operands().any(|ty| check_channels(Place::Operator, &ty.element, &ty.shape).is_some())
    {
        return None;
    }
    let mut problems = Vec::new();
    layer.op.check_quantization(layer, &mut problems);
    Some(problems)
}

/// Checks each scale and zero point of an element written at `place`.
pub fn check_element(place: Place, element: &Element) -> Option<Problem> {
    let (dtype, quantization) = (element.dtype, element.quantization.as_ref()?);
    if quantization.suits(dtype) {
        return None;
    }
    let of_channel = |channel| match quantization.axis() {
        Some(_) => format!(" of channel {channel}"),
        None => String::new(),
    };
    let scales = quantization.scales();
    if let Some(channel) = scales.iter().position(|&scale| !Quantization::is_usable_scale(scale)) {
        let message = format!("scale {:?}{} is not usable", scales[channel], of_channel(channel));
        let problem = Problem::new(&INVALID_SCALE, place, message)
            .label("a scale must be a finite `f32` above zero")
            .help("use (highest - lowest real value) / (number of steps), or calibrate again");
        return Some(problem);
    }
    let zero_points = quantization.zero_points();
    let channel = zero_points.iter().position(|zero| !dtype.range().contains(zero))?;
    let message = format!(
        "zero point {}{} does not fit `{dtype}`",
        zero_points[channel],
        of_channel(channel)
    );
    let problem = Problem::new(&ZERO_POINT_RANGE, place, message)
        .label(format!("`{dtype}` stores {} to {}", dtype.range().start(), dtype.range().end()))
        .help("widen the real range until it includes 0, and derive the zero point again");
    Some(problem)
}

/// Checks that per-axis parameters match the tensor that they describe.
pub fn check_channels(place: Place, element: &Element, shape: &Shape) -> Option<Problem> {
    let quantization = element.quantization.as_ref()?;
    let (axis, scales) = (quantization.axis()?, quantization.scales().len());
    let problem = match shape.get(axis) {
        Some(&extent) if extent == scales => return None,
        Some(extent) => {
            let message = format!("{} for {extent} channels", counted(scales, "scale"));
            Problem::new(&PER_CHANNEL, place, message)
                .label(format!("axis {axis} of {shape} needs exactly {extent}"))
        }
        None => Problem::new(&PER_CHANNEL, place, format!("quantization axis {axis} is missing"))
            .label(format!("the shape {shape} has rank {}", shape.rank())),
    };
    Some(problem.help("give one scale for each index of the axis, or one for the whole tensor"))
}

/// Requires one scale for the whole of an element written at `place`.
pub fn per_tensor(place: Place, element: &Element, problems: &mut Vec<Problem>) {
    if element.is_per_axis() {
        let message = format!("expected one scale for the whole tensor, found `{element}`");
        let problem = Problem::new(&PER_CHANNEL, place, message)
            .label("the operator has no per-channel form here")
            .help("use a single scale and zero point");
        problems.push(problem);
    }
}

/// Requires one scale for the first operand and for the result.
pub fn per_tensor_ends(layer: &Layer, problems: &mut Vec<Problem>) {
    per_tensor(Place::Operand(0), &layer.input().element, problems);
    if layer.output().element != layer.input().element {
        per_tensor(Place::Attribute("out"), &layer.output().element, problems);
    }
}

/// Requires a zero point of 0 for the first operand and for the result.
pub fn symmetric_ends(layer: &Layer, problems: &mut Vec<Problem>) {
    let ends = [(Place::Operand(0), layer.input()), (Place::Attribute("out"), layer.output())];
    if let Some((place, ty)) = ends.into_iter().find(|(_, ty)| ty.element.zero_point() != 0) {
        let message = format!("`{}` has a zero point other than 0", ty.element);
        let problem = Problem::new(&ZERO_POINT_RANGE, place, message)
            .label("TensorFlow Lite's kernels need 0 here")
            .help("quantize 16-bit tensors symmetrically, as TensorFlow Lite's converter does");
        problems.push(problem);
    }
}

/// For operators that move stored values without rescaling them: `found`, written at `place`,
/// must equal `expected`.
pub fn unchanged(place: Place, found: &Element, expected: &Element, problems: &mut Vec<Problem>) {
    if found != expected {
        let message = format!("this operator cannot rescale from `{expected}` to `{found}`");
        let problem = Problem::new(&QUANTIZATION_MISMATCH, place, message)
            .label(format!("it keeps its input's quantization, `{expected}`"))
            .help("leave `out:` away, and rescale with `quantize` afterwards");
        problems.push(problem);
    }
}

/// Requires a rescaling factor below `limit`, past which the integer arithmetic overflows.
pub fn factor_below(factor: f64, limit: f64, problems: &mut Vec<Problem>) {
    if factor >= limit {
        let message = format!("the result's scale needs a rescaling factor of {factor:.3e}");
        let problem = Problem::new(&MULTIPLIER_RANGE, Place::Attribute("out"), message)
            .label(format!("TensorFlow Lite's integer arithmetic needs less than {limit}"))
            .help("use a larger scale for the result: nearly every value would saturate");
        problems.push(problem);
    }
}

/// Requires `clip` bounds that the result can hold, in order.
pub fn check_clip(activation: Activation, out: &Element, problems: &mut Vec<Problem>) {
    let Activation::Clip(low, high) = activation else { return };
    let (place, dtype) = (Place::Attribute("activation"), out.dtype);
    let outside =
        |bound| matches!(bound, Bound::Stored(stored) if !dtype.range().contains(&stored));
    let reversed = match (low, high) {
        (Bound::Stored(_), Bound::Real(_)) | (Bound::Real(_), Bound::Stored(_))
            if dtype.is_integer() =>
        {
            !activation.stored_range(out).is_sorted()
        }
        _ => !activation.float_range().is_sorted(),
    };
    if let Some(bound) = [low, high].into_iter().find(|&bound| outside(bound)) {
        let problem = Problem::new(&CLIP_RANGE, place, format!("`{dtype}` cannot store {bound}"))
            .label(format!("`{dtype}` stores {} to {}", dtype.range().start(), dtype.range().end()))
            .help(format!("whole bounds are stored units; write {bound}.0 for a real value"));
        problems.push(problem);
    } else if reversed {
        let problem = Problem::new(&CLIP_RANGE, place, format!("`{activation}` allows no value"))
            .label("the lower bound comes first")
            .help("exchange the bounds")
            .replacement(Activation::Clip(high, low).to_string());
        problems.push(problem);
    }
}

/// The checks of a layer whose operands are an input, weights with their output channels along
/// `channel_axis`, and perhaps a bias.
pub fn check_weighted(layer: &Layer, channel_axis: usize, problems: &mut Vec<Problem>) {
    let (input, weights) = (&layer.input().element, &layer.operands[1].ty.element);
    let (true, Some(quantization)) = (input.is_quantized(), &weights.quantization) else { return };
    per_tensor_ends(layer, problems);
    if let Some(axis) = quantization.axis().filter(|&axis| axis != channel_axis) {
        let message = format!("the weights are quantized along axis {axis}");
        let problem = Problem::new(&PER_CHANNEL, Place::Operand(1), message)
            .label(format!("the operator's output channels are axis {channel_axis}"))
            .help(format!("quantize the weights along axis {channel_axis}, or per tensor"));
        return problems.push(problem);
    }
    let offset = quantization.zero_points().iter().find(|&&zero| zero != 0);
    if let (Some(zero), true) = (offset, weights.is_per_axis()) {
        let message = format!("per-channel weights have the zero point {zero}");
        let problem = Problem::new(&ZERO_POINT_RANGE, Place::Operand(1), message)
            .label("TensorFlow Lite's kernels assume 0 here")
            .help("quantize the weights symmetrically");
        problems.push(problem);
    }
    check_bias(layer, problems);
    problems.extend(sums::check_overflow(layer, channel_axis));
    let largest = quantization.scales().iter().copied().fold(0.0, f32::max);
    let factor = input.scale() * f64::from(largest) / layer.output().element.scale();
    // With a 64-bit accumulator the kernels keep only 7 bits for a left shift.
    let limit = if input.dtype == DType::I16 { 1 << 7 } else { 1 << 30 };
    factor_below(factor, limit.into(), problems);
}

/// The bias is added to the accumulator as it is, so it must be in the accumulator's units.
fn check_bias(layer: &Layer, problems: &mut Vec<Problem>) {
    /// Converters round the product to `f32`, some of them more than once.
    const TOLERANCE: f64 = 1e-4;
    /// A product below this is lost in `f32`.
    const LEAST: f64 = 1e-30;
    let [input, weights, bias] = &layer.operands[..] else { return };
    let Some(quantization) = &bias.ty.element.quantization else { return };
    let input_scale = input.ty.element.scale();
    let expected = |channel| input_scale * weights.ty.element.scale_at(channel);
    let differs = |&channel: &usize| {
        let expected = expected(channel);
        (quantization.scale_at(channel) - expected).abs() > TOLERANCE * expected + LEAST
    };
    if let Some(channel) = (0..bias.ty.shape.elements()).find(differs) {
        let (found, expected) = (quantization.scale_at(channel) as f32, expected(channel) as f32);
        let message = format!("the bias of channel {channel} has scale {found:?}");
        let problem = Problem::new(&BIAS_SCALE, Place::Operand(2), message)
            .label(format!("it must be input scale times weight scale, {expected:?}"))
            .help("quantize the bias again with that scale, or restore the input's scale");
        problems.push(problem);
    } else if let Some(zero) = quantization.zero_points().iter().find(|&&zero| zero != 0) {
        let message = format!("the bias has the zero point {zero}");
        let problem = Problem::new(&ZERO_POINT_RANGE, Place::Operand(2), message)
            .label("a bias is added as it is stored, so this must be 0")
            .help("quantize the bias symmetrically");
        problems.push(problem);
    }
}
