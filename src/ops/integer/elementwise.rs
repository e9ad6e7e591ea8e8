//! TOSA's CLAMP, MUL and TABLE.

use super::Integer;
use super::output::{NUMBER, check_bounds};
use crate::diagnostics::Place;
use crate::ops::arithmetic::broadcast_shape;
use crate::ops::relation::{Checked, bad_attribute, dtype_among, shape_mismatch};
use crate::ops::{AttributeSpec, Kind, Op, OperandSpec, Signature};
use crate::tensor::DType::{I8, I16, I32};
use crate::tensor::{Element, Operand, TensorType};

pub static CLAMP: Signature = Signature {
    name: "clamp",
    doc: "Limits stored integers to a range, as TOSA's CLAMP.\n\n\
          It is a pass of its own. The `low` and `high` of `rescale` and of the integer \
          convolutions cost nothing.",
    stem: "clamped",
    operands: &[OperandSpec::one("input", "`i8`, `i16` or `i32`.")],
    attributes: &[
        AttributeSpec::required("low", NUMBER, "The least stored result."),
        AttributeSpec::required("high", NUMBER, "The greatest stored result."),
    ],
    build: |attributes| {
        Op::Integer(Integer::Clamp { low: attributes.int("low"), high: attributes.int("high") })
    },
};

pub static MULTIPLY: Signature = Signature {
    name: "integer_multiply",
    doc: "Multiplies stored integers into `i32`, as TOSA's MUL.\n\n\
          A product beyond `i32` saturates.",
    stem: "product",
    operands: &[
        OperandSpec::one("a", "`i8`, `i16` or `i32`."),
        OperandSpec::one("b", "Stored in the same type. Both broadcast as in NumPy."),
    ],
    attributes: &[AttributeSpec::defaulted(
        "shift",
        Kind::Int { min: 0 },
        "0",
        "Divides a product of `i32` values by `2^shift`, halves up. At most 63.",
    )],
    build: |attributes| Op::Integer(Integer::Multiply { shift: attributes.int("shift") }),
};

pub static TABLE: Signature = Signature {
    name: "table",
    doc: "Looks stored integers up in a table, as TOSA's TABLE.\n\n\
          `i8` values give `i8`. `i16` values fall between the entries, and give `i32` with seven \
          fraction bits, or with `out: i16` those rounded away, halves up.",
    stem: "mapped",
    operands: &[
        OperandSpec::one("input", "`i8` or `i16`."),
        OperandSpec::one("table", "From the least input up: `i8[256]` or `i16[513]`."),
    ],
    attributes: &[AttributeSpec::optional(
        "out",
        Kind::Element,
        "Gives the result a scale, or rounds it to `i16`.",
    )],
    build: |attributes| Op::Integer(Integer::Table { out: attributes.out() }),
};

pub(super) fn clamped(input: &TensorType, low: i64, high: i64) -> Checked<TensorType> {
    dtype_among(Place::Operand(0), input.dtype(), &[I8, I16, I32])?;
    check_bounds([low, high], input.dtype().range())?;
    Ok(input.clone())
}

pub(super) fn product(operands: &[Operand], shift: i64) -> Checked<TensorType> {
    let dtype = operands[0].ty.dtype();
    dtype_among(Place::Operand(0), dtype, &[I8, I16, I32])?;
    dtype_among(Place::Operand(1), operands[1].ty.dtype(), &[dtype])?;
    if !(0..=if dtype == I32 { 63 } else { 0 }).contains(&shift) {
        let message = format!("cannot shift a product of `{dtype}` values by {shift}");
        return Err(bad_attribute("shift", message, "shift only `i32` products, by 0 to 63"));
    }
    Ok(TensorType::new(Element::plain(I32), broadcast_shape(operands)?))
}

pub(super) fn looked_up(operands: &[Operand], out: &Option<Element>) -> Checked<TensorType> {
    let (input, table) = (&operands[0].ty, &operands[1]);
    dtype_among(Place::Operand(0), input.dtype(), &[I8, I16])?;
    dtype_among(Place::Operand(1), table.ty.dtype(), &[input.dtype()])?;
    let (entries, dtype) = if input.dtype() == I8 { (256, I8) } else { (513, I32) };
    if table.ty.shape[..] != [entries] {
        return Err(shape_mismatch(
            Place::Operand(1),
            format!("a table of shape {} for `{}` values", table.ty.shape, input.dtype()),
            format!("expected [{entries}]"),
            "give an entry for every `i8` value, or for every 128th `i16` value and one more",
        ));
    }
    let element = out.clone().unwrap_or(Element::plain(dtype));
    dtype_among(
        Place::Attribute("out"),
        element.dtype,
        if dtype == I8 { &[I8] } else { &[I32, I16] },
    )?;
    Ok(TensorType::new(element, input.shape.clone()))
}
