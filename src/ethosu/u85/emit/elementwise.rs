//! The operands and scales of an elementwise command.

use avior_rt::npu::u85::field::{broadcast, rounding, scale};
use avior_rt::npu::u85::{ElementwiseMode, Register};

use super::Stream;
use super::feature_maps::{Source, set_inputs};
use crate::ethosu::command::KernelCommand;
use crate::ethosu::program::{
    Element, Elementwise, Kernel, Logic, Operand, OperandScaling, Scale, Shape,
};

/// Sets the inputs of `command`, which is elementwise or a transposition. Returns the mode and the
/// scale of the result.
pub fn configure(
    stream: &mut Stream,
    command: &KernelCommand<'_>,
    place: u16,
) -> (ElementwiseMode, Scale) {
    let element = command.input.element;
    let (mode, second, swap, result_scale) = match command.operation.kernel {
        Kernel::Elementwise { mode, second, swap, scale } => (mode, second, swap, scale),
        _ => (
            Elementwise::Multiply,
            Some(Operand::Scalar { value: 1, zero_point: 0 }),
            false,
            Scale::ONE,
        ),
    };
    let second = match second {
        Some(Operand::Scalar { value, zero_point }) => {
            Some(Source::Scalar { element, value, zero_point })
        }
        _ => command.second.as_ref().map(Source::Map),
    };
    // No bit swaps the operands, but either may be broadcast or a scalar.
    let (a, b) = match second {
        Some(second) if swap => (second, Some(Source::Map(&command.input))),
        _ => (Source::Map(&command.input), second),
    };
    set_inputs(stream, a, b, place);
    stream.set(Register::IfmBroadcast, broadcast_of(a, command.input.shape));
    stream.set(Register::Ifm2Broadcast, b.map_or(0, |b| broadcast_of(b, command.input.shape)));

    let (scales, headroom, result_scale) = match mode {
        Elementwise::Add(scaling) | Elementwise::Subtract(scaling) => {
            let (scales, headroom) = operand_scales(scaling, element);
            (scales, headroom, result_scale)
        }
        // The second scale is that of negative values.
        Elementwise::LeakyRelu => ([Scale::ONE, result_scale], 0, Scale::ONE),
        _ => ([Scale::ONE; 2], 0, result_scale),
    };
    for (register, each) in [Register::IfmScale, Register::Ifm2Scale].into_iter().zip(scales) {
        let parameter = scale::SHIFT.put(each.shift.into())
            | scale::DOUBLE_ROUND.put(headroom)
            | scale::ROUNDING.put(rounding::DOUBLE);
        stream.write(register, parameter, each.multiplier);
    }
    (code_of(mode), result_scale)
}

fn broadcast_of(source: Source<'_>, full: Shape) -> u16 {
    let Source::Map(map) = source else { return broadcast::SCALAR };
    broadcast::HEIGHT.put((map.shape.h != full.h).into())
        | broadcast::WIDTH.put((map.shape.w != full.w).into())
        | broadcast::DEPTH.put((map.shape.c != full.c).into())
}

/// The scales of both operands, and the left shift that their rounding must assume.
fn operand_scales(scaling: OperandScaling, element: Element) -> ([Scale; 2], u16) {
    let headroom = if element.bytes() == 1 { 20 } else { 15 };
    // `2^(headroom - 1)`, in the form that Arm's streams give it.
    let half = Scale { multiplier: 1 << 30, shift: 31 - headroom };
    match scaling {
        OperandScaling::Factors { a, b } => {
            ([a, b].map(|factor| Scale { multiplier: factor.into(), shift: 0 }), 0)
        }
        OperandScaling::ScaleA(scale) => ([scale, half], headroom.into()),
        OperandScaling::ScaleB(scale) => ([half, scale], headroom.into()),
    }
}

fn code_of(mode: Elementwise) -> ElementwiseMode {
    match mode {
        Elementwise::Multiply => ElementwiseMode::Mul,
        Elementwise::Add(_) => ElementwiseMode::Add,
        Elementwise::Subtract(_) => ElementwiseMode::Sub,
        Elementwise::Min => ElementwiseMode::Min,
        Elementwise::Max => ElementwiseMode::Max,
        Elementwise::LeakyRelu => ElementwiseMode::LeakyRelu,
        Elementwise::Abs => ElementwiseMode::Abs,
        Elementwise::CountLeadingZeros => ElementwiseMode::Clz,
        Elementwise::ShiftRight => ElementwiseMode::Shr,
        Elementwise::ShiftLeft => ElementwiseMode::Shl,
        Elementwise::Logic(Logic::Equal) => ElementwiseMode::Equal,
        Elementwise::Logic(Logic::NotEqual) => ElementwiseMode::NotEqual,
        Elementwise::Logic(Logic::Greater) => ElementwiseMode::Greater,
        Elementwise::Logic(Logic::GreaterOrEqual) => ElementwiseMode::GreaterOrEqual,
        Elementwise::Logic(Logic::And) => ElementwiseMode::And,
        Elementwise::Logic(Logic::Or) => ElementwiseMode::Or,
        Elementwise::Logic(Logic::AndNot) => ElementwiseMode::AndNot,
        Elementwise::Logic(Logic::Divide) => ElementwiseMode::Div,
    }
}
