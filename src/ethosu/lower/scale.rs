//! The kernels' multipliers and tables in the hardware's form.

use std::sync::Arc;

use avior_rt::kernels::fixed_point::Table16;

use crate::ethosu::limits::SHIFT;
use crate::ethosu::program::{Function, Scale, Table};
use crate::fixed_point::Multiplier;

/// With double rounding, this multiplies as the kernels do with a 32-bit accumulator.
pub fn exact(multiplier: Multiplier) -> Scale {
    fitted(multiplier.fraction, 31 - multiplier.exponent)
}

/// With natural rounding, this multiplies as the kernels do with a 64-bit accumulator: they keep
/// 15 bits of the fraction.
pub fn reduced(multiplier: Multiplier) -> Scale {
    let fraction = multiplier.fraction.saturating_add(1 << 15) >> 16;
    fitted(fraction, 15 - multiplier.exponent)
}

/// A shift beyond the field comes only from a factor that the QNN checks refuse, or from one that
/// saturates every result but 0 anyway.
fn fitted(multiplier: i32, shift: i32) -> Scale {
    Scale { multiplier: multiplier as u32, shift: shift.clamp(0, SHIFT.into()) as u8 }
}

/// Looks 16-bit values up as the kernels do in `table`.
pub fn interpolated(table: &Table16) -> Function {
    let entries = std::array::from_fn(|index| {
        let (base, slope) = (table[index], table[index + 1].wrapping_sub(table[index]));
        u32::from(slope as u16) << 16 | u32::from(base as u16)
    });
    Function::Table(Table::Interpolated(Arc::new(entries)))
}
