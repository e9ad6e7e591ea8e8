//! Comparisons, and selection by their results.

use super::{Comparison, same_element};
use crate::diagnostics::Place;
use crate::ops::arithmetic::broadcast_shape;
use crate::ops::relation::{dtype_among, shape_mismatch};
use crate::ops::{Attributes, Inferred, Op, OperandSpec, Operator, Signature};
use crate::tensor::DType::{self, Bool, F32, I8, I16, I32, I64, U8};
use crate::tensor::{Element, Operand, TensorType};

const COMPARED: &[DType] = &[Bool, I8, U8, I16, I32, I64, F32];

macro_rules! comparisons {
    ($($constant:ident $variant:ident $name:literal $sign:literal,)*) => {
        $(pub static $constant: Signature = Signature {
            name: $name,
            doc: concat!("Whether `a ", $sign, " b`, for each pair of elements, as `bool`."),
            stem: "mask",
            operands: &[
                OperandSpec::one("a", "`bool`, `i8`, `u8`, `i16`, `i32`, `i64` or `f32`."),
                OperandSpec::one("b", "Of the same type and scale. Both broadcast as in NumPy."),
            ],
            attributes: &[],
            build: |_| Op::Compare(Compare(Comparison::$variant)),
        };)*

        fn signature_of(comparison: Comparison) -> &'static Signature {
            match comparison {
                $(Comparison::$variant => &$constant,)*
            }
        }
    };
}

comparisons! {
    EQUAL Equal "equal" "==",
    NOT_EQUAL NotEqual "not_equal" "!=",
    GREATER Greater "greater" ">",
    GREATER_EQUAL GreaterEqual "greater_equal" ">=",
    LESS Less "less" "<",
    LESS_EQUAL LessEqual "less_equal" "<=",
}

pub static SELECT: Signature = Signature {
    name: "select",
    doc: "Takes each element from `a` where the condition holds, and else from `b`.",
    stem: "chosen",
    operands: &[
        OperandSpec::one("condition", "`bool`."),
        OperandSpec::one("a", "Of any type."),
        OperandSpec::one("b", "Of the same type and scale. All three broadcast as in NumPy."),
    ],
    attributes: &[],
    build: |_| Op::Select(Select),
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Compare(pub Comparison);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Select;

impl Operator for Compare {
    fn signature(&self) -> &'static Signature {
        signature_of(self.0)
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        dtype_among(Place::Operand(0), operands[0].ty.dtype(), COMPARED)?;
        same_element(operands, 0, 1)?;
        Ok(vec![TensorType::new(Element::plain(Bool), broadcast_shape(operands)?)])
    }
}

impl Operator for Select {
    fn signature(&self) -> &'static Signature {
        &SELECT
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        dtype_among(Place::Operand(0), operands[0].ty.dtype(), &[Bool])?;
        same_element(operands, 1, 2)?;
        let (first, b) = (broadcast_shape(operands)?, &operands[2].ty);
        let shape = first.broadcast(&b.shape).ok_or_else(|| {
            shape_mismatch(
                Place::Operand(2),
                format!("the shapes {first} and {} do not broadcast", b.shape),
                "counted from the end, the extents must be equal or 1".into(),
                "`reshape` one operand to line the axes up",
            )
        })?;
        Ok(vec![TensorType::new(b.element.clone(), shape)])
    }
}
