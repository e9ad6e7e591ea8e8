//! TOSA's RESIZE, with the RESCALE and CLAMP that follow a bilinear one.

use avior_rt::kernels::tosa::Positions;

use super::Integer;
use super::convolution::INPUT;
use super::output::{
    HIGH, LOW, ONE_MULTIPLIER, OUTPUT_ZERO_POINT, OutputStage, ROUNDING, SHIFT, SUMS_OUT, sum_type,
};
use crate::ops::relation::{Checked, bad_attribute, feature_map};
use crate::ops::{Attribute, AttributeSpec, Attributes, Kind, Op, Signature};
use crate::tensor::{Element, Operand, TensorType};

pub static RESIZE: Signature = Signature {
    name: "integer_resize",
    doc: "Resizes a feature map of stored integers, as TOSA's RESIZE.\n\n\
          Output position `p` lies at `(p * step + offset) / unit` of the input. `bilinear` weights \
          four pixels with whole numbers that add up to the product of the two units, and rescales \
          that sum. Without a multiplier the result is the sum: `i32`, or `i64` for `i16` input.",
    stem: "resized",
    operands: &[INPUT, ONE_MULTIPLIER, SHIFT],
    attributes: &[
        AttributeSpec::required("size", Kind::Pair, "The result's height and width, below 16384."),
        AttributeSpec::required("unit", Kind::Pair, "The parts of one input pixel, at most 2048."),
        AttributeSpec::defaulted("step", Kind::Pair, "1", "The parts between two output pixels."),
        AttributeSpec::defaulted(
            "offset",
            Kind::Ints { min: i32::MIN },
            "[0, 0]",
            "Where the first output pixel lies, in those parts.",
        ),
        AttributeSpec::defaulted(
            "mode",
            Kind::Word(&["bilinear", "nearest"]),
            "bilinear",
            "`nearest` copies one pixel, and takes no multiplier.",
        ),
        OUTPUT_ZERO_POINT,
        ROUNDING,
        LOW,
        HIGH,
        SUMS_OUT,
    ],
    build: |attributes| {
        Op::Integer(Integer::Resize(IntegerResize {
            size: attributes.pair("size"),
            unit: attributes.pair("unit"),
            step: attributes.pair("step"),
            offset: attributes.ints("offset"),
            is_bilinear: attributes.word("mode") == "bilinear",
            output: OutputStage::build(attributes),
        }))
    },
};

/// Pairs are for the rows and the columns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IntegerResize {
    pub size: [usize; 2],
    pub unit: [usize; 2],
    pub step: [usize; 2],
    /// Two numbers in a well-typed layer.
    pub offset: Vec<i64>,
    pub is_bilinear: bool,
    pub output: OutputStage,
}

impl IntegerResize {
    /// TOSA's bounds on the extents of a resized image, and on a unit.
    pub const MAX_EXTENT: usize = 16383;
    const MAX_UNIT: usize = 2048;

    pub fn positions(&self) -> [Positions; 2] {
        [0, 1].map(|axis| Positions {
            unit: self.unit[axis] as i64,
            step: self.step[axis] as i64,
            offset: self.offset[axis],
        })
    }

    pub(super) fn attributes(&self) -> Attributes {
        self.output
            .attributes()
            .with("size", Attribute::Pair(self.size))
            .with("unit", Attribute::Pair(self.unit))
            .with("step", Attribute::Pair(self.step))
            .with("offset", Attribute::Ints(self.offset.clone()))
            .with("mode", Attribute::Word(if self.is_bilinear { "bilinear" } else { "nearest" }))
    }

    pub(super) fn infer(&self, operands: &[Operand]) -> Checked<TensorType> {
        let ([batch, _, _, depth], sums) = (feature_map(operands, 0)?, sum_type(operands)?);
        let bounded = [("size", self.size, Self::MAX_EXTENT), ("unit", self.unit, Self::MAX_UNIT)];
        for (name, pair, most) in bounded {
            if pair.iter().any(|&number| number > most) {
                let message = format!("the {name} {pair:?} is too large for TOSA");
                return Err(bad_attribute(name, message, format!("give at most {most}")));
            }
        }
        if self.offset.len() != 2 {
            let message = format!("the offset {:?} is not a pair", self.offset);
            return Err(bad_attribute("offset", message, "give one for rows and one for columns"));
        }
        let element = match self.is_bilinear {
            true => self.output.element(operands, 1, 1, sums)?,
            false if operands.len() == 1 && self.output == OutputStage::default() => {
                Element::plain(operands[0].ty.dtype())
            }
            false => {
                let message = "the nearest pixel is copied as it is".to_owned();
                return Err(bad_attribute("mode", message, "`rescale` the result afterwards"));
            }
        };
        Ok(TensorType::new(element, [batch, self.size[0], self.size[1], depth]))
    }
}
