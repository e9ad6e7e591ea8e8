//! Bit strings, least significant bit first.

/// The most bits that one call may put or take.
pub const WIDEST: u32 = 56;

#[derive(Default)]
pub struct BitWriter {
    /// Longer than what is written, so that whole words can be stored without a branch.
    bytes: Vec<u8>,
    full_bytes: usize,
    pending: u64,
    pending_bits: u32,
}

impl BitWriter {
    /// `value` must have no bits above the lowest `bits`.
    #[inline]
    pub fn put(&mut self, value: u64, bits: u32) {
        debug_assert!(bits <= WIDEST && value >> bits == 0);
        if self.bytes.len() < self.full_bytes + 8 {
            self.grow();
        }
        self.pending |= value << self.pending_bits;
        self.pending_bits += bits;
        self.bytes[self.full_bytes..][..8].copy_from_slice(&self.pending.to_le_bytes());
        self.full_bytes += self.pending_bits as usize / 8;
        self.pending >>= self.pending_bits & !7;
        self.pending_bits %= 8;
    }

    #[cold]
    fn grow(&mut self) {
        self.bytes.resize(self.bytes.len() + self.bytes.len() / 4 + 1024, 0);
    }

    pub fn put_ones(&mut self, mut count: u32) {
        while count > 0 {
            let bits = count.min(WIDEST);
            self.put((1 << bits) - 1, bits);
            count -= bits;
        }
    }

    /// Reads what was written, followed by some zeros, and leaves the writer empty.
    pub fn drain(&mut self) -> BitReader<'_> {
        for _ in 0..3 {
            self.put(0, WIDEST);
        }
        (self.full_bytes, self.pending, self.pending_bits) = (0, 0, 0);
        BitReader::new(&self.bytes)
    }

    /// The bytes, filled with ones up to a multiple of `alignment`.
    pub fn finish_with_ones(mut self, alignment: usize) -> Vec<u8> {
        self.put_ones((8 - self.pending_bits) % 8);
        self.bytes.truncate(self.full_bytes);
        self.bytes.resize(self.full_bytes.next_multiple_of(alignment), 0xff);
        self.bytes
    }
}

pub struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> BitReader<'a> {
    /// `bytes` must continue for 8 bytes past the last bit that is taken.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    #[inline]
    pub fn take(&mut self, bits: u32) -> u64 {
        let word = self.bytes[self.position / 8..].first_chunk().expect("the bytes are padded");
        let value = u64::from_le_bytes(*word) >> (self.position % 8) & ((1 << bits) - 1);
        self.position += bits as usize;
        value
    }

    #[inline]
    pub fn copy_to(&mut self, output: &mut BitWriter, mut bits: u32) {
        while bits > WIDEST {
            output.put(self.take(WIDEST), WIDEST);
            bits -= WIDEST;
        }
        output.put(self.take(bits), bits);
    }
}
