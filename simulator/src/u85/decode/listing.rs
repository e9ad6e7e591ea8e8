//! Ethos-U85's commands as text.

use avior_rt::npu::u85::field::{resize_step, rounding, scale};
use avior_rt::npu::u85::{
    ElementwiseMode, Opcode, PoolMode, Register, ResizeMode, Size, WEIGHTS_FROM_IFM2,
};

use super::function::resize_offset;
use crate::stream::CommandSet;

impl CommandSet for Size {
    type Register = Register;
    type Opcode = Opcode;

    fn opcode(code: u16) -> Option<Opcode> {
        Opcode::from_code(code)
    }

    fn show_operation(opcode: Opcode, parameter: u16) -> String {
        let mode = match opcode {
            Opcode::Conv if parameter == WEIGHTS_FROM_IFM2 => Some("matmul"),
            Opcode::Pool => PoolMode::from_code(parameter).map(PoolMode::name),
            Opcode::Elementwise => ElementwiseMode::from_code(parameter).map(ElementwiseMode::name),
            Opcode::Resize => ResizeMode::from_code(parameter).map(ResizeMode::name),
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
            OfmScale | IfmScale | Ifm2Scale => show_scale(parameter, payload),
            ResizeXStep | ResizeYStep => format!(
                "{} rest {}, block {} rest {}",
                resize_step::ONE_WHOLE.get(parameter),
                payload as u16,
                resize_step::BLOCK_WHOLE.get(parameter),
                payload >> 16
            ),
            ResizeXOffset | ResizeYOffset => resize_offset(parameter).to_string(),
            Dma0Len => payload.to_string(),
            OpScalar => payload.cast_signed().to_string(),
            IfmZeroPoint | Ifm2ZeroPoint | OfmZeroPoint | ActivationMin | ActivationMax => {
                parameter.cast_signed().to_string()
            }
            IfmPrecision | Ifm2Precision | OfmPrecision | KernelStride | Activation | AccFormat
            | IfmBroadcast | Ifm2Broadcast | WeightFormat | Dma0SrcRegion | Dma0DstRegion => {
                format!("{parameter:#06x}")
            }
            _ => return None,
        })
    }
}

fn show_scale(parameter: u16, multiplier: u32) -> String {
    let rounding = match (scale::ROUNDING.get(parameter), scale::DOUBLE_ROUND.get(parameter)) {
        (rounding::DOUBLE, 0) => "double".to_owned(),
        (rounding::DOUBLE, bits) => format!("double after << {bits}"),
        (rounding::NATURAL, _) => "natural".to_owned(),
        (rounding::SYMMETRIC, _) => "symmetric".to_owned(),
        (rounding::DOWN, _) => "down".to_owned(),
        (other, _) => format!("rounding {other}"),
    };
    format!("{multiplier} >> {}, {rounding}", scale::SHIFT.get(parameter))
}
