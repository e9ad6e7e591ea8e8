//! A 16-bit right side as two matrices of bytes, which the MAC array can take as weights.
//!
//! Sums of 16-bit values fit no channel of the left side, so the weights are the bytes less the
//! zero points that need none. What those take away is added back in 32 bits.

use super::array::Plan;
use super::effort::Effort;
use super::written::neutral_zero_point;
use crate::ethosu::lower::total::Finish;
use crate::ethosu::lower::{Builder, Map, Pointwise};
use crate::ethosu::program::{Element, Scale};

pub struct Bytes {
    plan: Plan,
    /// The high and the low byte of each value.
    parts: [Map; 2],
}

impl Bytes {
    /// The most products of a 16-bit value and up to 256 whose sum leaves room for a carry.
    pub const TERMS_AT_ONCE: usize = 239;

    /// `None` unless the MAC array beats elementwise products of `left` with these bytes.
    pub fn of(builder: &mut Builder, left: &Map, right: &Map) -> Option<Self> {
        let terms = left.extent(2).min(Self::TERMS_AT_ONCE);
        let [left_part, right_part] = [left, right].map(|map| map.slice(2, 0, terms));
        let correcting = Effort::moving(left.elements() / left.extent(2) * right.extent(1), 2);
        let plan = Plan::choose(builder, &left_part, &right_part, correcting)?;
        let high = Pointwise::subtract(right, 128).shift(8).natural();
        let high = builder.compute(Element::I8, high);
        let upper = Pointwise::multiply(&high, 64).scale(Scale { multiplier: 4, shift: 0 });
        let upper = builder.compute(Element::I16, upper);
        let low = builder.compute(Element::U8, Pointwise::subtract(right, &upper));
        let parts = [high, low].map(|part| part.with_zero_point(neutral_zero_point(part.element)));
        Some(Self { plan, parts })
    }

    /// `[upper, lower]`, such that `256 * upper + lower` are the sums over `count` terms from `start`.
    pub fn sums(&self, builder: &mut Builder, left: &Map, start: usize, count: usize) -> [Map; 2] {
        let (left, [matrices, rows]) =
            (left.slice(2, start, count), [0, 1].map(|axis| left.extent(axis)));
        let [upper, lower] = self.parts.each_ref().map(|part| {
            let sums = builder.temporary(Element::I32, &[matrices, rows, part.extent(1)]);
            self.plan.multiply(
                builder,
                &left,
                &part.slice(2, start, count),
                Finish::UNSCALED,
                &sums,
            );
            sums
        });
        let totals = builder.temporary(Element::I32, &[matrices, rows, 1]);
        builder.sum_channels(&left, Finish::UNSCALED, &totals);
        let taken = 256 * self.parts[0].zero_point + self.parts[1].zero_point;
        let missing = builder.compute(Element::I32, Pointwise::multiply(&totals, taken));
        [upper, builder.compute(Element::I32, Pointwise::add(&lower, &missing))]
    }
}
