//! A border of real zeros around a tensor.

use super::relation::bad_attribute;
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Op, OperandSpec, Operator, Signature, qnn,
};
use crate::diagnostics::{Place, Problem, counted};
use crate::graph::{Layer, Operand, TensorType};

pub static PAD: Signature = Signature {
    name: "pad",
    doc: "Surrounds a tensor with real zeros, which are stored as its zero point.",
    stem: "padded",
    operands: &[OperandSpec::one("input", "Any tensor.")],
    attributes: &[
        AttributeSpec::required("before", Kind::Ints { min: 0 }, "Elements added first, per axis."),
        AttributeSpec::required("after", Kind::Ints { min: 0 }, "Elements added last, per axis."),
    ],
    build: |attributes| {
        Op::Pad(Pad { before: attributes.sizes("before"), after: attributes.sizes("after") })
    },
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pad {
    pub before: Vec<usize>,
    pub after: Vec<usize>,
}

impl Operator for Pad {
    fn signature(&self) -> &'static Signature {
        &PAD
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("before", Attribute::sizes(&self.before))
            .with("after", Attribute::sizes(&self.after))
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let input = &operands[0].ty;
        let rank = input.shape.rank();
        for (name, amounts) in [("before", &self.before), ("after", &self.after)] {
            if amounts.len() != rank {
                let found = counted(amounts.len(), "amount");
                let message = format!("{found} of padding for the shape {}", input.shape);
                return Err(bad_attribute(
                    name,
                    message,
                    format!("give {rank}, one for each axis"),
                ));
            }
        }
        let extents =
            (0..rank).map(|axis| self.before[axis] + input.shape[axis] + self.after[axis]);
        Ok(vec![TensorType::new(input.element.clone(), extents.collect::<Vec<_>>())])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        qnn::per_tensor(Place::Operand(0), &layer.input().element, problems);
    }
}
