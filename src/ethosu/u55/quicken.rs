//! The quickest kernel for a copy or a rescaling.

use crate::ethosu::program::{
    Elementwise, Kernel, Operand, Operation, Pooling, Scale, View, Window,
};

/// A copy of fewer elements gains less than the further register writes cost.
const LEAST_ELEMENTS: u64 = 1024;

/// A 1x1 pooling occupies the MAC array for as long as a 2x2 one. An elementwise operation
/// needs only the output stage.
pub fn avoid_pooling(operation: &mut Operation) {
    let Kernel::Pool { mode: Pooling::Average, window: Window::POINT, scale } = operation.kernel
    else {
        return;
    };
    let (input, output) = (operation.input, operation.output);
    // Mirroring is known from pooling only.
    let is_forward = |view: &View| view.row_stride > 0 && view.column_stride > 0;
    // A table lookup takes the same time in both forms, and for a small map the extra register
    // writes of an elementwise operation cost more than it saves.
    let gains =
        operation.activation.function.is_none() && output.shape.elements() >= LEAST_ELEMENTS;
    // Only pooling is known to take a multiplier of all 32 bits.
    let fits = scale.is_none_or(|scale| scale.multiplier < 1 << 31);
    if gains && fits && input.element == output.element && [input, output].iter().all(is_forward) {
        let (mode, second, scale) = match scale.unwrap_or(Scale::ONE) {
            // Arm's streams show a leaky ReLU only on 16 bits, and a maximum with one zero point.
            Scale::ONE if input.zero_point == output.zero_point => {
                let (value, zero_point) = (input.element.range().0, input.zero_point);
                (Elementwise::Max, Some(Operand::Scalar { value, zero_point }), Scale::ONE)
            }
            scale => {
                (Elementwise::Multiply, Some(Operand::Scalar { value: 1, zero_point: 0 }), scale)
            }
        };
        operation.kernel = Kernel::Elementwise { mode, second, swap: false, scale };
    }
}
