//! Operators that compute each element by itself.

use super::{Export, Rescaling, in_block, lacking, require_integers, signed, zero_point};
use crate::fixed_point::Multiplier;
use crate::fixed_point::scaling::{self, SumScaling};
use crate::fixed_point::unary::table8;
use crate::formats::error::Result;
use crate::formats::tosa::write::Id;
use crate::ops::{Arithmetic, ArithmeticKind, Binary, BinaryKind, Layer, Unary};
use crate::tensor::{DType, Element};

fn elements(layer: &Layer) -> [&Element; 3] {
    [&layer.input().element, &layer.operands[1].ty.element, &layer.output().element]
}

pub fn export(out: &mut Export, op: &Arithmetic, layer: &Layer, inputs: &[Id]) -> Result<Id> {
    require_integers(layer)?;
    let [left, right, result] = elements(layer);
    if op.is_wide(layer) || left.is_per_axis() || right.is_per_axis() {
        return Err(lacking(layer));
    }
    let name = if op.kind == ArithmeticKind::Add { "ADD" } else { "SUB" };
    let (a, b) = (out.centred(inputs[0], left)?, out.centred(inputs[1], right)?);
    let value = match (op.kind, result.dtype) {
        (ArithmeticKind::Multiply, DType::I32) => out.multiply(a, b, 0),
        (_, DType::I32) => out.binary(name, a, b),
        (ArithmeticKind::Multiply, _) => {
            let product = out.multiply(a, b, 0);
            let multiplier = scaling::product(left, right, result);
            out.rescale(product, &Rescaling::quantized(&[multiplier], result))?
        }
        _ => {
            let scaling = SumScaling::new(left, right, result);
            let a = aligned(out, a, scaling.headroom, scaling.left)?;
            let b = aligned(out, b, scaling.headroom, scaling.right)?;
            let sum = out.binary(name, a, b);
            out.rescale(sum, &Rescaling::quantized(&[scaling.output], result))?
        }
    };
    Ok(out.activate(value, op.activation, result))
}

/// A centred operand at the scale that it shares with the other.
fn aligned(out: &mut Export, value: Id, headroom: u32, multiplier: Multiplier) -> Result<Id> {
    let gain = out.number(1 << headroom);
    let raised = out.multiply(value, gain, 0);
    out.rescale(raised, &Rescaling::quantized(&[multiplier], &Element::plain(DType::I32)))
}

/// TOSA compares only `i32` values.
pub fn binary(out: &mut Export, op: &Binary, layer: &Layer, inputs: &[Id]) -> Result<Id> {
    require_integers(layer)?;
    let name = match op.kind {
        BinaryKind::Maximum => "MAXIMUM",
        BinaryKind::Minimum => "MINIMUM",
        _ => return Err(lacking(layer)),
    };
    let stored = Element::plain(out.dtype(inputs[0]));
    let (a, b) = (out.centred(inputs[0], &stored)?, out.centred(inputs[1], &stored)?);
    let chosen = out.binary(name, a, b);
    match stored.dtype {
        DType::I32 => Ok(chosen),
        dtype => out.rescale(chosen, &Rescaling::recentre([0, 0], dtype)),
    }
}

pub fn requantize(out: &mut Export, layer: &Layer, input: Id) -> Result<Id> {
    require_integers(layer)?;
    let (from, to) = (&layer.input().element, &layer.output().element);
    let rescaling = Rescaling::quantized(&[scaling::requantize(from, to)], to);
    out.rescale(input, &Rescaling { zero_points: [zero_point(from), zero_point(to)], ..rescaling })
}

pub fn unary(out: &mut Export, op: &Unary, layer: &Layer, input: Id) -> Result<Id> {
    let (from, to) = (&layer.input().element, &layer.output().element);
    if signed(from.dtype) != DType::I8 {
        return Err(lacking(layer));
    }
    let entries = table8(op.kind, from, to).map(|entry| in_block(entry.into(), to.dtype));
    let table = out.vector(DType::I8, entries);
    Ok(out.table(input, table))
}
