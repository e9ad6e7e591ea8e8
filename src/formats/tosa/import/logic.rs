//! Comparisons, selection, bits, casts and indexing.

use super::Source;
use super::elementwise::{pair, recentred};
use crate::formats::error::{Error, Result};
use crate::formats::tosa::schema::{cast, right_shift};
use crate::graph::TensorId;
use crate::ops::logic::{Bitwise, Comparison};
use crate::ops::{Bits, Cast, Compare, Gather, Op, Select};
use crate::tensor::DType::{self, Bool, F32, I8, I16, I32};

pub const INTEGERS: &[DType] = &[I8, I16, I32];

pub fn compare(source: &mut Source, comparison: Comparison) -> Result<TensorId> {
    let inputs = pair(source, &[I32, F32])?;
    source.apply(Op::Compare(Compare(comparison)), &inputs)
}

pub fn select(source: &mut Source) -> Result<TensorId> {
    let inputs = source.inputs()?;
    source.apply(Op::Select(Select), &inputs)
}

pub fn binary(source: &mut Source, function: Bitwise, types: &[DType]) -> Result<TensorId> {
    let inputs = pair(source, types)?;
    source.apply(Op::Bits(Bits::Binary(function)), &inputs)
}

pub fn arithmetic_shift(source: &mut Source) -> Result<TensorId> {
    let rounds = source.flag(right_shift::ROUND)?;
    binary(source, if rounds { Bitwise::ShiftRightRounding } else { Bitwise::ShiftRight }, INTEGERS)
}

pub fn unary(source: &mut Source, op: Bits, types: &[DType]) -> Result<TensorId> {
    let input = source.input_of(0, types)?;
    source.apply(Op::Bits(op), &[input])
}

/// A widening is a `rescale`, which passes fuse with what follows.
pub fn cast(source: &mut Source) -> Result<TensorId> {
    let (input, out) = (source.input(0)?, source.result()?.element);
    let (from, to) = (source.ty(input).dtype(), out.dtype);
    let is_known = |dtype| dtype == Bool || INTEGERS.contains(&dtype);
    if !is_known(from) || !is_known(to) || source.flag(cast::INPUT_UNSIGNED)? {
        return Err(Error::new(format!("Avior has no cast from `{from}` to `{to}`"))
            .help("it casts between `bool` and signed integers; quantize the model"));
    }
    match (from, to) {
        (I8, I16 | I32) | (I16, I32) => recentred(source, input, [0, 0], to),
        _ => source.apply(Op::Cast(Cast { out }), &[input]),
    }
}

/// TOSA indexes the second axis of `[batches, positions, channels]`.
pub fn index(source: &mut Source, scatters: bool) -> Result<TensorId> {
    let inputs = source.inputs()?;
    source.apply(Op::Gather(Gather { axis: 1, batch_dims: 1, scatters }), &inputs)
}
