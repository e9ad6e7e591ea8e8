//! Which NPU a chip has, and which one a payload wants.

use core::fmt;

use super::{Error, Registers, map};
use crate::npu::{AnyNpu, Architecture, Npu};

/// The CONFIG and ID registers of an NPU, or a payload's copy of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    pub config: u32,
    pub id: u32,
}

/// Product, command set and MAC count. Vendor options, such as functional safety, do not matter.
const COMPARED_CONFIG: u32 = 0xf000_00ff;
/// On Ethos-U85, the numbers of SRAM and external ports.
const PORT_COUNTS: u32 = 0x0700;

impl Identity {
    pub(super) fn read(registers: &mut impl Registers) -> Result<Self, Error> {
        match (registers.read(map::CONFIG), registers.read(map::ID)) {
            (_, 0) => Err(Error::Absent),
            (config, id) => Ok(Self { config, id }),
        }
    }

    /// The variant, if it is an Ethos-U55 or U65.
    pub fn npu(self) -> Option<Npu> {
        Npu::ALL.into_iter().find(|&npu| self.is(npu.into()))
    }

    /// The variant, of any generation.
    pub fn any_npu(self) -> Option<AnyNpu> {
        AnyNpu::ALL.iter().copied().find(|&npu| self.is(npu))
    }

    fn is(self, npu: AnyNpu) -> bool {
        let compared = match npu.architecture() {
            Architecture::U55(_) => COMPARED_CONFIG,
            Architecture::U85(_) => COMPARED_CONFIG | PORT_COUNTS,
        };
        (npu.config_word() ^ self.config) & compared == 0
    }

    /// The architecture version: major, minor and patch.
    pub fn architecture(self) -> [u32; 3] {
        [self.id >> 28, self.id >> 20 & 0xff, self.id >> 16 & 0xf]
    }

    /// A later minor version runs the streams of an earlier one.
    pub(super) fn runs(self, wanted: Self) -> bool {
        let ([major, minor, _], [wanted_major, wanted_minor, _]) =
            (self.architecture(), wanted.architecture());
        wanted.any_npu().is_some_and(|npu| self.is(npu))
            && major == wanted_major
            && minor >= wanted_minor
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.architecture();
        match self.any_npu() {
            Some(npu) => write!(f, "{npu}")?,
            None => write!(f, "an NPU with CONFIG {:#010x}", self.config)?,
        }
        write!(f, " (architecture {major}.{minor}.{patch})")
    }
}
