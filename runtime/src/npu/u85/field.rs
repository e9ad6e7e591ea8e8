//! The fields of the registers that pack several values, and the codes they take.

pub use crate::npu::field::{Field, kernel_stride, upscale};

/// IFM_PRECISION and IFM2_PRECISION.
pub mod ifm_precision {
    use super::Field;
    pub const SIGNED: Field = Field::at(0, 1);
    pub const LOG2_BYTES: Field = Field::at(2, 2);
    /// 0 is NHWC, 1 is NHCWB16.
    pub const LAYOUT: Field = Field::at(6, 2);
    /// One of [`storage`](super::storage).
    pub const STORAGE: Field = Field::at(14, 2);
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
    /// One of [`reverse`](super::reverse).
    pub const REVERSE: Field = Field::at(9, 2);
    /// One of [`transpose`](super::transpose).
    pub const TRANSPOSE: Field = Field::at(11, 3);
    /// One of [`storage`](super::storage).
    pub const STORAGE: Field = Field::at(14, 2);
}

/// Where a feature map is kept.
pub mod storage {
    /// In memory, as two by two tiles.
    pub const MEMORY: u16 = 0;
    /// In the chain buffer whose number is in the map's REGION register.
    pub const CHAINED: u16 = 2;
    /// Nowhere: an input is OP_SCALAR, and an output stays in the accumulators.
    pub const NONE: u16 = 3;
}

/// The axis along which the OFM is stored backwards.
pub mod reverse {
    pub const NONE: u16 = 0;
    pub const HEIGHT: u16 = 1;
    pub const WIDTH: u16 = 2;
    pub const DEPTH: u16 = 3;
}

/// The order in which the OFM's axes are stored, outermost first.
pub mod transpose {
    pub const HWC: u16 = 0;
    pub const WHC: u16 = 1;
    pub const HCW: u16 = 2;
    pub const WCH: u16 = 3;
    pub const CHW: u16 = 6;
    pub const CWH: u16 = 7;
}

/// The parameter of OFM_SCALE, IFM_SCALE and IFM2_SCALE. The payload is a 31-bit multiplier.
pub mod scale {
    use super::Field;
    pub const SHIFT: Field = Field::at(0, 6);
    /// Double rounding acts as if the value had been shifted left by this many bits first.
    pub const DOUBLE_ROUND: Field = Field::at(6, 5);
    /// One of [`rounding`](super::rounding). The two input scales have only its lowest bit.
    pub const ROUNDING: Field = Field::at(13, 3);
}

/// How a scaled value is rounded.
pub mod rounding {
    pub const DOUBLE: u16 = 0;
    /// Halves go up.
    pub const NATURAL: u16 = 1;
    /// Halves go away from zero.
    pub const SYMMETRIC: u16 = 3;
    /// Towards minus infinity.
    pub const DOWN: u16 = 5;
}

/// ACC_FORMAT.
pub mod accumulator {
    use super::Field;
    pub const WIDTH: Field = Field::at(0, 2);
    pub const INT32: u16 = 0;
    pub const INT48: u16 = 1;

    /// What the accumulators hold when the operation starts.
    pub const START: Field = Field::at(4, 2);
    pub const FROM_ZERO: u16 = 0;
    pub const FROM_KEPT: u16 = 1;
    pub const FROM_IFM2: u16 = 2;

    /// The sums stay in the accumulators for the next operation.
    pub const NO_OUTPUT: Field = Field::at(6, 1);

    /// An index into [`MICRO_BLOCKS`].
    pub const MICRO_BLOCK: Field = Field::at(8, 3);
    /// Height and width. The depth follows from the NPU's size.
    pub const MICRO_BLOCKS: [[u32; 2]; 6] = [[1, 1], [1, 2], [1, 4], [2, 2], [2, 4], [4, 4]];
}

/// ACTIVATION.
pub mod activation {
    use super::Field;
    pub const FUNCTION: Field = Field::at(0, 5);
    pub const NONE: u16 = 0;
    /// A table of 256 bytes.
    pub const UINT8_TO_UINT8: u16 = 1;
    /// A table of 256 bytes.
    pub const INT8_TO_INT8: u16 = 4;
    /// A table of 1024 bytes.
    pub const INT8_TO_INT32: u16 = 7;
    /// A table of 512 words, each a base and a slope, as for the next two.
    pub const INT16_TO_INT16: u16 = 8;
    pub const TANH: u16 = 10;
    pub const SIGMOID: u16 = 11;

    /// Where the table starts in the table RAM, in units of its own size.
    pub const TABLE: Field = Field::at(5, 3);
    /// Ignore ACTIVATION_MIN and ACTIVATION_MAX.
    pub const NO_CLIP: Field = Field::at(12, 1);
}

/// IFM_BROADCAST and IFM2_BROADCAST.
pub mod broadcast {
    use super::Field;
    pub const HEIGHT: Field = Field::at(0, 1);
    pub const WIDTH: Field = Field::at(1, 1);
    pub const DEPTH: Field = Field::at(2, 1);
    /// The whole parameter for an input that is OP_SCALAR.
    pub const SCALAR: u16 = 8;
}

/// WEIGHT_FORMAT.
pub mod weight_format {
    use super::Field;
    /// One stream for the fast decoder, not one for each standard decoder.
    pub const FAST: Field = Field::at(0, 1);
    /// At most two of every four input channels have a weight.
    pub const SPARSE: Field = Field::at(4, 1);
}

/// RESIZE_X_STEP and RESIZE_Y_STEP: how far the sampled position moves, as whole input elements
/// and a remainder, from one output to the next and from a block's first output to its last.
pub mod resize_step {
    use super::Field;
    /// In the parameter.
    pub const ONE_WHOLE: Field = Field::at(0, 4);
    /// In the parameter.
    pub const BLOCK_WHOLE: Field = Field::at(4, 11);
    /// In the payload's low half for one output, and in its high half for a block.
    pub const REMAINDER: Field = Field::at(0, 11);
}

/// DMA0_SRC_REGION and DMA0_DST_REGION.
pub mod dma_region {
    use super::Field;
    pub const REGION: Field = Field::at(0, 3);
    /// The side is one of the NPU's own memories.
    pub const INTERNAL: Field = Field::at(8, 1);
    /// Only in DMA0_SRC_REGION: the transfer's dimensions, minus one.
    pub const DIMENSIONS_M1: Field = Field::at(9, 2);
    /// The side's position comes from a list of int32 indices.
    pub const INDEXED: Field = Field::at(11, 1);
    /// The whole parameter for a transfer into the table RAM.
    pub const TABLES: u16 = 0x103;
}
