//! A border around a tensor: of one value, or of its own mirror image.

use super::relation::{Checked, bad_attribute, one_per_axis};
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec, Operator,
    Signature, qnn,
};
use crate::diagnostics::{Place, Problem};
use crate::tensor::{Operand, TensorType};

const OPERANDS: &[OperandSpec] = &[OperandSpec::one("input", "Any tensor.")];
const BEFORE: AttributeSpec =
    AttributeSpec::required("before", Kind::Ints { min: 0 }, "Elements added first, per axis.");
const AFTER: AttributeSpec =
    AttributeSpec::required("after", Kind::Ints { min: 0 }, "Elements added last, per axis.");

pub static PAD: Signature = Signature {
    name: "pad",
    doc: "Surrounds a tensor with one value: a real zero, unless `value` gives another.",
    stem: "padded",
    operands: OPERANDS,
    attributes: &[
        BEFORE,
        AFTER,
        AttributeSpec::optional(
            "value",
            Kind::Int { min: i32::MIN },
            "The border, as it is stored. The zero point if left out.",
        ),
    ],
    build: |attributes| {
        let value = attributes.get("value").map(|_| attributes.int("value"));
        Pad::build(value.map_or(Border::Zero, Border::Stored), attributes)
    },
};

pub static MIRROR_PAD: Signature = Signature {
    name: "mirror_pad",
    doc: "Surrounds a tensor with its own mirror image.",
    stem: "padded",
    operands: OPERANDS,
    attributes: &[
        BEFORE,
        AFTER,
        AttributeSpec::defaulted(
            "mode",
            Kind::Word(&["reflect", "symmetric"]),
            "reflect",
            "`reflect` pads `1 2 3` to `3 2 1 2 3`, and `symmetric` to `2 1 1 2 3`.",
        ),
    ],
    build: |attributes| {
        let repeats_edge = attributes.word("mode") == "symmetric";
        Pad::build(Border::Mirror { repeats_edge }, attributes)
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Border {
    /// A real zero.
    Zero,
    Stored(i64),
    Mirror {
        repeats_edge: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pad {
    pub before: Vec<usize>,
    pub after: Vec<usize>,
    pub border: Border,
}

impl Pad {
    fn build(border: Border, attributes: &Attributes) -> Op {
        let (before, after) = (attributes.sizes("before"), attributes.sizes("after"));
        Op::Pad(Self { before, after, border })
    }

    fn check_border(&self, input: &TensorType) -> Checked {
        let dtype = input.dtype();
        match self.border {
            Border::Stored(value) if !dtype.range().contains(&value) => {
                let (low, high) = dtype.range().into_inner();
                let message = format!("`{dtype}` cannot store {value}");
                Err(bad_attribute("value", message, format!("give {low} to {high}")))
            }
            Border::Mirror { repeats_edge } => {
                for (name, amounts) in [("before", &self.before), ("after", &self.after)] {
                    for (axis, (&amount, &extent)) in amounts.iter().zip(&*input.shape).enumerate()
                    {
                        let most = extent.saturating_sub((!repeats_edge).into());
                        if amount > most {
                            let message = format!(
                                "cannot mirror {amount} from axis {axis}, of extent {extent}"
                            );
                            return Err(bad_attribute(
                                name,
                                message,
                                format!("add at most {most}"),
                            ));
                        }
                    }
                }
                Ok(())
            }
            Border::Zero | Border::Stored(_) => Ok(()),
        }
    }
}

impl Operator for Pad {
    fn signature(&self) -> &'static Signature {
        if matches!(self.border, Border::Mirror { .. }) { &MIRROR_PAD } else { &PAD }
    }

    fn attributes(&self) -> Attributes {
        let amounts = Attributes::default()
            .with("before", Attribute::sizes(&self.before))
            .with("after", Attribute::sizes(&self.after));
        match self.border {
            Border::Zero => amounts,
            Border::Stored(value) => amounts.with("value", Attribute::Int(value)),
            Border::Mirror { repeats_edge } => amounts
                .with("mode", Attribute::Word(if repeats_edge { "symmetric" } else { "reflect" })),
        }
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let input = &operands[0].ty;
        one_per_axis("before", self.before.len(), &input.shape)?;
        one_per_axis("after", self.after.len(), &input.shape)?;
        self.check_border(input)?;
        let extents = (0..input.shape.rank())
            .map(|axis| self.before[axis] + input.shape[axis] + self.after[axis]);
        Ok(vec![TensorType::new(input.element.clone(), extents.collect::<Vec<_>>())])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        qnn::per_tensor(Place::Operand(0), &layer.input().element, problems);
    }
}
