//! Sums of 16-bit input that pass through 32-bit memory and may not fit it.
//!
//! The reference wraps round then, so any result will do, but it is not known what the hardware
//! does with such a sum. The high and the low bytes of the input are summed apart, and the total is
//! held to 32 bits before it is put together.

use crate::ethosu::lower::{Builder, Convolve, Map, Pointwise};
use crate::ethosu::program::{ChannelScale, Element, Elementwise, OperandScaling, Scale};

const BYTE_BITS: u8 = 8;
const BYTE: i32 = 1 << BYTE_BITS;

/// `value / 256`, rounded down.
fn high_part(value: &Map) -> Pointwise {
    Pointwise::subtract(value, BYTE / 2).shift(BYTE_BITS).natural()
}

impl Convolve {
    /// Whether some 16-bit input takes a sum and its bias beyond 32 bits.
    pub fn may_overflow(&self) -> bool {
        (0..).zip(self.channels.iter()).any(|(channel, scale)| {
            let weights = (0..self.weights.shape[3]).flat_map(|at| self.weights.taps(channel, at));
            let (least, greatest) = weights.fold((scale.bias, scale.bias), |sums, weight| {
                let [a, b] = [i16::MIN, i16::MAX].map(|value| i64::from(value) * i64::from(weight));
                (sums.0 + a.min(b), sums.1 + a.max(b))
            });
            i32::try_from(least).is_err() || i32::try_from(greatest).is_err()
        })
    }
}

impl Builder<'_> {
    /// Exact wherever a sum fits 32 bits. No sum may need more than [`BYTE_SUM_BITS`].
    ///
    /// [`BYTE_SUM_BITS`]: crate::ethosu::limits::BYTE_SUM_BITS
    pub fn convolve_by_bytes(&mut self, convolve: &Convolve, input: &Map, output: &Map) {
        let [high, wide_high] =
            [Element::I8, Element::I16].map(|element| self.compute(element, high_part(input)));
        let factors = OperandScaling::Factors { a: 1, b: BYTE as u16 };
        let low = Pointwise::binary(Elementwise::Subtract(factors), input, &wide_high);
        let low = self.compute(Element::U8, low);

        let mut sum = |bytes: &Map, bias: fn(i64) -> i64| {
            let biased =
                |each: &ChannelScale| ChannelScale { bias: bias(each.bias), scale: Scale::ONE };
            let part = Convolve {
                depthwise: convolve.depthwise,
                walks: convolve.walks,
                channels: convolve.channels.iter().map(biased).collect(),
                ..Convolve::unscaled(convolve.weights.clone())
            };
            let sums = self.temporary(Element::I32, &output.shape());
            self.convolve(&part, bytes, &sums);
            sums
        };
        let high = sum(&high, |bias| bias.div_euclid(BYTE.into()));
        let low = sum(&low, |bias| bias.rem_euclid(BYTE.into()));

        let lowered = self.compute(Element::I32, Pointwise::subtract(&low, BYTE / 2));
        let carry = Pointwise::multiply(&lowered, 1).shift(BYTE_BITS).natural();
        let carry = self.compute(Element::I32, carry);
        let bounds = Some((i32::MIN >> BYTE_BITS, i32::MAX >> BYTE_BITS));
        let high = self.compute(Element::I32, Pointwise::add(&high, &carry).clamp(bounds));
        let [high, carried] =
            [high, carry].map(|part| self.compute(Element::I32, Pointwise::multiply(&part, BYTE)));
        let rest = self.compute(Element::I32, Pointwise::subtract(&low, &carried));
        let sums = self.compute(Element::I32, Pointwise::add(&high, &rest));
        self.rescale_channels(convolve, &sums, output);
    }
}
