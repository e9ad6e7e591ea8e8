//! Two-dimensional convolutions, full and depthwise.

use super::activation::ACTIVATION;
use super::relation::{self, Checked, FEATURE_TYPES, shape_mismatch};
use super::signature::OUT;
use super::window::{PADDING, STRIDE};
use super::{
    Activation, Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec,
    Operator, Padding, Signature, Window, qnn,
};
use crate::diagnostics::{Place, Problem};
use crate::tensor::{DType, Element, Operand, Shape, TensorType};

pub(super) const INPUT: OperandSpec =
    OperandSpec::one("input", "`[batch, height, width, channels]`.");
pub(super) const BIAS: OperandSpec = OperandSpec::optional(
    "bias",
    "One value for each output channel, in units of input scale times weight scale: `i32`, or \
     `i64` for `i16` input.",
);
const ATTRIBUTES: &[AttributeSpec] = &[
    STRIDE,
    AttributeSpec::defaulted("dilation", Kind::Pair, "1", "The distance between taps."),
    PADDING,
    ACTIVATION,
    OUT,
];

pub static CONV2D: Signature = Signature {
    name: "conv2d",
    doc: "Convolves a feature map with a bank of filters.\n\n\
          Filters with fewer channels than the input make a grouped convolution.",
    stem: "conv",
    operands: &[
        INPUT,
        OperandSpec::one("filter", "`[output channels, height, width, input channels]`."),
        BIAS,
    ],
    attributes: ATTRIBUTES,
    build: |attributes| Convolution::build(ConvolutionKind::Full, attributes),
};

pub static DEPTHWISE_CONV2D: Signature = Signature {
    name: "depthwise_conv2d",
    doc: "Convolves each channel with filters of its own.\n\n\
          With `m` times as many output channels as input channels, output `c` reads input `c / m`.",
    stem: "dw",
    operands: &[INPUT, OperandSpec::one("filter", "`[1, height, width, output channels]`."), BIAS],
    attributes: ATTRIBUTES,
    build: |attributes| Convolution::build(ConvolutionKind::Depthwise, attributes),
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ConvolutionKind {
    Full,
    Depthwise,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    pub kind: ConvolutionKind,
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub padding: Padding,
    pub activation: Activation,
    pub out: Option<Element>,
}

impl Convolution {
    fn build(kind: ConvolutionKind, attributes: &Attributes) -> Op {
        Op::Convolution(Self {
            kind,
            stride: attributes.pair("stride"),
            dilation: attributes.pair("dilation"),
            padding: attributes.padding("padding"),
            activation: attributes.activation("activation"),
            out: attributes.out(),
        })
    }

    pub fn window(&self, input: &Shape, filter: &Shape) -> Window {
        Window {
            input: [input[1], input[2]],
            size: [filter[1], filter[2]],
            stride: self.stride,
            dilation: self.dilation,
            padding: self.padding,
        }
    }

    /// The filter's axis of output channels.
    pub fn channel_axis(&self) -> usize {
        match self.kind {
            ConvolutionKind::Full => 0,
            ConvolutionKind::Depthwise => 3,
        }
    }

    pub(super) fn output_channels(&self, operands: &[Operand], depth: usize) -> Checked<usize> {
        let filter = &operands[1].ty.shape;
        let (channels, fits, expected) = match self.kind {
            ConvolutionKind::Full => {
                let axes = ["output channels", "height", "width", "input channels"];
                let [channels, _, _, reads] = relation::extents(operands, 1, axes)?;
                let fits = depth.is_multiple_of(reads) && channels.is_multiple_of(depth / reads);
                (channels, fits, format!("[output channels, height, width, {depth}]"))
            }
            ConvolutionKind::Depthwise => {
                let axes = ["1", "height", "width", "output channels"];
                let [one, _, _, channels] = relation::extents(operands, 1, axes)?;
                let fits = one == 1 && channels.is_multiple_of(depth);
                (channels, fits, format!("[1, height, width, a multiple of {depth}]"))
            }
        };
        if fits {
            return Ok(channels);
        }
        Err(shape_mismatch(
            Place::Operand(1),
            format!("a filter of shape {filter} does not suit an input with {depth} channels"),
            format!("expected {expected}"),
            "check that this filter belongs to this layer's input",
        ))
    }
}

/// The result's element for operands that are an input, weights and perhaps a bias of `channels`.
pub(super) fn weighted_element(
    operands: &[Operand],
    channels: usize,
    out: &Option<Element>,
) -> Checked<Element> {
    let input = relation::computed(operands, 0, FEATURE_TYPES)?;
    let (weights, biases): (&[DType], &[DType]) = match input.dtype {
        DType::F32 => (&[DType::F32], &[DType::F32]),
        DType::U8 => (&[DType::U8], &[DType::I32]),
        DType::I16 => (&[DType::I8], &[DType::I64, DType::I32]),
        _ => (&[DType::I8], &[DType::I32]),
    };
    relation::computed(operands, 1, weights)?;
    if let Some(bias) = operands.get(2) {
        relation::dtype_among(Place::Operand(2), bias.ty.dtype(), biases)?;
        if bias.ty.shape.elements() != channels {
            return Err(shape_mismatch(
                Place::Operand(2),
                format!("a bias of shape {} for {channels} output channels", bias.ty.shape),
                format!("expected [{channels}]"),
                "check that the bias and the weights belong to the same layer",
            ));
        }
    }
    relation::rescaled(input, out, &[input.dtype])
}

impl Operator for Convolution {
    fn signature(&self) -> &'static Signature {
        match self.kind {
            ConvolutionKind::Full => &CONV2D,
            ConvolutionKind::Depthwise => &DEPTHWISE_CONV2D,
        }
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("stride", Attribute::Pair(self.stride))
            .with("dilation", Attribute::Pair(self.dilation))
            .with("padding", Attribute::Padding(self.padding))
            .with("activation", Attribute::Activation(self.activation))
            .with_out(&self.out)
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let [batch, _, _, depth] = relation::feature_map(operands, 0)?;
        let channels = self.output_channels(operands, depth)?;
        let window = self.window(&operands[0].ty.shape, &operands[1].ty.shape);
        let [height, width] = window.fit(Place::Operand(1))?;
        let element = weighted_element(operands, channels, &self.out)?;
        Ok(vec![TensorType::new(element, [batch, height, width, channels])])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        qnn::check_weighted(layer, self.channel_axis(), problems);
        qnn::check_clip(self.activation, &layer.output().element, problems);
    }

    fn macs(&self, layer: &Layer) -> u64 {
        let positions = layer.output().shape.elements() / layer.output().shape.depth();
        positions as u64 * layer.operands[1].ty.shape.elements() as u64
    }
}
