//! Turns Ethos-U55's command words into operations, or into text.

use avior_rt::npu::Npu;
use avior_rt::npu::u55::field::dma_region;
use avior_rt::npu::u55::{BANK_BYTES, ElementwiseMode, Opcode, PoolMode, Register};

use super::shram::table_bank;
use super::{Kernel, read_kernel};
use crate::memory::Span;
use crate::stream::{self, Action, Command, CommandSet, Dma, DmaTarget, Step, TableAddress};
use crate::violation::{Checked, Violation, fault, require};

pub(super) type Registers = stream::Registers<Register>;

pub(super) fn steps(npu: Npu, stream: &[u8], faults: &mut Vec<Violation>) -> Vec<Step<Kernel>> {
    let (mut registers, mut steps) = (Registers::new(npu.address_bits()), Vec::new());
    faults.extend(stream::interpret::<Npu>(stream, |word, command| {
        match command {
            Command::Set { register, parameter, payload } => {
                registers.set(register, parameter, payload)?;
                // OPB_SCALE is often unused and then holds anything, so it is checked when read.
                if register != Register::OpbScale {
                    registers.check_width(register)?;
                }
            }
            Command::Start { opcode, parameter } => {
                steps.push(Step { word, action: start(npu, opcode, parameter, &registers)? });
            }
        }
        Ok(())
    }));
    steps
}

fn start(
    npu: Npu,
    opcode: Opcode,
    parameter: u16,
    registers: &Registers,
) -> Checked<Action<Kernel>> {
    require!(
        parameter & !opcode.parameter_mask() == 0,
        FieldOverflow,
        "{} cannot take the parameter {parameter:#x}",
        opcode.name()
    );
    Ok(match opcode {
        Opcode::Conv | Opcode::Depthwise | Opcode::Pool | Opcode::Elementwise => {
            Action::Kernel(Box::new(read_kernel::read(npu, opcode, parameter, registers)?))
        }
        Opcode::DmaStart => Action::Dma(dma(npu, registers)?),
        Opcode::DmaWait => Action::DmaWait(parameter.into()),
        Opcode::KernelWait => Action::KernelWait(parameter.into()),
        Opcode::Stop | Opcode::Irq | Opcode::PmuMask => {
            return Err(fault!(Unmodelled, "the command {} is not modelled", opcode.name()));
        }
    })
}

fn dma(npu: Npu, registers: &Registers) -> Checked<Dma> {
    let from = registers.parameter(Register::Dma0SrcRegion)?;
    let to = registers.parameter(Register::Dma0DstRegion)?;
    let is_plain = |region| region <= dma_region::REGION.max();
    require!(
        is_plain(from) && (is_plain(to) || to == dma_region::SHRAM),
        Unmodelled,
        "DMA from region {from:#x} to region {to:#x} is not a plain transfer"
    );
    let source = registers.span(Register::Dma0SrcRegion, Register::Dma0Src, Register::Dma0Len)?;
    require!(source.length > 0, Unmodelled, "a DMA of no bytes is not modelled");
    let offset = registers.wide(Register::Dma0Dst)?;
    let target = if to == dma_region::SHRAM {
        DmaTarget::Tables(TableAddress {
            address: offset,
            area: (table_bank(npu) * BANK_BYTES).into(),
        })
    } else {
        DmaTarget::Memory(Span { region: to as u8, offset, length: source.length })
    };
    Ok(Dma { source, target, repeat: None })
}

impl CommandSet for Npu {
    type Register = Register;
    type Opcode = Opcode;

    fn opcode(code: u16) -> Option<Opcode> {
        Opcode::from_code(code)
    }

    fn show_operation(opcode: Opcode, parameter: u16) -> String {
        let mode = match opcode {
            Opcode::Pool => PoolMode::from_code(parameter).map(PoolMode::name),
            Opcode::Elementwise => ElementwiseMode::from_code(parameter).map(ElementwiseMode::name),
            _ => None,
        };
        let name = opcode.name();
        match (mode, opcode, parameter) {
            (Some(mode), ..) => format!("{name} {mode}"),
            (_, Opcode::Conv | Opcode::Depthwise | Opcode::DmaStart, 0) => name.to_owned(),
            (_, Opcode::Stop | Opcode::Irq, _) => format!("{name} {parameter:#x}"),
            _ => format!("{name} {parameter}"),
        }
    }

    fn show_value(register: Register, parameter: u16, payload: u32) -> Option<String> {
        use Register::*;
        Some(match register {
            OfmScale | OpaScale => format!("{payload} >> {parameter}"),
            Dma0Len => payload.to_string(),
            IfmZeroPoint | Ifm2ZeroPoint | OfmZeroPoint | Ifm2Scalar | ActivationMin
            | ActivationMax => parameter.cast_signed().to_string(),
            IfmPrecision | Ifm2Precision | OfmPrecision | KernelStride | Activation
            | Ifm2Broadcast | Dma0SrcRegion | Dma0DstRegion => format!("{parameter:#06x}"),
            _ => return None,
        })
    }
}
