//! Bit fields of registers.

/// A run of bits in a register's 16-bit parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub shift: u32,
    pub bits: u32,
}

impl Field {
    pub(super) const fn at(shift: u32, bits: u32) -> Self {
        Self { shift, bits }
    }

    /// The largest value that the field holds.
    pub const fn max(self) -> u16 {
        (1 << self.bits) - 1
    }

    pub const fn get(self, parameter: u16) -> u16 {
        parameter >> self.shift & self.max()
    }

    pub const fn is_set(self, parameter: u16) -> bool {
        self.get(parameter) != 0
    }

    /// `value` moved into place. It must not exceed [`Field::max`].
    pub const fn put(self, value: u16) -> u16 {
        assert!(value <= self.max(), "the value does not fit its register field");
        value << self.shift
    }
}
