//! What the hardware cannot do, beyond what a register is too narrow to say.
//!
//! Legality keeps such operations on the CPU. This is the net below it.

use crate::ethosu::limits::{AVERAGE_PADDING, CONVOLUTION_PADDING, MAX_POOL_PADDING};
use crate::ethosu::program::{
    Element, Elementwise, Function, Kernel, OperandScaling, Operation, Padding, Pooling, Scale,
    Table, View, Window,
};

pub fn scalar_fits_register(element: Element) -> bool {
    element != Element::I32
}

/// `padding` is what the operation really uses.
pub fn check_limits(operation: &Operation, padding: Padding) -> Result<(), String> {
    let window = operation.kernel.window();
    require(window.stride.iter().all(|&stride| stride <= 3), "a stride above 3")?;
    require(window.dilation.iter().all(|&dilation| dilation <= 2), "a dilation above 2")?;
    require(!operation.inputs().any(is_backwards), "an input that is read backwards")?;
    check_padding(&operation.kernel, padding)?;
    let keeps_type = operation.input.element == operation.output.element;
    let wide_input = operation.input.element == Element::I32;
    match operation.kernel {
        Kernel::Convolution(_) | Kernel::Depthwise(_) => {
            require(fits(window, 64, 4096), "a kernel higher than 64 or with over 4096 taps")?;
            require(!wide_input, "a convolution of 32-bit input")?;
        }
        Kernel::Pool { mode, scale, .. } => {
            require(fits(window, 256, 65536), "a window higher than 256 or with over 65536 taps")?;
            require(!wide_input || mode == Pooling::ReduceSum, "pooling of 32-bit input")?;
            let converts =
                mode == Pooling::ReduceSum || mode == Pooling::Average && window.size == [1, 1];
            require(keeps_type || converts, "a pooling window that changes the type")?;
            check_pool_scale(mode, window, scale, padding != Padding::default())?;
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
    check_activation(operation)
}

fn is_backwards(view: &View) -> bool {
    view.shape.h > 1 && view.row_stride < 0 || view.shape.w > 1 && view.column_stride < 0
}

fn check_padding(
    kernel: &Kernel,
    Padding { top, left, bottom, right }: Padding,
) -> Result<(), String> {
    let most = match kernel {
        Kernel::Pool { mode: Pooling::Max, .. } => MAX_POOL_PADDING,
        Kernel::Pool { .. } => AVERAGE_PADDING,
        _ => CONVOLUTION_PADDING,
    };
    let sides = [top, left, bottom, right];
    match sides.iter().zip(most).all(|(&side, most)| side as usize <= most) {
        true => Ok(()),
        false => Err(format!("padding of {sides:?}, when the most is {most:?}")),
    }
}

fn fits(window: &Window, height: u32, taps: u64) -> bool {
    let [h, w] = window.extent();
    h <= height && u64::from(h) * u64::from(w) <= taps
}

/// The hardware divides an average by itself exactly when there is padding.
fn check_pool_scale(
    mode: Pooling,
    window: &Window,
    scale: Option<Scale>,
    padded: bool,
) -> Result<(), String> {
    let unscaled = scale.is_none_or(|scale| scale == Scale::ONE);
    match mode {
        Pooling::Max => require(unscaled, "a scaled max pool"),
        Pooling::Average if padded => {
            require(window.size.iter().all(|&size| size <= 8), "a padded average over 8x8")?;
            require(unscaled, "a scaled average with padding")
        }
        Pooling::Average => require(
            scale.is_some() || window.size == [1, 1],
            "an average with neither a scale nor any padding in use",
        ),
        Pooling::ReduceSum => require(*window == Window::POINT, "a depth sum with a window"),
    }
}

fn check_activation(operation: &Operation) -> Result<(), String> {
    let output_bytes = operation.output.element.bytes();
    let wanted_bytes = match &operation.activation.function {
        None => {
            let clamps =
                operation.activation.clamp.is_some_and(|clamp| clamp != Element::I32.range());
            return require(output_bytes < 4 || !clamps, "a clamp of 32-bit output");
        }
        Some(Function::Table(Table::Bytes(_))) => 1,
        Some(Function::Table(Table::Words(_))) => 4,
        Some(Function::Table(Table::Interpolated(_)) | Function::Tanh | Function::Sigmoid) => 2,
    };
    require(output_bytes == wanted_bytes, "an activation function of another width than the output")
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}
