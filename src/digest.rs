//! A hash of long contents that stays quick without optimisation, as in a build script.
//!
//! There XXH3 takes 50 instructions for each byte, which for all the weights of a model is longer
//! than a whole rebuild. So each kilobyte is first reduced to 16 bytes by NH, the universal hash
//! of UMAC (Black et al., 1999), under which two blocks collide for one key in 2^64. The key is
//! fixed: this guards against chance, and not against an adversary.

use xxhash_rust::xxh3::xxh3_128;

const WORDS: usize = 128;
const BLOCK_BYTES: usize = WORDS * size_of::<u64>();

/// From the SplitMix64 generator.
static KEY: [u64; WORDS] = {
    let (mut key, mut index) = ([0; WORDS], 0);
    while index < WORDS {
        let mut z = 0x9e37_79b9_7f4a_7c15_u64.wrapping_mul(index as u64 + 1);
        z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        key[index] = z ^ z >> 31;
        index += 1;
    }
    key
};

/// Depends on the machine's byte order, so it may key a cache but must never reach an output.
pub fn digest(bytes: &[u8]) -> u128 {
    let mut reduced = Vec::with_capacity(2 + bytes.len() / BLOCK_BYTES);
    reduced.push(bytes.len() as u128);
    reduced.extend(bytes.chunks(BLOCK_BYTES).map(reduce));
    xxh3_128(bytemuck::cast_slice(&reduced))
}

pub fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(digest(&bytes).to_le_bytes());
    bytes
}

/// What [`with_checksum`] was given, unless it has been damaged since.
pub fn intact(bytes: &[u8]) -> Option<&[u8]> {
    let (contents, checksum) = bytes.split_last_chunk()?;
    (digest(contents) == u128::from_le_bytes(*checksum)).then_some(contents)
}

/// An index and not an iterator, whose every step would be a call.
fn reduce(block: &[u8]) -> u128 {
    let mut words = [0_u64; WORDS];
    bytemuck::bytes_of_mut(&mut words)[..block.len()].copy_from_slice(block);
    let (used, mut index, mut sum) = (block.len().div_ceil(size_of::<u64>()), 0, 0_u128);
    while index < used {
        let left = words[index].wrapping_add(KEY[index]) as u128;
        let right = words[index + 1].wrapping_add(KEY[index + 1]) as u128;
        sum = sum.wrapping_add(left.wrapping_mul(right));
        index += 2;
    }
    sum
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_bit_its_place_and_the_length_count() {
        let zeros = [0; 2 * BLOCK_BYTES + 9];
        let mut seen = HashSet::new();
        assert!((0..=zeros.len()).all(|length| seen.insert(digest(&zeros[..length]))));
        for bit in 0..8 * zeros.len() {
            let mut bytes = zeros;
            bytes[bit / 8] = 1 << (bit % 8);
            assert!(seen.insert(digest(&bytes)), "bit {bit}");
        }
    }
}
