//! The loops of convolutions and dense layers. Products are summed in the filter's own order,
//! which makes float results equal the reference too.

use super::weighted::Arithmetic;
use super::window::Window;

/// Depthwise sums are kept on the stack for this many channels at a time.
const CHANNEL_BLOCK: usize = 32;

#[inline]
fn dot<A: Arithmetic>(math: &A, sum: A::Sum, input: &[A::Element], filter: &[A::Weight]) -> A::Sum {
    input.iter().zip(filter).fold(sum, |sum, (&x, &weight)| math.accumulate(sum, x, weight))
}

pub(crate) fn conv2d<A: Arithmetic>(
    math: &A,
    window: &Window,
    groups: usize,
    input: &[A::Element],
    filter: &[A::Weight],
    output: &mut [A::Element],
) {
    let depth = window.input[3] / groups;
    let outputs_per_group = window.output[3] / groups;
    let [height, width] = window.size;
    let rows_are_contiguous = groups == 1 && window.dilation[1] == 1;
    window.for_each_pixel(output, |patch, pixel| {
        let taps_per_run = if rows_are_contiguous { patch.columns.len().max(1) } else { 1 };
        let run = taps_per_run * depth;
        let kernels = filter.chunks_exact(height * width * depth);
        for (channel, (result, kernel)) in pixel.iter_mut().zip(kernels).enumerate() {
            let first = if groups == 1 { 0 } else { channel / outputs_per_group * depth };
            let mut sum = A::Sum::default();
            for row in patch.rows.clone() {
                let mut column = patch.columns.start;
                while column < patch.columns.end {
                    let values = &input[patch.offset(row, column) + first..][..run];
                    sum = dot(math, sum, values, &kernel[(row * width + column) * depth..][..run]);
                    column += taps_per_run;
                }
            }
            *result = math.finish(sum, channel);
        }
    });
}

pub(crate) fn depthwise_conv2d<A: Arithmetic>(
    math: &A,
    window: &Window,
    input: &[A::Element],
    filter: &[A::Weight],
    output: &mut [A::Element],
) {
    let depth = window.output[3];
    let multiplier = depth / window.input[3];
    window.for_each_pixel(output, |patch, pixel| {
        for (block, results) in pixel.chunks_mut(CHANNEL_BLOCK).enumerate() {
            let first = block * CHANNEL_BLOCK;
            let sums = &mut [A::Sum::default(); CHANNEL_BLOCK][..results.len()];
            patch.for_each_tap(|tap, offset| {
                let lanes = sums.iter_mut().zip(&filter[tap * depth + first..]);
                if multiplier == 1 {
                    for ((sum, &weight), &x) in lanes.zip(&input[offset + first..]) {
                        *sum = math.accumulate(*sum, x, weight);
                    }
                } else {
                    for ((sum, &weight), channel) in lanes.zip(first..) {
                        *sum = math.accumulate(*sum, input[offset + channel / multiplier], weight);
                    }
                }
            });
            for ((result, &sum), channel) in results.iter_mut().zip(&*sums).zip(first..) {
                *result = math.finish(sum, channel);
            }
        }
    });
}

pub(crate) fn dense<A: Arithmetic>(
    math: &A,
    depth: usize,
    input: &[A::Element],
    filter: &[A::Weight],
    output: &mut [A::Element],
) {
    let units = filter.len() / depth;
    for (row, results) in input.chunks_exact(depth).zip(output.chunks_exact_mut(units)) {
        for (unit, (result, weights)) in
            results.iter_mut().zip(filter.chunks_exact(depth)).enumerate()
        {
            *result = math.finish(dot(math, A::Sum::default(), row, weights), unit);
        }
    }
}

/// `window` slides over the result and gives the input. Products are summed in the input's order.
pub(crate) fn transpose_conv2d<A: Arithmetic>(
    math: &A,
    window: &Window,
    input: &[A::Element],
    filter: &[A::Weight],
    output: &mut [A::Element],
) {
    let ([_, height, width, channels], [_, rows, columns, depth]) = (window.input, window.output);
    // Along an axis, each input that reaches `position`, with the tap by which it does.
    let sources = |axis: usize, position: usize| {
        let (padded, stride) = (position + window.padding[axis], window.stride[axis]);
        let first = (padded + 1).saturating_sub(window.size[axis]).div_ceil(stride);
        let end = (padded / stride + 1).min(window.output[axis + 1]);
        (first..end).map(move |source| (source, padded - source * stride))
    };
    for (index, pixel) in output.chunks_exact_mut(channels).enumerate() {
        let image = &input[index / (height * width) * rows * columns * depth..];
        let kernels = filter.chunks_exact(filter.len() / channels);
        for (channel, (result, kernel)) in pixel.iter_mut().zip(kernels).enumerate() {
            let mut sum = A::Sum::default();
            for (y, row) in sources(0, index / width % height) {
                for (x, column) in sources(1, index % width) {
                    let values = &image[(y * columns + x) * depth..][..depth];
                    sum =
                        dot(math, sum, values, &kernel[(row * window.size[1] + column) * depth..]);
                }
            }
            *result = math.finish(sum, channel);
        }
    }
}
