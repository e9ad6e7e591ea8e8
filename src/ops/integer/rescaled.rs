//! Sums, differences and products as PyTorch's exporter spells them in TOSA: each operand is
//! rescaled to 32 bits, and the result back again.

use avior_rt::kernels::integer::Clamp;
use avior_rt::kernels::tosa::{self, Combine, Output};

use super::Integer;
use super::output::{HIGH, LOW, NARROW_OUT, OUTPUT_ZERO_POINT, OutputStage, ROUNDING, factors};
use super::pair::{self, A_ZERO_POINT, B_ZERO_POINT};
use crate::diagnostics::Place;
use crate::ops::arithmetic::broadcast_shape;
use crate::ops::relation::{Checked, dtype_among, shape_mismatch};
use crate::ops::{ArithmeticKind, AttributeSpec, Attributes, Layer, Op, OperandSpec, Signature};
use crate::tensor::{DType, Operand, TensorType};

const OPERANDS: &[OperandSpec] = &[
    OperandSpec::one("a", "`i8` or `i16`."),
    OperandSpec::one("b", "Stored in the same type. Both broadcast as in NumPy."),
    OperandSpec::one(
        "multiplier",
        "A constant `i32[3]`, not negative: for `a`, `b` and the result.",
    ),
    OperandSpec::one("shift", "A constant `i8[3]` from 2 to 62, one for each multiplier."),
];
const ATTRIBUTES: &[AttributeSpec] =
    &[A_ZERO_POINT, B_ZERO_POINT, OUTPUT_ZERO_POINT, ROUNDING, LOW, HIGH, NARROW_OUT];

pub static ADD: Signature = Signature {
    name: "rescaled_add",
    doc: "Rescales two tensors of stored integers to `i32`, adds them and rescales the sum.\n\n\
          That is TOSA's RESCALE, RESCALE, ADD and RESCALE, each with its own rounding. For `i8` the \
          NPU takes one operation, whose scales are tested on every pair of values.",
    stem: "sum",
    operands: OPERANDS,
    attributes: ATTRIBUTES,
    build: |attributes| Rescaled::build(ArithmeticKind::Add, attributes),
};

pub static SUBTRACT: Signature = Signature {
    name: "rescaled_subtract",
    doc: "As `rescaled_add`, for `a - b`.",
    stem: "difference",
    operands: OPERANDS,
    attributes: ATTRIBUTES,
    build: |attributes| Rescaled::build(ArithmeticKind::Subtract, attributes),
};

pub static MULTIPLY: Signature = Signature {
    name: "rescaled_multiply",
    doc: "As `rescaled_add`, for `a * b`.\n\n\
          It is one operation of the NPU if the factors of `a` and `b` are 1.",
    stem: "product",
    operands: OPERANDS,
    attributes: ATTRIBUTES,
    build: |attributes| Rescaled::build(ArithmeticKind::Multiply, attributes),
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rescaled {
    pub kind: ArithmeticKind,
    pub zero_points: [i64; 2],
    /// Its rounding holds for the operands too.
    pub output: OutputStage,
}

impl Rescaled {
    /// The position of the multiplier among the operands.
    pub const FACTORS: usize = 2;

    fn build(kind: ArithmeticKind, attributes: &Attributes) -> Op {
        let (zero_points, output) = (pair::zero_points(attributes), OutputStage::build(attributes));
        Op::Integer(Integer::Rescaled(Self { kind, zero_points, output }))
    }

    /// The CPU kernel of `layer`, which defines its result.
    pub fn kernel(&self, layer: &Layer) -> tosa::Rescaled {
        let [min, max] = self.output.bounds(layer.output().dtype().range());
        let (rounds_twice, zero_point) = (self.output.rounds_twice, self.output.zero_point as i32);
        let (combine, untrained) = match self.kind {
            ArithmeticKind::Add => (Combine::Add, [11, 11, 50]),
            ArithmeticKind::Subtract => (Combine::Subtract, [11, 11, 50]),
            ArithmeticKind::Multiply => (Combine::Multiply, [30, 30, 38]),
        };
        // A sketch gets factors that lower as those of a trained model do.
        let untrained = untrained.map(|shift| tosa::Factor { multiplier: 1 << 30, shift });
        tosa::Rescaled {
            combine,
            zero_points: self.zero_points.map(|zero_point| zero_point as i32),
            factors: factors(&layer.operands[Self::FACTORS..]).try_into().unwrap_or(untrained),
            output: Output { rounds_twice, zero_point, clamp: Clamp { min, max } },
        }
    }

    pub(super) fn signature(&self) -> &'static Signature {
        match self.kind {
            ArithmeticKind::Add => &ADD,
            ArithmeticKind::Subtract => &SUBTRACT,
            ArithmeticKind::Multiply => &MULTIPLY,
        }
    }

    pub(super) fn attributes(&self) -> Attributes {
        pair::with_zero_points(self.output.attributes(), self.zero_points)
    }

    pub(super) fn infer(&self, operands: &[Operand]) -> Checked<TensorType> {
        pair::check(operands, self.zero_points)?;
        let (place, multiplier) = (Place::Operand(Self::FACTORS), &operands[Self::FACTORS].ty);
        dtype_among(place, multiplier.dtype(), &[DType::I32])?;
        if multiplier.shape[..] != [3] {
            let message = format!("multipliers of shape {}", multiplier.shape);
            let help = "give one for `a`, one for `b` and one for the result";
            return Err(shape_mismatch(place, message, "expected [3]".to_owned(), help));
        }
        let element = self.output.element(operands, Self::FACTORS, 3, DType::I32)?;
        Ok(TensorType::new(element, broadcast_shape(operands)?))
    }
}
