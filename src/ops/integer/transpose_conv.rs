//! TOSA's TRANSPOSE_CONV2D, with the RESCALE and CLAMP that follow it.

use super::Integer;
use super::convolution::{BIAS, FILTER, FILTER_ZERO_POINT, INPUT, weighted_element};
use super::output::{
    HIGH, INPUT_ZERO_POINT, LOW, MULTIPLIER, OUTPUT_ZERO_POINT, OutputStage, ROUNDING, SHIFT,
    SUMS_OUT,
};
use crate::diagnostics::Place;
use crate::ops::relation::{Checked, bad_attribute, extents, feature_map, shape_mismatch};
use crate::ops::{Attribute, AttributeSpec, Attributes, Kind, Op, Signature};
use crate::tensor::{Operand, TensorType};

pub static TRANSPOSE_CONV2D: Signature = Signature {
    name: "integer_transpose_conv2d",
    doc: "As `integer_conv2d`, adding a copy of the filter for each pixel: TOSA's TRANSPOSE_CONV2D.",
    stem: "up",
    operands: &[INPUT, FILTER, BIAS, MULTIPLIER, SHIFT],
    attributes: &[
        AttributeSpec::defaulted("stride", Kind::Pair, "1", "The distance between the copies."),
        AttributeSpec::defaulted(
            "margin",
            Kind::Ints { min: i32::MIN },
            "[0, 0, 0, 0]",
            "Rows and columns added to the result, as `[top, left, bottom, right]`. Negative ones crop it.",
        ),
        INPUT_ZERO_POINT,
        FILTER_ZERO_POINT,
        OUTPUT_ZERO_POINT,
        ROUNDING,
        LOW,
        HIGH,
        SUMS_OUT,
    ],
    build: |attributes| {
        Op::Integer(Integer::TransposeConv(IntegerTransposeConv {
            stride: attributes.pair("stride"),
            margin: attributes.ints("margin"),
            input_zero_point: attributes.int("input_zero_point"),
            filter_zero_point: attributes.int("filter_zero_point"),
            output: OutputStage::build(attributes),
        }))
    },
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IntegerTransposeConv {
    pub stride: [usize; 2],
    /// `[top, left, bottom, right]` in a well-typed layer.
    pub margin: Vec<i64>,
    pub input_zero_point: i64,
    pub filter_zero_point: i64,
    pub output: OutputStage,
}

impl IntegerTransposeConv {
    /// Of the input, the filter and the result.
    pub fn zero_points(&self) -> [i64; 3] {
        [self.input_zero_point, self.filter_zero_point, self.output.zero_point]
    }

    pub(super) fn attributes(&self) -> Attributes {
        self.output
            .attributes()
            .with("stride", Attribute::Pair(self.stride))
            .with("margin", Attribute::Ints(self.margin.clone()))
            .with("input_zero_point", Attribute::Int(self.input_zero_point))
            .with("filter_zero_point", Attribute::Int(self.filter_zero_point))
    }

    pub(super) fn infer(&self, operands: &[Operand]) -> Checked<TensorType> {
        let input = feature_map(operands, 0)?;
        let filter =
            extents(operands, 1, ["output channels", "height", "width", "input channels"])?;
        if filter[3] != input[3] {
            return Err(shape_mismatch(
                Place::Operand(1),
                format!("a filter of shape {filter:?} for {} input channels", input[3]),
                format!("expected [output channels, height, width, {}]", input[3]),
                "check that this filter belongs to this layer's input",
            ));
        }
        let extent = |axis: usize| {
            let margin = <[i64; 4]>::try_from(&self.margin[..]).ok()?;
            let (taps, sides) = (filter[axis + 1] as i64, [margin[axis], margin[axis + 2]]);
            let whole = (input[axis + 1] as i64 - 1) * self.stride[axis] as i64 + taps;
            let extent = whole + sides[0] + sides[1];
            (extent > 0 && sides.iter().all(|&side| side > -taps)).then_some(extent as usize)
        };
        let (Some(height), Some(width)) = (extent(0), extent(1)) else {
            let message = format!("the margin {:?} does not suit the filter", self.margin);
            let help = "give four numbers, each cropping less than the filter's extent";
            return Err(bad_attribute("margin", message, help));
        };
        let zero_points = [self.input_zero_point, self.filter_zero_point];
        let element = weighted_element(operands, filter[0], zero_points, &self.output)?;
        Ok(TensorType::new(element, [input[0], height, width, filter[0]]))
    }
}
