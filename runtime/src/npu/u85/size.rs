//! The five sizes in which Ethos-U85 is built.

use crate::npu::MicroBlock;

/// One configuration of Ethos-U85.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Size {
    Macs128,
    Macs256,
    Macs512,
    Macs1024,
    Macs2048,
}

/// In bits 31:28 of CONFIG, after Ethos-U55 and U65.
const PRODUCT: u32 = 2;
/// In bits 7:4 of CONFIG.
const COMMAND_SET: u32 = 1;

/// From height, width and depth.
macro_rules! micro_blocks {
    ($($height:literal $width:literal $depth:literal),*) => {
        &[$(MicroBlock { height: $height, width: $width, depth: $depth }),*]
    };
}

impl Size {
    pub const ALL: [Self; 5] =
        [Self::Macs128, Self::Macs256, Self::Macs512, Self::Macs1024, Self::Macs2048];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Macs128 => "ethos-u85-128",
            Self::Macs256 => "ethos-u85-256",
            Self::Macs512 => "ethos-u85-512",
            Self::Macs1024 => "ethos-u85-1024",
            Self::Macs2048 => "ethos-u85-2048",
        }
    }

    /// 8-bit multiply-accumulates per cycle.
    pub const fn macs(self) -> u32 {
        128 << self as u32
    }

    /// Decoders of standard weight streams. Each reads a stream of its own.
    pub const fn weight_decoders(self) -> u32 {
        [1, 1, 2, 4, 4][self as usize]
    }

    /// AXI ports to on-chip SRAM, each 16 bytes wide.
    pub const fn sram_ports(self) -> u32 {
        [2, 2, 2, 2, 4][self as usize]
    }

    /// AXI ports to external memory, each 16 bytes wide.
    pub const fn external_ports(self) -> u32 {
        [1, 1, 1, 2, 2][self as usize]
    }

    pub const fn input_ram_bytes(self) -> u32 {
        [8, 16, 16, 16, 32][self as usize] * 1024
    }

    pub const fn accumulator_ram_bytes(self) -> u32 {
        [8, 16, 32, 64, 128][self as usize] * 1024
    }

    pub const fn output_ram_bytes(self) -> u32 {
        [2, 2, 4, 4, 8][self as usize] * 1024
    }

    /// The size of one slot of a chain buffer.
    pub const fn chain_slot_bytes(self) -> u32 {
        self.macs()
    }

    /// The shapes in which the MAC array can work. ACC_FORMAT chooses one by height and width.
    pub const fn micro_blocks(self) -> &'static [MicroBlock] {
        match self {
            Self::Macs128 => micro_blocks![1 2 8, 1 1 16],
            Self::Macs256 => micro_blocks![2 2 8, 1 4 8, 1 2 16],
            Self::Macs512 => micro_blocks![2 2 16, 1 4 16],
            Self::Macs1024 => micro_blocks![2 4 16, 2 2 32, 1 4 32],
            Self::Macs2048 => micro_blocks![4 4 16, 2 2 64, 1 4 64],
        }
    }

    /// The value of the hardware's CONFIG register, which a driver payload repeats.
    pub const fn config_word(self) -> u32 {
        self.macs().ilog2()
            | COMMAND_SET << 4
            | self.sram_ports().ilog2() << 8
            | self.external_ports().ilog2() << 10
            | self.weight_decoders().ilog2() << 12
            | PRODUCT << 28
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn config_words_are_those_that_vela_writes() {
        let expected = [0x2000_0117, 0x2000_0118, 0x2000_1119, 0x2000_251a, 0x2000_261b];
        assert_eq!(Size::ALL.map(Size::config_word), expected);
    }
}
