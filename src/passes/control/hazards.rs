//! Whether a layer may run on values that its condition was there to keep from it.
//!
//! A result that TOSA calls unpredictable is not harmless just because nothing selects it: a CPU
//! kernel may trap or refuse, and what the NPU does is not known.

use super::ranges::{Range, centred, exact, fits, reach, rescaled, signed, whole};
use crate::ops::integer::{Rescale, factors};
use crate::ops::logic::Bitwise;
use crate::ops::{BinaryKind, Bits, Integer, Layer, Op, PoolKind, ReduceKind};
use crate::tensor::DType;

/// The narrowest accumulator that an NPU has for TOSA's 48-bit sums.
const WIDE_SUM_BITS: u32 = 40;

pub enum Hazard {
    /// Some values are undefined, but none while each element of `operand` is `harmless`.
    Sometimes { operand: usize, harmless: i64 },
    /// `operand` is a constant that no valid inference gives the layer, and `harmless` can stand in.
    Always { operand: usize, harmless: i64 },
    /// No operands are known to be harmless.
    Unknown,
    /// The layer may change a state.
    Effect,
}

/// `None` if `layer` is defined for all `operands` in these ranges.
pub fn hazard(layer: &Layer, operands: &[Range]) -> Option<Hazard> {
    let dtype = layer.results.first().map(|ty| ty.dtype());
    match &layer.op {
        Op::EthosU(_) | Op::Foreign(_) | Op::Lstm(_) | Op::Variable(_) => Some(Hazard::Effect),
        // These move, pick or compare values. A cast keeps the low bits.
        Op::ArgExtreme(_)
        | Op::Bricks(_)
        | Op::Cast(_)
        | Op::Compare(_)
        | Op::Concat(_)
        | Op::Lookup(_)
        | Op::Pad(_)
        | Op::Rearrange(_)
        | Op::Reinterpret(_)
        | Op::Reshape(_)
        | Op::Resize(_)
        | Op::Select(_) => None,
        // Narrow results saturate, and floats have infinities.
        Op::Arithmetic(_) if !matches!(dtype, Some(DType::I32 | DType::I64)) => None,
        Op::Arithmetic(_) => overflow(layer, operands, 1, 0),
        Op::Binary(op) => match op.kind {
            BinaryKind::Maximum | BinaryKind::Minimum => None,
            BinaryKind::Prelu | BinaryKind::SquaredDifference => Some(Hazard::Unknown),
        },
        Op::Bits(op) => bits(*op, layer, operands),
        // Of two updates with one index, Avior's `scatter` keeps the later.
        Op::Gather(op) => outside(layer, operands, op.indexing(layer).extent),
        Op::Integer(op) => integer(op, layer, operands),
        Op::Pool(op) => match op.kind {
            PoolKind::Max => None,
            PoolKind::Average => window(op.size, operands[0], 0),
        },
        Op::Reduce(op) => match op.kind {
            ReduceKind::All | ReduceKind::Any | ReduceKind::Max | ReduceKind::Min => None,
            ReduceKind::Product | ReduceKind::Sum if dtype.is_some_and(DType::is_float) => None,
            ReduceKind::Product => Some(Hazard::Sometimes { operand: 0, harmless: 0 }),
            ReduceKind::Sum => overflow(layer, operands, 0, 0),
        },
        // No TOSA operator becomes one of these, and a branch or a loop is judged by its layers.
        Op::Aggregate(_)
        | Op::Control(_)
        | Op::Convolution(_)
        | Op::Correlation(_)
        | Op::Dense(_)
        | Op::Dequantize(_)
        | Op::Matmul(_)
        | Op::Quantize(_)
        | Op::Softmax(_)
        | Op::TransposeConv(_)
        | Op::Unary(_) => Some(Hazard::Unknown),
    }
}

fn bits(op: Bits, layer: &Layer, operands: &[Range]) -> Option<Hazard> {
    match op {
        Bits::Binary(Bitwise::And | Bitwise::Or | Bitwise::Xor)
        | Bits::CountLeadingZeros
        | Bits::Not => None,
        Bits::Binary(
            Bitwise::ShiftLeft
            | Bitwise::ShiftRight
            | Bitwise::ShiftRightLogical
            | Bitwise::ShiftRightRounding,
        ) => outside(layer, operands, 8 * layer.input().dtype().bytes()),
        Bits::Binary(Bitwise::Divide) => division(layer, operands),
    }
}

fn integer(op: &Integer, layer: &Layer, operands: &[Range]) -> Option<Hazard> {
    match op {
        // Avior interpolates across any leap of a table.
        Integer::Clamp { .. } | Integer::Table { .. } => None,
        Integer::Average(op) => window(op.size, operands[0], op.zero_points[0]),
        Integer::Convolution(op) => overflow(layer, operands, 0, op.input_zero_point),
        Integer::Matmul(op) => overflow(layer, operands, 0, op.zero_points[0]),
        Integer::Multiply { .. } => overflow(layer, operands, 1, 0),
        Integer::Rescale(op) => rescale(op, layer, operands[0]),
        Integer::Resize(op) if op.is_bilinear => overflow(layer, operands, 0, 0),
        Integer::Resize(_) => None,
        Integer::TransposeConv(op) => overflow(layer, operands, 0, op.input_zero_point),
        // Only later passes make these.
        Integer::Rescaled(_) | Integer::Sum(_) => Some(Hazard::Unknown),
    }
}

/// For a sum or a product, which cannot overflow while `operand` is `harmless`.
fn overflow(layer: &Layer, operands: &[Range], operand: usize, harmless: i64) -> Option<Hazard> {
    let Some(range) = exact(layer, operands) else { return Some(Hazard::Unknown) };
    let room = match layer.output().dtype() {
        DType::I64 => signed(WIDE_SUM_BITS),
        dtype => whole(dtype),
    };
    (!fits(range, room)).then_some(Hazard::Sometimes { operand, harmless })
}

/// An average sums its window in 32 bits.
fn window([height, width]: [usize; 2], input: Range, zero_point: i64) -> Option<Hazard> {
    let most = height as i128 * width as i128 * reach(input, zero_point);
    (most > i32::MAX.into()).then_some(Hazard::Sometimes { operand: 0, harmless: zero_point })
}

/// For a second operand that must be from 0 to less than `end`.
fn outside(layer: &Layer, operands: &[Range], end: usize) -> Option<Hazard> {
    let (operand, harmless) = (1, 0);
    (!fits(operands[operand], [0, end as i128 - 1])).then(|| {
        match layer.operands[operand].contents.data() {
            Some(_) => Hazard::Always { operand, harmless },
            None => Hazard::Sometimes { operand, harmless },
        }
    })
}

/// No divisor may be 0, and the least value has no negative.
fn division(layer: &Layer, operands: &[Range]) -> Option<Hazard> {
    let (dtype, known) = (layer.input().dtype(), layer.operands[1].contents.data());
    let may_be = |divisor: i64| match known {
        Some(data) => dtype.integers(data).any(|each| each == divisor),
        None => fits([divisor.into(); 2], operands[1]),
    };
    let (operand, harmless) = (1, 1);
    if known.is_some() && may_be(0) {
        return Some(Hazard::Always { operand, harmless });
    }
    let may_overflow = operands[0][0] == whole(dtype)[0] && may_be(-1);
    (may_be(0) || may_overflow).then_some(Hazard::Sometimes { operand, harmless })
}

/// The result must fit 32 bits before it saturates, and a 32-bit multiplier takes only values of
/// as many bits as its shift.
fn rescale(op: &Rescale, layer: &Layer, input: Range) -> Option<Hazard> {
    let (values, scales) = (centred(op, layer, input), &layer.operands[1..]);
    let is_long = scales.first().is_some_and(|multiplier| multiplier.ty.dtype() == DType::I32);
    let exceeds_shift =
        is_long && factors(scales).iter().any(|by| !fits(values, signed(by.shift.into())));
    if !exceeds_shift && rescaled(op, layer, input).is_none_or(|range| fits(range, signed(32))) {
        return None;
    }
    Some(match layer.input().dtype() {
        // The NPU cannot select among 48-bit sums.
        DType::I64 => Hazard::Unknown,
        _ => Hazard::Sometimes { operand: 0, harmless: op.input_zero_point },
    })
}
