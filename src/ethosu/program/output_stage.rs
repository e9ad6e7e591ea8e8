//! What becomes of each result before it is stored: scale, rounding, clamp and function.

use std::sync::Arc;

/// Multiplies by `multiplier / 2^shift`. The shift is at most 63.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scale {
    pub multiplier: u32,
    pub shift: u8,
}

impl Scale {
    pub const ONE: Self = Self { multiplier: 1, shift: 0 };
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// TFLite's two-step multiplication, when the shift exceeds 31.
    #[default]
    Double,
    /// Once, halves upwards.
    Natural,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Activation {
    /// Least and greatest stored value, before the function. `None` is the type's whole range.
    pub clamp: Option<(i32, i32)>,
    pub function: Option<Function>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    /// 16-bit only; the scaled value is in units of 1/12288.
    Tanh,
    /// 16-bit only, in the same units as `Tanh`.
    Sigmoid,
    Table(Table),
}

/// Indexed by the clamped result, zero point included, minus the least value of its type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    /// For an 8-bit output.
    Bytes(Arc<[u8; 256]>),
    /// For a 32-bit output. The result is first treated as int8: it gets the output's zero point
    /// and the clamp, and that is the index.
    Words(Arc<[i32; 256]>),
    /// For a 16-bit output: `slope << 16 | base`. Index `u` gives, from entry `u >> 7`,
    /// `base + ((slope * (u & 127) + 64) >> 7)`.
    Interpolated(Arc<[u32; 512]>),
}

impl Table {
    /// The entries as the NPU loads them.
    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Bytes(entries) => entries.to_vec(),
            Self::Words(entries) => entries.iter().flat_map(|each| each.to_le_bytes()).collect(),
            Self::Interpolated(entries) => {
                entries.iter().flat_map(|each| each.to_le_bytes()).collect()
            }
        }
    }
}
