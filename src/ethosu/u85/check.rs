//! What the hardware cannot do, or is not known to do, beyond what a register is too narrow to say.
//!
//! Legality and lowering avoid such operations. This is the net below them.

use super::kept;
use super::limits::LIMITS;
use crate::ethosu::generation::require;
use crate::ethosu::program::{
    Element, Elementwise, Kernel, Logic, Operand, OperandScaling, Operation, Padding, Pooling,
    Reorder, Scale, Upscale, View,
};

/// The index of a maximum shares 32 bits with its value, and is signed.
const LONGEST_SEARCH: u32 = 1 << 15;

/// `padding` is what the operation really uses.
pub fn check(operation: &Operation, padding: Padding) -> Result<(), String> {
    match kept::is_needed(operation) {
        true => LIMITS.check(&kept::first_part(operation), padding)?,
        false => LIMITS.check(operation, padding)?,
    }
    let (input, output) = (&operation.input, &operation.output);
    require(!output.is_backwards(), "an output that is written backwards")?;
    require(operation.kernel.window().upscale == Upscale::None, "an upscaled input")?;
    check_zero_points(operation)?;
    if let Kernel::Indexed { positions, .. } = &operation.kernel {
        return check_transfer(operation, positions);
    }
    let same_types = operation.inputs().all(|view| view.element == input.element);
    require(same_types, "operands of different types")?;
    let (is_wide, keeps_type) = (input.element == Element::I32, input.element == output.element);
    match operation.kernel {
        Kernel::Product { .. } => Err("a kernel that Ethos-U85 lacks".to_owned()),
        Kernel::Convolution(_) | Kernel::Depthwise(_) | Kernel::Matmul { .. } => {
            require(!is_wide, "a convolution of 32-bit input")
        }
        Kernel::Pool { mode: Pooling::ReduceSum, .. } => Ok(()),
        Kernel::Pool { mode: mode @ (Pooling::Max | Pooling::Min), window, .. } => {
            let is_line = window.size.contains(&1) && window.stride == [1, 1];
            let is_usual = mode == Pooling::Max && !is_wide;
            require(is_line || is_usual, "a minimum or a 32-bit maximum along two axes")?;
            require(keeps_type, "an extreme that changes the type")
        }
        Kernel::Pool { mode: Pooling::Average, .. } => {
            let is_plain = keeps_type && (input.zero_point, output.zero_point) == (0, 0);
            require(is_plain || padding == Padding::default(), "a padded average that converts")?;
            require(!is_wide, "a sum of a window of 32-bit input")
        }
        Kernel::Pool { mode: Pooling::ArgMax, window, .. } => {
            require(!is_wide && output.element == Element::I32, "a search of 32-bit values")?;
            require(window.size[1] <= LONGEST_SEARCH, "a search of too many values")
        }
        Kernel::Resize(_) => {
            let is_plain = keeps_type && (input.zero_point, output.zero_point) == (0, 0);
            require(is_plain && !is_wide, "a resize of 32-bit or centred values")
        }
        Kernel::Indexed { .. } | Kernel::Reorder(Reorder::Transpose) => Ok(()),
        Kernel::Reorder(_) => require(!is_wide, "a reversal or a turn of 32-bit values"),
        Kernel::Elementwise { mode, scale, .. } => check_elementwise(operation, mode, scale),
    }
}

fn check_transfer(operation: &Operation, positions: &View) -> Result<(), String> {
    let Operation { input, output, activation, .. } = operation;
    let is_plain = (input.element, input.zero_point) == (output.element, output.zero_point)
        && *activation == Default::default();
    require(is_plain, "a transfer that changes its values")?;
    require(input.has_dense_rows() && output.has_dense_rows(), "a transfer with gaps")?;
    require(positions.element == Element::I32, "positions of less than 32 bits")
}

fn check_elementwise(operation: &Operation, mode: Elementwise, scale: Scale) -> Result<(), String> {
    let is_wide = operation.input.element == Element::I32;
    match mode {
        Elementwise::Multiply => {
            require(!is_wide || scale.multiplier == 1, "a multiplier on a 32-bit product")
        }
        Elementwise::Add(scaling) | Elementwise::Subtract(scaling) => {
            require(!is_wide || scaling == OperandScaling::NONE, "scaled 32-bit operands")
        }
        Elementwise::LeakyRelu => {
            require(operation.input.element == Element::I16, "a leaky ReLU of other than 16 bits")
        }
        Elementwise::CountLeadingZeros | Elementwise::ShiftLeft | Elementwise::ShiftRight => {
            require(is_wide, "a shift or bit count of less than 32 bits")
        }
        Elementwise::Logic(Logic::Divide) => require(is_wide, "a division of less than 32 bits"),
        Elementwise::Min | Elementwise::Max | Elementwise::Abs | Elementwise::Logic(_) => Ok(()),
    }
}

fn check_zero_points(operation: &Operation) -> Result<(), String> {
    let scalar = match operation.kernel {
        Kernel::Elementwise { second: Some(Operand::Scalar { zero_point, .. }), .. } => zero_point,
        _ => 0,
    };
    let is_centred = scalar != 0 || operation.inputs().any(|view| view.zero_point != 0);
    require(operation.input.element.bytes() == 1 || !is_centred, "a zero point on wide input")?;
    let output = &operation.output;
    let fits = output.element != Element::I16 || i8::try_from(output.zero_point).is_ok();
    require(fits, "a zero point beyond 8 bits on 16-bit output")
}
