//! Rescales 32-bit sums with a scale for each channel, in elementwise operations.

use super::{Builder, Convolve, Map, Pointwise};
use crate::ethosu::command::BRICK;
use crate::ethosu::program::{Element, Rounding, Scale};

/// Double rounding first rounds the product to this many bits less, halves upwards.
const FIRST_SHIFT: u8 = 31;
/// The greatest power of two that a multiplier can be.
const MULTIPLIER_BITS: u8 = 30;

impl Builder<'_> {
    /// Applies the output stage of `convolve` to `sums`, which may be overwritten.
    pub(super) fn rescale_channels(&mut self, convolve: &Convolve, sums: &Map, output: &Map) {
        let scales: Vec<_> = convolve.channels.iter().map(|channel| channel.scale).collect();
        let finished =
            |pass: Pointwise| pass.finish(convolve.rounding, convolve.activation.clone());
        // Two steps keep the sums for longer, and out of cascades.
        if self.frugal || convolve.rounding != Rounding::Double || output.element == Element::I32 {
            return self.rescale_runs(&scales, sums, output, finished);
        }
        let least = convolve.activation.clamp.unwrap_or(output.element.range()).0;
        let (low, high) = output.element.range();
        let reach = (output.zero_point - low).max(high - output.zero_point).unsigned_abs();
        let signed_bits = (least < output.zero_point).then(|| reach.next_power_of_two().ilog2());
        let mut start = 0;
        while start < scales.len() && !self.repeat(if start == 0 { 1 } else { 2 }).is_empty() {
            let rest = &scales[start..];
            let group = &rest[..two_step_channels(rest, signed_bits)];
            let passes = 2 * group.len().div_ceil(BRICK as usize);
            let pays = runs(group).count() > passes;
            // Where two steps do not pay, the last run may go on beyond the group.
            let count = match pays {
                true => group.len(),
                false => {
                    let last = group.len().saturating_sub(1);
                    last + runs(&rest[last..]).next().map_or(1, <[_]>::len)
                }
            };
            let [part, result] = [sums, output].map(|m| m.slice(m.rank() - 1, start, count));
            if pays {
                let is_whole = count == scales.len();
                let second = self.two_steps(group, &part, is_whole, signed_bits.is_some());
                self.write(&result, second.finish(Rounding::Natural, convolve.activation.clone()));
            } else {
                self.rescale_runs(&rest[..count], &part, &result, finished);
            }
            start += count;
        }
    }

    /// Does the first rounding of all channels, and gives the pass for the second. That multiplies
    /// each channel by a power of two, so that one shift serves them all. A multiplier that is
    /// larger by 1 makes the halves of `signed` results round away from zero.
    fn two_steps(
        &mut self,
        scales: &[Scale],
        sums: &Map,
        is_whole: bool,
        signed: bool,
    ) -> Pointwise {
        let multipliers = scales.iter().map(|scale| scale.multiplier as i32);
        let multipliers = self.constant(Element::I32, &[scales.len()], multipliers);
        // Only a buffer of its own can be left out of a chain.
        let rounded =
            if is_whole { self.temporary(Element::I32, &sums.shape()) } else { sums.clone() };
        self.write(&rounded, Pointwise::multiply(sums, &multipliers).shift(FIRST_SHIFT).natural());

        let shifts = || scales.iter().map(|scale| scale.shift - FIRST_SHIFT);
        let shift = MULTIPLIER_BITS + shifts().min().expect("there are channels");
        let factors = shifts().map(|own| (1 << (shift - own)) + i32::from(signed));
        let factors = self.constant(Element::I32, &[scales.len()], factors);
        Pointwise::multiply(&rounded, &factors).shift(shift)
    }

    /// Gives each channel of 32-bit `sums` its own scale. An elementwise operation has one shift,
    /// so each run of channels that share one takes its own.
    pub fn rescale_runs(
        &mut self,
        scales: &[Scale],
        sums: &Map,
        output: &Map,
        finished: impl Fn(Pointwise) -> Pointwise,
    ) {
        let runs: Vec<_> = runs(scales).collect();
        let mut start = 0;
        for run in &runs[self.repeat(runs.len())] {
            let multipliers = run.iter().map(|scale| scale.multiplier as i32);
            let multipliers = self.constant(Element::I32, &[run.len()], multipliers);
            let [sums, output] = [sums, output].map(|m| m.slice(m.rank() - 1, start, run.len()));
            let pass = Pointwise::multiply(&sums, &multipliers).shift(run[0].shift);
            self.write(&output, finished(pass));
            start += run.len();
        }
    }
}

fn runs(scales: &[Scale]) -> impl Iterator<Item = &[Scale]> {
    scales.chunk_by(|a, b| a.shift == b.shift)
}

/// How many of the first `scales` can share the two steps. If results may be negative, all beyond
/// `signed_bits` bits saturate. Below that, the 1 in a multiplier must add less than the rest of it.
fn two_step_channels(scales: &[Scale], signed_bits: Option<u32>) -> usize {
    let (mut least, mut most) = (u32::MAX, 0);
    let fits = |scale: &&Scale| {
        let own = u32::from(scale.shift.saturating_sub(FIRST_SHIFT));
        (least, most) = (least.min(own), most.max(own));
        let needed = signed_bits.map_or(0, |bits| bits + most);
        own > 0 && most - least + needed <= MULTIPLIER_BITS.into()
    };
    scales.iter().take_while(fits).count()
}
