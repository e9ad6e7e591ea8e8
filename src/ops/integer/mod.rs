//! TOSA's integer operators. They work on stored values and ignore any scale or zero point in
//! their operands' types: those are attributes and operands here.

mod convolution;
mod elementwise;
mod matmul;
mod output;
mod pair;
mod rescale;
mod rescaled;
mod resize;
mod sum;
mod transpose_conv;

pub use convolution::{CONV2D, DEPTHWISE_CONV2D, IntegerConvolution, with_typed_zero_points};
pub use elementwise::{CLAMP, MULTIPLY, TABLE};
pub use matmul::{IntegerMatmul, MATMUL};
pub use output::{OutputStage, factors};
pub use rescale::{RESCALE, Rescale};
pub use rescaled::{
    ADD as RESCALED_ADD, MULTIPLY as RESCALED_MULTIPLY, Rescaled, SUBTRACT as RESCALED_SUBTRACT,
};
pub use resize::{IntegerResize, RESIZE};
pub use sum::{AVG_POOL2D, IntegerAverage, IntegerSum, SUM};
pub use transpose_conv::{IntegerTransposeConv, TRANSPOSE_CONV2D};

use super::{Attribute, Attributes, ConvolutionKind, Inferred, Operator, Signature};
use crate::ops::Layer;
use crate::tensor::{Element, Operand};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Integer {
    Average(IntegerAverage),
    Clamp { low: i64, high: i64 },
    Convolution(IntegerConvolution),
    Matmul(IntegerMatmul),
    Multiply { shift: i64 },
    Rescale(Rescale),
    Rescaled(Rescaled),
    Resize(IntegerResize),
    Sum(IntegerSum),
    Table { out: Option<Element> },
    TransposeConv(IntegerTransposeConv),
}

impl Integer {
    /// For an operator that computes each element from the elements at the same position: how many
    /// of its first operands those come from. The other operands are factors or a table.
    pub fn elementwise_operands(&self) -> Option<usize> {
        match self {
            Self::Clamp { .. } | Self::Rescale(_) | Self::Table { .. } => Some(1),
            Self::Multiply { .. } | Self::Rescaled(_) => Some(2),
            _ => None,
        }
    }

    /// For an operator that can rescale its own sums: its output stage, and the position of its
    /// multiplier among the operands.
    pub fn summing_stage(&mut self) -> Option<(&mut OutputStage, usize)> {
        match self {
            Self::Convolution(op) => Some((&mut op.output, IntegerConvolution::FACTORS)),
            Self::TransposeConv(op) => Some((&mut op.output, IntegerConvolution::FACTORS)),
            Self::Matmul(op) => Some((&mut op.output, IntegerMatmul::FACTORS)),
            Self::Resize(op) if op.is_bilinear => Some((&mut op.output, 1)),
            Self::Sum(op) => Some((&mut op.output, 1)),
            _ => None,
        }
    }
}

impl Operator for Integer {
    fn signature(&self) -> &'static Signature {
        match self {
            Self::Average(_) => &AVG_POOL2D,
            Self::Clamp { .. } => &CLAMP,
            Self::Convolution(op) if op.kind == ConvolutionKind::Full => &CONV2D,
            Self::Convolution(_) => &DEPTHWISE_CONV2D,
            Self::Matmul(_) => &MATMUL,
            Self::Multiply { .. } => &MULTIPLY,
            Self::Rescale(_) => &RESCALE,
            Self::Rescaled(op) => op.signature(),
            Self::Resize(_) => &RESIZE,
            Self::Sum(_) => &SUM,
            Self::Table { .. } => &TABLE,
            Self::TransposeConv(_) => &TRANSPOSE_CONV2D,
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
            Self::Average(op) => op.attributes(),
            Self::Matmul(op) => op.attributes(),
            Self::Rescale(op) => op.attributes(),
            Self::Rescaled(op) => op.attributes(),
            Self::Resize(op) => op.attributes(),
            Self::Sum(op) => op.attributes(),
            Self::TransposeConv(op) => op.attributes(),
            Self::Table { out } => none.with_out(out),
        }
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        Ok(vec![match self {
            &Self::Clamp { low, high } => elementwise::clamped(&operands[0].ty, low, high),
            Self::Convolution(op) => op.infer(operands),
            &Self::Multiply { shift } => elementwise::product(operands, shift),
            Self::Average(op) => op.infer(operands),
            Self::Matmul(op) => op.infer(operands),
            Self::Rescale(op) => op.infer(operands),
            Self::Rescaled(op) => op.infer(operands),
            Self::Resize(op) => op.infer(operands),
            Self::Sum(op) => op.infer(operands),
            Self::TransposeConv(op) => op.infer(operands),
            Self::Table { out } => elementwise::looked_up(operands, out),
        }?])
    }

    fn macs(&self, layer: &Layer) -> u64 {
        match self {
            Self::Convolution(op) => op.geometry().macs(layer),
            Self::Matmul(_) => {
                layer.output().shape.elements() as u64 * layer.input().shape[2] as u64
            }
            Self::TransposeConv(_) => {
                let pixels = layer.input().shape.elements() / layer.input().shape.depth().max(1);
                pixels as u64 * layer.operands[1].ty.shape.elements() as u64
            }
            _ => 0,
        }
    }
}
