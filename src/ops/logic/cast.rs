//! Conversion between `bool` and the integer types.

use crate::diagnostics::Place;
use crate::ops::relation::dtype_among;
use crate::ops::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Op, OperandSpec, Operator, Signature,
};
use crate::tensor::DType::{self, Bool, I8, I16, I32, I64, U8};
use crate::tensor::{Element, Operand, TensorType};

const TYPES: &[DType] = &[Bool, I8, U8, I16, I32, I64];

pub static CAST: Signature = Signature {
    name: "cast",
    doc: "Converts stored integers as C does.\n\n\
          A narrower type keeps the low bits, and `bool` says whether the value is not zero. Scales \
          play no part; to saturate, use `rescale`.",
    stem: "converted",
    operands: &[OperandSpec::one("input", "`bool`, `i8`, `u8`, `i16`, `i32` or `i64`.")],
    attributes: &[AttributeSpec::required("out", Kind::Element, "One of the same types.")],
    build: |attributes| Op::Cast(Cast { out: attributes.element("out") }),
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cast {
    pub out: Element,
}

impl Operator for Cast {
    fn signature(&self) -> &'static Signature {
        &CAST
    }

    fn attributes(&self) -> Attributes {
        Attributes::default().with("out", Attribute::Element(self.out.clone()))
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        dtype_among(Place::Operand(0), operands[0].ty.dtype(), TYPES)?;
        dtype_among(Place::Attribute("out"), self.out.dtype, TYPES)?;
        Ok(vec![TensorType::new(self.out.clone(), operands[0].ty.shape.clone())])
    }
}
