//! Where along an axis the largest or the smallest value is.

use super::remaining;
use crate::diagnostics::{Place, Problem};
use crate::ops::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec, Operator,
    Signature, qnn, relation,
};
use crate::tensor::{DType, Element, Operand, TensorType};

const OPERANDS: &[OperandSpec] =
    &[OperandSpec::one("input", "An `i8`, `u8`, `i16`, `i32` or `f32` tensor.")];
const ATTRIBUTES: &[AttributeSpec] = &[
    AttributeSpec::defaulted(
        "axis",
        Kind::Int { min: i32::MIN },
        "-1",
        "The axis to search, which the result lacks; a negative one counts from the end.",
    ),
    AttributeSpec::optional("out", Kind::Element, "`i32`, the default, or `i64`."),
];

pub static ARG_MAX: Signature = Signature {
    name: "arg_max",
    doc: "Finds the index of the largest value along an axis; of equal ones, the first.",
    stem: "index",
    operands: OPERANDS,
    attributes: ATTRIBUTES,
    build: |attributes| ArgExtreme::build(Extreme::Largest, attributes),
};

pub static ARG_MIN: Signature = Signature {
    name: "arg_min",
    doc: "Finds the index of the smallest value along an axis; of equal ones, the first.",
    stem: "index",
    operands: OPERANDS,
    attributes: ATTRIBUTES,
    build: |attributes| ArgExtreme::build(Extreme::Smallest, attributes),
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extreme {
    Largest,
    Smallest,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ArgExtreme {
    pub extreme: Extreme,
    pub axis: i64,
    /// `None` for `i32`.
    pub out: Option<Element>,
}

impl ArgExtreme {
    fn build(extreme: Extreme, attributes: &Attributes) -> Op {
        Op::ArgExtreme(Self { extreme, axis: attributes.int("axis"), out: attributes.out() })
    }

    /// A well-typed input's shape as `[before the axis, along it, after it]`.
    pub fn split(&self, shape: &[usize]) -> [usize; 3] {
        let axis = self.axis.rem_euclid(shape.len() as i64) as usize;
        [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
    }
}

impl Operator for ArgExtreme {
    fn signature(&self) -> &'static Signature {
        match self.extreme {
            Extreme::Largest => &ARG_MAX,
            Extreme::Smallest => &ARG_MIN,
        }
    }

    fn attributes(&self) -> Attributes {
        Attributes::default().with("axis", Attribute::Int(self.axis)).with_out(&self.out)
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let input = &operands[0].ty;
        relation::dtype_among(Place::Operand(0), input.dtype(), super::Fold::Max.types())?;
        let searched = relation::resolve_axis("axis", self.axis, input.shape.rank())?;
        let reduced: Vec<_> = (0..input.shape.rank()).map(|axis| axis == searched).collect();
        let element = self.out.clone().unwrap_or(Element::plain(DType::I32));
        relation::dtype_among(Place::Attribute("out"), element.dtype, &[DType::I32, DType::I64])?;
        Ok(vec![TensorType::new(element, remaining(&input.shape, &reduced, false))])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        qnn::per_tensor_ends(layer, problems);
    }
}
