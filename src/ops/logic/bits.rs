//! Bitwise logic, shifts and whole division.

use super::Bitwise;
use crate::diagnostics::Place;
use crate::ops::arithmetic::broadcast_shape;
use crate::ops::relation::dtype_among;
use crate::ops::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Op, OperandSpec, Operator, Signature,
};
use crate::tensor::DType::{self, Bool, I8, I16, I32, U8};
use crate::tensor::{Element, Operand, TensorType};

const LOGIC: OperandSpec = OperandSpec::one("a", "`bool`, `i8`, `u8`, `i16` or `i32`.");
const NUMBERS: OperandSpec = OperandSpec::one("a", "`i8`, `u8`, `i16` or `i32`.");
const SECOND: OperandSpec =
    OperandSpec::one("b", "Stored in the same type. Both broadcast as in NumPy.");
const SHIFTS: OperandSpec = OperandSpec::one(
    "shift",
    "Stored in the same type, from 0 to its width less one. Both broadcast.",
);
const MODES: [(&str, Bitwise); 3] = [
    ("floor", Bitwise::ShiftRight),
    ("round", Bitwise::ShiftRightRounding),
    ("logical", Bitwise::ShiftRightLogical),
];

macro_rules! signatures {
    ($($constant:ident $name:literal $operands:expr => $op:expr, $doc:literal;)*) => {$(
        pub static $constant: Signature = Signature {
            name: $name,
            doc: $doc,
            stem: "bits",
            operands: &$operands,
            attributes: &[],
            build: |_| Op::Bits($op),
        };
    )*};
}

signatures! {
    AND "bitwise_and" [LOGIC, SECOND] => Bits::Binary(Bitwise::And), "The bits that are set in both.";
    OR "bitwise_or" [LOGIC, SECOND] => Bits::Binary(Bitwise::Or), "The bits that are set in either.";
    XOR "bitwise_xor" [LOGIC, SECOND] => Bits::Binary(Bitwise::Xor), "The bits that differ.";
    NOT "bitwise_not" [LOGIC] => Bits::Not, "Flips every bit, or negates a `bool`.";
    SHIFT_LEFT "shift_left" [NUMBERS, SHIFTS] => Bits::Binary(Bitwise::ShiftLeft),
        "Shifts stored integers to the left, and drops the bits that leave them.";
    DIVIDE "integer_divide" [NUMBERS, SECOND] => Bits::Binary(Bitwise::Divide),
        "Divides stored integers, rounding towards zero. A division by zero gives zero.";
    COUNT_LEADING_ZEROS "count_leading_zeros" [OperandSpec::one("a", "`i32`.")] => Bits::CountLeadingZeros,
        "The number of zero bits above the highest that is set.";
}

pub static SHIFT_RIGHT: Signature = Signature {
    name: "shift_right",
    doc: "Shifts stored integers to the right.",
    stem: "bits",
    operands: &[NUMBERS, SHIFTS],
    attributes: &[AttributeSpec::defaulted(
        "mode",
        Kind::Word(&[MODES[0].0, MODES[1].0, MODES[2].0]),
        "floor",
        "`floor` rounds down, `round` rounds halves up, and `logical` shifts zeros in.",
    )],
    build: |attributes| {
        let mode = MODES.iter().find(|mode| mode.0 == attributes.word("mode"));
        Op::Bits(Bits::Binary(mode.map_or(Bitwise::ShiftRight, |mode| mode.1)))
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bits {
    Binary(Bitwise),
    CountLeadingZeros,
    Not,
}

impl Operator for Bits {
    fn signature(&self) -> &'static Signature {
        match self {
            Self::Binary(Bitwise::And) => &AND,
            Self::Binary(Bitwise::Or) => &OR,
            Self::Binary(Bitwise::Xor) => &XOR,
            Self::Binary(Bitwise::Divide) => &DIVIDE,
            Self::Binary(Bitwise::ShiftLeft) => &SHIFT_LEFT,
            Self::Binary(_) => &SHIFT_RIGHT,
            Self::CountLeadingZeros => &COUNT_LEADING_ZEROS,
            Self::Not => &NOT,
        }
    }

    fn attributes(&self) -> Attributes {
        let mode = MODES.iter().find(|mode| Self::Binary(mode.1) == *self);
        Attributes::default().with_some("mode", mode.map(|mode| Attribute::Word(mode.0)))
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let types: &[DType] = match self {
            Self::Binary(Bitwise::And | Bitwise::Or | Bitwise::Xor) | Self::Not => {
                &[Bool, I8, U8, I16, I32]
            }
            Self::Binary(_) => &[I8, U8, I16, I32],
            Self::CountLeadingZeros => &[I32],
        };
        let (input, mut shape) = (operands[0].ty.dtype(), operands[0].ty.shape.clone());
        dtype_among(Place::Operand(0), input, types)?;
        if let Some(second) = operands.get(1) {
            dtype_among(Place::Operand(1), second.ty.dtype(), &[input])?;
            shape = broadcast_shape(operands)?;
        }
        Ok(vec![TensorType::new(Element::plain(input), shape)])
    }
}
