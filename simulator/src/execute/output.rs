//! The output stage: scale, add the zero point, clamp, look up.

use super::sigmoid::{sigmoid, tanh};
use crate::stream::{Activation, OutputStage, Rounding, Scale};
use crate::violation::{Checked, require};

/// `(value * multiplier + rounding term) >> shift`, exactly; saturated far outside 32 bits.
#[inline]
pub(crate) fn scale(value: i64, Scale { multiplier, shift }: Scale, rounding: Rounding) -> i64 {
    // One nudge away from zero does the same as rounding twice.
    let twice = |bits: u32| {
        if shift + bits > 31 { (1 << (30 - bits)) - (value >> 63 & 1 << (31 - bits)) } else { 0 }
    };
    let nudge = match rounding {
        Rounding::Double => twice(0),
        Rounding::DoubleAfter(bits) => twice(bits),
        Rounding::Natural => 0,
        Rounding::Symmetric => -i64::from(value < 0 && shift > 0),
        Rounding::Down => -((1_u64 << shift >> 1) as i64),
    };
    if value.unsigned_abs() < 1 << 30 && shift < 63 {
        (value * i64::from(multiplier) + (1 << shift >> 1) + nudge) >> shift
    } else {
        let product = i128::from(value) * i128::from(multiplier);
        ((product + (1 << shift >> 1) + i128::from(nudge)) >> shift).clamp(-1 << 62, 1 << 62) as i64
    }
}

/// What an accumulator does when it overflows is not known.
pub(crate) fn check_accumulators(bits: u32, sums: &[i64]) -> Checked {
    let range = -1 << (bits - 1)..1 << (bits - 1);
    require!(
        sums.iter().all(|sum| range.contains(sum)),
        Overflow,
        "a {bits}-bit accumulator overflows"
    );
    Ok(())
}

pub(crate) struct Output<'a> {
    stage: &'a OutputStage,
    table: &'a [u8],
}

impl<'a> Output<'a> {
    pub fn new(stage: &'a OutputStage, tables: &'a [u8]) -> Self {
        let table = match &stage.activation {
            Activation::Table { bytes, .. } => &tables[bytes.clone()],
            Activation::None | Activation::Tanh | Activation::Sigmoid => &[],
        };
        Self { stage, table }
    }

    /// Applies the scale that all channels share.
    #[inline]
    pub fn scale(&self, value: i64) -> i64 {
        scale(value, self.stage.scale, self.stage.rounding)
    }

    /// Turns scaled values into the values to store.
    #[inline]
    pub fn finish(&self, scaled: impl Iterator<Item = i64>, stored: &mut Vec<i32>) {
        let OutputStage { zero_point, min, max, .. } = *self.stage;
        let clamp = |value: i64| (value + zero_point).max(min).min(max);
        match self.stage.activation {
            Activation::None => stored.extend(scaled.map(|value| clamp(value) as i32)),
            Activation::Tanh => stored.extend(scaled.map(|value| clamp(tanh(value)) as i32)),
            Activation::Sigmoid => stored.extend(scaled.map(|value| clamp(sigmoid(value)) as i32)),
            Activation::Table { lowest, .. } => {
                stored.extend(
                    scaled.map(|value| look_up(self.table, (clamp(value) - lowest) as usize)),
                );
            }
        }
    }
}

/// The length of `table` says which kind it is.
#[inline]
pub(crate) fn look_up(table: &[u8], index: usize) -> i32 {
    let word = |index: usize| i32::from_le_bytes(table.as_chunks().0[index]);
    match table.len() {
        256 => table[index].into(),
        1024 => word(index),
        _ => {
            let entry = word(index >> 7);
            let (base, slope) = (i32::from(entry as i16), entry >> 16);
            base + ((slope * (index & 127) as i32 + 64) >> 7)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// gemmlowp's definition: a rounding Q31 multiply, then a shift that rounds halves away from 0.
    fn two_step(value: i64, multiplier: u32, exponent: u32) -> i64 {
        let high = (value * i64::from(multiplier) + (1 << 30)) >> 31;
        high.signum() * ((high.abs() + (1 << exponent >> 1)) >> exponent)
    }

    #[test]
    fn double_rounding_equals_the_two_step_multiply() {
        for value in (-3000..3000).chain([i32::MIN.into(), i32::MAX.into(), 1 << 30, -1 << 30]) {
            for (multiplier, exponent) in
                [(1 << 30, 0), (1 << 30, 1), (1_518_500_250, 3), (0x7fff_ffff, 9)]
            {
                let scaled =
                    scale(value, Scale { multiplier, shift: 31 + exponent }, Rounding::Double);
                assert_eq!(
                    scaled,
                    two_step(value, multiplier, exponent),
                    "{value} {multiplier} {exponent}"
                );
            }
        }
    }

    #[test]
    fn natural_rounding_sends_halves_up() {
        let halve = |value| scale(value, Scale { multiplier: 1, shift: 1 }, Rounding::Natural);
        assert_eq!([-3, -1, 1, 3].map(halve), [-1, 0, 1, 2]);
    }

    #[test]
    fn products_wider_than_64_bits_are_exact() {
        let almost_one = Scale { multiplier: u32::MAX, shift: 32 };
        assert_eq!(scale(1 << 39, almost_one, Rounding::Natural), (1 << 39) - 128);
    }
}
