//! Add, subtract and multiply, from one definition.

use std::ops::{Add, Mul, Sub};

use super::activation::ACTIVATION;
use super::relation::{self, shape_mismatch};
use super::signature::OUT;
use super::{
    Activation, Attribute, AttributeSpec, Attributes, Inferred, Layer, Op, OperandSpec, Operator,
    Signature, per_axis, qnn,
};
use crate::diagnostics::{Place, Problem};
use crate::tensor::{DType, Element, Operand, Shape, TensorType};

const OPERANDS: &[OperandSpec] = &[
    OperandSpec::one("a", "The left operand."),
    OperandSpec::one(
        "b",
        "The right operand, stored in the same type. Both broadcast as in NumPy.",
    ),
];
const ATTRIBUTES: &[AttributeSpec] = &[ACTIVATION, OUT];
const TYPES: &[DType] = &[DType::I8, DType::U8, DType::I16, DType::I32, DType::F32];
const MAX_SCALE_PAIRS: usize = 1 << 16;

/// `summary`, and what holds for all three.
macro_rules! documented {
    ($summary:literal) => {
        concat!(
            $summary,
            "\n\n8- and 16-bit values round as in TensorFlow Lite Micro. An operand may be quantized \
             per axis: each channel then rounds as if it were a tensor of its own, and takes an NPU \
             operation of its own. Quantized `i32` values are rescaled as in TVM, and saturate. \
             Where `i32` values need no rescaling, a result beyond `i32` wraps on the CPU and \
             saturates on the NPU. On Ethos-U85 every `i32` result must fit, rescaled or not."
        )
    };
}

pub static ADD: Signature = Signature {
    name: "add",
    doc: documented!("Adds two tensors, element by element."),
    stem: "sum",
    operands: OPERANDS,
    attributes: ATTRIBUTES,
    build: |attributes| Arithmetic::build(ArithmeticKind::Add, attributes),
};

pub static SUBTRACT: Signature = Signature {
    name: "subtract",
    doc: documented!("Subtracts `b` from `a`, element by element."),
    stem: "diff",
    operands: OPERANDS,
    attributes: ATTRIBUTES,
    build: |attributes| Arithmetic::build(ArithmeticKind::Subtract, attributes),
};

pub static MULTIPLY: Signature = Signature {
    name: "multiply",
    doc: documented!("Multiplies two tensors, element by element."),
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

impl ArithmeticKind {
    /// The results for each end of `a` with each end of `b`. All others lie between them.
    pub fn corners<T>(self, a: [T; 2], b: [T; 2]) -> [T; 4]
    where
        T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
    {
        [(a[0], b[0]), (a[0], b[1]), (a[1], b[0]), (a[1], b[1])].map(|(a, b)| match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
        })
    }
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

    /// Whether it works on `i32` values whose scales or zero points change the stored result.
    pub fn is_wide(&self, layer: &Layer) -> bool {
        let [a, b] = [0, 1].map(|index| &layer.operands[index].ty.element);
        self.rescales_i32([a, b, &layer.output().element])
    }

    /// [`Self::is_wide`], from the elements of the operands and the result.
    pub fn rescales_i32(&self, elements @ [a, b, out]: [&Element; 3]) -> bool {
        let scales_agree = match self.kind {
            ArithmeticKind::Multiply => (a.scale() * b.scale()) as f32 == out.scale() as f32,
            _ => a.scale() == out.scale() && b.scale() == out.scale(),
        };
        let is_simple = |element: &&Element| !element.is_per_axis() && element.zero_point() == 0;
        out.dtype == DType::I32 && !(scales_agree && elements.iter().all(is_simple))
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
        let out = &layer.output().element;
        qnn::per_tensor(Place::Attribute("out"), out, problems);
        qnn::check_clip(self.activation, out, problems);
        let pairs = per_axis::part_count(layer);
        if pairs > MAX_SCALE_PAIRS {
            let message = format!("the operands' scales make {pairs} different pairs");
            let problem = Problem::new(&qnn::PER_CHANNEL, Place::Operand(1), message)
                .label(format!("Avior prepares at most {MAX_SCALE_PAIRS}"))
                .help("quantize both operands along the same axis, or one of them per tensor");
            return problems.push(problem);
        }
        // Narrow operands gain some bits before they are added, and may only lose them.
        let (scale, bits): (fn(f64, f64) -> f64, _) = match (self.kind, out.dtype) {
            (ArithmeticKind::Multiply, _) => (|a, b| a * b, 30),
            (_, DType::I8 | DType::U8) => (f64::max, 19),
            (_, DType::I16) => (f64::max, 14),
            _ => (f64::max, 30),
        };
        let scales =
            per_axis::parts(layer).map(|part| part.operands.map(|element| element.scale()));
        let largest = scales.map(|[a, b]| scale(a, b)).fold(0.0, f64::max);
        qnn::factor_below(largest / out.scale(), f64::from(1 << bits), problems);
    }
}
