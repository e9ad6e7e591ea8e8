//! CPU kernels that equal TensorFlow Lite Micro's reference kernels bit for bit.
//!
//! A kernel is a function of slices and of plain parameters that can be written as a `const`;
//! multipliers and tables are prepared on the host. Tensors are dense and row-major, feature maps
//! NHWC. No kernel allocates, and one panics only if a slice is shorter than its parameters say.

pub mod binary;
pub mod bricks;
pub mod broadcast;
pub mod convert;
mod convolution;
pub mod correlation;
pub mod elementwise;
pub mod fixed_point;
pub mod gather;
pub mod half;
pub mod integer;
pub mod logic;
pub mod lstm;
pub mod matmul;
pub mod pad;
pub mod per_axis;
pub mod pool;
pub mod rearrange;
pub mod reduce;
pub mod resize;
pub mod rsqrt;
pub mod sigmoid;
pub mod softmax;
pub mod tosa;
pub mod unary;
pub mod weighted;
pub mod window;

/// The most axes that a kernel takes. Shorter shapes are extended with leading ones.
pub const MAX_RANK: usize = 6;
