//! The bounds and abilities of one operation. Unless noted, they are those that Vela 5.2.0 keeps.

use crate::ethosu::generation::{KernelLimit, Limits, Native};

pub const LIMITS: Limits = Limits {
    products: "Ethos-U55 and U65",
    stride: 3,
    dilation: 2,
    // As Arm's back end in TVM 0.18 states them for the hardware. The registers hold more than a
    // convolution or an average may use, and Vela does not check.
    convolution_padding: [31, 31, 32, 32],
    max_pool_padding: [127, 127, 128, 128],
    average_padding: [3, 3, 4, 4],
    convolution_kernel: KernelLimit { height: 64, area: 4096 },
    pool_kernel: KernelLimit { height: 256, area: 65536 },
    padded_average_side: 8,
    bias_bits: [40, 40],
    accumulator_bits: [32, 40],
    multiplier_bits: 32,
    wide_multiplier_bits: 32,
};

pub const NATIVE: Native = Native {
    upscaling: true,
    wide_scalars: false,
    // Vela forbids them for 32-bit data, and for any data on two cores.
    depth_sums_of_bricks: false,
    wide_zero_points: true,
    centred_averages: true,
    saturation: true,
    chains: false,
    matmul: false,
    resize: false,
    reordering: false,
    reducing_pools: false,
    logic: false,
    indexing: false,
    kept_sums: false,
};
