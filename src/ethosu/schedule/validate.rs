//! Checks that an operation is well formed, so that nothing later can leave its buffers.

use std::borrow::Cow;

use super::geometry::input_area;
use crate::ethosu::command::Area;
use crate::ethosu::generation::Generation;
use crate::ethosu::program::{Buffer, Operation};

pub fn validate(
    operation: &Operation,
    buffers: &[Cow<'_, Buffer>],
    generation: &dyn Generation,
) -> Result<(), String> {
    operation.check_operands(|id| &buffers[id.0])?;
    let window = operation.kernel.window();
    let (_, used) = input_area(operation, &Area::all(operation.output.shape))
        .ok_or("a window that sees only padding")?;
    if used.bottom > window.padding.bottom || used.right > window.padding.right {
        return Err("an output too large for its input and padding".to_owned());
    }
    generation.check(operation, used)
}
