//! Convolutions and dense layers: their weights, biases and sums.

use super::Check;
use crate::diagnostics::{Place, Problem, rule};
use crate::ethosu::limits::BYTE_SUM_BITS;
use crate::ethosu::lower::{Walk, needs_partial_sums, needs_separate_scaling};
use crate::ops::{Convolution, ConvolutionKind, Layer, Lstm, sums};
use crate::tensor::DType;

rule!(pub(super) RUNTIME_WEIGHTS, "npu-runtime-weights", Warning);
rule!(BIAS_RANGE, "npu-bias-range", Warning);
rule!(pub(super) ACCUMULATOR, "npu-accumulator", Warning);

impl Check<'_> {
    pub(super) fn convolution(&mut self, convolution: &Convolution) {
        let filter = &self.layer.operands[1].ty.shape;
        let window = convolution.window(&self.layer.input().shape, filter);
        let depth = if convolution.kind == ConvolutionKind::Full { filter[3] } else { 1 };
        self.padded_size(&window);
        self.constant_operands();
        self.weighted(
            convolution.channel_axis(),
            needs_partial_sums(Walk::of(&window), depth, self.limits),
        );
    }

    pub(super) fn dense(&mut self) {
        let features = self.layer.operands[1].ty.shape.depth();
        self.weighted(0, needs_partial_sums([Walk::POINT; 2], features, self.limits));
        if self.layer.input().dtype() == DType::I16 {
            let computed = (1..self.layer.operands.len())
                .find(|&index| !self.layer.operands[index].contents.is_constant());
            self.problems.extend(computed.map(|index| {
                let label = "Avior does without constant weights only for 8-bit input";
                self.runtime_weights(index).label(label)
            }));
        }
    }

    /// Within these depths no sum can overflow.
    pub(super) fn lstm(&mut self) {
        self.constant_operands();
        self.depth(0);
        self.depth(Lstm::HIDDEN);
        (Lstm::BIASES..Lstm::HIDDEN).for_each(|index| self.bias(index));
    }

    pub(super) fn transposed(&mut self, stride: [usize; 2]) {
        let filter = &self.layer.operands[1].ty.shape;
        let taps = |axis: usize| filter[axis + 1].div_ceil(stride[axis]);
        let walks = [0, 1].map(|axis| Walk { size: taps(axis), ..Walk::POINT });
        self.constant_operands();
        self.weighted(0, needs_partial_sums(walks, filter[3], self.limits));
    }

    fn weighted(&mut self, channel_axis: usize, in_parts: bool) {
        if self.layer.input().dtype().is_integer() {
            self.centred(&[0]);
            self.symmetric(Place::Attribute("out"), &self.layer.output().element);
            self.bias(2);
            if self.output_channels() {
                let in_memory = match self.is_scaled_separately() {
                    true => Some(BYTE_SUM_BITS),
                    false => in_parts.then_some(i32::BITS),
                };
                self.sums(channel_axis, in_memory);
            }
        }
    }

    /// With a 32-bit bias, the reference scales the sums of 16-bit input by a multiplier of 31 bits.
    fn is_scaled_separately(&self) -> bool {
        let has_narrow_bias =
            self.layer.operands.get(2).is_some_and(|bias| bias.ty.dtype() == DType::I32);
        self.layer.input().dtype() == DType::I16
            && has_narrow_bias
            && needs_separate_scaling([i32::MAX as u32].into_iter(), self.limits)
    }

    /// Every operand but the input and the state.
    fn constant_operands(&mut self) {
        for (index, operand) in self.layer.operands.iter().enumerate().skip(1) {
            if !operand.contents.is_constant() && !self.layer.op.updates().contains(&index) {
                let label = format!("{} hardware reads it from a stream made in advance", self.npu);
                self.problems.push(self.runtime_weights(index).label(label));
            }
        }
    }

    fn runtime_weights(&self, index: usize) -> Problem {
        let name = self.layer.op.signature().operands[index].name;
        let message = format!("the {name} is computed at run time");
        Problem::new(&RUNTIME_WEIGHTS, Place::Operand(index), message)
            .help(format!("make the {name} a constant"))
    }

    /// Of a limit for 8-bit input and one for 16-bit input, the one that applies.
    fn for_input(&self, [narrow, wide]: [u32; 2]) -> u32 {
        if self.layer.input().dtype() == DType::I16 { wide } else { narrow }
    }

    fn bias(&mut self, index: usize) {
        if self.layer.operands.get(index).is_none_or(|bias| bias.ty.dtype() == DType::I32) {
            return;
        }
        let bits = self.for_input(self.limits.bias_bits);
        let outside = biases(self.layer, index).enumerate().find(|&(_, bias)| !fits(bias, bits));
        if let Some((channel, bias)) = outside {
            let message = format!("the bias {bias} of channel {channel} is too large for the NPU");
            let problem = Problem::new(&BIAS_RANGE, Place::Operand(index), message)
                .label(format!("{} hardware {}", self.npu, holds(bits)))
                .help("give this channel's weights a larger scale, which shrinks its stored bias");
            self.problems.push(problem);
        }
    }

    /// `in_memory` has the bits of sums that leave the accumulators before they are scaled.
    fn sums(&mut self, channel_axis: usize, in_memory: Option<u32>) {
        let in_parts = in_memory.is_some();
        let bits = in_memory.unwrap_or(self.for_input(self.limits.accumulator_bits));
        // Partial sums pass through memory with their bias; an accumulator never holds it.
        let mut stored_biases = biases(self.layer, 2).filter(|_| in_parts);
        if !in_parts && fits(sums::bound(self.layer, channel_axis), bits) {
            return;
        }
        let extremes = sums::extremes(self.layer, channel_axis);
        let overflow = extremes.into_iter().enumerate().find_map(|(channel, sums)| {
            let bias = stored_biases.next().unwrap_or(0);
            let sums = sums.into_iter().map(|sum| sum.saturating_add(bias));
            Some((channel, sums.into_iter().find(|&sum| !fits(sum, bits))?))
        });
        let Some((channel, sum)) = overflow else { return };
        let label = match in_parts {
            true => format!("Avior sums so large a kernel in memory that {}", holds(bits)),
            false => format!("an accumulator of {} hardware {}", self.npu, holds(bits)),
        };
        let message = format!("the sum for output channel {channel} can reach {sum}");
        let problem = Problem::new(&ACCUMULATOR, Place::Operand(1), message)
            .label(label)
            .help("use a smaller kernel or fewer input channels, or split the layer and add");
        self.problems.push(problem);
    }
}

fn fits(value: i64, bits: u32) -> bool {
    (-(1 << (bits - 1))..1 << (bits - 1)).contains(&value)
}

fn holds(bits: u32) -> String {
    format!("holds {bits} bits: -2^{0} to 2^{0} - 1", bits - 1)
}

/// Nothing if there is no bias, or if its values are not known.
fn biases(layer: &Layer, index: usize) -> impl Iterator<Item = i64> {
    let known =
        layer.operands.get(index).and_then(|bias| Some((bias.ty.dtype(), bias.contents.data()?)));
    known.into_iter().flat_map(|(dtype, data)| dtype.integers(data))
}
