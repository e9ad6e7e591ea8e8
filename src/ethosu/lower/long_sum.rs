//! Sums of 16-bit products, which need up to 46 bits, in the hardware's 32-bit arithmetic.
//!
//! A sum is held as digits, and multiplied by its scale digit by digit, so that it is rounded only
//! once, as in the reference kernel.

use super::matmul::bytes::Bytes;
use super::total::Finish;
use super::{Builder, Map, Pointwise, scale};
use crate::ethosu::program::{Element, Rounding, Scale};
use crate::fixed_point::Multiplier;

const DIGIT_BITS: u8 = 15;
const BYTE_BITS: u8 = 8;
/// The most products of a 16-bit value and a byte whose sum fits 31 bits.
const TERMS_AT_ONCE: usize = 256;
/// The most products in a sum: its leading digit, times a multiplier, must fit 31 bits.
pub const LONG_SUM_TERMS: usize = 1 << 15;

/// Whether the scale drops at least the lowest digit, as any factor below a half does.
pub fn scales_long_sums(multiplier: Multiplier) -> bool {
    multiplier.fraction == 0 || scale::reduced(multiplier).shift > DIGIT_BITS
}

/// As [`Builder::dot_rows`], for 16-bit operands.
pub(super) fn multiply(builder: &mut Builder, left: &Map, right: &Map, scale: Scale, output: &Map) {
    if builder.multiplies_matrices(left.extent(2)) {
        let finish = Finish { scale, rounding: Rounding::Natural, clamp: None };
        return builder.multiply_matrices(left, right, finish, output);
    }
    if let Some(bytes) = Bytes::of(builder, left, right) {
        let parts = builder.chunks(left.extent(2), Bytes::TERMS_AT_ONCE);
        let sums = |builder: &mut Builder, start, count| bytes.sums(builder, left, start, count);
        return add_up(builder, parts, sums, scale, output);
    }
    let wide = builder.compute(Element::I32, Pointwise::add(right, 0));
    let bytes = split(builder, &wide, BYTE_BITS)
        .map(|part| builder.compute(Element::I16, Pointwise::identity(&part)));
    let sums = |builder: &mut Builder, start, count| {
        bytes.each_ref().map(|part| {
            let sums = builder.temporary(Element::I32, &output.shape());
            let [left, part] = [left, part].map(|map| map.slice(2, start, count));
            builder.dot_rows(&left, &part, Finish::UNSCALED, &sums);
            sums
        })
    };
    let parts = builder.chunks(left.extent(2), TERMS_AT_ONCE);
    add_up(builder, parts, sums, scale, output);
}

/// Stores the scaled total of all `parts`, for each of which `sums` gives the products with the
/// high and the low bytes.
fn add_up(
    builder: &mut Builder,
    parts: impl Iterator<Item = (usize, usize)>,
    sums: impl Fn(&mut Builder, usize, usize) -> [Map; 2],
    scale: Scale,
    output: &Map,
) {
    let mut total: Option<[Map; 2]> = None;
    for (start, count) in parts {
        let [upper, lower] = sums(builder, start, count);
        let [mut high, rest] = split(builder, &upper, DIGIT_BITS - BYTE_BITS);
        let mut low = multiply_add(builder, &rest, 1 << BYTE_BITS, &lower);
        if let Some([earlier_high, earlier_low]) = &total {
            high = builder.compute(Element::I32, Pointwise::add(&high, earlier_high));
            low = builder.compute(Element::I32, Pointwise::add(&low, earlier_low));
        }
        let [carry, low] = split(builder, &low, DIGIT_BITS);
        total = Some([builder.compute(Element::I32, Pointwise::add(&high, &carry)), low]);
    }
    let Some(total) = total else { return };
    let saturates_soon = output.element == Element::I16 && scale.shift > DIGIT_BITS;
    if saturates_soon || scale.shift > 2 * DIGIT_BITS || scale.multiplier == 0 {
        rescale(builder, total, scale, output);
    } else {
        rescale_widely(builder, total, scale, output);
    }
}

/// Stores `(high * 2^15 + low) * scale`. Bits below the one that rounds can be dropped early. With
/// a short shift the last product may saturate, but only where the result does too.
fn rescale(builder: &mut Builder, [mut high, low]: [Map; 2], scale: Scale, output: &Map) {
    let (multiplier, mut shift) = (scale.multiplier as i32, scale.shift.saturating_sub(DIGIT_BITS));
    let product = builder.compute(Element::I32, Pointwise::multiply(&low, multiplier));
    let mut carry = drop_digit(builder, &product);
    if shift > DIGIT_BITS {
        let [top, middle] = split(builder, &high, DIGIT_BITS);
        let product = multiply_add(builder, &middle, multiplier, &carry);
        (high, carry, shift) = (top, drop_digit(builder, &product), shift - DIGIT_BITS);
    }
    let product = multiply_add(builder, &high, multiplier, &carry);
    builder.write(output, Pointwise::multiply(&product, 1).shift(shift).natural());
}

/// As [`rescale`] for a shift of at most two digits, and exact for every result that fits 32 bits.
fn rescale_widely(builder: &mut Builder, [high, low]: [Map; 2], scale: Scale, output: &Map) {
    let (multiplier, mut shift) = (scale.multiplier as i32, scale.shift);
    let (mut leading, mut rest) =
        (high, builder.compute(Element::I32, Pointwise::multiply(&low, multiplier)));
    if shift > DIGIT_BITS {
        let [top, middle] = split(builder, &leading, DIGIT_BITS);
        let carry = drop_digit(builder, &rest);
        (leading, shift) = (top, shift - DIGIT_BITS);
        rest = multiply_add(builder, &middle, multiplier, &carry);
    }
    let rest = builder.compute(Element::I32, Pointwise::multiply(&rest, 1).shift(shift).natural());
    // The leading digit's product alone may be beyond 32 bits, so it is added in two halves.
    let half = builder.compute(Element::I32, Pointwise::multiply(&leading, 1).shift(1).natural());
    let other = builder.compute(Element::I32, Pointwise::subtract(&leading, &half));
    let factor = multiplier << (DIGIT_BITS - shift);
    let first = multiply_add(builder, &half, factor, &rest);
    let second = builder.compute(Element::I32, Pointwise::multiply(&other, factor));
    builder.write(output, Pointwise::add(&first, &second));
}

/// `[high, low]` such that `value = high * 2^bits + low`, with `low` as near to 0 as can be.
fn split(builder: &mut Builder, value: &Map, bits: u8) -> [Map; 2] {
    let high = builder.compute(Element::I32, Pointwise::multiply(value, 1).shift(bits).natural());
    let low = multiply_add(builder, &high, -(1 << bits), value);
    [high, low]
}

/// `value / 2^15`, rounded down.
fn drop_digit(builder: &mut Builder, value: &Map) -> Map {
    let lowered = builder.compute(Element::I32, Pointwise::subtract(value, 1 << (DIGIT_BITS - 1)));
    builder.compute(Element::I32, Pointwise::multiply(&lowered, 1).shift(DIGIT_BITS).natural())
}

fn multiply_add(builder: &mut Builder, value: &Map, factor: i32, addend: &Map) -> Map {
    let product = builder.compute(Element::I32, Pointwise::multiply(value, factor));
    builder.compute(Element::I32, Pointwise::add(&product, addend))
}
