//! Operators that compute each element by itself.

use super::Source;
use crate::formats::error::{Error, Result};
use crate::formats::tosa::schema::{DOUBLE_ROUND, INEXACT_ROUND, SINGLE_ROUND, clamp, rescale};
use crate::graph::TensorId;
use crate::ops::integer::{OutputStage, Rescale};
use crate::ops::{Activation, Arithmetic, ArithmeticKind, Binary, BinaryKind, Integer, Op};
use crate::tensor::DType::{self, I8, I16, I32};

pub fn rescale(source: &mut Source) -> Result<TensorId> {
    const MULTIPLIER: usize = 1;
    const SHIFT: usize = 2;
    const INPUT_ZERO_POINT: usize = 3;
    const OUTPUT_ZERO_POINT: usize = 4;
    let input = source.input(0)?;
    let multiplier_type = if source.flag(rescale::SCALE32)? { I32 } else { I16 };
    let inputs = [input, source.input_of(MULTIPLIER, &[multiplier_type])?, source.input(SHIFT)?];
    let found = source.ty(inputs[MULTIPLIER]).shape.elements();
    let expected =
        if source.flag(rescale::PER_CHANNEL)? { source.ty(input).shape.depth() } else { 1 };
    if found != expected {
        return Err(Error::new(format!("its count of multipliers is {found}, not {expected}")));
    }
    let rounds_twice = match source.int(rescale::ROUNDING)? {
        // The specification lets an inexact rounding be a single one.
        SINGLE_ROUND | INEXACT_ROUND => false,
        DOUBLE_ROUND => true,
        other => return Err(Error::new(format!("there is no rounding mode {other}"))),
    };
    let input_unsigned = source.flag(rescale::INPUT_UNSIGNED)?;
    let output_unsigned = source.flag(rescale::OUTPUT_UNSIGNED)?;
    let input_zero_point = zero_point(source, INPUT_ZERO_POINT, input_unsigned)?;
    let zero_point = zero_point(source, OUTPUT_ZERO_POINT, output_unsigned)?;
    let out = Some(source.result()?.element);
    let output = OutputStage { zero_point, rounds_twice, out, ..Default::default() };
    let op = Rescale { input_zero_point, input_unsigned, output_unsigned, output };
    source.apply(Op::Integer(Integer::Rescale(op)), &inputs)
}

fn zero_point(source: &mut Source, index: usize, is_unsigned: bool) -> Result<i64> {
    let (id, value) = (source.input(index)?, source.number(index)?);
    let bits = 8 * source.ty(id).dtype().bytes().min(4);
    Ok(if is_unsigned { value.rem_euclid(1 << bits) } else { value })
}

/// Those of the CLAMP at hand.
fn bounds(source: &Source) -> Result<[i64; 2]> {
    let (dtype, attributes) = (source.result()?.dtype(), source.attributes()?);
    let [low, high] = [clamp::MIN, clamp::MAX].map(|slot| {
        let bound = dtype.integers(attributes.bytes(slot, 1)?).next();
        bound.ok_or_else(|| Error::damaged("a bound is missing"))
    });
    Ok([low?, high?])
}

pub fn clamp(source: &mut Source) -> Result<TensorId> {
    let (input, [low, high]) = (source.input_of(0, &[I8, I16, I32])?, bounds(source)?);
    source.apply(Op::Integer(Integer::Clamp { low, high }), &[input])
}

pub fn table(source: &mut Source) -> Result<TensorId> {
    let inputs = [source.input(0)?, source.input(1)?];
    source.apply(Op::Integer(Integer::Table { out: None }), &inputs)
}

/// `input` less the first zero point and plus the second, saturated to `dtype`.
pub fn recentred(
    source: &mut Source,
    input: TensorId,
    zero_points: [i64; 2],
    dtype: DType,
) -> Result<TensorId> {
    source.apply(Op::Integer(Integer::Rescale(Rescale::recentring(zero_points, dtype))), &[input])
}

/// The first two operands. TOSA broadcasts only between equal ranks.
pub fn pair(source: &mut Source, types: &[DType]) -> Result<[TensorId; 2]> {
    let pair = [source.input_of(0, types)?, source.input(1)?];
    match pair.map(|id| source.ty(id).shape.rank()) {
        [a, b] if a != b => Err(Error::new(format!("its operands have the ranks {a} and {b}"))),
        _ => Ok(pair),
    }
}

fn plain(kind: ArithmeticKind) -> Op {
    Op::Arithmetic(Arithmetic { kind, activation: Activation::None, out: None })
}

pub fn arithmetic(source: &mut Source, kind: ArithmeticKind) -> Result<TensorId> {
    let inputs = pair(source, &[I32])?;
    source.apply(plain(kind), &inputs)
}

pub fn multiply(source: &mut Source) -> Result<TensorId> {
    const SHIFT: usize = 2;
    let (inputs, shift) = (pair(source, &[I8, I16, I32])?, source.number(SHIFT)?);
    source.apply(Op::Integer(Integer::Multiply { shift }), &inputs)
}

pub fn extreme(source: &mut Source, kind: BinaryKind) -> Result<TensorId> {
    let inputs = pair(source, &[I32])?;
    source.apply(Op::Binary(Binary { kind, out: None }), &inputs)
}

fn negated(source: &mut Source, input: TensorId) -> Result<TensorId> {
    let zero = source.filled(I32, &[], 0)?;
    source.apply(plain(ArithmeticKind::Subtract), &[zero, input])
}

pub fn abs(source: &mut Source) -> Result<TensorId> {
    let input = source.input_of(0, &[I32])?;
    let inputs = [input, negated(source, input)?];
    source.apply(Op::Binary(Binary { kind: BinaryKind::Maximum, out: None }), &inputs)
}

pub fn negate(source: &mut Source) -> Result<TensorId> {
    const INPUT_ZERO_POINT: usize = 1;
    const OUTPUT_ZERO_POINT: usize = 2;
    let input = source.input_of(0, &[I8, I16, I32])?;
    let (from, to) = (source.number(INPUT_ZERO_POINT)?, source.number(OUTPUT_ZERO_POINT)?);
    let dtype = source.ty(input).dtype();
    if (from, to, dtype) == (0, 0, I32) {
        return negated(source, input);
    }
    let wide = recentred(source, input, [from, 0], I32)?;
    let wide = negated(source, wide)?;
    recentred(source, wide, [0, to], dtype)
}
