//! The transposed convolution, which spreads each pixel over a window.

use super::activation::ACTIVATION;
use super::convolution::{BIAS, INPUT, weighted_element};
use super::relation::{self, bad_attribute, shape_mismatch};
use super::signature::OUT;
use super::{
    Activation, Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec,
    Operator, Padding, Signature, Window, qnn,
};
use crate::diagnostics::{Place, Problem};
use crate::tensor::{Element, Operand, Shape, TensorType};

pub static TRANSPOSE_CONV2D: Signature = Signature {
    name: "transpose_conv2d",
    doc: "Enlarges a feature map by adding a copy of the filter for each input pixel.\n\n\
          It undoes the shape of a `conv2d` with the same filter size, stride and padding. The NPU \
          takes any stride, and multiplies none of the zeros between the pixels.",
    stem: "up",
    operands: &[
        INPUT,
        OperandSpec::one("filter", "`[output channels, height, width, input channels]`."),
        BIAS,
    ],
    attributes: &[
        AttributeSpec::defaulted("stride", Kind::Pair, "1", "The distance between the copies."),
        AttributeSpec::defaulted(
            "padding",
            Kind::Word(&Padding::WORDS),
            "valid",
            "`valid` keeps every copy whole; `same` crops to the input times the stride.",
        ),
        AttributeSpec::optional(
            "size",
            Kind::Pair,
            "The result's height and width, where the stride leaves a choice.",
        ),
        ACTIVATION,
        OUT,
    ],
    build: |attributes| {
        Op::TransposeConv(TransposeConv {
            stride: attributes.pair("stride"),
            crops: attributes.word("padding") == "same",
            size: attributes.get("size").map(|_| attributes.pair("size")),
            activation: attributes.activation("activation"),
            out: attributes.out(),
        })
    },
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TransposeConv {
    pub stride: [usize; 2],
    /// Whether the padding is `same`.
    pub crops: bool,
    pub size: Option<[usize; 2]>,
    pub activation: Activation,
    pub out: Option<Element>,
}

impl TransposeConv {
    /// The window of the convolution that this undoes: it slides over this operator's result.
    pub fn window(&self, input: &Shape, filter: &Shape) -> Window {
        let usual = [0, 1].map(|axis| {
            let (stride, taps) = (self.stride[axis], filter[axis + 1]);
            input[axis + 1] * stride + if self.crops { 0 } else { taps.saturating_sub(stride) }
        });
        Window {
            input: self.size.unwrap_or(usual),
            size: [filter[1], filter[2]],
            stride: self.stride,
            dilation: [1, 1],
            padding: if self.crops { Padding::Same } else { Padding::Valid },
        }
    }
}

impl Operator for TransposeConv {
    fn signature(&self) -> &'static Signature {
        &TRANSPOSE_CONV2D
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("stride", Attribute::Pair(self.stride))
            .with("padding", Attribute::Word(if self.crops { "same" } else { "valid" }))
            .with_some("size", self.size.map(Attribute::Pair))
            .with("activation", Attribute::Activation(self.activation))
            .with_out(&self.out)
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let [batch, rows, columns, depth] = relation::feature_map(operands, 0)?;
        let axes = ["output channels", "height", "width", "input channels"];
        let [channels, _, _, reads] = relation::extents(operands, 1, axes)?;
        let (input, filter) = (&operands[0].ty, &operands[1].ty.shape);
        if reads != depth {
            return Err(shape_mismatch(
                Place::Operand(1),
                format!("a filter of shape {filter} does not suit an input with {depth} channels"),
                format!("expected [output channels, height, width, {depth}]"),
                "check that this filter belongs to this layer's input",
            ));
        }
        let window = self.window(&input.shape, filter);
        let [height, width] = window.input;
        if window.output() != [rows, columns] {
            let usual = Self { size: None, ..self.clone() }.window(&input.shape, filter).input;
            let message = format!("a {rows}x{columns} input cannot give a {height}x{width} result");
            return Err(bad_attribute("size", message, format!("leave `size` out for {usual:?}")));
        }
        let element = weighted_element(operands, channels, &self.out)?;
        Ok(vec![TensorType::new(element, [batch, height, width, channels])])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        qnn::check_weighted(layer, 0, problems);
        qnn::check_clip(self.activation, &layer.output().element, problems);
    }

    fn macs(&self, layer: &Layer) -> u64 {
        let positions = layer.input().shape.elements() / layer.input().shape.depth();
        positions as u64 * layer.operands[1].ty.shape.elements() as u64
    }
}
