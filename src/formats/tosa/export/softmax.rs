//! The 8-bit softmax, step by step as its kernel computes it. `Qm.n` has `n` fraction bits.

use super::compose::NAN_MODE;
use super::{Export, Rescaling, lacking, signed};
use crate::fixed_point::softmax::exponentials8;
use crate::formats::error::Result;
use crate::formats::tosa::write::{Field, Id};
use crate::ops::{Layer, Softmax};
use crate::tensor::{DType, Element};

const SUM_INTEGER_BITS: i64 = 12;
/// A longer row's sum could leave `i32`.
const MAX_DEPTH: usize = (1 << SUM_INTEGER_BITS) - 1;

pub fn export(out: &mut Export, op: &Softmax, layer: &Layer, input: Id) -> Result<Id> {
    let (ty, result) = (layer.input(), signed(layer.output().dtype()));
    let (count, depth) = (ty.shape.elements(), ty.shape.depth());
    if signed(ty.dtype()) != DType::I8 || depth > MAX_DEPTH {
        return Err(lacking(layer));
    }
    let rows = out.reshape(input, &[count / depth, depth]);
    let rows = out.centred(rows, &Element::plain(DType::I8))?;
    let largest = out.reduce("REDUCE_MAX", rows, 1, NAN_MODE);
    let distances = out.binary("SUB", largest, rows);
    let powers = look_up(out, exponentials8(op.beta.0, ty.element.scale()), distances)?;

    let terms = out.with_number("ARITHMETIC_RIGHT_SHIFT", powers, SUM_INTEGER_BITS);
    let sum = out.reduce("REDUCE_SUM", terms, 1, NAN_MODE);
    let headroom = out.like("CLZ", &[], &[sum]);
    // A product with `2^(headroom - 1)`, since Ethos-U55 has no exact left shift of 32 bits.
    let [top_bit, last] = [1 << 30, 31].map(|n| out.number(n));
    let distance = out.binary("SUB", last, headroom);
    let factor = out.binary("ARITHMETIC_RIGHT_SHIFT", top_bit, distance);
    let half_divisor = out.multiply(sum, factor, 0);
    let reciprocal = reciprocal(out, half_divisor);
    let shares = out.multiply(powers, reciprocal, 31);

    // TOSA shifts by at most 31. Bits far below the rounding can be dropped first.
    let dropped = 4;
    let amount = out.number(dropped);
    let operands = [shares, out.reshape(amount, &[1, 1])];
    let shares = out.like("ARITHMETIC_RIGHT_SHIFT", &[Field::Flag(false)], &operands);
    let most = out.number(SUM_INTEGER_BITS + 31 - 8 * result.bytes() as i64 - dropped);
    let shift = out.binary("SUB", most, headroom);
    let shares = out.binary("ARITHMETIC_RIGHT_SHIFT", shares, shift);
    let stored = out.with_number("ADD", shares, *result.range().start());
    let stored = out.rescale(stored, &Rescaling::recentre([0, 0], result))?;
    Ok(out.reshape(stored, &ty.shape))
}

/// The entries of `table`, none of them negative, a byte at a time: Ethos-U55 cannot GATHER.
fn look_up(out: &mut Export, table: [i32; 256], indices: Id) -> Result<Id> {
    const LEAST: i64 = i8::MIN as i64;
    let indices = out.rescale(indices, &Rescaling::recentre([0, LEAST], DType::I8))?;
    let byte = |out: &mut Export, place: usize| {
        let entries = table.map(|entry| i64::from(entry.to_be_bytes()[place]) + LEAST);
        let entries = out.vector(DType::I8, entries);
        let stored = out.table(indices, entries);
        out.rescale(stored, &Rescaling::recentre([LEAST, 0], DType::I32))
    };
    let (mut value, base) = (byte(out, 0)?, out.number(256));
    for place in 1..4 {
        let (high, low) = (out.multiply(value, base, 0), byte(out, place)?);
        value = out.binary("ADD", high, low);
    }
    Ok(value)
}

/// Three Newton-Raphson steps in Q2.29 from `48/17 - 32/17 * half_divisor`, then Q0.31.
fn reciprocal(out: &mut Export, half_divisor: Id) -> Id {
    let [slope, one, most] = [-1010580540, 1 << 29, i32::MAX.into()].map(|n| out.number(n));
    let start = out.multiply(half_divisor, slope, 31);
    let mut guess = out.with_number("ADD", start, 1515870810);
    for _ in 0..3 {
        let product = out.multiply(half_divisor, guess, 31);
        let error = out.binary("SUB", one, product);
        let step = out.multiply(guess, error, 31);
        let step = out.binary("ADD", step, step);
        let step = out.binary("ADD", step, step);
        guess = out.binary("ADD", guess, step);
    }
    // Doubling that saturates.
    let room = out.binary("SUB", most, guess);
    let gain = out.binary("MINIMUM", guess, room);
    out.binary("ADD", guess, gain)
}
