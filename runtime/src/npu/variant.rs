//! The six configurations in which Ethos-U55 and U65 are built.

use core::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Product {
    U55 = 0,
    U65 = 1,
}

/// The part of the output that the MAC array works on at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MicroBlock {
    pub height: u32,
    pub width: u32,
    pub depth: u32,
}

/// The number of banks to which each kind of SHRAM buffer is rounded up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Granules {
    /// For 8- and 16-bit input; twice this for 32-bit input.
    pub ifm: u32,
    pub acc32: u32,
    pub acc40: u32,
}

/// One configuration of Ethos-U55 or U65. [`AnyNpu`](super::AnyNpu) also covers later NPUs.
#[allow(non_camel_case_types, reason = "U55128 would be unreadable")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Npu {
    U55_32,
    U55_64,
    U55_128,
    U55_256,
    U65_256,
    U65_512,
}

impl Npu {
    pub const ALL: [Self; 6] =
        [Self::U55_32, Self::U55_64, Self::U55_128, Self::U55_256, Self::U65_256, Self::U65_512];

    pub const fn name(self) -> &'static str {
        match self {
            Self::U55_32 => "ethos-u55-32",
            Self::U55_64 => "ethos-u55-64",
            Self::U55_128 => "ethos-u55-128",
            Self::U55_256 => "ethos-u55-256",
            Self::U65_256 => "ethos-u65-256",
            Self::U65_512 => "ethos-u65-512",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|npu| npu.name() == name)
    }

    pub const fn product(self) -> Product {
        match self {
            Self::U65_256 | Self::U65_512 => Product::U65,
            Self::U55_32 | Self::U55_64 | Self::U55_128 | Self::U55_256 => Product::U55,
        }
    }

    pub const fn is_u65(self) -> bool {
        matches!(self.product(), Product::U65)
    }

    /// 8-bit multiply-accumulates per cycle, over all cores.
    pub const fn macs(self) -> u32 {
        match self {
            Self::U55_32 => 32,
            Self::U55_64 => 64,
            Self::U55_128 => 128,
            Self::U55_256 | Self::U65_256 => 256,
            Self::U65_512 => 512,
        }
    }

    pub const fn cores(self) -> u32 {
        match self {
            Self::U65_512 => 2,
            Self::U55_32 | Self::U55_64 | Self::U55_128 | Self::U55_256 | Self::U65_256 => 1,
        }
    }

    /// Banks of SHRAM in each core.
    pub const fn shram_banks(self) -> u32 {
        match self {
            Self::U55_32 | Self::U55_64 => 16,
            Self::U55_128 => 24,
            Self::U55_256 | Self::U65_256 | Self::U65_512 => 48,
        }
    }

    pub const fn micro_block(self) -> MicroBlock {
        let (height, width, depth) = match self {
            Self::U55_32 => (1, 1, 4),
            Self::U55_64 => (1, 1, 8),
            Self::U55_128 => (1, 2, 8),
            Self::U55_256 | Self::U65_256 | Self::U65_512 => (2, 2, 8),
        };
        MicroBlock { height, width, depth }
    }

    pub const fn granules(self) -> Granules {
        let (ifm, acc32, acc40) = match self {
            Self::U55_32 => (2, 4, 4),
            Self::U55_64 => (2, 4, 8),
            Self::U55_128 => (4, 8, 12),
            Self::U55_256 | Self::U65_256 | Self::U65_512 => (8, 16, 20),
        };
        Granules { ifm, acc32, acc40 }
    }

    /// How many DMA transfers may be unfinished at once.
    pub const fn max_outstanding_dmas(self) -> usize {
        match self.product() {
            Product::U55 => 1,
            Product::U65 => 2,
        }
    }

    /// How many kernel operations may be unfinished at once.
    pub const fn max_outstanding_kernels(self) -> usize {
        2
    }

    pub const fn address_bits(self) -> u32 {
        match self.product() {
            Product::U55 => 32,
            Product::U65 => 40,
        }
    }

    /// The value of the hardware's CONFIG register, which a driver payload repeats.
    pub const fn config_word(self) -> u32 {
        let shram_kib = self.shram_banks() * self.cores();
        self.macs().ilog2() | shram_kib << 8 | (self.product() as u32) << 28
    }

    pub fn from_config_word(word: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|npu| npu.config_word() == word)
    }
}

impl fmt::Display for Npu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn config_words_are_those_that_vela_writes() {
        let expected = [0x1005, 0x1006, 0x1807, 0x3008, 0x1000_3008, 0x1000_6009];
        assert_eq!(Npu::ALL.map(Npu::config_word), expected);
    }
}
