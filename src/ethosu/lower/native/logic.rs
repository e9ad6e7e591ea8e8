//! Comparisons, selection, bits and division by the NPU's own operations. No step leaves 32 bits.

use crate::ethosu::lower::{Builder, Input, Map, Pointwise};
use crate::ethosu::program::{Element, Elementwise, Logic};
use crate::ops::logic::{Bitwise, Comparison};

fn logic(function: Logic, a: impl Into<Input>, b: impl Into<Input>) -> Pointwise {
    Pointwise::binary(Elementwise::Logic(function), a, b)
}

/// The same bits as a signed type, which is what Vela's streams give these operations.
fn signed(map: &Map) -> Map {
    let element = if map.element == Element::U8 { Element::I8 } else { map.element };
    Map { element, ..map.raw() }
}

impl Builder<'_> {
    /// Writes 1 or 0. The sides are signed and have no zero point.
    pub fn compare_natively(&mut self, comparison: Comparison, [a, b]: [Input; 2], output: &Map) {
        let test = match comparison {
            Comparison::Equal => logic(Logic::Equal, a, b),
            Comparison::NotEqual => logic(Logic::NotEqual, a, b),
            Comparison::Greater => logic(Logic::Greater, a, b),
            Comparison::GreaterEqual => logic(Logic::GreaterOrEqual, a, b),
            Comparison::Less => logic(Logic::Greater, b, a),
            Comparison::LessEqual => logic(Logic::GreaterOrEqual, b, a),
        };
        let mask = self.mask(Element::I8, test);
        self.write(&signed(output), logic(Logic::And, &mask, 1));
    }

    pub fn select_natively(&mut self, operands: [&Map; 3], output: &Map) {
        let ([condition, a, b], output) = (operands.map(signed), signed(output));
        let mask = self.mask(output.element, logic(Logic::NotEqual, &condition, 0));
        let a = self.compute(output.element, logic(Logic::And, &a, &mask));
        let b = self.compute(output.element, logic(Logic::AndNot, &b, &mask));
        self.write(&output, logic(Logic::Or, &a, &b));
    }

    /// `function` is `And`, `Or` or `Xor`.
    pub fn combine_bits(&mut self, function: Bitwise, operands: [&Map; 2], output: &Map) {
        let ([a, b], output) = (operands.map(signed), signed(output));
        let [both, either] = [Logic::And, Logic::Or].map(|function| logic(function, &a, &b));
        let pass = match function {
            Bitwise::And => both,
            Bitwise::Or => either,
            // The NPU has an exclusive or, but no stream of Vela's shows it.
            _ => {
                let [both, either] = [both, either].map(|pass| self.compute(output.element, pass));
                logic(Logic::AndNot, &either, &both)
            }
        };
        self.write(&output, pass);
    }

    /// 32-bit `values` without their lowest `counts` bits, so that a shift by as many is exact.
    pub fn clear_low_bits(&mut self, values: &Map, counts: &Map) -> Map {
        let kept =
            self.compute(Element::I32, Pointwise::binary(Elementwise::ShiftLeft, -1, counts));
        self.compute(Element::I32, logic(Logic::And, values, &kept))
    }

    /// The lowest 16 bits of 32-bit `values`.
    pub fn low_halves(&mut self, values: &Map) -> Map {
        self.compute(Element::I32, logic(Logic::And, values, 0xffff))
    }

    /// Writes 32-bit `values` without their highest `counts` bits, of which there are at most 31.
    pub fn clear_high_bits(&mut self, values: &Map, counts: &Map, output: &Map) {
        // The mask is `-1 << (32 - count)`, in two steps, and from 0 where the count is 0.
        let ones = self.compute(Element::I32, Pointwise::subtract(0, counts).clamp(Some((-1, 0))));
        let rest = self.compute(Element::I32, Pointwise::subtract(31, counts));
        let half =
            self.compute(Element::I32, Pointwise::binary(Elementwise::ShiftLeft, &ones, &rest));
        let mask = self.compute(Element::I32, Pointwise::add(&half, &half));
        self.write(output, logic(Logic::AndNot, values, &mask));
    }

    /// Writes the low 32 bits of `values << counts`. What the NPU does with bits that reach the sign
    /// is not known, so only those below are shifted, and the one that becomes the sign is added.
    pub fn shift_words_left(&mut self, values: &Map, counts: &Map, output: &Map) {
        let mut word = |pass| self.compute(Element::I32, pass);
        let rest = word(Pointwise::subtract(31, counts));
        let mask = word(Pointwise::binary(Elementwise::ShiftLeft, -1, &rest));
        let high = word(logic(Logic::And, values, &mask));
        let high = word(Pointwise::binary(Elementwise::ShiftRight, &high, &rest).natural());
        let is_negative = word(logic(Logic::And, &high, 1));
        let sign = word(Pointwise::multiply(&is_negative, i32::MIN));
        let low = word(logic(Logic::AndNot, values, &mask));
        let low = word(Pointwise::binary(Elementwise::ShiftLeft, &low, counts).natural());
        self.write(output, logic(Logic::Or, &low, &sign));
    }

    /// The 32-bit quotients, with 0 for a divisor of 0, and wrapping where they do not fit.
    /// `is_safe` says that no divisor is 0 or -1.
    pub fn divide(&mut self, [a, b]: [&Map; 2], is_safe: bool, output: &Map) {
        if is_safe {
            return self.write(output, logic(Logic::Divide, a, b));
        }
        // Both cases divide by 1 instead.
        let is_zero = self.mask(Element::I32, logic(Logic::Equal, b, 0));
        let is_least = self.mask(Element::I8, logic(Logic::Equal, a, i32::MIN));
        let is_negating = self.mask(Element::I8, logic(Logic::Equal, b, -1));
        let overflows = self.mask(Element::I32, logic(Logic::And, &is_least, &is_negating));
        let mut divisors = b.clone();
        for mask in [&is_zero, &overflows, &overflows] {
            divisors = self.compute(Element::I32, Pointwise::subtract(&divisors, mask));
        }
        let quotients = self.compute(Element::I32, logic(Logic::Divide, a, &divisors));
        self.write(output, logic(Logic::AndNot, &quotients, &is_zero));
    }

    /// All bits of `element` where `test` holds, and none elsewhere.
    fn mask(&mut self, element: Element, test: Pointwise) -> Map {
        let bytes = self.compute(Element::I8, test);
        match element {
            Element::I8 => bytes,
            _ => self.compute(element, Pointwise::add(&bytes, 0)),
        }
    }
}
