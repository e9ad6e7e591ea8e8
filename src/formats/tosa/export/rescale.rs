//! RESCALE, from the multipliers of our own kernels or from explicit ones.

use avior_rt::kernels::tosa::Factor;

use super::{Export, U8_OFFSET, in_block, signed, zero_point};
use crate::fixed_point::Multiplier;
use crate::formats::error::{Error, Result};
use crate::formats::tosa::schema::{DOUBLE_ROUND, SINGLE_ROUND};
use crate::formats::tosa::write::{Field, Id};
use crate::ops::integer::{OutputStage, Rescale, factors};
use crate::ops::{Activation, Layer};
use crate::tensor::{DType, Element, Operand};

#[derive(Clone)]
pub struct Rescaling {
    /// One for each channel, or one for all.
    pub factors: Vec<Factor>,
    /// `i32` or `i16`.
    pub multiplier_type: DType,
    pub rounds_twice: bool,
    /// Of the input and the result, like `unsigned`.
    pub zero_points: [i64; 2],
    pub unsigned: [bool; 2],
    pub dtype: DType,
}

impl Rescaling {
    /// By a factor of one. A 16-bit multiplier puts no bound on the input, as a 32-bit one does.
    pub fn recentre(zero_points: [i64; 2], dtype: DType) -> Self {
        let factors = vec![Factor { multiplier: 1 << 14, shift: 14 }];
        let (multiplier_type, unsigned) = (DType::I16, [false; 2]);
        Self { factors, multiplier_type, rounds_twice: false, zero_points, unsigned, dtype }
    }

    /// Between `u8` bits and the `i8` that stands for them.
    pub fn sign_change(unsigned: [bool; 2]) -> Self {
        let zero_points = unsigned.map(|is_unsigned| if is_unsigned { U8_OFFSET } else { 0 });
        Self { unsigned, ..Self::recentre(zero_points, DType::I8) }
    }

    /// As the kernels multiply a 32-bit value, for a result of `out`.
    pub fn quantized(multipliers: &[Multiplier], out: &Element) -> Self {
        let factors = multipliers.iter().map(|m| factor(m.fraction, 31 - m.exponent)).collect();
        let usual = Self::recentre([0, zero_point(out)], signed(out.dtype));
        Self { factors, multiplier_type: DType::I32, rounds_twice: true, ..usual }
    }

    /// As the kernels multiply a 64-bit sum: they keep 15 bits of the fraction, and round once.
    pub fn reduced(multipliers: &[Multiplier], out: &Element) -> Self {
        let reduce =
            |m: &Multiplier| factor(m.fraction.saturating_add(1 << 15) >> 16, 15 - m.exponent);
        let factors = multipliers.iter().map(reduce).collect();
        Self { factors, ..Self::recentre([0, zero_point(out)], signed(out.dtype)) }
    }

    /// With the multiplier and shift that are `operands`, if there are any.
    pub fn explicit(stage: &OutputStage, operands: &[Operand], dtype: DType) -> Self {
        let unscaled = Self::recentre([0, stage.zero_point], dtype);
        let Some(multiplier) = operands.first() else { return unscaled };
        let (multiplier_type, rounds_twice) = (multiplier.ty.dtype(), stage.rounds_twice);
        Self { factors: factors(operands), multiplier_type, rounds_twice, ..unscaled }
    }
}

/// The shift bounds the input, so a multiplier of zero takes the largest.
fn factor(multiplier: i32, shift: i32) -> Factor {
    Factor { multiplier, shift: if multiplier == 0 { 62 } else { shift.clamp(0, 62) as u8 } }
}

impl Export {
    pub fn rescale(&mut self, input: Id, how: &Rescaling) -> Result<Id> {
        if how.factors.iter().any(|factor| factor.shift < 2) {
            return Err(Error::new("its rescaling factor is too large for TOSA")
                .help("use a larger scale for the result"));
        }
        let inputs = [
            input,
            self.vector(how.multiplier_type, how.factors.iter().map(|f| f.multiplier.into())),
            self.vector(DType::I8, how.factors.iter().map(|f| f.shift.into())),
            self.zero_point(self.dtype(input), how.zero_points[0], how.unsigned[0])?,
            self.zero_point(how.dtype, how.zero_points[1], how.unsigned[1])?,
        ];
        let attributes = [
            Field::Flag(how.multiplier_type == DType::I32),
            Field::Int(if how.rounds_twice { DOUBLE_ROUND } else { SINGLE_ROUND }),
            Field::Flag(how.factors.len() > 1),
            Field::Flag(how.unsigned[0]),
            Field::Flag(how.unsigned[1]),
        ];
        Ok(self.apply("RESCALE", &attributes, &inputs, how.dtype, &self.shape(input)))
    }

    pub fn zero_point(&mut self, dtype: DType, value: i64, is_unsigned: bool) -> Result<Id> {
        if value != 0 && dtype != DType::I8 && !is_unsigned {
            return Err(Error::new(format!(
                "TOSA allows `{dtype}` no zero point, and this has {value}"
            ))
            .help("quantize 16- and 32-bit tensors symmetrically"));
        }
        Ok(self.vector(dtype, [value]))
    }

    /// `input` less the zero point of its `element`, as `i32`.
    pub fn centred(&mut self, input: Id, element: &Element) -> Result<Id> {
        match (element.dtype, zero_point(element)) {
            (DType::I32, 0) => Ok(input),
            (_, zero_point) => {
                self.rescale(input, &Rescaling::recentre([zero_point, 0], DType::I32))
            }
        }
    }

    /// Applies the activation of a result of `out`.
    pub fn activate(&mut self, value: Id, activation: Activation, out: &Element) -> Id {
        self.clamp(value, activation.stored_range(out).map(|bound| in_block(bound, out.dtype)))
    }
}

pub fn export(out: &mut Export, op: &Rescale, layer: &Layer, input: Id) -> Result<Id> {
    let dtype = layer.output().dtype();
    let rescaling = Rescaling {
        zero_points: [op.input_zero_point, op.output.zero_point],
        unsigned: [op.input_unsigned, op.output_unsigned],
        ..Rescaling::explicit(&op.output, &layer.operands[1..], dtype)
    };
    let result = out.rescale(input, &rescaling)?;
    Ok(out.clamp(result, op.output.bounds(dtype.range())))
}
