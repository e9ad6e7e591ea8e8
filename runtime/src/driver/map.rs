//! The NPU's control registers, as byte offsets from its base address, and their bits.

use crate::npu::{AnyNpu, Architecture};

pub const ID: usize = 0x00;
pub const STATUS: usize = 0x04;
pub const CMD: usize = 0x08;
pub const RESET: usize = 0x0c;
/// Two words: the bus address of the command stream.
pub const QBASE: usize = 0x10;
/// How many bytes of the command stream have been read.
pub const QREAD: usize = 0x18;
pub const QCONFIG: usize = 0x1c;
pub const QSIZE: usize = 0x20;
pub const PROT: usize = 0x24;
pub const CONFIG: usize = 0x28;
/// Ethos-U85 only: the cycles in each step of powering up the MAC array.
pub const POWER_CTRL: usize = 0x38;
/// Two bits for each region.
pub const REGIONCFG: usize = 0x3c;
/// Ethos-U55 and U65: four words, one for each route.
pub const AXI_LIMIT: usize = 0x40;
/// Ethos-U85: four words, one for each route.
pub const MEM_ATTR: usize = 0x40;
/// Ethos-U85: two words, with the limits of the SRAM ports and of the external ones.
pub const AXI_PORT: usize = 0x50;
/// Two words for each of eight regions.
pub const BASEP: usize = 0x80;

/// What to add to the offsets of the performance monitor's registers, which follow.
pub const fn pmu_page(npu: AnyNpu) -> usize {
    match npu.architecture() {
        Architecture::U55(_) => 0,
        Architecture::U85(_) => 0x1000,
    }
}

pub const PMCR: usize = 0x180;
pub const PMCNTENSET: usize = 0x184;
/// Two words: 48 bits of cycles.
pub const PMCCNTR: usize = 0x1a0;
pub const PMCCNTR_CFG: usize = 0x1a8;

/// Bits of [`STATUS`].
pub mod status {
    pub const RUNNING: u32 = 1 << 0;
    pub const INTERRUPT: u32 = 1 << 1;
    pub const BUS_FAULT: u32 = 1 << 2;
    pub const RESETTING: u32 = 1 << 3;
    pub const COMMAND_FAULT: u32 = 1 << 4;
    pub const END_REACHED: u32 = 1 << 5;
    pub const WEIGHT_FAULT: u32 = 1 << 7;
    pub const ECC_FAULT: u32 = 1 << 8;
    pub const BRANCH_FAULT: u32 = 1 << 9;
    pub const FAULTS: u32 = BUS_FAULT | COMMAND_FAULT | BRANCH_FAULT | WEIGHT_FAULT | ECC_FAULT;
}

/// Fields of a word of [`MEM_ATTR`].
pub mod mem_attr {
    /// The route leads to the external ports, not to those for SRAM.
    pub const EXTERNAL: u32 = 1 << 2;
    pub const MEMORY_TYPE_SHIFT: u32 = 4;
}

/// Bits of [`CMD`].
pub mod cmd {
    pub const START: u32 = 1 << 0;
    pub const CLEAR_INTERRUPT: u32 = 1 << 1;
    /// Lets the chip stop the NPU's clock and cut its power, which loses every register.
    pub const MAY_SLEEP: u32 = 0b11 << 2;
}

/// Bits of [`RESET`] and [`PROT`].
pub mod access {
    pub const PRIVILEGED: u32 = 1 << 0;
    pub const NON_SECURE: u32 = 1 << 1;
}

/// Values for the performance monitor.
pub mod pmu {
    /// In [`PMCR`](super::PMCR).
    pub const ENABLE: u32 = 1 << 0;
    /// In [`PMCR`](super::PMCR).
    pub const RESET_CYCLES: u32 = 1 << 2;
    /// In [`PMCNTENSET`](super::PMCNTENSET).
    pub const CYCLE_COUNTER: u32 = 1 << 31;
    /// For [`PMCCNTR_CFG`](super::PMCCNTR_CFG): start at event 35 (active), stop at 32 (idle).
    pub const WHILE_ACTIVE: u32 = 35 | 32 << 16;
}
