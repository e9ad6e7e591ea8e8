//! Convolutions of any size, as operations that the hardware has.

use std::sync::Arc;

use super::{Builder, Map, Outside, Pointwise, Slide, Walk};
use crate::ethosu::generation::Limits;
use crate::ethosu::limits::EXTENT;
use crate::ethosu::program::{
    Activation, ChannelScale, Convolution, Element, Filter, Kernel, Rounding, Scale, Weights,
};

/// A convolution of NHWC maps, for [`Builder::convolve`].
#[derive(Clone, Debug)]
pub struct Convolve {
    /// Each output channel reads its own input channel and no other.
    pub depthwise: bool,
    pub walks: [Walk; 2],
    pub weights: Weights,
    /// One for each output channel.
    pub channels: Arc<[ChannelScale]>,
    pub wide_accumulators: bool,
    pub rounding: Rounding,
    pub activation: Activation,
}

impl Convolve {
    /// A 1x1 or larger convolution with stride 1 that stores its sums as they are.
    pub fn unscaled(weights: Weights) -> Self {
        let [outputs, height, width, _] = weights.shape.map(|extent| extent as usize);
        Self {
            depthwise: false,
            walks: [height, width].map(|size| Walk { size, ..Walk::POINT }),
            weights,
            channels: vec![ChannelScale { bias: 0, scale: Scale::ONE }; outputs].into(),
            wide_accumulators: false,
            rounding: Rounding::Double,
            activation: Activation::default(),
        }
    }

    /// Only `count` output channels from `start`.
    pub fn outputs(&self, start: usize, count: usize) -> Self {
        if count == self.channels.len() {
            return self.clone();
        }
        let weights = self.weights.clone().slice(0, start as u32, count as u32, 1);
        Self { weights, channels: self.channels[start..start + count].into(), ..self.clone() }
    }
}

/// Whether a kernel over `depth` input channels is too large for one pass, so that its sums pass
/// through 32-bit memory.
pub fn needs_partial_sums(walks: [Walk; 2], depth: usize, limits: &Limits) -> bool {
    depth > EXTENT
        || !limits
            .convolution_kernel
            .admits_either_way(walks.map(|walk| walk.hardware_span(limits)))
}

/// Whether some of these `multipliers` of a convolution of 16-bit input are too long for its scale
/// stream. Its sums then pass through 32-bit memory too.
pub fn needs_separate_scaling(mut multipliers: impl Iterator<Item = u32>, limits: &Limits) -> bool {
    multipliers.any(|multiplier| u64::from(multiplier) >> limits.wide_multiplier_bits != 0)
}

impl Builder<'_> {
    pub fn convolve(&mut self, convolve: &Convolve, input: &Map, output: &Map) {
        if needs_partial_sums(convolve.walks, convolve.weights.shape[3] as usize, self.limits)
            || input.element == Element::I16
                && needs_separate_scaling(
                    convolve.channels.iter().map(|each| each.scale.multiplier),
                    self.limits,
                )
        {
            // Only with a 32-bit bias does the reference round twice, and wrap round.
            let wraps = input.element == Element::I16 && convolve.rounding == Rounding::Double;
            return match wraps && !self.native.saturation && convolve.may_overflow() {
                true => self.convolve_by_bytes(convolve, input, output),
                false => self.convolve_in_parts(convolve, input, output),
            };
        }
        if let Some((convolve, input)) = self.fold_columns(convolve, input, output) {
            return self.convolve(&convolve, &input, output);
        }
        let slide = Slide {
            walks: convolve.walks,
            outside: Outside::Zeros,
            limit: self.limits.convolution_kernel,
        };
        for (start, count) in self.chunks(output.extent(3), EXTENT) {
            let part = convolve.outputs(start, count);
            let input = if part.depthwise { input.slice(3, start, count) } else { input.clone() };
            self.slide(slide, &input, &output.slice(3, start, count), &mut |builder, piece| {
                let mut weights = part.weights.clone();
                if piece.transposed {
                    weights.shape.swap(1, 2);
                    weights.strides.swap(1, 2);
                }
                let convolution = Convolution {
                    window: piece.window,
                    filter: Filter { weights, channels: part.channels.clone() },
                    wide_accumulators: part.wide_accumulators,
                };
                let kernel = match part.depthwise {
                    true => Kernel::Depthwise(convolution),
                    false => Kernel::Convolution(convolution),
                };
                builder.emit(kernel, &piece.input, &piece.output, part.rounding, &part.activation);
            });
        }
    }

    /// Reads a kernel row's columns as the channels of one pixel. The kernel is then one column
    /// wide, and addressing does a stride of any length.
    fn fold_columns(
        &mut self,
        convolve: &Convolve,
        input: &Map,
        output: &Map,
    ) -> Option<(Convolve, Map)> {
        let (columns, weights) = (convolve.walks[1], &convolve.weights);
        let depth = input.extent(3);
        let is_contiguous = columns.dilation == 1
            && input.axes[2].stride == depth as i64
            && (depth == 1 || weights.strides[2] == weights.strides[3] * depth as i64);
        let fits = columns.size * depth <= EXTENT;
        if convolve.depthwise
            || !columns.leaps(output.extent(2), self.limits)
            || !is_contiguous
            || !fits
        {
            return None;
        }
        let mut folded = convolve.clone();
        let padded = self.write_padding(input, output, &mut folded.walks);
        let start = folded.walks[1].start as usize;
        let mut pixels = padded.stepped(2, start, output.extent(2), columns.stride as i64);
        pixels.axes[3] = super::Axis { extent: columns.size * depth, stride: 1 };
        folded.walks[1] = Walk::POINT;
        folded.weights.shape[2..].copy_from_slice(&[1, (columns.size * depth) as u32]);
        if depth == 1 {
            folded.weights.strides[3] = weights.strides[2];
        }
        Some((folded, pixels))
    }

    /// Adds up the sums of parts of the kernel, then rescales them as one operation would.
    fn convolve_in_parts(&mut self, convolve: &Convolve, input: &Map, output: &Map) {
        let mut walks = convolve.walks;
        let [rows, columns] = walks.map(|walk| {
            let gap = Walk { size: 2, ..walk }.hardware_span(self.limits) - 1;
            (self.limits.convolution_kernel.area.isqrt() - 1) / gap + 1
        });
        // A part of a kernel could lie wholly in the padding.
        let input = match walks[0].size <= rows && walks[1].size <= columns {
            true => input.clone(),
            false => self.write_padding(input, output, &mut walks),
        };
        let mut total: Option<Map> = None;
        for row_taps in self.chunks(walks[0].size, rows) {
            for column_taps in self.chunks(walks[1].size, columns) {
                for (start, count) in self.chunks(convolve.weights.shape[3] as usize, EXTENT) {
                    let mut part =
                        kernel_part(convolve, walks, [row_taps, column_taps], (start, count));
                    if total.is_none() {
                        let biased = |c: &ChannelScale| ChannelScale { scale: Scale::ONE, ..*c };
                        part.channels = convolve.channels.iter().map(biased).collect();
                    }
                    let input =
                        if part.depthwise { input.clone() } else { input.slice(3, start, count) };
                    let sums = self.temporary(Element::I32, &output.shape());
                    self.convolve(&part, &input, &sums);
                    total = Some(match total {
                        Some(total) => self.compute(Element::I32, Pointwise::add(&total, &sums)),
                        None => sums,
                    });
                }
            }
        }
        if let Some(total) = total {
            self.rescale_channels(convolve, &total, output);
        }
    }
}

/// The unscaled convolution with some of the taps and input channels, each as `(start, count)`.
fn kernel_part(
    convolve: &Convolve,
    mut walks: [Walk; 2],
    taps: [(usize, usize); 2],
    channels: (usize, usize),
) -> Convolve {
    let mut weights = convolve.weights.clone();
    for (axis, (start, count)) in [taps[0], taps[1], channels].into_iter().enumerate() {
        weights = weights.slice(axis + 1, start as u32, count as u32, 1);
    }
    for (walk, (start, size)) in walks.iter_mut().zip(taps) {
        *walk = Walk { start: walk.start + (start * walk.dilation) as i64, size, ..*walk };
    }
    let Convolve { depthwise, wide_accumulators, .. } = *convolve;
    Convolve { depthwise, wide_accumulators, walks, ..Convolve::unscaled(weights) }
}
