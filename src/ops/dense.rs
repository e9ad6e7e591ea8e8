//! The fully connected layer.

use super::activation::ACTIVATION;
use super::convolution::{BIAS, weighted_element};
use super::relation::{self, shape_mismatch};
use super::signature::OUT;
use super::{
    Activation, Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec,
    Operator, Signature, qnn,
};
use crate::diagnostics::{Place, Problem, grouped};
use crate::tensor::{Element, Operand, TensorType};

pub static DENSE: Signature = Signature {
    name: "dense",
    doc: "Multiplies rows of features by a matrix: a fully connected layer.\n\n\
          The input is read as rows of as many features as the weights take, so a feature map \
          needs no `reshape` first. The result is `[rows, units]`.",
    stem: "fc",
    operands: &[
        OperandSpec::one("input", "Any shape that holds whole rows."),
        OperandSpec::one("filter", "`[units, features]`."),
        BIAS,
    ],
    attributes: &[
        AttributeSpec::defaulted(
            "keep_dims",
            Kind::Bool,
            "false",
            "Keep the input's leading axes instead of flattening them into rows.",
        ),
        ACTIVATION,
        OUT,
    ],
    build: |attributes| {
        Op::Dense(Dense {
            keep_dims: attributes.bool("keep_dims"),
            activation: attributes.activation("activation"),
            out: attributes.out(),
        })
    },
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dense {
    pub keep_dims: bool,
    pub activation: Activation,
    pub out: Option<Element>,
}

impl Operator for Dense {
    fn signature(&self) -> &'static Signature {
        &DENSE
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("keep_dims", Attribute::Bool(self.keep_dims))
            .with("activation", Attribute::Activation(self.activation))
            .with_out(&self.out)
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let input = &operands[0].ty.shape;
        let [units, features] = relation::extents(operands, 1, ["units", "features"])?;
        let shape = match input.split_last() {
            Some((&last, leading)) if self.keep_dims && last == features => {
                [leading, &[units]].concat()
            }
            _ if !self.keep_dims && input.elements().is_multiple_of(features) => {
                vec![input.elements() / features, units]
            }
            _ => {
                let samples = input.split_first().filter(|(_, rest)| !rest.is_empty());
                let sample = input.elements() / samples.map_or(1, |(&count, _)| count);
                let expected = match self.keep_dims {
                    true => format!("expected [units, {}]", input.depth()),
                    false => format!(
                        "expected [units, {sample}]: each sample has {} values",
                        grouped(sample as u64)
                    ),
                };
                return Err(shape_mismatch(
                    Place::Operand(1),
                    format!(
                        "weights for {features} features do not suit an input of shape {input}"
                    ),
                    expected,
                    "check that these weights belong to this layer's input",
                ));
            }
        };
        Ok(vec![TensorType::new(weighted_element(operands, units, &self.out)?, shape)])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        qnn::check_weighted(layer, 0, problems);
        qnn::check_clip(self.activation, &layer.output().element, problems);
    }

    fn macs(&self, layer: &Layer) -> u64 {
        layer.output().shape.elements() as u64 * layer.operands[1].ty.shape.depth() as u64
    }
}
