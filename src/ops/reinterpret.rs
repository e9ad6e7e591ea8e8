//! Another scale for the same stored values.

use super::relation::dtype_among;
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec, Operator,
    Signature, qnn,
};
use crate::diagnostics::{Place, Problem, rule};
use crate::tensor::{Element, Operand, TensorType};

rule!(REINTERPRETED, "reinterpreted-values", Note);

pub static REINTERPRET: Signature = Signature {
    name: "reinterpret",
    doc: "Gives the same stored values another scale and zero point.\n\n\
          The real values change; `quantize` keeps them instead. An import writes it where a file \
          moves values between unequal scales, as TensorFlow Lite's kernels then copy them as they \
          are. It costs nothing on the NPU.",
    stem: "relabelled",
    operands: &[OperandSpec::one("input", "Any tensor.")],
    attributes: &[AttributeSpec::required("out", Kind::Element, "Stored in the input's type.")],
    build: |attributes| Op::Reinterpret(Reinterpret { out: attributes.element("out") }),
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reinterpret {
    pub out: Element,
}

impl Operator for Reinterpret {
    fn signature(&self) -> &'static Signature {
        &REINTERPRET
    }

    fn attributes(&self) -> Attributes {
        Attributes::default().with("out", Attribute::Element(self.out.clone()))
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let input = &operands[0].ty;
        dtype_among(Place::Attribute("out"), self.out.dtype, &[input.dtype()])?;
        Ok(vec![TensorType::new(self.out.clone(), input.shape.clone())])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        qnn::per_tensor_ends(layer, problems);
        let (from, to) = (&layer.input().element, &self.out);
        if from != to && from.is_quantized() && to.is_quantized() {
            let message = format!("values stored as `{from}` are read as `{to}`");
            let problem = Problem::new(&REINTERPRETED, Place::Operator, message)
                .label("the stored values stay, as in TensorFlow Lite, so the real ones change")
                .help("`quantize` would keep the real values");
            problems.push(problem);
        }
    }
}
