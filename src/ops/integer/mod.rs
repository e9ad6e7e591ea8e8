//! TOSA's integer operators. They work on stored values and ignore any scale or zero point in
//! their operands' types: those are attributes and operands here.

mod convolution;
mod elementwise;
mod output;
mod rescale;

pub use convolution::{CONV2D, DEPTHWISE_CONV2D, IntegerConvolution};
pub use elementwise::{CLAMP, MULTIPLY, TABLE};
pub use output::{OutputStage, factors};
pub use rescale::{RESCALE, Rescale};

use super::{Attribute, Attributes, ConvolutionKind, Inferred, Operator, Signature};
use crate::ops::Layer;
use crate::tensor::{Element, Operand};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Integer {
    Clamp { low: i64, high: i64 },
    Convolution(IntegerConvolution),
    Multiply { shift: i64 },
    Rescale(Rescale),
    Table { out: Option<Element> },
}

impl Operator for Integer {
    fn signature(&self) -> &'static Signature {
        match self {
            Self::Clamp { .. } => &CLAMP,
            Self::Convolution(op) if op.kind == ConvolutionKind::Full => &CONV2D,
            Self::Convolution(_) => &DEPTHWISE_CONV2D,
            Self::Multiply { .. } => &MULTIPLY,
            Self::Rescale(_) => &RESCALE,
            Self::Table { .. } => &TABLE,
        }
    }

    fn attributes(&self) -> Attributes {
        let none = Attributes::default();
        match self {
            &Self::Clamp { low, high } => {
                none.with("low", Attribute::Int(low)).with("high", Attribute::Int(high))
            }
            Self::Convolution(op) => op.attributes(),
            &Self::Multiply { shift } => none.with("shift", Attribute::Int(shift)),
            Self::Rescale(op) => op.attributes(),
            Self::Table { out } => none.with_out(out),
        }
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        Ok(vec![match self {
            &Self::Clamp { low, high } => elementwise::clamped(&operands[0].ty, low, high),
            Self::Convolution(op) => op.infer(operands),
            &Self::Multiply { shift } => elementwise::product(operands, shift),
            Self::Rescale(op) => op.infer(operands),
            Self::Table { out } => elementwise::looked_up(operands, out),
        }?])
    }

    fn macs(&self, layer: &Layer) -> u64 {
        match self {
            Self::Convolution(op) => op.geometry().macs(layer),
            _ => 0,
        }
    }
}
