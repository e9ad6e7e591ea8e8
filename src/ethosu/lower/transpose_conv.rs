//! A transposed convolution as one small convolution for each position within a stride.

use super::convolution::{rescaled, weights};
use super::{Builder, Convolve, Map, Walk, needs_partial_sums};
use crate::ethosu::command::BRICK;
use crate::ethosu::program::{Element, Weights};
use crate::ops::{Layer, TransposeConv};
use crate::tensor::Blob;

/// Up to this many output channels take the MAC array no longer than one does.
const FREE_CHANNELS: usize = 8;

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
    if with_joined_columns(builder, whole, stride, crop, input, output).is_some() {
        return;
    }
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

/// As [`spread`], with the pixels within a stride as the channels of one. A thin result then fills
/// the MAC array better, and is written in whole rows. `None` if that would not pay.
fn with_joined_columns(
    builder: &mut Builder,
    whole: &Convolve,
    stride: [usize; 2],
    crop: [i64; 2],
    input: &Map,
    output: &Map,
) -> Option<()> {
    let [filters, height, width, depth] = whole.weights.shape;
    let (channels, mut shape) = (filters as usize * stride[1], output.shape());
    let suits = stride[1] > 1 && channels <= BRICK as usize && !whole.depthwise;
    (suits && shape[2].is_multiple_of(stride[1])).then_some(())?;
    (shape[2], shape[3]) = (shape[2] / stride[1], channels);
    let output = output.reshaped(&shape).filter(Map::is_feature_map)?;
    let phases = |axis: usize, size: u32, count: usize| -> Option<Vec<_>> {
        let phase = |first| Phase::of(size as usize, stride[axis], first as i64 + crop[axis]);
        (0..count).map(phase).collect()
    };
    let rows = phases(0, height, stride[0].min(shape[1]))?;
    let columns = phases(1, width, stride[1])?;
    let start = columns.iter().map(|phase| phase.walk.start).min()?;
    let end = columns.iter().map(|phase| phase.walk.start + phase.walk.size as i64).max()?;
    let along = Walk { start, size: (end - start) as usize, ..Walk::POINT };
    let is_free = channels <= FREE_CHANNELS || columns.iter().all(|phase| phase.walk == along);
    let fits =
        |down: &Phase| !needs_partial_sums([down.walk, along], depth as usize, builder.limits);
    (is_free && rows.iter().all(fits)).then_some(())?;

    for row in builder.repeat(rows.len()) {
        let down = &rows[row];
        let sizes = [channels, down.walk.size, along.size, depth as usize].map(|size| size as u32);
        let weights = whole.weights.rearranged(sizes, |[o, y, x, i]| {
            let Phase { walk, last_tap } = &columns[(o / filters) as usize];
            let tap = usize::try_from(start + i64::from(x) - walk.start).ok()?;
            let column = last_tap.checked_sub(tap * stride[1])?;
            Some([o % filters, (down.last_tap - y as usize * stride[0]) as u32, column as u32, i])
        });
        let channels = whole.channels.repeat(stride[1]).into();
        let joined = Convolve { walks: [down.walk, along], weights, channels, ..whole.clone() };
        let count = (shape[1] - row).div_ceil(stride[0]);
        builder.convolve(&joined, input, &output.stepped(1, row, count, stride[0] as i64));
    }
    Some(())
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
