//! Why a job did not run to its end.

use core::fmt;

use super::map::status;
use super::{Area, Identity};
use crate::npu::payload::PayloadError;

/// Why the NPU could not be set up, or a job failed. The next job starts from a fresh reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The ID register reads 0.
    Absent,
    /// The device is not an Ethos-U55, U65 or U85.
    Unsupported(Identity),
    /// The model was compiled for another NPU than the chip has.
    WrongNpu {
        compiled_for: Identity,
        found: Identity,
    },
    ResetTimeout,
    /// The NPU did not take the security and privilege level in the [`Config`](super::Config).
    AccessDenied,
    Payload(PayloadError),
    /// An area's bus address is not a multiple of 16.
    Misaligned {
        area: Area,
        address: u64,
    },
    /// An area lies beyond the NPU's 32 or 40 address bits.
    Unreachable {
        area: Area,
        address: u64,
    },
    /// The platform gave up waiting. `word` is how far the NPU had read in the command stream.
    Timeout {
        word: u32,
    },
    Fault(Fault),
    /// Arm's C driver failed with this code; its log has the reason.
    ArmDriver(i32),
}

/// The state in which the NPU stopped short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The STATUS register.
    pub status: u32,
    /// How far the NPU had read in the command stream. It reads ahead of what it executes.
    pub word: u32,
}

/// The cause of a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// Memory refused a transfer on this AXI port.
    Bus { port: u8 },
    /// The stream holds something that is not a command.
    Command,
    /// A weight stream could not be decompressed.
    Weights,
    /// The NPU's internal memory has an uncorrectable error.
    Ecc,
    /// The NPU stopped before the end of the stream, with no other cause.
    StoppedEarly,
}

impl Fault {
    pub fn kind(self) -> FaultKind {
        let has = |bit| self.status & bit != 0;
        if has(status::BUS_FAULT) {
            FaultKind::Bus { port: (self.status >> 11 & 1) as u8 }
        } else if has(status::ECC_FAULT) {
            FaultKind::Ecc
        } else if has(status::COMMAND_FAULT | status::BRANCH_FAULT) {
            FaultKind::Command
        } else if has(status::WEIGHT_FAULT) {
            FaultKind::Weights
        } else {
            FaultKind::StoppedEarly
        }
    }

    fn transfer(self) -> &'static str {
        match self.status >> 12 & 0xf {
            0 => "reading commands",
            1 | 5 => "reading a feature map",
            2 => "reading weights",
            3 => "reading scales and biases",
            4 => "reading for a copy",
            6 => "reading indices",
            8 => "writing a feature map",
            9 => "writing a copy",
            _ => "on an unknown channel",
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            FaultKind::Bus { port } => {
                write!(f, "the NPU had a bus error on AXI port {port} while {}", self.transfer())
            }
            FaultKind::Command => f.write_str("the NPU could not parse a command"),
            FaultKind::Weights => f.write_str("the NPU could not decompress weights"),
            FaultKind::Ecc => f.write_str("the NPU's internal memory had an ECC error"),
            FaultKind::StoppedEarly => f.write_str("the NPU stopped before the end of its stream"),
        }?;
        write!(f, " (near command word {}, STATUS {:#010x})", self.word, self.status)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str(
                "no NPU answers: its ID register reads 0; check its address, power and clock",
            ),
            Self::Unsupported(found) => {
                write!(f, "this chip has {found}, which is not an Ethos-U55, U65 or U85")
            }
            Self::WrongNpu { compiled_for, found } => {
                write!(f, "the model was compiled for {compiled_for}, but this chip has {found}")
            }
            Self::ResetTimeout => f.write_str("the NPU did not come out of reset"),
            Self::AccessDenied => f.write_str(
                "the NPU refused the security or privilege level; check `secure` and `privileged`",
            ),
            Self::Payload(error) => error.fmt(f),
            Self::Misaligned { area, address } => {
                write!(f, "the {area} is at {address:#x}, which is not a multiple of 16")
            }
            Self::Unreachable { area, address } => {
                write!(f, "the {area} at {address:#x} lies beyond the NPU's address range")
            }
            Self::Timeout { word } => write!(f, "the NPU timed out near command word {word}"),
            Self::Fault(fault) => fault.fmt(f),
            Self::ArmDriver(code) => write!(f, "Arm's Ethos-U driver failed with code {code}"),
        }
    }
}

impl core::error::Error for Error {}
