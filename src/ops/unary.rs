//! Functions of one element.

use super::qnn::{self, QUANTIZATION_MISMATCH};
use super::relation::{self, FEATURE_TYPES};
use super::signature::OUT;
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec, Operator, Real,
    Signature,
};
use crate::diagnostics::{Place, Problem};
use crate::tensor::{DType, Element, Operand, TensorType};

const INPUT: &[OperandSpec] = &[OperandSpec::one("input", "A tensor of any shape.")];
const SAME_OUT: AttributeSpec =
    AttributeSpec::optional("out", Kind::Element, "The result's element type, if not the input's.");
const FIXED_OUT: AttributeSpec =
    AttributeSpec::optional("out", Kind::Element, "If given, it must be as above.");

/// The signatures of functions whose only attribute is `out`.
macro_rules! signatures {
    ($($static:ident: $function:ident, $name:literal, $stem:literal, $out:ident, $doc:literal;)*) => {$(
        pub static $static: Signature = Signature {
            name: $name,
            doc: $doc,
            stem: $stem,
            operands: INPUT,
            attributes: &[$out],
            build: |attributes| Unary::build(UnaryKind::$function, attributes),
        };
    )*};
}

signatures! {
    ABS: Abs, "abs", "magnitude", SAME_OUT, "The magnitude of each element.";
    ELU: Elu, "elu", "activated", OUT,
        "Keeps each element from zero upwards, and gives `e^x - 1` below.\n\n\
         It takes `i8`, `u8` or `f32`.";
    EXP: Exp, "exp", "power", OUT,
        "`e^x` of each element.\n\nFor `i16` it is interpolated between 513 samples.";
    HARD_SWISH: HardSwish, "hard_swish", "activated", OUT,
        "`x * relu6(x + 3) / 6` of each element.\n\nIt takes `i8`, `u8` or `f32`.";
    LOG: Log, "log", "logarithm", OUT,
        "The natural logarithm of each element.\n\n\
         A quantized input of zero or less gives the least stored value. For `i16` it is \
         interpolated between 513 samples.";
    LOGISTIC: Logistic, "logistic", "gate", FIXED_OUT,
        "The sigmoid `1 / (1 + e^-x)` of each element.\n\n\
         A quantized result is `i8(1.0 / 256, -128)`, `u8(1.0 / 256, 0)` or \
         `i16(1.0 / 32768, 0)`.";
    NEG: Neg, "neg", "negated", SAME_OUT,
        "Changes the sign of each element's real value.\n\n\
         TensorFlow Lite Micro has no quantized kernel for it. LiteRT's negates the stored values, \
         which is the same only if both zero points are 0, the scales agree and nothing saturates.";
    RELU: Relu, "relu", "rectified", SAME_OUT, "Raises each negative element to 0.";
    RELU6: Relu6, "relu6", "rectified", SAME_OUT, "Clamps each element to between 0 and 6.";
    RELU_0_TO_1: Relu0To1, "relu_0_to_1", "rectified", SAME_OUT,
        "Clamps each element to between 0 and 1.";
    RELU_N1_TO_1: ReluN1To1, "relu_n1_to_1", "rectified", SAME_OUT,
        "Clamps each element to between -1 and 1.";
    RSQRT: Rsqrt, "rsqrt", "inverse_root", OUT,
        "`1 / sqrt(x)` of each element.\n\n\
         A quantized input of zero or less gives the greatest stored value; below zero, \
         TensorFlow Lite stops with an error instead.";
    SQRT: Sqrt, "sqrt", "root", OUT,
        "The square root of each element.\n\n\
         It takes `i8`, `u8` or `f32`. A quantized input below zero gives zero, where TensorFlow \
         Lite stops with an error.";
    TANH: Tanh, "tanh", "squashed", FIXED_OUT,
        "The hyperbolic tangent of each element.\n\n\
         A quantized result is `i8(1.0 / 128, 0)`, `u8(1.0 / 128, 128)` or \
         `i16(1.0 / 32768, 0)`.";
}

pub static GELU: Signature = Signature {
    name: "gelu",
    doc: "Each element times the standard normal distribution's share below it.\n\n\
          For `i16` it is interpolated between 513 samples.",
    stem: "activated",
    operands: INPUT,
    attributes: &[
        AttributeSpec::defaulted("approximate", Kind::Bool, "false", "Uses the form with `tanh`."),
        OUT,
    ],
    build: |attributes| {
        Unary::build(UnaryKind::Gelu { approximate: attributes.bool("approximate") }, attributes)
    },
};

pub static LEAKY_RELU: Signature = Signature {
    name: "leaky_relu",
    doc: "Multiplies each negative element by `alpha`.",
    stem: "activated",
    operands: INPUT,
    attributes: &[AttributeSpec::required("alpha", Kind::Real, "The slope below zero."), SAME_OUT],
    build: |attributes| {
        Unary::build(UnaryKind::LeakyRelu { alpha: attributes.real("alpha") }, attributes)
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryKind {
    Abs,
    Elu,
    Exp,
    Gelu { approximate: bool },
    HardSwish,
    LeakyRelu { alpha: Real },
    Log,
    Logistic,
    Neg,
    Relu,
    Relu6,
    Relu0To1,
    ReluN1To1,
    Rsqrt,
    Sqrt,
    Tanh,
}

impl UnaryKind {
    /// Whether it is made of straight lines.
    pub fn is_ramp(self) -> bool {
        use UnaryKind::*;
        matches!(self, Abs | LeakyRelu { .. } | Neg | Relu | Relu6 | Relu0To1 | ReluN1To1)
    }

    /// The result's element where `out:` is left away, if it may be.
    pub fn usual_result(self, input: &Element) -> Option<Element> {
        let (steps, zero_point) = match (self, input.dtype) {
            (Self::Logistic, DType::I8) => (256.0, -128),
            (Self::Logistic, DType::U8) => (256.0, 0),
            (Self::Tanh, DType::I8) => (128.0, 0),
            (Self::Tanh, DType::U8) => (128.0, 128),
            (Self::Logistic | Self::Tanh, DType::I16) => (32768.0, 0),
            _ => return (self.is_ramp() || !input.is_quantized()).then(|| input.clone()),
        };
        Some(Element::quantized(input.dtype, 1.0 / steps, zero_point))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unary {
    pub kind: UnaryKind,
    pub out: Option<Element>,
}

impl Unary {
    fn build(kind: UnaryKind, attributes: &Attributes) -> Op {
        Op::Unary(Self { kind, out: attributes.out() })
    }

    /// The signed kernels of `logistic` and `tanh` do not look at the result's quantization.
    fn check_fixed_result(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        let found = &layer.output().element;
        let Some(expected) = self.kind.usual_result(found) else { return };
        // TensorFlow Lite allows a scale that is off by a thousandth.
        let close = (found.scale() / expected.scale() - 1.0).abs() <= 1e-3;
        if !close || found.zero_point() != expected.zero_point() {
            let message = format!("`{}` cannot produce `{found}`", self.signature().name);
            let problem = Problem::new(&QUANTIZATION_MISMATCH, Place::Attribute("out"), message)
                .label(format!("TensorFlow Lite's kernels always produce `{expected}`"))
                .help("leave `out:` away, and rescale with `quantize` afterwards")
                .replacement(expected.to_string());
            problems.push(problem);
        }
    }
}

impl Operator for Unary {
    fn signature(&self) -> &'static Signature {
        match self.kind {
            UnaryKind::Abs => &ABS,
            UnaryKind::Elu => &ELU,
            UnaryKind::Exp => &EXP,
            UnaryKind::Gelu { .. } => &GELU,
            UnaryKind::HardSwish => &HARD_SWISH,
            UnaryKind::LeakyRelu { .. } => &LEAKY_RELU,
            UnaryKind::Log => &LOG,
            UnaryKind::Logistic => &LOGISTIC,
            UnaryKind::Neg => &NEG,
            UnaryKind::Relu => &RELU,
            UnaryKind::Relu6 => &RELU6,
            UnaryKind::Relu0To1 => &RELU_0_TO_1,
            UnaryKind::ReluN1To1 => &RELU_N1_TO_1,
            UnaryKind::Rsqrt => &RSQRT,
            UnaryKind::Sqrt => &SQRT,
            UnaryKind::Tanh => &TANH,
        }
    }

    fn attributes(&self) -> Attributes {
        let none = Attributes::default();
        let own = match self.kind {
            UnaryKind::Gelu { approximate } => {
                none.with("approximate", Attribute::Bool(approximate))
            }
            UnaryKind::LeakyRelu { alpha } => none.with("alpha", Attribute::Real(alpha)),
            _ => none,
        };
        own.with_out(&self.out)
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let types = match self.kind {
            UnaryKind::Elu | UnaryKind::HardSwish | UnaryKind::Sqrt => {
                &[DType::I8, DType::U8, DType::F32]
            }
            _ => FEATURE_TYPES,
        };
        let input = relation::computed(operands, 0, types)?;
        let out = self.out.clone().or_else(|| self.kind.usual_result(input));
        let element = relation::rescaled(input, &out, &[input.dtype])?;
        Ok(vec![TensorType::new(element, operands[0].ty.shape.clone())])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        let (input, output) = (&layer.input().element, &layer.output().element);
        qnn::per_tensor_ends(layer, problems);
        if input.dtype.is_float() {
            return;
        }
        if input.dtype == DType::I16 {
            qnn::symmetric_ends(layer, problems);
        }
        let factor = input.scale() / output.scale();
        let (factor, limit) = match self.kind {
            UnaryKind::Logistic | UnaryKind::Tanh if input.dtype == DType::U8 => return,
            UnaryKind::Logistic | UnaryKind::Tanh => {
                return self.check_fixed_result(layer, problems);
            }
            UnaryKind::HardSwish => (factor, 1 << 7),
            UnaryKind::LeakyRelu { alpha } => (factor * f64::from(alpha.0.abs().max(1.0)), 1 << 30),
            kind if kind.is_ramp() => (factor, 1 << 30),
            _ => return,
        };
        qnn::factor_below(factor, limit.into(), problems);
    }
}
