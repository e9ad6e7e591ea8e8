//! What the hardware cannot do, beyond what a register is too narrow to say.
//!
//! Legality keeps such operations on the CPU. This is the net below it.

use super::limits::LIMITS;
use crate::ethosu::generation::require;
use crate::ethosu::program::{
    Element, Elementwise, Kernel, OperandScaling, Operation, Padding, Pooling,
};

/// `padding` is what the operation really uses.
pub fn check(operation: &Operation, padding: Padding) -> Result<(), String> {
    LIMITS.check(operation, padding)?;
    let window = operation.kernel.window();
    let keeps_type = operation.input.element == operation.output.element;
    let wide_input = operation.input.element == Element::I32;
    match operation.kernel {
        Kernel::Convolution(_) | Kernel::Depthwise(_) => {
            require(!wide_input, "a convolution of 32-bit input")?;
        }
        Kernel::Product { .. } => {
            require(
                operation.input.element == Element::I16,
                "written weights for other than 16 bits",
            )?;
        }
        Kernel::Pool { mode: Pooling::Min | Pooling::ArgMax, .. }
        | Kernel::Elementwise { mode: Elementwise::Logic(_), .. }
        | Kernel::Indexed { .. }
        | Kernel::Matmul { .. }
        | Kernel::Resize(_)
        | Kernel::Reorder(_) => return Err("a kernel that only Ethos-U85 has".to_owned()),
        Kernel::Pool { mode, .. } => {
            require(!wide_input || mode == Pooling::ReduceSum, "pooling of 32-bit input")?;
            let converts =
                mode == Pooling::ReduceSum || mode == Pooling::Average && window.size == [1, 1];
            require(keeps_type || converts, "a pooling window that changes the type")?;
        }
        Kernel::Elementwise { mode, scale, .. } => {
            use Elementwise::{Abs, CountLeadingZeros, LeakyRelu, Max, Min, ShiftLeft, ShiftRight};
            let is_wide = operation.output.element == Element::I32;
            let shifts_only = wide_input || is_wide;
            require(scale.multiplier == 1 || !shifts_only, "an output multiplier on 32 bits")?;
            let converts = !matches!(mode, Abs | LeakyRelu | Max | Min);
            require(keeps_type || converts, "a selection that changes the type")?;
            let only_wide = matches!(mode, CountLeadingZeros | ShiftLeft | ShiftRight);
            require(wide_input || !only_wide, "a shift or bit count of less than 32 bits")?;
            if let Elementwise::Add(scaling) | Elementwise::Subtract(scaling) = mode {
                let is_unscaled = scaling == OperandScaling::NONE;
                require(is_unscaled || !is_wide, "scaled operands with a 32-bit result")?;
            }
        }
    }
    Ok(())
}
