//! What one operation of a generation can do. Lowering cuts layers down to that, and legality
//! reports the layers that cannot be cut.

use crate::ethosu::limits::INDEXED_ELEMENTS;

/// The bounds of one operation. Padding is `[top, left, bottom, right]`.
#[derive(Debug)]
pub struct Limits {
    /// The NPUs that have these limits, as the manual names them.
    pub products: &'static str,
    pub stride: usize,
    pub dilation: usize,
    pub convolution_padding: [usize; 4],
    pub max_pool_padding: [usize; 4],
    pub average_padding: [usize; 4],
    pub convolution_kernel: KernelLimit,
    pub pool_kernel: KernelLimit,
    /// Either side of an average's window, if the hardware is to count its real taps.
    pub padded_average_side: usize,
    /// Signed, for 8-bit input and for 16-bit input.
    pub bias_bits: [u32; 2],
    pub accumulator_bits: [u32; 2],
    /// Unsigned, in the scale of a pool.
    pub multiplier_bits: u32,
    /// Unsigned, in the scales of a convolution of 16-bit input.
    pub wide_multiplier_bits: u32,
}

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

/// The abilities that only some generations have.
#[derive(Debug)]
pub struct Native {
    /// A window can read its input with each row and column doubled.
    pub upscaling: bool,
    /// A 32-bit scalar operand fits a register, and so needs no place among the constants.
    pub wide_scalars: bool,
    /// A sum over the channels can read bricks.
    pub depth_sums_of_bricks: bool,
    /// A 16-bit result may have any zero point, not only one from -128 to 127.
    pub wide_zero_points: bool,
    /// A padded average may have zero points.
    pub centred_averages: bool,
    /// A 32-bit result that overflows is known to saturate.
    pub saturation: bool,
    /// An elementwise operation can take over the result of the one before it, at little cost.
    pub chains: bool,
    /// `Kernel::Matmul`.
    pub matmul: bool,
    /// `Kernel::Resize`.
    pub resize: bool,
    /// `Kernel::Reorder`. Without it, a mirror image is written with negative strides.
    pub reordering: bool,
    /// `Pooling::Min` and `Pooling::ArgMax`, extremes of 32-bit values, and sums of a window that
    /// change the type.
    pub reducing_pools: bool,
    /// `Elementwise::Logic`.
    pub logic: bool,
    /// `Kernel::Indexed`.
    pub indexing: bool,
    /// A `Kernel::Matmul`, or a sum of all pixels, may have more terms than [`Limits`] allow: the
    /// emitter cuts it into commands that keep their sums in the accumulators.
    pub kept_sums: bool,
}

impl Native {
    /// Whether a transfer can pick among the slices of a tensor of so many `elements`.
    pub fn can_index(&self, elements: usize) -> bool {
        self.indexing && elements <= INDEXED_ELEMENTS
    }
}
