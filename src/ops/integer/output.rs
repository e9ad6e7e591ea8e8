//! What `rescale` and the integer convolutions share: from a value or a sum to a stored result.

use std::ops::RangeInclusive;

use avior_rt::kernels::tosa::Factor;

use crate::diagnostics::{Place, Problem};
use crate::ops::qnn::MULTIPLIER_RANGE;
use crate::ops::relation::{Checked, bad_attribute, dtype_among, shape_mismatch};
use crate::ops::{Attribute, AttributeSpec, Attributes, Kind, OperandSpec};
use crate::tensor::{DType, Element, Operand};

pub(super) const NUMBER: Kind = Kind::Int { min: i32::MIN };

pub(super) const MULTIPLIER: OperandSpec = OperandSpec::optional(
    "multiplier",
    "A constant of `i32` or `i16`, not negative: one value, or one for each channel. A 48-bit \
     value takes only `i16`.",
);
pub(super) const ONE_MULTIPLIER: OperandSpec = OperandSpec::optional(
    "multiplier",
    "One constant of `i32` or `i16`, not negative. A 48-bit value takes only `i16`.",
);
pub(super) const SHIFT: OperandSpec =
    OperandSpec::optional("shift", "A constant of `i8` from 2 to 62, one for each multiplier.");

pub(super) const INPUT_ZERO_POINT: AttributeSpec =
    AttributeSpec::defaulted("input_zero_point", NUMBER, "0", "Subtracted from 8-bit input.");
pub(super) const OUTPUT_ZERO_POINT: AttributeSpec =
    AttributeSpec::defaulted("output_zero_point", NUMBER, "0", "Added to an 8-bit result.");
pub(super) const ROUNDING: AttributeSpec = AttributeSpec::defaulted(
    "rounding",
    Kind::Word(&["single", "double"]),
    "single",
    "`single` rounds halves up. `double` rounds as TensorFlow Lite does, and needs `i32` multipliers.",
);
pub(super) const LOW: AttributeSpec =
    AttributeSpec::optional("low", NUMBER, "The least stored result.");
pub(super) const HIGH: AttributeSpec =
    AttributeSpec::optional("high", NUMBER, "The greatest stored result.");

pub(super) const NARROW_OUT: AttributeSpec =
    AttributeSpec::optional("out", Kind::Element, "`i8` or `i16`, if not the input's.");
pub(super) const SUMS_OUT: AttributeSpec = AttributeSpec::optional(
    "out",
    Kind::Element,
    "`i8` or `i16`, if not the input's. With `i16` input also `i32`, without `low` or `high`.",
);

const SHIFTS: RangeInclusive<i64> = 2..=62;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct OutputStage {
    pub zero_point: i64,
    pub rounds_twice: bool,
    pub low: Option<i64>,
    pub high: Option<i64>,
    pub out: Option<Element>,
}

impl OutputStage {
    pub(super) fn build(attributes: &Attributes) -> Self {
        let bound = |name| attributes.get(name).map(|_| attributes.int(name));
        Self {
            zero_point: attributes.int("output_zero_point"),
            rounds_twice: attributes.word("rounding") == "double",
            low: bound("low"),
            high: bound("high"),
            out: attributes.out(),
        }
    }

    pub(super) fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("output_zero_point", Attribute::Int(self.zero_point))
            .with("rounding", Attribute::Word(if self.rounds_twice { "double" } else { "single" }))
            .with_some("low", self.low.map(Attribute::Int))
            .with_some("high", self.high.map(Attribute::Int))
            .with_out(&self.out)
    }

    /// The least and the greatest result, of those that its type can `store`.
    pub fn bounds(&self, store: RangeInclusive<i64>) -> [i64; 2] {
        [self.low.unwrap_or(*store.start()), self.high.unwrap_or(*store.end())]
    }

    /// The result's element for an operator that forms `channels` sums from its first operand, and
    /// has its multiplier at `first`. Without a multiplier the result is the sums.
    pub(super) fn element(
        &self,
        operands: &[Operand],
        first: usize,
        channels: usize,
        sums: DType,
    ) -> Checked<Element> {
        self.check_factors(operands, first, channels, sums)?;
        if operands.len() > first {
            return match &self.out {
                Some(out) if (sums, out.dtype) == (DType::I64, DType::I32) => self.wide(out),
                _ => self.narrow_element(operands[0].ty.dtype()),
            };
        }
        if *self != Self::default() {
            let message = "the sums are not rescaled, so nothing can be asked of the result";
            let help = "pass a multiplier and a shift after the other operands";
            return Err(bad_attribute("out", message.to_owned(), help));
        }
        Ok(Element::plain(sums))
    }

    /// The `i32` result `out`, which neither TOSA nor the NPU offsets or clamps.
    fn wide(&self, out: &Element) -> Checked<Element> {
        check_zero_point("output_zero_point", self.zero_point, out.dtype, false)?;
        if self.low.or(self.high).is_some() {
            let name = if self.low.is_some() { "low" } else { "high" };
            let message = "an `i32` result takes no bounds".to_owned();
            return Err(bad_attribute(name, message, "`clamp` the result in a layer of its own"));
        }
        Ok(out.clone())
    }

    /// `out`, or else `input`, which must hold the zero point and the bounds.
    pub(super) fn narrow_element(&self, input: DType) -> Checked<Element> {
        let element = self.out.clone().unwrap_or(Element::plain(input));
        let dtype = element.dtype;
        dtype_among(Place::Attribute("out"), dtype, &[DType::I8, DType::I16])?;
        check_zero_point("output_zero_point", self.zero_point, dtype, false)?;
        check_bounds(self.bounds(dtype.range()), dtype.range())?;
        Ok(element)
    }

    /// Checks the multiplier and shift at `first`, which scale `channels` values of type `scaled`.
    pub(super) fn check_factors(
        &self,
        operands: &[Operand],
        first: usize,
        channels: usize,
        scaled: DType,
    ) -> Checked {
        let Some(multiplier) = operands.get(first) else { return Ok(()) };
        let is_narrow = scaled == DType::I64;
        let types = if is_narrow { &[DType::I16][..] } else { &[DType::I32, DType::I16] };
        dtype_among(Place::Operand(first), multiplier.ty.dtype(), types)?;
        if self.rounds_twice && multiplier.ty.dtype() == DType::I16 {
            let message = "an `i16` multiplier rounds only once".to_owned();
            return Err(bad_attribute("rounding", message, "use `single`, or an `i32` multiplier"));
        }
        let count = multiplier.ty.shape.elements();
        let shifts = operands.get(first + 1).map_or(0, |shift| shift.ty.shape.elements());
        if shifts != count || (count != 1 && count != channels) {
            return Err(shape_mismatch(
                Place::Operand(first),
                format!("the counts of multipliers and shifts are {count} and {shifts}"),
                format!("expected one of each, or {channels} for as many channels"),
                "pass the multiplier and the shift of this layer, in that order",
            ));
        }
        dtype_among(Place::Operand(first + 1), operands[first + 1].ty.dtype(), &[DType::I8])?;
        constant_within(operands, first, "multiplier", 0..=i32::MAX.into())?;
        constant_within(operands, first + 1, "shift", SHIFTS)
    }
}

fn constant_within(
    operands: &[Operand],
    index: usize,
    name: &str,
    allowed: RangeInclusive<i64>,
) -> Checked {
    let operand = &operands[index];
    let mut values =
        operand.contents.data().into_iter().flat_map(|d| operand.ty.dtype().integers(d));
    let message = match values.find(|value| !allowed.contains(value)) {
        Some(value) => format!("the {name} {value} is out of range"),
        None if operand.contents.is_constant() => return Ok(()),
        None => format!("the {name} is computed at run time"),
    };
    Err(Problem::new(&MULTIPLIER_RANGE, Place::Operand(index), message)
        .label(format!("it must be a constant from {} to {}", allowed.start(), allowed.end()))
        .help("write the factor as multiplier / 2^shift")
        .into())
}

/// The factors in the well-typed `operands` that are a multiplier and a shift, or nothing.
pub fn factors(operands: &[Operand]) -> Vec<Factor> {
    /// Any factor but one gives a sketch the operations of a trained model.
    const UNTRAINED: Factor = Factor { multiplier: 1 << 30, shift: 38 };
    let [multipliers, shifts] = operands else { return vec![Factor::ONE] };
    let (Some(data), Some(shifts)) = (multipliers.contents.data(), shifts.contents.data()) else {
        return vec![UNTRAINED];
    };
    let pairs = multipliers.ty.dtype().integers(data).zip(shifts.iter());
    pairs.map(|(multiplier, &shift)| Factor { multiplier: multiplier as i32, shift }).collect()
}

/// The type in which TOSA sums products of the `i8` or `i16` in the first operand.
pub(super) fn sum_type(operands: &[Operand]) -> Checked<DType> {
    let input = operands[0].ty.dtype();
    dtype_among(Place::Operand(0), input, &[DType::I8, DType::I16])?;
    Ok(if input == DType::I16 { DType::I64 } else { DType::I32 })
}

/// The values that the bits of `dtype` stand for.
pub(super) fn values(dtype: DType, unsigned: bool) -> RangeInclusive<i64> {
    let (least, greatest) = dtype.range().into_inner();
    if unsigned { 0..=greatest.saturating_sub(least) } else { least..=greatest }
}

/// Requires a zero point that TOSA allows on `dtype`.
pub(super) fn check_zero_point(
    name: &'static str,
    zero_point: i64,
    dtype: DType,
    unsigned: bool,
) -> Checked {
    let range = values(dtype, unsigned);
    let (fits, help) = match (dtype, unsigned) {
        (DType::I8, _) => {
            (range.contains(&zero_point), format!("give {} to {}", range.start(), range.end()))
        }
        (DType::I16, true) => ([0, 32768].contains(&zero_point), "give 0 or 32768".to_owned()),
        _ => (zero_point == 0, "leave it out: only 8-bit values have one".to_owned()),
    };
    let message = || format!("`{dtype}` cannot have the zero point {zero_point} here");
    if fits { Ok(()) } else { Err(bad_attribute(name, message(), help)) }
}

/// Requires `low` and `high` to be in order, and among the values that the result can `store`.
pub(super) fn check_bounds([low, high]: [i64; 2], store: RangeInclusive<i64>) -> Checked {
    for (name, bound) in [("low", low), ("high", high)] {
        if !store.contains(&bound) {
            let help = format!("give {} to {}", store.start(), store.end());
            return Err(bad_attribute(name, format!("the result cannot store {bound}"), help));
        }
    }
    let message = || format!("no value is from {low} to {high}");
    if low <= high { Ok(()) } else { Err(bad_attribute("low", message(), "exchange the bounds")) }
}
