//! The fields of the registers that pack several values, and the codes they take.

pub use crate::npu::field::{Field, kernel_stride, upscale};

/// IFM_PRECISION and, for the first three fields, IFM2_PRECISION.
pub mod ifm_precision {
    use super::Field;
    pub const SIGNED: Field = Field::at(0, 1);
    pub const LOG2_BYTES: Field = Field::at(2, 2);
    /// 0 is NHWC, 1 is NHCWB16.
    pub const LAYOUT: Field = Field::at(6, 2);
    /// 0 multiplies both operands by 16-bit scales; 1 and 2 scale only operand A or B, by OPA_SCALE.
    pub const OPERAND_SCALING: Field = Field::at(8, 2);
    pub const SCALE_BOTH: u16 = 0;
    pub const SCALE_A: u16 = 1;
    pub const SCALE_B: u16 = 2;
    pub const ROUNDING: Field = Field::at(14, 2);
}

/// OFM_PRECISION.
pub mod ofm_precision {
    use super::Field;
    pub const SIGNED: Field = Field::at(0, 1);
    pub const LOG2_BYTES: Field = Field::at(1, 2);
    /// 0 is NHWC, 1 is NHCWB16.
    pub const LAYOUT: Field = Field::at(6, 2);
    /// Scale by OFM_SCALE, not by the scale stream.
    pub const GLOBAL_SCALE: Field = Field::at(8, 1);
    pub const ROUNDING: Field = Field::at(14, 2);
}

/// The values of the two rounding fields.
pub mod rounding {
    pub const DOUBLE: u16 = 0;
    pub const NATURAL: u16 = 2;
}

/// IFM2_BROADCAST.
pub mod broadcast {
    use super::Field;
    pub const HEIGHT: Field = Field::at(0, 1);
    pub const WIDTH: Field = Field::at(1, 1);
    pub const DEPTH: Field = Field::at(2, 1);
    pub const SWAP_OPERANDS: Field = Field::at(6, 1);
    /// IFM2 is the IFM2_SCALAR register.
    pub const SCALAR: Field = Field::at(7, 1);
}

/// ACTIVATION.
pub mod activation {
    use super::Field;
    pub const FUNCTION: Field = Field::at(0, 5);
    pub const NONE: u16 = 0;
    pub const TANH: u16 = 3;
    pub const SIGMOID: u16 = 4;
    /// The function that looks up table slot 0; slot `n` is `TABLE + n`.
    pub const TABLE: u16 = 16;
    pub const TABLE_SLOTS: u16 = 8;
    pub const TABLE_SLOT_BYTES: u32 = 256;

    pub const CLIP: Field = Field::at(12, 3);
    pub const CLIP_AS_OFM: u16 = 0;
    pub const CLIP_INT8: u16 = 3;
}

/// The values of ACC_FORMAT.
pub mod accumulator {
    pub const INT32: u16 = 0;
    pub const INT40: u16 = 1;
}

/// DMA0_SRC_REGION and DMA0_DST_REGION.
pub mod dma_region {
    use super::Field;
    pub const REGION: Field = Field::at(0, 3);
    /// The whole parameter for a transfer into SHRAM.
    pub const SHRAM: u16 = 0x103;
}
