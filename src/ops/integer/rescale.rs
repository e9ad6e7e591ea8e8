//! TOSA's RESCALE.

use std::ops::RangeInclusive;

use super::Integer;
use super::output::{
    HIGH, INPUT_ZERO_POINT, LOW, MULTIPLIER, OUTPUT_ZERO_POINT, OutputStage, ROUNDING, SHIFT,
    check_bounds, check_zero_point, values,
};
use crate::diagnostics::Place;
use crate::ops::relation::{Checked, bad_attribute, dtype_among};
use crate::ops::{Attribute, AttributeSpec, Attributes, Kind, Op, OperandSpec, Signature};
use crate::tensor::DType::{self, I8, I16, I32, I64};
use crate::tensor::{Element, Operand, TensorType};

pub static RESCALE: Signature = Signature {
    name: "rescale",
    doc: "Multiplies stored integers by `multiplier / 2^shift`, as TOSA's RESCALE.\n\n\
          The result saturates. Without a multiplier only the type and the zero point change. \
          Scales and zero points in the types play no part; to convert by those, use `quantize`.",
    stem: "rescaled",
    operands: &[
        OperandSpec::one("input", "`i8`, `i16`, `i32`, or 48-bit values in `i64`."),
        MULTIPLIER,
        SHIFT,
    ],
    attributes: &[
        INPUT_ZERO_POINT,
        OUTPUT_ZERO_POINT,
        ROUNDING,
        AttributeSpec::defaulted(
            "input_unsigned",
            Kind::Bool,
            "false",
            "Read the bits as unsigned.",
        ),
        AttributeSpec::defaulted("output_unsigned", Kind::Bool, "false", "Write unsigned bits."),
        LOW,
        HIGH,
        AttributeSpec::optional("out", Kind::Element, "`i8`, `i16` or `i32`, if not the input's."),
    ],
    build: |attributes| {
        Op::Integer(Integer::Rescale(Rescale {
            input_zero_point: attributes.int("input_zero_point"),
            input_unsigned: attributes.bool("input_unsigned"),
            output_unsigned: attributes.bool("output_unsigned"),
            output: OutputStage::build(attributes),
        }))
    },
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rescale {
    pub input_zero_point: i64,
    pub input_unsigned: bool,
    pub output_unsigned: bool,
    pub output: OutputStage,
}

impl Rescale {
    /// Without a multiplier: from the first zero point to the second, saturated to `dtype`.
    pub fn recentring([input_zero_point, zero_point]: [i64; 2], dtype: DType) -> Self {
        let output =
            OutputStage { zero_point, out: Some(Element::plain(dtype)), ..Default::default() };
        Self { input_zero_point, output, ..Default::default() }
    }

    /// The least and the greatest value of a result of `dtype`.
    pub fn bounds(&self, dtype: DType) -> [i64; 2] {
        self.output.bounds(self.results(dtype))
    }

    fn results(&self, dtype: DType) -> RangeInclusive<i64> {
        values(dtype, self.output_unsigned)
    }

    pub(super) fn attributes(&self) -> Attributes {
        self.output
            .attributes()
            .with("input_zero_point", Attribute::Int(self.input_zero_point))
            .with("input_unsigned", Attribute::Bool(self.input_unsigned))
            .with("output_unsigned", Attribute::Bool(self.output_unsigned))
    }

    pub(super) fn infer(&self, operands: &[Operand]) -> Checked<TensorType> {
        let input = &operands[0].ty;
        let element = self.output.out.clone().unwrap_or(Element::plain(input.dtype()));
        let (from, to) = (input.dtype(), element.dtype);
        dtype_among(Place::Operand(0), from, &[I8, I16, I32, I64])?;
        dtype_among(Place::Attribute("out"), to, &[I8, I16, I32])?;
        self.check_signs(from, to)?;
        check_zero_point("input_zero_point", self.input_zero_point, from, self.input_unsigned)?;
        check_zero_point("output_zero_point", self.output.zero_point, to, self.output_unsigned)?;
        check_bounds(self.bounds(to), self.results(to))?;
        self.output.check_factors(operands, 1, input.shape.depth(), from)?;
        Ok(TensorType::new(element, input.shape.clone()))
    }

    fn check_signs(&self, from: DType, to: DType) -> Checked {
        let name = if self.output_unsigned { "output_unsigned" } else { "input_unsigned" };
        let message = match (self.input_unsigned, self.output_unsigned) {
            (false, false) => return Ok(()),
            (true, true) => "only one side can be unsigned".to_owned(),
            _ if from.bytes().max(to.bytes()) > 2 => {
                format!("neither side can be unsigned from `{from}` to `{to}`")
            }
            _ if self.output_unsigned && self.output.low.or(self.output.high).is_some() => {
                "an unsigned result takes no `low` or `high`".to_owned()
            }
            _ => return Ok(()),
        };
        Err(bad_attribute(name, message, "rescale in two steps, through a signed `i8` or `i16`"))
    }
}
