//! Streams that hold each weight as one byte, so that the NPU can write them itself.
//!
//! A slice header has 36 bits. The first slice holds a single weight, so that it and the second
//! header end on a byte. Nothing but the count and that weight is needed to write the headers.

use super::bits::BitString;
use super::code;

/// Weight `i` is at byte `WEIGHTS_AT + i`, except the first, which lies within the headers.
pub const WEIGHTS_AT: usize = 9;
/// The bytes of a stream that are not weights, for a count of weights that is a multiple of 16.
pub const OVERHEAD: usize = 16;
/// The bytes of each part of a [`frame`].
pub const FRAME_BYTES: usize = 10;
/// A byte stands for a weight from this to 128.
pub const LEAST_WEIGHT: i16 = -127;

/// The byte of `weight`. Bytes count from code 1, which is a zero with its sign set.
pub fn byte(weight: i16) -> u8 {
    debug_assert!((LEAST_WEIGHT..=128).contains(&weight));
    code(weight).saturating_sub(1) as u8
}

/// The start of a stream of `count` weights, at most 32,768, and the bytes after its last weight.
/// Those go on past the stream's end.
pub fn frame(first_weight: i16, count: usize) -> [Vec<u8>; 2] {
    let mut bits = BitString::default();
    put_header(&mut bits, 1);
    bits.put(byte(first_weight).into(), 8);
    put_header(&mut bits, count - 1);
    [bits.finish_with_ones(1), vec![0xff; FRAME_BYTES]]
}

fn put_header(bits: &mut BitString, count: usize) {
    let (no_zero_runs, uncompressed, new_palette) = ((6, 3), (7, 3), (1, 1));
    let (untruncated, first_code, no_entries, eight_bits) = ((0, 1), (1, 5), (0, 5), (6, 3));
    let length = (count as u64 - 1, 15);
    let slice = [no_zero_runs, length, uncompressed, untruncated, new_palette];
    for (value, width) in slice.into_iter().chain([first_code, no_entries, eight_bits]) {
        bits.put(value, width);
    }
}
