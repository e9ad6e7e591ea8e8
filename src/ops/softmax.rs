//! Softmax over the last axis.

use super::qnn::QUANTIZATION_MISMATCH;
use super::relation::{self, FEATURE_TYPES, bad_attribute};
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec, Operator, Real,
    Signature, qnn,
};
use crate::diagnostics::{Place, Problem};
use crate::tensor::{DType, Element, Operand, TensorType};

pub static SOFTMAX: Signature = Signature {
    name: "softmax",
    doc: "Turns scores along the last axis into probabilities.\n\n\
          A quantized result covers 0 to 1: `i8(1.0 / 256, -128)`, `u8(1.0 / 256, 0)` or \
          `i16(1.0 / 32768, 0)`. `i8` scores may also give `i16(1.0 / 65536, -32768)`.",
    stem: "probabilities",
    operands: &[OperandSpec::one("input", "The scores.")],
    attributes: &[
        AttributeSpec::defaulted("beta", Kind::Real, "1.0", "Multiplies the scores first."),
        AttributeSpec::optional("out", Kind::Element, "If given, it must cover 0 to 1 as above."),
    ],
    build: |attributes| {
        Op::Softmax(Softmax { beta: attributes.real("beta"), out: attributes.out() })
    },
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Softmax {
    pub beta: Real,
    /// `None` for [`Softmax::probabilities`].
    pub out: Option<Element>,
}

impl Softmax {
    /// The element that the kernels produce from `dtype` scores.
    pub fn probabilities(dtype: DType) -> Element {
        match dtype {
            DType::I8 => Element::quantized(dtype, 1.0 / 256.0, -128),
            DType::U8 => Element::quantized(dtype, 1.0 / 256.0, 0),
            DType::I16 => Element::quantized(dtype, 1.0 / 32768.0, 0),
            _ => Element::plain(dtype),
        }
    }
}

impl Operator for Softmax {
    fn signature(&self) -> &'static Signature {
        &SOFTMAX
    }

    fn attributes(&self) -> Attributes {
        Attributes::default().with("beta", Attribute::Real(self.beta)).with_out(&self.out)
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let input = relation::computed(operands, 0, FEATURE_TYPES)?;
        if self.beta.0 <= 0.0 {
            let message = format!("`beta` is {:?}", self.beta.0);
            return Err(bad_attribute("beta", message, "use a value above zero"));
        }
        let out = self.out.clone().unwrap_or_else(|| Self::probabilities(input.dtype));
        let allowed: &[_] =
            if input.dtype == DType::I8 { &[DType::I8, DType::I16] } else { &[input.dtype] };
        let element = relation::rescaled(input, &Some(out), allowed)?;
        Ok(vec![TensorType::new(element, operands[0].ty.shape.clone())])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        qnn::per_tensor_ends(layer, problems);
        let found = &layer.output().element;
        let expected = match (layer.input().dtype(), found.dtype) {
            (DType::I8, DType::I16) => Element::quantized(DType::I16, 1.0 / 65536.0, -32768),
            _ => Self::probabilities(found.dtype),
        };
        // TensorFlow Lite allows a scale that is off by a thousandth.
        let close = (found.scale() / expected.scale() - 1.0).abs() <= 1e-3;
        if !close || found.zero_point() != expected.zero_point() {
            let message = format!("softmax cannot produce `{found}`");
            let problem = Problem::new(&QUANTIZATION_MISMATCH, Place::Attribute("out"), message)
                .label(format!("TensorFlow Lite's kernels always produce `{expected}`"))
                .help("leave `out:` away, and rescale with `quantize` afterwards")
                .replacement(expected.to_string());
            problems.push(problem);
        }
    }
}
