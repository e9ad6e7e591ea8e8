//! One type for the NPUs of every generation.

use core::fmt;

use super::{Npu, u85};

/// Any NPU that Avior knows. An [`Npu`] converts to it and compares with it.
#[allow(non_camel_case_types, reason = "U55128 would be unreadable")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum AnyNpu {
    U55_32,
    U55_64,
    U55_128,
    U55_256,
    U65_256,
    U65_512,
    U85_128,
    U85_256,
    U85_512,
    U85_1024,
    U85_2048,
}

/// An NPU sorted by its command set. It is exhaustive, so that a new one breaks every `match`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    /// Ethos-U55 and U65.
    U55(Npu),
    U85(u85::Size),
}

impl AnyNpu {
    pub const ALL: &[Self] = &[
        Self::U55_32,
        Self::U55_64,
        Self::U55_128,
        Self::U55_256,
        Self::U65_256,
        Self::U65_512,
        Self::U85_128,
        Self::U85_256,
        Self::U85_512,
        Self::U85_1024,
        Self::U85_2048,
    ];

    #[doc(hidden)]
    pub const fn architecture(self) -> Architecture {
        match self {
            Self::U55_32 => Architecture::U55(Npu::U55_32),
            Self::U55_64 => Architecture::U55(Npu::U55_64),
            Self::U55_128 => Architecture::U55(Npu::U55_128),
            Self::U55_256 => Architecture::U55(Npu::U55_256),
            Self::U65_256 => Architecture::U55(Npu::U65_256),
            Self::U65_512 => Architecture::U55(Npu::U65_512),
            Self::U85_128 => Architecture::U85(u85::Size::Macs128),
            Self::U85_256 => Architecture::U85(u85::Size::Macs256),
            Self::U85_512 => Architecture::U85(u85::Size::Macs512),
            Self::U85_1024 => Architecture::U85(u85::Size::Macs1024),
            Self::U85_2048 => Architecture::U85(u85::Size::Macs2048),
        }
    }

    /// As in `--target`: `ethos-u85-256`.
    pub const fn name(self) -> &'static str {
        match self.architecture() {
            Architecture::U55(npu) => npu.name(),
            Architecture::U85(size) => size.name(),
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|npu| npu.name() == name)
    }

    /// 8-bit multiply-accumulates per cycle.
    pub const fn macs(self) -> u32 {
        match self.architecture() {
            Architecture::U55(npu) => npu.macs(),
            Architecture::U85(size) => size.macs(),
        }
    }

    /// How many DMA transfers may be unfinished at once.
    pub const fn max_outstanding_dmas(self) -> usize {
        match self.architecture() {
            Architecture::U55(npu) => npu.max_outstanding_dmas(),
            Architecture::U85(_) => u85::MAX_OUTSTANDING_DMAS,
        }
    }

    /// How many kernel operations may be unfinished at once.
    pub const fn max_outstanding_kernels(self) -> usize {
        match self.architecture() {
            Architecture::U55(npu) => npu.max_outstanding_kernels(),
            Architecture::U85(_) => u85::MAX_OUTSTANDING_KERNELS,
        }
    }

    pub const fn address_bits(self) -> u32 {
        match self.architecture() {
            Architecture::U55(npu) => npu.address_bits(),
            Architecture::U85(_) => u85::ADDRESS_BITS,
        }
    }

    /// The value of the hardware's CONFIG register, which a driver payload repeats.
    pub const fn config_word(self) -> u32 {
        match self.architecture() {
            Architecture::U55(npu) => npu.config_word(),
            Architecture::U85(size) => size.config_word(),
        }
    }

    pub fn from_config_word(word: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|npu| npu.config_word() == word)
    }

    /// The ID register that streams are built for, with the architecture version in bits 31:16.
    #[doc(hidden)]
    pub const fn id_word(self) -> u32 {
        match self.architecture() {
            Architecture::U55(_) => super::u55::ID_WORD,
            Architecture::U85(_) => u85::ID_WORD,
        }
    }
}

impl From<Npu> for AnyNpu {
    fn from(npu: Npu) -> Self {
        match npu {
            Npu::U55_32 => Self::U55_32,
            Npu::U55_64 => Self::U55_64,
            Npu::U55_128 => Self::U55_128,
            Npu::U55_256 => Self::U55_256,
            Npu::U65_256 => Self::U65_256,
            Npu::U65_512 => Self::U65_512,
        }
    }
}

impl From<u85::Size> for AnyNpu {
    fn from(size: u85::Size) -> Self {
        match size {
            u85::Size::Macs128 => Self::U85_128,
            u85::Size::Macs256 => Self::U85_256,
            u85::Size::Macs512 => Self::U85_512,
            u85::Size::Macs1024 => Self::U85_1024,
            u85::Size::Macs2048 => Self::U85_2048,
        }
    }
}

// Only this way round: a second `PartialEq` on `Npu` would break type inference in users' code.
impl PartialEq<Npu> for AnyNpu {
    fn eq(&self, other: &Npu) -> bool {
        *self == Self::from(*other)
    }
}

impl fmt::Display for AnyNpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversions_keep_the_npu() {
        let older = Npu::ALL.map(|npu| (AnyNpu::from(npu), Architecture::U55(npu)));
        let newer = u85::Size::ALL.map(|size| (AnyNpu::from(size), Architecture::U85(size)));
        let expected = AnyNpu::ALL.iter().map(|&npu| (npu, npu.architecture()));
        assert!(older.into_iter().chain(newer).eq(expected));
    }
}
