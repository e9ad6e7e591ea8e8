//! The bounds of one NPU operation, each stated once. Lowering cuts layers down to them, and
//! legality reports the layers that cannot be cut.
//!
//! Unless noted, they are those that Vela 5.2.0 keeps for Ethos-U55 and U65.

/// The height, width or depth of a feature map: its registers hold 16 bits of the extent less one.
pub const EXTENT: usize = 1 << 16;

pub const STRIDE: usize = 3;
pub const DILATION: usize = 2;

/// `[top, left, bottom, right]`, as Arm's back end in TVM 0.18 states them for the hardware. The
/// registers hold more than a convolution or an average may use, and Vela does not check.
pub const CONVOLUTION_PADDING: [usize; 4] = [31, 31, 32, 32];
pub const MAX_POOL_PADDING: [usize; 4] = [127, 127, 128, 128];
pub const AVERAGE_PADDING: [usize; 4] = [3, 3, 4, 4];

/// A bound on a kernel's size, dilation included.
#[derive(Clone, Copy, Debug)]
pub struct KernelLimit {
    pub height: usize,
    pub area: usize,
}

impl KernelLimit {
    pub fn admits(self, [height, width]: [usize; 2]) -> bool {
        height <= self.height && height.saturating_mul(width) <= self.area
    }

    /// As it is, or with rows and columns exchanged.
    pub fn admits_either_way(self, [height, width]: [usize; 2]) -> bool {
        self.admits([height, width]) || self.admits([width, height])
    }
}

pub const CONVOLUTION_KERNEL: KernelLimit = KernelLimit { height: 64, area: 4096 };
pub const POOL_KERNEL: KernelLimit = KernelLimit { height: 256, area: 65536 };

/// Either side of an average's window, if the hardware is to count its real taps.
pub const PADDED_AVERAGE_SIDE: usize = 8;

/// Signed, in the scale stream.
pub const BIAS_BITS: u32 = 40;

/// Signed, for 8-bit input and for 16-bit input.
pub const ACCUMULATOR_BITS: u32 = 32;
pub const WIDE_ACCUMULATOR_BITS: u32 = 40;

/// The right shift of a scale, in a field of 6 bits.
pub const SHIFT: u8 = 63;

/// The binary places of a bilinear resize's weights, both axes together. For `u8` the reference's
/// `f32` sums are exact up to this; for `i16` it is Avior's own, as it sums in 32 bits.
pub const BLEND_BITS_U8: u8 = 14;
pub const BLEND_BITS_I16: u8 = 15;

/// Avior's own: the output channels of a layer with weights. Each costs 10 bytes of flash, and
/// memory while compiling even if the weights are placeholders.
pub const CHANNELS: usize = 1 << 20;

/// Avior's own: how many pieces one layer may be cut into. Each costs some tens of bytes of flash.
pub const PIECES: usize = 4096;

/// Avior's own: the operations of one run of the NPU, whose commands would fill megabytes of flash.
pub const OPERATIONS: usize = 1 << 18;

/// Avior's own: the tensors that are alive at once. Planning takes time as the square of this.
pub const LIVE_TENSORS: usize = 4096;

/// Avior's own: the largest feature map that the verifier follows.
pub const FEATURE_MAP_BYTES: u64 = 128 << 20;

/// Avior's own: all of a sketch's weights. A slip in a shape must not exhaust the editor's memory.
pub const PLACEHOLDER_BYTES: u64 = 256 << 20;
