//! Splits a stream into commands, and lists them.

use std::fmt::{self, Write};

use avior_rt::npu::payload::{self, PayloadError};
use avior_rt::npu::u55::{ElementwiseMode, Opcode, PoolMode, Register};
use avior_rt::npu::{PAYLOAD_FLAG, Payload};

#[derive(Clone, Copy, Debug)]
pub(super) enum Command {
    Operation { opcode: Opcode, parameter: u16 },
    Set { register: Register, parameter: u16, payload: u32 },
    Unknown(u32),
    Truncated(Register),
}

/// Each command, with its position in words.
pub(super) fn commands(stream: &[u8]) -> impl Iterator<Item = (usize, Command)> {
    let mut words = stream.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).enumerate();
    std::iter::from_fn(move || {
        let (position, word) = words.next()?;
        let (code, parameter) = (word as u16, (word >> 16) as u16);
        let payload =
            if code & PAYLOAD_FLAG == 0 { Some(0) } else { words.next().map(|(_, word)| word) };
        let command = match (Opcode::from_code(code), Register::from_code(code), payload) {
            (Some(opcode), ..) => Command::Operation { opcode, parameter },
            (_, Some(register), Some(payload)) => Command::Set { register, parameter, payload },
            (_, Some(register), None) => Command::Truncated(register),
            (None, None, _) => Command::Unknown(word),
        };
        Some((position, command))
    })
}

/// Lists the commands of a driver payload, one a line, each after its position in words.
///
/// Register writes are indented, so that the operations stand out.
pub fn disassemble(driver_payload: &[u8]) -> Result<String, PayloadError> {
    let mut listing = String::new();
    for (position, command) in commands(payload::parse(driver_payload)?.stream) {
        writeln!(listing, "{position:6}  {command}").expect("a String accepts any text");
    }
    Ok(listing)
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Operation { opcode, parameter } => write_operation(f, opcode, parameter),
            Self::Set { register, parameter, payload } => {
                write!(f, "  {:<18} ", register.name())?;
                write_value(f, register, parameter, payload)
            }
            Self::Unknown(word) => write!(f, "unknown command {word:#010x}"),
            Self::Truncated(register) => write!(f, "  {:<18} (missing)", register.name()),
        }
    }
}

fn write_operation(f: &mut fmt::Formatter<'_>, opcode: Opcode, parameter: u16) -> fmt::Result {
    let mode = match opcode {
        Opcode::Pool => PoolMode::from_code(parameter).map(PoolMode::name),
        Opcode::Elementwise => ElementwiseMode::from_code(parameter).map(ElementwiseMode::name),
        _ => None,
    };
    f.write_str(opcode.name())?;
    match (mode, opcode, parameter) {
        (Some(mode), ..) => write!(f, " {mode}"),
        (_, Opcode::Conv | Opcode::Depthwise | Opcode::DmaStart, 0) => Ok(()),
        (_, Opcode::Stop | Opcode::Irq, _) => write!(f, " {parameter:#x}"),
        _ => write!(f, " {parameter}"),
    }
}

fn write_value(
    f: &mut fmt::Formatter<'_>,
    register: Register,
    parameter: u16,
    payload: u32,
) -> fmt::Result {
    use Register::*;
    match (register, register.payload()) {
        (OfmScale | OpaScale, _) => write!(f, "{payload} >> {parameter}"),
        (_, Payload::Bits(_)) | (Dma0Len, _) => write!(f, "{payload}"),
        (_, Payload::Address) => {
            write!(f, "{:#x}", u64::from(parameter) << 32 | u64::from(payload))
        }
        (_, Payload::Stride) => write!(f, "{}", payload.cast_signed()),
        (
            IfmZeroPoint | Ifm2ZeroPoint | OfmZeroPoint | Ifm2Scalar | ActivationMin
            | ActivationMax,
            _,
        ) => {
            write!(f, "{}", parameter.cast_signed())
        }
        (IfmPrecision | Ifm2Precision | OfmPrecision | KernelStride | Activation, _)
        | (Ifm2Broadcast | Dma0SrcRegion | Dma0DstRegion, _) => write!(f, "{parameter:#06x}"),
        _ => write!(f, "{parameter}"),
    }
}
