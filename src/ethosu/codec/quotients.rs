//! Quotients as symbols that add 0, 1 or 2, where a 2 means that more follow unless truncated.
//!
//! The format keeps two strings: a bit for each symbol (is it above 0?), and a bit for each symbol
//! above 0 (is it 2?).

use super::bits::BitWriter;

/// The most bits that a quotient adds to either string.
pub const MOST_SYMBOLS: usize = 16;

/// Where the first and the second bits go.
type Strings<'w, 'a, 'b> = (&'w mut BitWriter<'a>, &'w mut BitWriter<'b>);

/// Some quotients' bits in the two strings.
#[derive(Clone, Copy)]
struct Symbols {
    above_zero: u16,
    is_two: u16,
    symbols: u8,
    nonzero_symbols: u8,
}

impl Symbols {
    const NONE: Self = Self { above_zero: 0, is_two: 0, symbols: 0, nonzero_symbols: 0 };

    const fn then(self, quotient: u8, truncated: bool) -> Self {
        let (twos, nonzero) = (quotient / 2, quotient.div_ceil(2));
        Self {
            above_zero: self.above_zero | (((1u32 << nonzero) - 1) << self.symbols) as u16,
            is_two: self.is_two | ((1 << twos) - 1) << self.nonzero_symbols,
            symbols: self.symbols + if truncated { 1 } else { twos + 1 },
            nonzero_symbols: self.nonzero_symbols + nonzero,
        }
    }
}

/// For three quotients below 8, the first in the lowest bits. Nearly all are that small.
static TRIPLES: [[Symbols; 512]; 2] = [triples(false), triples(true)];

const fn triples(truncated: bool) -> [Symbols; 512] {
    let mut table = [Symbols::NONE; 512];
    let mut key = 0;
    while key < table.len() {
        let [a, b, c] = [(key % 8) as u8, (key / 8 % 8) as u8, (key / 64) as u8];
        table[key] = Symbols::NONE.then(a, truncated).then(b, truncated).then(c, truncated);
        key += 1;
    }
    table
}

#[inline(always)]
pub fn put(indices: &[u16], divisor: u32, truncated: bool, mut strings: Strings<'_, '_, '_>) {
    let table = &TRIPLES[usize::from(truncated)];
    let single = |quotient: u16| [Symbols::NONE.then(quotient as u8, truncated)];
    // Four triples of up to 12 symbols fit one word.
    let (dozens, rest) = indices.as_chunks::<12>();
    for dozen in dozens {
        let mut quotients = *dozen;
        quotients.iter_mut().for_each(|index| *index >>= divisor);
        if quotients.iter().fold(0, |all, quotient| all | quotient) < 8 {
            let triple = |at: usize| {
                let key = quotients[at] | quotients[at + 1] << 3 | quotients[at + 2] << 6;
                table[usize::from(key) % table.len()]
            };
            put_word([triple(0), triple(3), triple(6), triple(9)], &mut strings);
        } else {
            for quotient in quotients {
                put_word(single(quotient), &mut strings);
            }
        }
    }
    for index in rest {
        put_word(single(index >> divisor), &mut strings);
    }
}

#[inline(always)]
fn put_word<const N: usize>(parts: [Symbols; N], strings: &mut Strings<'_, '_, '_>) {
    let (mut above_zero, mut symbols, mut is_two, mut nonzero_symbols) = (0, 0, 0, 0);
    for part in parts {
        above_zero |= u64::from(part.above_zero) << symbols;
        symbols += u32::from(part.symbols);
        is_two |= u64::from(part.is_two) << nonzero_symbols;
        nonzero_symbols += u32::from(part.nonzero_symbols);
    }
    strings.0.put(above_zero, symbols);
    strings.1.put(is_two, nonzero_symbols);
}
