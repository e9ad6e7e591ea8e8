//! Bit fields, and the registers whose fields are the same in every generation.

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

/// KERNEL_STRIDE. Each stride is stored minus one, split over two bits.
pub mod kernel_stride {
    use super::Field;
    pub const X_LOW: Field = Field::at(0, 1);
    pub const Y_LOW: Field = Field::at(1, 1);
    pub const PART_KERNEL: Field = Field::at(2, 1);
    pub const DILATE_X: Field = Field::at(3, 1);
    pub const DILATE_Y: Field = Field::at(4, 1);
    /// Split the kernel into 4x4 parts instead of 8x8.
    pub const DECOMPOSE_4X4: Field = Field::at(5, 1);
    pub const X_HIGH: Field = Field::at(6, 1);
    pub const Y_HIGH: Field = Field::at(9, 1);
}

/// The values of IFM_UPSCALE.
pub mod upscale {
    pub const NONE: u16 = 0;
    pub const NEAREST: u16 = 1;
    pub const ZEROS: u16 = 2;
}
