//! What turns a sum into a stored value: scale, zero point, clamp and table.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scale {
    pub multiplier: u32,
    pub shift: u32,
}

impl Scale {
    pub const ONE: Self = Self { multiplier: 1, shift: 0 };

    pub fn is_one(self) -> bool {
        u64::from(self.multiplier) == 1 << self.shift
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    /// As TensorFlow Lite, which rounds after its Q31 multiply and again after its shift.
    Double,
    /// The same, for a value that TensorFlow Lite first shifts left by this many bits.
    DoubleAfter(u32),
    /// Halves go up.
    Natural,
    /// Halves go away from zero.
    Symmetric,
    Down,
}

#[derive(Clone, Debug)]
pub(crate) struct OutputStage {
    /// Unused by convolutions, which have a scale for each channel.
    pub scale: Scale,
    pub rounding: Rounding,
    pub zero_point: i64,
    pub min: i64,
    pub max: i64,
    pub activation: Activation,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Activation {
    None,
    Tanh,
    Sigmoid,
    /// `bytes` are relative to the table area; `lowest` is the value that selects the first entry.
    Table {
        bytes: Range<usize>,
        lowest: i64,
    },
}
