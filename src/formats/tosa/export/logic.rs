//! Comparisons, selection, bits, casts and indexing.

use super::{Export, lacking};
use crate::formats::error::Result;
use crate::formats::tosa::write::{Field, Id};
use crate::ops::logic::{Bitwise, Comparison};
use crate::ops::{Bits, Compare, Layer, Op};
use crate::tensor::DType::{self, Bool, I8, I16, I32, I64, U8};

pub fn export(out: &mut Export, layer: &Layer, inputs: &[Id]) -> Result<Id> {
    let (dtype, result) = (layer.input().dtype(), layer.output());
    let moves = matches!(layer.op, Op::Compare(_) | Op::Gather(_) | Op::Select(_));
    let mut types = layer.operands.iter().map(|operand| operand.ty.dtype()).chain([result.dtype()]);
    // In the block a `u8` is 128 less, which only its order survives.
    if types.any(|dtype| dtype == I64 || dtype == U8 && !moves) {
        return Err(lacking(layer));
    }
    let ranked = |out: &mut Export| -> Vec<Id> {
        let rank = result.shape.rank();
        let with_rank = |&id| {
            let own = out.shape(id);
            out.reshape(id, &[&vec![1; rank - own.rank()], &own[..]].concat())
        };
        inputs.iter().map(with_rank).collect()
    };
    Ok(match &layer.op {
        &Op::Bits(op) => {
            let (name, attributes) = bits(op, dtype).ok_or_else(|| lacking(layer))?;
            let inputs = ranked(out);
            out.shaped(name, &attributes, &inputs, &result.shape)
        }
        &Op::Compare(Compare(comparison)) => {
            let sides = ranked(out);
            compare(out, comparison, [sides[0], sides[1]], &result.shape)
        }
        Op::Gather(op) => {
            let indexing = op.indexing(layer);
            let batches = layer.operands[1].ty.shape.elements() / indexing.count.max(1);
            if indexing.outer != 1 || dtype == Bool {
                return Err(lacking(layer));
            }
            let slices = [batches, indexing.count, indexing.inner];
            let shapes = [&[batches, indexing.extent, indexing.inner][..], &slices[..2], &slices];
            let inputs: Vec<_> =
                inputs.iter().zip(shapes).map(|(&id, shape)| out.reshape(id, shape)).collect();
            let (name, shape) =
                if op.scatters { ("SCATTER", shapes[0]) } else { ("GATHER", shapes[2]) };
            let value = out.shaped(name, &[], &inputs, shape);
            out.reshape(value, &result.shape)
        }
        Op::Select(_) => {
            let inputs = ranked(out);
            out.apply("SELECT", &[], &inputs, out.dtype(inputs[1]), &result.shape)
        }
        _ => cast(out, inputs[0], result.dtype()),
    })
}

fn cast(out: &mut Export, input: Id, dtype: DType) -> Id {
    if out.dtype(input) == dtype {
        input
    } else {
        out.apply("CAST", &[], &[input], dtype, &out.shape(input))
    }
}

/// TOSA compares only wide values, and has three of the six comparisons.
fn compare(out: &mut Export, comparison: Comparison, sides: [Id; 2], shape: &[usize]) -> Id {
    let [a, b] = sides
        .map(|id| if matches!(out.dtype(id), Bool | I8 | I16) { cast(out, id, I32) } else { id });
    let (name, sides) = match comparison {
        Comparison::Equal | Comparison::NotEqual => ("EQUAL", [a, b]),
        Comparison::Greater => ("GREATER", [a, b]),
        Comparison::GreaterEqual => ("GREATER_EQUAL", [a, b]),
        Comparison::Less => ("GREATER", [b, a]),
        Comparison::LessEqual => ("GREATER_EQUAL", [b, a]),
    };
    let holds = out.apply(name, &[], &sides, Bool, shape);
    if comparison == Comparison::NotEqual { out.like("LOGICAL_NOT", &[], &[holds]) } else { holds }
}

fn bits(op: Bits, dtype: DType) -> Option<(&'static str, Vec<Field>)> {
    let either = |logical, bitwise| if dtype == Bool { logical } else { bitwise };
    let name = match op {
        Bits::Binary(Bitwise::And) => either("LOGICAL_AND", "BITWISE_AND"),
        Bits::Binary(Bitwise::Or) => either("LOGICAL_OR", "BITWISE_OR"),
        Bits::Binary(Bitwise::Xor) => either("LOGICAL_XOR", "BITWISE_XOR"),
        Bits::Binary(Bitwise::Divide) => (dtype == I32).then_some("INTDIV")?,
        Bits::Binary(Bitwise::ShiftLeft) => "LOGICAL_LEFT_SHIFT",
        Bits::Binary(Bitwise::ShiftRightLogical) => "LOGICAL_RIGHT_SHIFT",
        Bits::Binary(shift) => {
            return Some((
                "ARITHMETIC_RIGHT_SHIFT",
                vec![Field::Flag(shift == Bitwise::ShiftRightRounding)],
            ));
        }
        Bits::CountLeadingZeros => "CLZ",
        Bits::Not => either("LOGICAL_NOT", "BITWISE_NOT"),
    };
    Some((name, Vec::new()))
}
