//! The limits that hold on every NPU: those of the `Program` form, and Avior's own. A generation
//! states the bounds of its hardware in [`Limits`](super::generation::Limits).

/// The height, width or depth of a feature map: its registers hold 16 bits of the extent less one.
pub const EXTENT: usize = 1 << 16;

/// The slices that one indexed transfer copies: its register holds 16 bits of the count.
pub const INDEXED_SLICES: usize = (1 << 16) - 1;

/// Avior's own: the elements that an indexed transfer chooses among. Five times as many fit an `i32`.
pub const INDEXED_ELEMENTS: usize = 1 << 28;

/// Avior's own: the terms of a sum that the NPU keeps from one command to the next. So many bytes
/// add up to less than 2^31.
pub const KEPT_TERMS: usize = 1 << 23;

/// Avior's own: the bits of a sum of 16-bit input that is put together from those of its two bytes.
pub const BYTE_SUM_BITS: u32 = 38;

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
