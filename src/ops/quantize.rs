//! Conversions between floats and quantized types, and among quantized types.

use super::relation::{self, FEATURE_TYPES};
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec, Operator,
    Signature, qnn,
};
use crate::diagnostics::{Place, Problem};
use crate::tensor::{DType, Element, Operand, TensorType};

pub static QUANTIZE: Signature = Signature {
    name: "quantize",
    doc: "Stores real values in a quantized type, rounding and saturating them.\n\n\
          The input is a float, or is quantized already and gets rescaled.",
    stem: "quantized",
    operands: &[OperandSpec::one("input", "`f32`, `i8`, `u8` or `i16`.")],
    attributes: &[AttributeSpec::required("out", Kind::Element, "The result's element type.")],
    build: |attributes| Op::Quantize(Quantize { out: attributes.element("out") }),
};

pub static DEQUANTIZE: Signature = Signature {
    name: "dequantize",
    doc: "Gives the real values of a quantized tensor, as `f32`.",
    stem: "real",
    operands: &[OperandSpec::one("input", "`i8`, `u8` or `i16`.")],
    attributes: &[],
    build: |_| Op::Dequantize(Dequantize),
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Quantize {
    pub out: Element,
}

impl Operator for Quantize {
    fn signature(&self) -> &'static Signature {
        &QUANTIZE
    }

    fn attributes(&self) -> Attributes {
        Attributes::default().with("out", Attribute::Element(self.out.clone()))
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let input = relation::computed(operands, 0, FEATURE_TYPES)?;
        let allowed = [DType::I8, DType::U8, DType::I16, DType::I32];
        let element = relation::rescaled(input, &Some(self.out.clone()), &allowed)?;
        Ok(vec![TensorType::new(element, operands[0].ty.shape.clone())])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        let input = &layer.input().element;
        qnn::per_tensor_ends(layer, problems);
        if input.is_quantized() {
            // The centred input is shifted left within 32 bits.
            let headroom = 30 - 8 * input.dtype.bytes();
            qnn::factor_below(input.scale() / self.out.scale(), f64::from(1 << headroom), problems);
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dequantize;

impl Operator for Dequantize {
    fn signature(&self) -> &'static Signature {
        &DEQUANTIZE
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        relation::computed(operands, 0, &[DType::I8, DType::U8, DType::I16])?;
        Ok(vec![TensorType::new(Element::plain(DType::F32), operands[0].ty.shape.clone())])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        qnn::per_tensor(Place::Operand(0), &layer.input().element, problems);
    }
}
