//! Functions of two elements other than sums and products.

use super::arithmetic::broadcast_shape;
use super::relation::{self, FEATURE_TYPES};
use super::signature::OUT;
use super::{
    AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec, Operator, Signature, qnn,
};
use crate::diagnostics::{Place, Problem, rule};
use crate::tensor::{DType, Element, Operand, TensorType};

rule!(STORED_COMPARISON, "stored-comparison", Warning);

const OPERANDS: &[OperandSpec] = &[
    OperandSpec::one("a", "The left operand."),
    OperandSpec::one(
        "b",
        "The right operand, stored in the same type. Both broadcast as in NumPy.",
    ),
];
const RELABEL: AttributeSpec = AttributeSpec::optional(
    "out",
    Kind::Element,
    "The result's element type, if not that of `a`. Nothing is rescaled.",
);

pub static MAXIMUM: Signature = Signature {
    name: "maximum",
    doc: "The greater of each pair of stored values.",
    stem: "greater",
    operands: OPERANDS,
    attributes: &[RELABEL],
    build: |attributes| Binary::build(BinaryKind::Maximum, attributes),
};

pub static MINIMUM: Signature = Signature {
    name: "minimum",
    doc: "The lesser of each pair of stored values.",
    stem: "lesser",
    operands: OPERANDS,
    attributes: &[RELABEL],
    build: |attributes| Binary::build(BinaryKind::Minimum, attributes),
};

pub static PRELU: Signature = Signature {
    name: "prelu",
    doc: "Multiplies each negative element by a slope that was learnt.",
    stem: "activated",
    operands: &[
        OperandSpec::one("input", "A tensor of any shape."),
        OperandSpec::one(
            "alpha",
            "The slopes, which broadcast as in NumPy: of the input's type, or `i8` for `i16`.",
        ),
    ],
    attributes: &[OUT],
    build: |attributes| Binary::build(BinaryKind::Prelu, attributes),
};

pub static SQUARED_DIFFERENCE: Signature = Signature {
    name: "squared_difference",
    doc: "`(a - b)^2` of each pair of elements.",
    stem: "squares",
    operands: OPERANDS,
    attributes: &[OUT],
    build: |attributes| Binary::build(BinaryKind::SquaredDifference, attributes),
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryKind {
    Maximum,
    Minimum,
    Prelu,
    SquaredDifference,
}

impl BinaryKind {
    /// Whether the result is one of the operands' stored values.
    pub fn selects(self) -> bool {
        matches!(self, Self::Maximum | Self::Minimum)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Binary {
    pub kind: BinaryKind,
    pub out: Option<Element>,
}

impl Binary {
    fn build(kind: BinaryKind, attributes: &Attributes) -> Op {
        Op::Binary(Self { kind, out: attributes.out() })
    }

    fn selected(&self, operands: &[Operand]) -> relation::Checked<Element> {
        let a = &operands[0].ty.element;
        let out = self.out.as_ref().unwrap_or(a);
        let types = [DType::I8, DType::U8, DType::I16, DType::I32, DType::F32];
        relation::dtype_among(Place::Operand(0), a.dtype, &types)?;
        relation::dtype_among(Place::Operand(1), operands[1].ty.dtype(), &[a.dtype])?;
        relation::dtype_among(Place::Attribute("out"), out.dtype, &[a.dtype])?;
        Ok(out.clone())
    }

    fn computed(&self, operands: &[Operand]) -> relation::Checked<Element> {
        let a = relation::computed(operands, 0, FEATURE_TYPES)?;
        match (self.kind, a.dtype) {
            (BinaryKind::Prelu, DType::I16) => {
                relation::computed(operands, 1, &[DType::I8, a.dtype])
            }
            _ => relation::computed(operands, 1, &[a.dtype]),
        }?;
        relation::rescaled(a, &self.out, &[a.dtype])
    }

    fn check_comparable(&self, [a, b, out]: [&Element; 3], problems: &mut Vec<Problem>) {
        let others = [(Place::Operand(1), b), (Place::Attribute("out"), out)];
        if let Some((place, other)) = others.into_iter().find(|&(_, other)| other != a) {
            let name = self.signature().name;
            let message = format!("`{name}` does not rescale between `{a}` and `{other}`");
            let problem = Problem::new(&STORED_COMPARISON, place, message)
                .label("like TensorFlow Lite, it picks among the stored values as they are")
                .help("bring both operands to the result's type with `quantize` first");
            problems.push(problem);
        }
    }
}

impl Operator for Binary {
    fn signature(&self) -> &'static Signature {
        match self.kind {
            BinaryKind::Maximum => &MAXIMUM,
            BinaryKind::Minimum => &MINIMUM,
            BinaryKind::Prelu => &PRELU,
            BinaryKind::SquaredDifference => &SQUARED_DIFFERENCE,
        }
    }

    fn attributes(&self) -> Attributes {
        Attributes::default().with_out(&self.out)
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let element =
            if self.kind.selects() { self.selected(operands) } else { self.computed(operands) }?;
        Ok(vec![TensorType::new(element, broadcast_shape(operands)?)])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        let [a, b] = [0, 1].map(|index| &layer.operands[index].ty.element);
        let out = &layer.output().element;
        qnn::per_tensor_ends(layer, problems);
        qnn::per_tensor(Place::Operand(1), b, problems);
        let factor = match self.kind {
            BinaryKind::Maximum | BinaryKind::Minimum => {
                return self.check_comparable([a, b, out], problems);
            }
            BinaryKind::Prelu => a.scale() * b.scale().max(1.0),
            BinaryKind::SquaredDifference => (2.0 * a.scale().max(b.scale())).powi(2),
        };
        qnn::factor_below(factor / out.scale(), f64::from(1 << 30), problems);
    }
}
