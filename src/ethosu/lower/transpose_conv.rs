//! A transposed convolution as one small convolution for each position within a stride.

use super::convolution::{rescaled, weights};
use super::{Builder, Convolve, Map, Walk};
use crate::ethosu::program::{Element, Weights};
use crate::ops::{Layer, TransposeConv};
use crate::tensor::Blob;

/// The outputs along one axis that are a whole number of strides apart. They use the same taps.
struct Phase {
    walk: Walk,
    /// The tap that meets the first input of a window. The others lie before it, a stride apart.
    last_tap: usize,
}

impl Phase {
    /// `None` if the stride is so much longer than the filter that no tap reaches `first`.
    /// `first` counts from the start of the result before any cropping.
    fn of(size: usize, stride: usize, first: i64) -> Option<Self> {
        let first_tap = first.rem_euclid(stride as i64) as usize;
        let later_taps = size.checked_sub(first_tap + 1)? / stride;
        let start = first.div_euclid(stride as i64) - later_taps as i64;
        let walk = Walk { start, size: later_taps + 1, ..Walk::POINT };
        Some(Self { walk, last_tap: first_tap + later_taps * stride })
    }
}

pub(super) fn lower(builder: &mut Builder, op: &TransposeConv, layer: &Layer) {
    let filter = &layer.operands[1].ty.shape;
    let [top, left, ..] = op.window(&layer.input().shape, filter).sides();
    let whole = rescaled(layer, weights(layer, filter.nhwc()), op.activation);
    let (input, output) = (builder.input(0), builder.output(0));
    spread(builder, &whole, op.stride, [top as i64, left as i64], &input, &output);
}

/// The transposed convolution with the filter `whole`, less its first `crop` rows and columns.
pub(super) fn spread(
    builder: &mut Builder,
    whole: &Convolve,
    stride: [usize; 2],
    crop: [i64; 2],
    input: &Map,
    output: &Map,
) {
    let [rows, columns] = [0, 1].map(|axis| stride[axis].min(output.extent(axis + 1)));
    for index in builder.repeat(rows * columns) {
        let first = [index / columns, index % columns];
        let part = (0..2).fold(output.clone(), |map, axis| {
            let count = (output.extent(axis + 1) - first[axis]).div_ceil(stride[axis]);
            map.stepped(axis + 1, first[axis], count, stride[axis] as i64)
        });
        let phase = |axis: usize| {
            let size = whole.weights.shape[axis + 1] as usize;
            Phase::of(size, stride[axis], first[axis] as i64 + crop[axis])
        };
        match [0, 1].map(phase) {
            [Some(down), Some(along)] => {
                builder.convolve(&taps_of(whole, [down, along], stride), input, &part);
            }
            _ => builder.convolve(&bias_alone(whole), &input.slice(3, 0, 1), &part),
        }
    }
}

fn taps_of(whole: &Convolve, phases: [Phase; 2], stride: [usize; 2]) -> Convolve {
    let mut weights = whole.weights.clone();
    for (axis, Phase { walk, last_tap }) in phases.iter().enumerate() {
        let step = if walk.size > 1 { -(stride[axis] as i32) } else { 1 };
        weights = weights.slice(axis + 1, *last_tap as u32, walk.size as u32, step);
    }
    Convolve { walks: phases.map(|phase| phase.walk), weights, ..whole.clone() }
}

/// A convolution of one input channel with zero weights, for outputs that no tap reaches.
fn bias_alone(whole: &Convolve) -> Convolve {
    let outputs = whole.channels.len();
    let zeros = Some(Blob::new(vec![0; outputs]));
    let weights = Weights::ohwi(zeros, Element::I8, 0, [outputs as u32, 1, 1, 1]);
    Convolve { walks: [Walk::POINT; 2], weights, ..whole.clone() }
}
