//! Turns command words into operations, each with all the register values that it depends on.

mod blocks;
mod command;
mod feature_map;
mod operation;
mod read_kernel;
mod registers;
mod results;

use avior_rt::npu::Npu;
use avior_rt::npu::payload::{self, PayloadError};
use avior_rt::npu::u55::Opcode;

pub use command::disassemble;
pub(crate) use feature_map::{Area, FeatureMap, Shape};
pub(crate) use operation::*;
pub use results::WrittenMap;

use crate::violation::{Checked, Violation, fault, require};
use command::{Command, commands};
use registers::Registers;

/// A decoded command stream.
#[derive(Clone, Debug)]
pub struct Program {
    npu: Npu,
    words: usize,
    pub(crate) steps: Vec<Step>,
    /// What could not be decoded. Such a program fails verification and is never executed.
    pub(crate) faults: Vec<Violation>,
}

impl Program {
    /// Decodes a driver payload: the first input of an `ethos-u` operator.
    ///
    /// Only a damaged header is an error here; [`verify`](crate::verify) reports bad commands.
    pub fn decode(driver_payload: &[u8]) -> Result<Self, PayloadError> {
        let parsed = payload::parse(driver_payload)?;
        let words = parsed.stream.len() / 4;
        let mut program = Self { npu: parsed.npu, words, steps: Vec::new(), faults: Vec::new() };
        if let Err(fault) = check_header(&parsed) {
            program.faults.push(fault.at(0));
        }
        program.read_commands(parsed.stream);
        Ok(program)
    }

    /// The NPU that the stream was compiled for.
    pub fn npu(&self) -> Npu {
        self.npu
    }

    /// The length of the command stream, in 32-bit words.
    pub fn words(&self) -> usize {
        self.words
    }

    /// Whether any operation reads or writes `region`.
    pub fn uses_region(&self, region: u8) -> bool {
        self.steps.iter().any(|step| match &step.action {
            Action::Kernel(kernel) => {
                let maps = kernel.inputs().map(|(_, map)| map.region).chain([kernel.ofm.region]);
                let streams = kernel
                    .streams()
                    .iter()
                    .flat_map(|core| [core.weights.region, core.scales.region]);
                maps.chain(streams).any(|used| used == region)
            }
            Action::Dma(Dma { source, target }) => {
                source.region == region
                    || matches!(target, DmaTarget::Memory(span) if span.region == region)
            }
            Action::DmaWait(_) | Action::KernelWait(_) => false,
        })
    }

    fn read_commands(&mut self, stream: &[u8]) {
        let mut registers = Registers::new(self.npu);
        for (word, command) in commands(stream) {
            if let Command::Operation { opcode: Opcode::Stop, .. } = command {
                if word + 1 != self.words {
                    self.faults.push(fault!(Malformed, "commands follow the STOP").at(word));
                }
                return;
            }
            match interpret(command, &mut registers) {
                Ok(Some(action)) => self.steps.push(Step { word, action }),
                Ok(None) => {}
                Err(fault) => self.faults.push(fault.at(word)),
            }
        }
        self.faults.push(fault!(Malformed, "the stream ends without a STOP").at(self.words));
    }
}

fn check_header(parsed: &payload::DriverPayload) -> Checked {
    // The driver compares the major and minor version; older compilers wrote other patch levels.
    require!(
        parsed.id_word >> 20 == avior_rt::npu::u55::ID_WORD >> 20,
        Unmodelled,
        "the stream is for architecture {}.{}, not 1.0",
        parsed.id_word >> 28,
        parsed.id_word >> 20 & 0xff
    );
    require!(
        parsed.stream_offset.is_multiple_of(payload::ALIGNMENT),
        Misaligned,
        "the commands start at byte {} of the payload, which is not a multiple of 16",
        parsed.stream_offset
    );
    require!(
        parsed.stream.len() / 4 <= payload::MAX_STREAM_WORDS,
        HardwareLimit,
        "the commands take {} bytes; the NPU reads under 16 MiB",
        parsed.stream.len()
    );
    Ok(())
}

fn interpret(command: Command, registers: &mut Registers) -> Checked<Option<Action>> {
    match command {
        Command::Set { register, parameter, payload } => {
            registers.set(register, parameter, payload).map(|()| None)
        }
        Command::Operation { opcode, parameter } => start(opcode, parameter, registers).map(Some),
        Command::Unknown(word) => Err(fault!(Malformed, "{word:#010x} is not a command")),
        Command::Truncated(register) => {
            Err(fault!(Malformed, "the stream ends before the value of {}", register.name()))
        }
    }
}

fn start(opcode: Opcode, parameter: u16, registers: &Registers) -> Checked<Action> {
    require!(
        parameter & !opcode.parameter_mask() == 0,
        FieldOverflow,
        "{} cannot take the parameter {parameter:#x}",
        opcode.name()
    );
    Ok(match opcode {
        Opcode::Conv | Opcode::Depthwise | Opcode::Pool | Opcode::Elementwise => {
            Action::Kernel(Box::new(read_kernel::read(opcode, parameter, registers)?))
        }
        Opcode::DmaStart => Action::Dma(registers.dma()?),
        Opcode::DmaWait => Action::DmaWait(parameter.into()),
        Opcode::KernelWait => Action::KernelWait(parameter.into()),
        Opcode::Stop | Opcode::Irq | Opcode::PmuMask => {
            return Err(fault!(Unmodelled, "the command {} is not modelled", opcode.name()));
        }
    })
}
