//! A new shape for the same elements.

use super::relation::shape_mismatch;
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec, Operator,
    Signature, qnn,
};
use crate::diagnostics::{Place, Problem};
use crate::tensor::{Operand, Shape, TensorType};

pub static RESHAPE: Signature = Signature {
    name: "reshape",
    doc: "Gives the same elements, in the same order, another shape.",
    stem: "shaped",
    operands: &[OperandSpec::one("input", "Any tensor.")],
    attributes: &[AttributeSpec::required(
        "shape",
        Kind::Ints { min: -1 },
        "The new extents. One may be -1, for whatever remains.",
    )],
    build: |attributes| Op::Reshape(Reshape { shape: attributes.ints("shape") }),
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reshape {
    /// As written; the result's type has the -1 resolved.
    pub shape: Vec<i64>,
}

impl Reshape {
    pub fn to(shape: &[usize]) -> Self {
        Self { shape: shape.iter().map(|&extent| extent as i64).collect() }
    }
}

impl Operator for Reshape {
    fn signature(&self) -> &'static Signature {
        &RESHAPE
    }

    fn attributes(&self) -> Attributes {
        Attributes::default().with("shape", Attribute::Ints(self.shape.clone()))
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let input = &operands[0].ty;
        let elements = input.shape.elements();
        let mut shape =
            Shape(self.shape.iter().map(|&e| usize::try_from(e).unwrap_or(1)).collect());
        let open: Vec<_> = (0..shape.rank()).filter(|&axis| self.shape[axis] < 0).collect();
        if let [axis] = open[..] {
            shape.0[axis] = elements.checked_div(shape.elements()).unwrap_or(0);
        }
        if open.len() > 1 || shape.elements() != elements {
            return Err(shape_mismatch(
                Place::Attribute("shape"),
                format!("cannot reshape {} to {:?}", input.shape, self.shape),
                format!("the extents must multiply to {elements}"),
                "write -1 for one extent, and one only, to have it worked out",
            ));
        }
        Ok(vec![TensorType::new(input.element.clone(), shape)])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        qnn::per_tensor(Place::Operand(0), &layer.input().element, problems);
    }
}
