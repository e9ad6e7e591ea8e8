//! Operators that compute each element by itself.

use super::Source;
use crate::formats::error::{Error, Result};
use crate::formats::tosa::schema::{DOUBLE_ROUND, INEXACT_ROUND, SINGLE_ROUND};
use crate::graph::TensorId;
use crate::ops::integer::{OutputStage, Rescale};
use crate::ops::{Activation, Arithmetic, ArithmeticKind, Binary, BinaryKind, Integer, Op};
use crate::tensor::DType::{self, I8, I16, I32};
use crate::tensor::Element;

pub fn rescale(source: &mut Source) -> Result<TensorId> {
    let input = source.input(0)?;
    let (op, [multiplier, shift]) = read_rescale(source, source.ty(input).shape.depth())?;
    source.apply(Op::Integer(Integer::Rescale(op)), &[input, multiplier, shift])
}

/// Whether the RESCALE at hand reads and writes unsigned values.
pub fn signs(source: &Source) -> Result<[bool; 2]> {
    Ok([source.flag(3)?, source.flag(4)?])
}

/// The RESCALE at hand with any CLAMP that follows it, and its multiplier and shift.
pub fn read_rescale(source: &mut Source, channels: usize) -> Result<(Rescale, [TensorId; 2])> {
    let multiplier = source.input_of(1, &[if source.flag(0)? { I32 } else { I16 }])?;
    let factors = [multiplier, source.input(2)?];
    let (found, expected) =
        (source.ty(multiplier).shape.elements(), if source.flag(2)? { channels } else { 1 });
    if found != expected {
        return Err(Error::new(format!("its count of multipliers is {found}, not {expected}")));
    }
    let rounds_twice = match source.int(1)? {
        // The specification lets an inexact rounding be a single one.
        SINGLE_ROUND | INEXACT_ROUND => false,
        DOUBLE_ROUND => true,
        other => return Err(Error::new(format!("there is no rounding mode {other}"))),
    };
    let [input_unsigned, output_unsigned] = signs(source)?;
    let input_zero_point = zero_point(source, 3, input_unsigned)?;
    let zero_point = zero_point(source, 4, output_unsigned)?;
    let out = source.result()?.element;
    let (least, greatest) = out.dtype.range().into_inner();
    let mut output = OutputStage { zero_point, rounds_twice, out: Some(out), ..Default::default() };
    if !output_unsigned && source.absorb("CLAMP", |_| Ok(true))? {
        let [low, high] = bounds(source)?;
        (output.low, output.high) =
            ((low != least).then_some(low), (high != greatest).then_some(high));
    }
    Ok((Rescale { input_zero_point, input_unsigned, output_unsigned, output }, factors))
}

fn zero_point(source: &mut Source, index: usize, is_unsigned: bool) -> Result<i64> {
    let (id, value) = (source.input(index)?, source.number(index)?);
    let bits = 8 * source.ty(id).dtype().bytes().min(4);
    Ok(if is_unsigned { value.rem_euclid(1 << bits) } else { value })
}

/// Those of the CLAMP at hand.
fn bounds(source: &Source) -> Result<[i64; 2]> {
    let (dtype, attributes) = (source.result()?.dtype(), source.attributes()?);
    let [low, high] = [0, 1].map(|slot| {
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
    [input_zero_point, zero_point]: [i64; 2],
    dtype: DType,
) -> Result<TensorId> {
    let output = OutputStage { zero_point, out: Some(Element::plain(dtype)), ..Default::default() };
    let op = Rescale { input_zero_point, output, ..Default::default() };
    source.apply(Op::Integer(Integer::Rescale(op)), &[input])
}

pub fn cast(source: &mut Source) -> Result<TensorId> {
    let input = source.input(0)?;
    let (from, to) = (source.ty(input).dtype(), source.result()?.dtype());
    if !matches!((from, to), (I8, I16 | I32) | (I16, I32)) || source.flag(0)? {
        return Err(Error::new(format!("Avior has no cast from `{from}` to `{to}`"))
            .help("it only widens signed integers; narrow them with RESCALE"));
    }
    recentred(source, input, [0, 0], to)
}

/// The first two operands. TOSA broadcasts only between equal ranks.
fn pair(source: &mut Source, types: &[DType]) -> Result<[TensorId; 2]> {
    let pair = [source.input_of(0, types)?, source.input(1)?];
    match pair.map(|id| source.ty(id).shape.rank()) {
        [a, b] if a != b => Err(Error::new(format!("its operands have the ranks {a} and {b}"))),
        _ => Ok(pair),
    }
}

pub fn plain(kind: ArithmeticKind) -> Op {
    Op::Arithmetic(Arithmetic { kind, activation: Activation::None, out: None })
}

pub fn arithmetic(source: &mut Source, kind: ArithmeticKind) -> Result<TensorId> {
    let inputs = pair(source, &[I32])?;
    source.apply(plain(kind), &inputs)
}

pub fn multiply(source: &mut Source) -> Result<TensorId> {
    let (inputs, shift) = (pair(source, &[I8, I16, I32])?, source.number(2)?);
    source.apply(Op::Integer(Integer::Multiply { shift }), &inputs)
}

pub fn select(source: &mut Source, kind: BinaryKind) -> Result<TensorId> {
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
    let input = source.input_of(0, &[I8, I16, I32])?;
    let (from, to, dtype) = (source.number(1)?, source.number(2)?, source.ty(input).dtype());
    if (from, to, dtype) == (0, 0, I32) {
        return negated(source, input);
    }
    let wide = recentred(source, input, [from, 0], I32)?;
    let wide = negated(source, wide)?;
    recentred(source, wide, [0, to], dtype)
}
