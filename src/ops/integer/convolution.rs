//! TOSA's CONV2D and DEPTHWISE_CONV2D, each with the RESCALE and CLAMP that follow it.

use super::Integer;
use super::output::{
    HIGH, INPUT_ZERO_POINT, LOW, MULTIPLIER, NUMBER, OUTPUT_ZERO_POINT, OutputStage, ROUNDING,
    SHIFT, SUMS_OUT, check_zero_point, sum_type,
};
use crate::diagnostics::Place;
use crate::ops::relation::{Checked, dtype_among, feature_map, shape_mismatch};
use crate::ops::window::{PADDING, STRIDE};
use crate::ops::{
    Activation, Attribute, AttributeSpec, Attributes, Convolution, ConvolutionKind, Kind, Layer,
    Op, OperandSpec, Padding, Signature,
};
use crate::tensor::DType::I8;
use crate::tensor::{Element, Operand, TensorType};

pub(super) const INPUT: OperandSpec =
    OperandSpec::one("input", "`i8` or `i16`, as `[batch, height, width, channels]`.");
pub(super) const BIAS: OperandSpec =
    OperandSpec::one("bias", "One for each output channel: `i32`, or `i64` for `i16` input.");
pub(super) const FILTER: OperandSpec =
    OperandSpec::one("filter", "`i8[output channels, height, width, input channels]`.");
pub(super) const FILTER_ZERO_POINT: AttributeSpec =
    AttributeSpec::defaulted("filter_zero_point", NUMBER, "0", "Subtracted from each weight.");
const ATTRIBUTES: &[AttributeSpec] = &[
    STRIDE,
    AttributeSpec::defaulted("dilation", Kind::Pair, "1", "The distance between taps."),
    PADDING,
    INPUT_ZERO_POINT,
    FILTER_ZERO_POINT,
    OUTPUT_ZERO_POINT,
    ROUNDING,
    LOW,
    HIGH,
    SUMS_OUT,
];

pub static CONV2D: Signature = Signature {
    name: "integer_conv2d",
    doc: "Convolves stored integers and rescales the sums, as TOSA's CONV2D, RESCALE and CLAMP.\n\n\
          The three are one operation of the NPU. Without a multiplier the result is the sums, in \
          the bias's type.",
    stem: "conv",
    operands: &[INPUT, FILTER, BIAS, MULTIPLIER, SHIFT],
    attributes: ATTRIBUTES,
    build: |attributes| IntegerConvolution::build(ConvolutionKind::Full, attributes),
};

pub static DEPTHWISE_CONV2D: Signature = Signature {
    name: "integer_depthwise_conv2d",
    doc: "As `integer_conv2d`, with filters of its own for each channel: TOSA's DEPTHWISE_CONV2D.",
    stem: "dw",
    operands: &[
        INPUT,
        OperandSpec::one("filter", "`i8[1, height, width, output channels]`."),
        BIAS,
        MULTIPLIER,
        SHIFT,
    ],
    attributes: ATTRIBUTES,
    build: |attributes| IntegerConvolution::build(ConvolutionKind::Depthwise, attributes),
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IntegerConvolution {
    pub kind: ConvolutionKind,
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    pub padding: Padding,
    pub input_zero_point: i64,
    pub filter_zero_point: i64,
    pub output: OutputStage,
}

impl IntegerConvolution {
    /// The position of the multiplier among the operands.
    pub const FACTORS: usize = 3;

    fn build(kind: ConvolutionKind, attributes: &Attributes) -> Op {
        Op::Integer(Integer::Convolution(Self {
            kind,
            stride: attributes.pair("stride"),
            dilation: attributes.pair("dilation"),
            padding: attributes.padding("padding"),
            input_zero_point: attributes.int("input_zero_point"),
            filter_zero_point: attributes.int("filter_zero_point"),
            output: OutputStage::build(attributes),
        }))
    }

    /// The ordinary convolution that has the same window.
    pub fn geometry(&self) -> Convolution {
        let Self { kind, stride, dilation, padding, .. } = *self;
        Convolution { kind, stride, dilation, padding, activation: Activation::None, out: None }
    }

    /// Of the input, the filter and the result.
    pub fn zero_points(&self) -> [i64; 3] {
        [self.input_zero_point, self.filter_zero_point, self.output.zero_point]
    }

    pub(super) fn attributes(&self) -> Attributes {
        self.output
            .attributes()
            .with("stride", Attribute::Pair(self.stride))
            .with("dilation", Attribute::Pair(self.dilation))
            .with("padding", Attribute::Padding(self.padding))
            .with("input_zero_point", Attribute::Int(self.input_zero_point))
            .with("filter_zero_point", Attribute::Int(self.filter_zero_point))
    }

    pub(super) fn infer(&self, operands: &[Operand]) -> Checked<TensorType> {
        let [input, filter] = [0, 1].map(|index| &operands[index].ty);
        let [batch, _, _, depth] = feature_map(operands, 0)?;
        let channels = self.geometry().output_channels(operands, depth)?;
        if self.kind == ConvolutionKind::Full && filter.shape[3] != depth {
            let message = format!("a filter of shape {} for {depth} input channels", filter.shape);
            let label = "TOSA has no grouped convolution".to_owned();
            return Err(shape_mismatch(
                Place::Operand(1),
                message,
                label,
                "`split` the input first",
            ));
        }
        let window = self.geometry().window(&input.shape, &filter.shape);
        let [height, width] = window.fit(Place::Operand(1))?;
        let zero_points = [self.input_zero_point, self.filter_zero_point];
        let element = weighted_element(operands, channels, zero_points, &self.output)?;
        Ok(TensorType::new(element, [batch, height, width, channels]))
    }
}

/// Checks the types of an input, a filter, a bias and any factors, and gives the result's element.
pub(super) fn weighted_element(
    operands: &[Operand],
    channels: usize,
    [input_zero_point, filter_zero_point]: [i64; 2],
    output: &OutputStage,
) -> Checked<Element> {
    let [input, filter, bias] = [0, 1, 2].map(|index| &operands[index].ty);
    let sums = sum_type(operands)?;
    dtype_among(Place::Operand(1), filter.dtype(), &[I8])?;
    dtype_among(Place::Operand(2), bias.dtype(), &[sums])?;
    if bias.shape[..] != [channels] {
        let message = format!("a bias of shape {} for {channels} output channels", bias.shape);
        let help = "check that the bias and the weights belong to the same layer";
        let label = format!("expected [{channels}]");
        return Err(shape_mismatch(Place::Operand(2), message, label, help));
    }
    check_zero_point("input_zero_point", input_zero_point, input.dtype(), false)?;
    check_zero_point("filter_zero_point", filter_zero_point, I8, false)?;
    output.element(operands, IntegerConvolution::FACTORS, channels, sums)
}

/// `layer` without its factors, and with the zero points of its input, filter and result in their
/// types, where the checks and the lowering of quantized layers look for them.
pub fn with_typed_zero_points(layer: &Layer, [input, filter, result]: [i64; 3]) -> Layer {
    let mut layer = layer.clone();
    let place = |ty: &mut TensorType, zero_point| {
        ty.element = Element::quantized(ty.dtype(), 1.0, zero_point);
    };
    layer.operands.truncate(IntegerConvolution::FACTORS);
    place(&mut layer.operands[0].ty, input);
    place(&mut layer.operands[1].ty, filter);
    place(&mut layer.results[0], result);
    layer
}
