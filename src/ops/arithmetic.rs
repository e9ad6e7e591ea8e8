//! Add, subtract and multiply, from one definition.

use super::activation::ACTIVATION;
use super::relation::{self, shape_mismatch};
use super::signature::OUT;
use super::{
    Activation, Attribute, AttributeSpec, Attributes, Inferred, Op, OperandSpec, Operator,
    Signature, qnn,
};
use crate::diagnostics::{Place, Problem};
use crate::graph::{DType, Element, Layer, Operand, Shape, TensorType};

const OPERANDS: &[OperandSpec] = &[
    OperandSpec::one("a", "The left operand."),
    OperandSpec::one(
        "b",
        "The right operand, stored in the same type. Both broadcast as in NumPy.",
    ),
];
const ATTRIBUTES: &[AttributeSpec] = &[ACTIVATION, OUT];
const TYPES: &[DType] = &[DType::I8, DType::U8, DType::I16, DType::I32, DType::F32];

pub static ADD: Signature = Signature {
    name: "add",
    doc: "Adds two tensors, element by element.",
    stem: "sum",
    operands: OPERANDS,
    attributes: ATTRIBUTES,
    build: |attributes| Arithmetic::build(ArithmeticKind::Add, attributes),
};

pub static SUBTRACT: Signature = Signature {
    name: "subtract",
    doc: "Subtracts `b` from `a`, element by element.",
    stem: "diff",
    operands: OPERANDS,
    attributes: ATTRIBUTES,
    build: |attributes| Arithmetic::build(ArithmeticKind::Subtract, attributes),
};

pub static MULTIPLY: Signature = Signature {
    name: "multiply",
    doc: "Multiplies two tensors, element by element.",
    stem: "product",
    operands: OPERANDS,
    attributes: ATTRIBUTES,
    build: |attributes| Arithmetic::build(ArithmeticKind::Multiply, attributes),
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ArithmeticKind {
    Add,
    Subtract,
    Multiply,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Arithmetic {
    pub kind: ArithmeticKind,
    pub activation: Activation,
    pub out: Option<Element>,
}

impl Arithmetic {
    fn build(kind: ArithmeticKind, attributes: &Attributes) -> Op {
        let activation = attributes.activation("activation");
        Op::Arithmetic(Self { kind, activation, out: attributes.out() })
    }
}

/// The shape that the first two operands broadcast to.
pub(super) fn broadcast_shape(operands: &[Operand]) -> relation::Checked<Shape> {
    let (a, b) = (&operands[0].ty.shape, &operands[1].ty.shape);
    a.broadcast(b).ok_or_else(|| {
        shape_mismatch(
            Place::Operand(1),
            format!("the shapes {a} and {b} do not broadcast"),
            "counted from the end, each pair of extents must be equal or hold a 1".into(),
            "`reshape` or `pad` one operand to line the axes up",
        )
    })
}

impl Operator for Arithmetic {
    fn signature(&self) -> &'static Signature {
        match self.kind {
            ArithmeticKind::Add => &ADD,
            ArithmeticKind::Subtract => &SUBTRACT,
            ArithmeticKind::Multiply => &MULTIPLY,
        }
    }

    fn attributes(&self) -> Attributes {
        let activation = Attribute::Activation(self.activation);
        Attributes::default().with("activation", activation).with_out(&self.out)
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let a = relation::computed(operands, 0, TYPES)?;
        relation::computed(operands, 1, &[a.dtype])?;
        let shape = broadcast_shape(operands)?;
        Ok(vec![TensorType::new(relation::rescaled(a, &self.out, &[a.dtype])?, shape)])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        let [a, b] = [0, 1].map(|index| &layer.operands[index].ty.element);
        let out = &layer.output().element;
        qnn::per_tensor_ends(layer, problems);
        qnn::per_tensor(Place::Operand(1), b, problems);
        qnn::check_clip(self.activation, out, problems);
        if out.dtype.bytes() > 2 {
            return;
        }
        if self.kind == ArithmeticKind::Multiply {
            qnn::factor_below(a.scale() * b.scale() / out.scale(), f64::from(1 << 30), problems);
        } else {
            // The operands gain this many bits before they are added, and may only lose them.
            let headroom = if out.dtype == DType::I16 { 14 } else { 19 };
            let factor = a.scale().max(b.scale()) / out.scale();
            qnn::factor_below(factor, f64::from(1 << headroom), problems);
        }
    }
}
