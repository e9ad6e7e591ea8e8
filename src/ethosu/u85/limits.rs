//! The bounds and abilities of one operation, as far as Vela 5.2.0's streams show them.

use crate::ethosu::generation::{KernelLimit, Limits, Native};

pub const LIMITS: Limits = Limits {
    products: "Ethos-U85",
    stride: 3,
    dilation: 2,
    // Arm publishes no bounds on padding or kernels for Ethos-U85. Its registers are as wide as
    // those of Ethos-U55, so Avior stays within the bounds of that.
    convolution_padding: [31, 31, 32, 32],
    max_pool_padding: [127, 127, 128, 128],
    average_padding: [3, 3, 4, 4],
    convolution_kernel: KernelLimit { height: 64, area: 4096 },
    pool_kernel: KernelLimit { height: 256, area: 65536 },
    padded_average_side: 8,
    bias_bits: [32, 48],
    accumulator_bits: [32, 48],
    multiplier_bits: 31,
    wide_multiplier_bits: 15,
};

pub const NATIVE: Native = Native {
    // The register is there, but no stream of Vela's uses it.
    upscaling: false,
    wide_scalars: true,
    depth_sums_of_bricks: true,
    wide_zero_points: false,
    centred_averages: false,
    saturation: false,
    chains: true,
    matmul: true,
    resize: true,
    reordering: true,
    reducing_pools: true,
    logic: true,
    indexing: true,
    kept_sums: true,
};
