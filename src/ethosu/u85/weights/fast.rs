//! The fast weight format: a header of 32 bytes, then 2, 4 or 8 bits for each weight.

use crate::ethosu::codec::Code;

/// The header's size, and the multiple to which a stream is padded.
const UNIT_BYTES: usize = 32;
const RAW_FLAG: u8 = 1;
const TWO_BIT_FLAG: u8 = 2;
/// Where the header has the offset of raw weights, and its palette of 9-bit codes.
const OFFSET_BYTE: usize = 13;
const PALETTE_BYTE: usize = 14;
pub const LARGEST_PALETTE: usize = 16;

/// The bits of each weight in a stream with `distinct` values.
pub fn bits_for(distinct: usize) -> u8 {
    match distinct {
        ..=4 => 2,
        5..=LARGEST_PALETTE => 4,
        _ => 8,
    }
}

/// The decoders' equally long `shares`, taken `length` values at a time.
pub fn interleave(shares: &[Vec<Code>], length: usize) -> Vec<Code> {
    let mut codes = Vec::with_capacity(shares.len() * shares[0].len());
    for start in (0..shares[0].len()).step_by(length) {
        shares.iter().for_each(|share| codes.extend_from_slice(&share[start..start + length]));
    }
    codes
}

pub fn encode(codes: &[Code]) -> Result<Vec<u8>, String> {
    let mut is_used = [false; 512];
    codes.iter().for_each(|&code| is_used[usize::from(code)] = true);
    let palette: Vec<Code> = (0..512).filter(|&code| is_used[usize::from(code)]).collect();
    let (bits, mut stream) = (bits_for(palette.len()), vec![0; UNIT_BYTES]);
    let mut symbols = [0; 512];
    if bits == 8 {
        let weight =
            |code: Code| if code & 1 == 1 { -((code >> 1) as i16) } else { (code >> 1) as i16 };
        let weights = palette.iter().map(|&code| weight(code));
        let (least, greatest) = weights.fold((0, 0), |(low, high), w| (w.min(low), w.max(high)));
        let offset = i8::try_from((-128 - least).max(0) + (127 - greatest).min(0));
        let Some(offset) = offset.ok().filter(|_| greatest - least <= 255) else {
            return Err(format!("weights from {least} to {greatest} in the fast format"));
        };
        (stream[0], stream[OFFSET_BYTE]) = (RAW_FLAG, offset as u8);
        for &code in &palette {
            symbols[usize::from(code)] = (weight(code) + i16::from(offset)) as u8;
        }
    } else {
        stream[0] = if bits == 2 { TWO_BIT_FLAG } else { 0 };
        for (index, &code) in palette.iter().enumerate() {
            symbols[usize::from(code)] = index as u8;
            let (byte, [low, high]) =
                (PALETTE_BYTE + 9 * index / 8, (code << (9 * index % 8)).to_le_bytes());
            stream[byte] |= low;
            stream[byte + 1] |= high;
        }
    }
    let pack = |group: &[Code]| {
        let shifted =
            (0..).zip(group).map(|(place, &code)| symbols[usize::from(code)] << (place * bits));
        shifted.fold(0, |byte, symbol| byte | symbol)
    };
    stream.extend(codes.chunks(usize::from(8 / bits)).map(pack));
    stream.resize(stream.len().next_multiple_of(UNIT_BYTES), 0);
    Ok(stream)
}
