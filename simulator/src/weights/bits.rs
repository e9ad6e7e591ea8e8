//! Reads a stream of bits, least significant first.

use super::WeightError;

pub(super) struct Bits<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    pub fn is_finished(&self) -> bool {
        self.position == self.bytes.len() * 8
    }

    pub fn skip_to_byte(&mut self) {
        self.position = self.position.next_multiple_of(8);
    }

    /// The next `count` bits; at most 24.
    #[inline]
    pub fn take(&mut self, count: u32) -> Result<u32, WeightError> {
        let rest = &self.bytes[self.position / 8..];
        let skipped = self.position % 8;
        let window = match rest.first_chunk() {
            Some(&bytes) => u32::from_le_bytes(bytes),
            None if skipped + count as usize > rest.len() * 8 => {
                return Err(WeightError::Truncated);
            }
            None => rest.iter().rev().fold(0, |window, &byte| window << 8 | u32::from(byte)),
        };
        self.position += count as usize;
        Ok(window >> skipped & ((1 << count) - 1))
    }
}
