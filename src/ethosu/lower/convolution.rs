//! Full, grouped and depthwise convolutions, and dense layers.

use super::{Builder, Convolve, Map, Walk, clamp, element, scale};
use crate::ethosu::program::{self, ChannelScale, Element, Rounding, Weights};
use crate::fixed_point::scaling;
use crate::ops::{Activation, Convolution, ConvolutionKind, Dense, Layer, sums};
use crate::tensor::{Blob, DType};

pub(super) fn lower(builder: &mut Builder, convolution: &Convolution, layer: &Layer) {
    let (input, border) = builder.bordered_input(0);
    let maps = [input, builder.output(0)];
    lower_with(builder, convolution, layer, (maps, border), |weights| {
        rescaled(layer, weights, convolution.activation)
    });
}

/// `finished` gives the weights their bias, scales and activation.
pub(super) fn lower_with(
    builder: &mut Builder,
    convolution: &Convolution,
    layer: &Layer,
    ([input, output], border): ([Map; 2], [usize; 4]),
    finished: impl FnOnce(Weights) -> Convolve,
) {
    let filter = &layer.operands[1].ty.shape;
    let mut walks = Walk::of(&convolution.window(&layer.input().shape, filter));
    walks.iter_mut().zip(border).for_each(|(walk, side)| walk.start -= side as i64);

    let mut weights = weights(layer, [0, 1, 2, 3].map(|axis| filter[axis]));
    if convolution.kind == ConvolutionKind::Depthwise {
        let [_, height, width, outputs] = weights.shape;
        let Weights { data, element, zero_point, .. } = weights;
        weights = Weights::hwo(data, element, zero_point, [height, width, outputs]);
    }
    let convolve = Convolve { walks, ..finished(weights) };
    let groups = input.extent(3) / convolve.weights.shape[3] as usize;
    if groups > 1 && groups == input.extent(3) {
        let input = repeat_channels(builder, &input, output.extent(3) / groups);
        return builder.convolve(&Convolve { depthwise: true, ..convolve }, &input, &output);
    }
    let [reads, writes] = [&input, &output].map(|map| map.extent(3) / groups);
    for group in builder.repeat(groups) {
        let (input, output) =
            (input.slice(3, group * reads, reads), output.slice(3, group * writes, writes));
        builder.convolve(&convolve.outputs(group * writes, writes), &input, &output);
    }
}

pub(super) fn lower_dense(builder: &mut Builder, dense: &Dense, layer: &Layer) {
    let filter = &layer.operands[1].ty.shape;
    let (units, features) = (filter[0], filter[1]);
    let [batch, height, width, _] = layer.output().shape.nhwc();
    let (input, output) = (builder.input(0), builder.output(0));
    let input = builder.reshape(&input, &[1, batch * height, width, features]);
    let output = builder.reshape(&output, &[1, batch * height, width, units]);
    let convolve = rescaled(layer, weights(layer, [units, 1, 1, features]), dense.activation);
    builder.convolve(&convolve, &input, &output);
}

/// The second operand as `[output, height, width, input]`.
pub(super) fn weights(layer: &Layer, shape: [usize; 4]) -> Weights {
    let filter = &layer.operands[1];
    let data = filter.contents.data().cloned();
    let zero_point = sums::weight_zero_point(layer) as i32;
    Weights::ohwi(data, element(filter.ty.dtype()), zero_point, shape.map(|extent| extent as u32))
}

/// `weights` with the bias, scales and activation of `layer`.
pub(super) fn rescaled(layer: &Layer, weights: Weights, activation: Activation) -> Convolve {
    let bias = layer.operands.get(2);
    let known = bias.and_then(|bias| Some(bias.ty.dtype().integers(bias.contents.data()?)));
    let biases = known.into_iter().flatten().chain(std::iter::repeat(0));
    let is_wide = layer.input().dtype() == DType::I16;
    let has_64_bit_sums = is_wide && bias.is_none_or(|bias| bias.ty.dtype() == DType::I64);
    let once = scaling::rounded_once(layer);
    let (to_scale, rounding): (fn(_) -> _, _) = match has_64_bit_sums {
        true => (scale::reduced, Rounding::Natural),
        false if once.is_some() => (scale::exact, Rounding::Natural),
        false => (scale::exact, Rounding::Double),
    };
    let channel = |(multiplier, bias)| ChannelScale { bias, scale: to_scale(multiplier) };
    let [input, filter] = [0, 1].map(|index| &layer.operands[index].ty.element);
    let usual = || scaling::weighted(input, filter, &layer.output().element);
    let multipliers = once.map_or_else(usual, |one| vec![one]).into_iter().cycle();
    Convolve {
        channels: multipliers.zip(biases).take(weights.shape[0] as usize).map(channel).collect(),
        wide_accumulators: is_wide,
        rounding,
        activation: program::Activation { clamp: clamp(activation, layer), function: None },
        ..Convolve::unscaled(weights)
    }
}

/// `input` with each channel `times` times over, for a depthwise convolution with several filters
/// to a channel. A 1x1 convolution of zeros and ones does it, a brick of channels at a time.
fn repeat_channels(builder: &mut Builder, input: &Map, times: usize) -> Map {
    const BRICK: usize = 16;
    if times == 1 {
        return input.clone();
    }
    let mut shape = input.shape();
    shape[3] *= times;
    let repeated = builder.temporary(input.element, &shape);
    for (start, count) in builder.chunks(input.extent(3), BRICK) {
        let outputs = count * times;
        let ones =
            (0..outputs * count).map(|index| u8::from(index / count / times == index % count));
        let shape = [outputs, 1, 1, count].map(|extent| extent as u32);
        let ones = Blob::new(ones.collect::<Vec<_>>());
        let convolve = Convolve::unscaled(Weights::ohwi(Some(ones), Element::I8, 0, shape));
        let output = repeated.slice(3, start * times, outputs);
        builder.convolve(&convolve, &input.raw().slice(3, start, count), &output);
    }
    repeated.with_zero_point(input.zero_point)
}
