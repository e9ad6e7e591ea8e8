//! Finds the output channels that hold one value whatever the input is.
//!
//! Training often leaves filters that are all zero, or whose bias keeps them below a ReLU.

use crate::ethosu::memo::Memo;
use crate::ethosu::program::{
    BufferId, Convolution, Element, Elementwise, Kernel, Operand, OperandScaling, Operation,
    Padding, Pooling, Rounding, Scale, View,
};

/// The stored value of a channel, if it has only one.
pub type Constant = Option<i32>;

/// The constant value of each output channel, given that of each input channel.
pub fn outputs(operation: &Operation, inputs: &[Constant], memo: Option<&Memo>) -> Vec<Constant> {
    let Some(memo) = memo else { return find(operation, inputs) };
    // The cache key leaves out node and buffer numbers, which shift when a layer is inserted.
    let mut unplaced = Operation { node: 0, ..operation.clone() };
    unplaced.views_mut().for_each(|view| view.buffer = BufferId(0));
    let found = memo.answer((unplaced, listed(inputs)), || listed(&find(operation, inputs)));
    let mut constants = vec![None; operation.output.shape.c as usize];
    for (channel, stored) in found {
        constants[channel as usize] = Some(stored);
    }
    constants
}

/// Each channel that is constant, with its value.
fn listed(constants: &[Constant]) -> Vec<(u32, i32)> {
    let mut list = Vec::new();
    for (channel, constant) in constants.iter().enumerate() {
        if let Some(stored) = *constant {
            list.push((channel as u32, stored));
        }
    }
    list
}

fn find(operation: &Operation, inputs: &[Constant]) -> Vec<Constant> {
    let channels = 0..operation.output.shape.c;
    if operation.activation.function.is_some() || operation.output.element == Element::I32 {
        return channels.map(|_| None).collect();
    }
    let terms: Vec<_> = inputs.iter().map(|&stored| term(operation, stored)).collect();
    let known: Vec<_> = (0..).zip(&terms).filter_map(|(i, term)| Some((i, (*term)?))).collect();
    let of_channel = |channel: u32| match &operation.kernel {
        Kernel::Convolution(convolution) => {
            let unknown = (0..).zip(&terms).filter(|(_, term)| term.is_none()).map(|(i, _)| i);
            weighted(operation, convolution, channel, &known, unknown)
        }
        Kernel::Depthwise(convolution) => match terms[channel as usize] {
            Some(term) => weighted(operation, convolution, channel, &[(0, term)], 0..0),
            None => weighted(operation, convolution, channel, &[], 0..1),
        },
        Kernel::Pool { mode: Pooling::Max, .. } => {
            Some(finish(operation, terms[channel as usize]?, Scale::ONE))
        }
        Kernel::Pool { mode: Pooling::Average, window, scale } => {
            let taps = i64::from(window.size[0] * window.size[1]);
            Some(finish(operation, terms[channel as usize]? * taps, scale.unwrap_or(Scale::ONE)))
        }
        _ => None,
    };
    channels.map(of_channel).collect()
}

/// As [`outputs`], for a sum, a difference or a product. `inputs` gives an operand's constants.
pub fn elementwise(
    operation: &Operation,
    inputs: impl Fn(&View) -> Vec<Constant>,
) -> Vec<Constant> {
    let Operation { input, output, activation, .. } = operation;
    let Kernel::Elementwise { mode, second: Some(second), swap, scale } = operation.kernel else {
        return Vec::new();
    };
    if activation.function.is_some() || [input.element, output.element].contains(&Element::I32) {
        return Vec::new();
    }
    let [firsts, seconds] = [Operand::Map(*input), second].map(|operand| {
        let (stored, zero_point) = match operand {
            Operand::Map(view) => (inputs(&view), view.zero_point),
            Operand::Scalar { value, zero_point } => (vec![Some(value)], zero_point),
        };
        // A single channel is broadcast.
        stored.into_iter().map(move |stored| Some(i64::from(stored? - zero_point))).cycle()
    });
    let of_channel = |(first, second): (Option<i64>, Option<i64>)| {
        let (a, b) = if swap { (second, first) } else { (first, second) };
        let (sum, doubt) = match mode {
            Elementwise::Multiply if a == Some(0) || b == Some(0) => (0, 0),
            Elementwise::Multiply => (a? * b?, 0),
            Elementwise::Add(scaling) => scaled_sum(a?, b?, scaling, input.element),
            Elementwise::Subtract(scaling) => scaled_sum(a?, -b?, scaling, input.element),
            _ => return None,
        };
        let [low, high] = [sum - doubt, sum + doubt].map(|sum| finish(operation, sum, scale));
        (low == high).then_some(low)
    };
    firsts.zip(seconds).take(output.shape.c as usize).map(of_channel).collect()
}

/// The sum before the output scale, and the most by which the hardware's rounding can move it.
fn scaled_sum(a: i64, b: i64, scaling: OperandScaling, element: Element) -> (i64, i64) {
    let lift = if element.bytes() == 1 { 19 } else { 14 };
    let mixed = |scaled: i64, lifted: i64, Scale { multiplier, shift }| {
        (((scaled * i64::from(multiplier)) >> shift) + (lifted << lift), 1)
    };
    match scaling {
        OperandScaling::Factors { a: x, b: y } => (a * i64::from(x) + b * i64::from(y), 0),
        OperandScaling::ScaleA(scale) => mixed(a, b, scale),
        OperandScaling::ScaleB(scale) => mixed(b, a, scale),
    }
}

/// The value, minus the zero point, that every tap of `operation` reads in a constant input channel.
/// `None` if the channel varies, or if padding makes some taps read another value.
pub fn term(operation: &Operation, stored: Constant) -> Option<i64> {
    let window = operation.kernel.window();
    let has_zeros = window.padding != Padding::default();
    let term = i64::from(stored? - operation.input.zero_point);
    (term == 0 || !has_zeros).then_some(term)
}

/// The bias of `channel` with the `known` inputs added in.
pub fn folded_bias(convolution: &Convolution, channel: u32, known: &[(u32, i64)]) -> i64 {
    let Convolution { filter, .. } = convolution;
    let weight = |input| filter.weights.taps(channel, input).map(i64::from).sum::<i64>();
    let known = known.iter().filter(|&&(_, term)| term != 0);
    filter.channels[channel as usize].bias
        + known.map(|&(input, term)| term * weight(input)).sum::<i64>()
}

/// The output of one filter, if the bounds of its sum round to one stored value. The bounds widen
/// with each `unknown` input channel, so the search stops at the first that separates them.
fn weighted(
    operation: &Operation,
    convolution: &Convolution,
    channel: u32,
    known: &[(u32, i64)],
    unknown: impl Iterator<Item = u32>,
) -> Constant {
    let filter = &convolution.filter;
    filter.weights.data.as_ref()?;
    let (least, greatest) = operation.input.element.range();
    let zero_point = operation.input.zero_point;
    // Padding reads as the zero point, even if no stored value does.
    let (below, above) =
        ((least - zero_point).min(0) as i64, (greatest - zero_point).max(0) as i64);
    let stored = |sum| finish(operation, sum, filter.channels[channel as usize].scale);
    let bias = folded_bias(convolution, channel, known);
    let (mut low, mut high) = (bias, bias);
    for input in unknown {
        let before = (low, high);
        for weight in filter.weights.taps(channel, input) {
            let (a, b) = (below * weight as i64, above * weight as i64);
            (low, high) = if weight < 0 { (low + b, high + a) } else { (low + a, high + b) };
        }
        if before != (low, high) && stored(low) != stored(high) {
            return None;
        }
    }
    Some(stored(bias))
}

/// Scales, offsets and clamps `sum` as the hardware does. The result is monotonic in `sum`.
fn finish(operation: &Operation, sum: i64, scale: Scale) -> i32 {
    let mut half = (1i128 << scale.shift.min(63)) >> 1;
    if operation.rounding == Rounding::Double && scale.shift > 31 {
        half += if sum < 0 { -(1 << 30) } else { 1 << 30 };
    }
    let scaled = (i128::from(sum) * i128::from(scale.multiplier) + half) >> scale.shift.min(63);
    let (least, greatest) = operation.output.element.range();
    let (low, high) = operation.activation.clamp.unwrap_or((least, greatest));
    let stored = scaled + i128::from(operation.output.zero_point);
    stored.max(low.max(least).into()).min(high.min(greatest).into()) as i32
}
