//! The fast decoder's format: a header, then a fixed number of bits for each weight.

use crate::violation::{Checked, fault, require};
use crate::weights::from_sign_magnitude;

/// The size of the header. The rest of a stream is padded to a multiple of it.
const HEADER_BYTES: usize = 32;
// Bits of the header's first byte. With neither, weights are 4-bit indices into the palette.
const RAW: u8 = 1;
const TWO_BIT_INDICES: u8 = 2;
/// The byte that holds what was added to each raw weight.
const OFFSET_BYTE: usize = 13;
/// Sixteen entries of nine bits start here.
const PALETTE_BYTE: usize = 14;

/// The weights of a stream that must hold `count` of them.
pub(super) fn decode(stream: &[u8], count: usize) -> Checked<Vec<i16>> {
    let (header, body) = stream
        .split_first_chunk::<HEADER_BYTES>()
        .ok_or_else(|| fault!(WeightStream, "the fast weight stream ends in its header"))?;
    let bits = match header[0] & (RAW | TWO_BIT_INDICES) {
        0 => 4,
        RAW => 8,
        TWO_BIT_INDICES => 2,
        _ => return Err(fault!(WeightStream, "the fast weight stream has an invalid header")),
    };
    let each_byte = 8 / bits;
    require!(
        body.len() % HEADER_BYTES == 0
            && body.len() / HEADER_BYTES == count.div_ceil(each_byte * HEADER_BYTES),
        WeightStream,
        "the fast weight stream has {} bytes, but the operation consumes {count} weights of {bits} bits",
        stream.len()
    );
    if bits == 8 {
        let offset = i16::from(header[OFFSET_BYTE].cast_signed());
        return Ok(body[..count]
            .iter()
            .map(|byte| i16::from(byte.cast_signed()) - offset)
            .collect());
    }
    let palette: [i16; 16] = std::array::from_fn(|entry| {
        let (byte, bit) = (PALETTE_BYTE + entry * 9 / 8, entry * 9 % 8);
        from_sign_magnitude(u32::from(
            u16::from_le_bytes([header[byte], header[byte + 1]]) >> bit & 0x1ff,
        ))
    });
    let index = |weight: usize| {
        usize::from(body[weight / each_byte]) >> (weight % each_byte * bits) & ((1 << bits) - 1)
    };
    Ok((0..count).map(|weight| palette[index(weight)]).collect())
}
