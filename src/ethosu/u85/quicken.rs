//! The quickest kernel for a copy, a rescaling or an activation.

use crate::ethosu::program::{
    Elementwise, Function, Kernel, Operand, Operation, Pooling, Scale, Window,
};

/// A 1x1 pool occupies the MAC array for as long as a 2x2 one. A multiplication by 1 needs only the
/// output stage, and can be chained to the operation before it.
pub fn avoid_pooling(operation: &mut Operation) {
    // Vela's streams show tanh and the logistic function of a rescaled value only after a pool.
    if matches!(operation.activation.function, Some(Function::Tanh | Function::Sigmoid)) {
        return;
    }
    if let Kernel::Pool { mode: Pooling::Average, window: Window::POINT, scale } = operation.kernel
    {
        operation.kernel = Kernel::Elementwise {
            mode: Elementwise::Multiply,
            second: Some(Operand::Scalar { value: 1, zero_point: 0 }),
            swap: false,
            scale: scale.unwrap_or(Scale::ONE),
        };
    }
}
