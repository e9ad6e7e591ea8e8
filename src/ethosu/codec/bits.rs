//! Bit strings, least significant bit first.

/// The most bits that one call may put or take.
pub const WIDEST: u32 = 56;
/// Whole words are stored and loaded, so this many bytes follow the last bit.
const SLACK: usize = 32;

#[derive(Default)]
pub struct BitString {
    bytes: Vec<u8>,
    end: Position,
}

#[derive(Clone, Copy, Default)]
struct Position {
    full_bytes: usize,
    pending: u64,
    pending_bits: u32,
}

/// The end of a [`BitString`], apart from it so that it can stay in registers.
pub struct BitWriter<'a> {
    bytes: &'a mut [u8],
    at: Position,
}

impl BitString {
    pub fn bits(&self) -> usize {
        self.end.full_bytes * 8 + self.end.pending_bits as usize
    }

    /// Lets `write` add at most `most_bits`.
    #[inline(always)]
    pub fn append(&mut self, most_bits: usize, write: impl FnOnce(&mut BitWriter<'_>)) {
        let needed = self.end.full_bytes + most_bits / 8 + SLACK;
        if self.bytes.len() < needed {
            self.bytes.resize(needed, 0);
        }
        let mut writer = BitWriter { bytes: &mut self.bytes, at: self.end };
        write(&mut writer);
        self.end = writer.at;
    }

    pub fn put(&mut self, value: u64, bits: u32) {
        self.append(bits as usize, |writer| writer.put(value, bits));
    }

    /// Reads what was written, followed by some zeros, and leaves the string empty.
    pub fn drain(&mut self) -> BitReader<'_> {
        self.append(0, |writer| (0..2).for_each(|_| writer.put(0, WIDEST)));
        self.end = Position::default();
        BitReader::new(&self.bytes)
    }

    /// The bytes, filled with ones up to a multiple of `alignment`.
    pub fn finish_with_ones(mut self, alignment: usize) -> Vec<u8> {
        let to_byte = (8 - self.end.pending_bits) % 8;
        self.put((1 << to_byte) - 1, to_byte);
        self.bytes.truncate(self.end.full_bytes);
        self.bytes.resize(self.end.full_bytes.next_multiple_of(alignment), 0xff);
        self.bytes
    }
}

impl BitWriter<'_> {
    /// `value` must have no bits above the lowest `bits`.
    #[inline(always)]
    pub fn put(&mut self, value: u64, bits: u32) {
        debug_assert!(bits <= WIDEST && value >> bits == 0);
        let at = &mut self.at;
        at.pending |= value << at.pending_bits;
        at.pending_bits += bits;
        self.bytes[at.full_bytes..at.full_bytes + 8].copy_from_slice(&at.pending.to_le_bytes());
        at.full_bytes += at.pending_bits as usize / 8;
        at.pending >>= at.pending_bits & !7;
        at.pending_bits %= 8;
    }

    /// `count` ones and a zero.
    #[inline(always)]
    pub fn put_unary(&mut self, mut count: u32) {
        while count >= WIDEST {
            self.put((1 << WIDEST) - 1, WIDEST);
            count -= WIDEST;
        }
        self.put((1 << count) - 1, count + 1);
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

    #[inline(always)]
    pub fn take(&mut self, bits: u32) -> u64 {
        let start = self.position / 8;
        let word = self.bytes[start..start + 8].try_into().expect("the slice has 8 bytes");
        let value = u64::from_le_bytes(word) >> (self.position % 8) & ((1 << bits) - 1);
        self.position += bits as usize;
        value
    }

    /// At most twice [`WIDEST`] bits, in two halves because their count is hard to predict.
    #[inline(always)]
    pub fn copy_to(&mut self, output: &mut BitWriter<'_>, bits: u32) {
        for half in [bits / 2, bits.div_ceil(2)] {
            output.put(self.take(half), half);
        }
    }
}
