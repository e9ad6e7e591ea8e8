//! Operations that work element by element, in their quickest form.

use crate::ethosu::command::BRICK;
use crate::ethosu::program::{
    Elementwise, Kernel, Operand, Operation, Pooling, Program, Scale, Shape, Step, View, Window,
};

pub fn quicken_all(program: &mut Program) {
    for step in &mut program.steps {
        let Step::Npu(run) = step else { continue };
        run.iter_mut().for_each(quicken);
    }
}

pub fn quicken(operation: &mut Operation) {
    if operation.is_pointwise() {
        fill_depth(operation);
        avoid_pooling(operation);
    }
}

/// The NPU takes 16 channels at a time, however few there are. A row of shallow pixels can be
/// read as fewer, deeper ones.
fn fill_depth(operation: &mut Operation) {
    let Shape { h, w, c } = operation.output.shape;
    let is_plain = |view: &View| view.shape == operation.output.shape && view.has_dense_rows();
    if c >= BRICK || w == 1 || !operation.inputs().chain([&operation.output]).all(is_plain) {
        return;
    }
    let row = w * c;
    let depth = match row {
        _ if row.is_multiple_of(BRICK) => BRICK,
        _ if row <= 1 << 16 => row,
        _ => return,
    };
    for view in operation.views_mut() {
        view.shape = Shape::new(h, row / depth, depth);
        view.column_stride = i64::from(depth * view.element.bytes());
    }
}

/// A 1x1 pooling occupies the MAC array for as long as a 2x2 one. An elementwise operation
/// needs only the output stage.
fn avoid_pooling(operation: &mut Operation) {
    let Kernel::Pool { mode: Pooling::Average, window: Window::POINT, scale } = operation.kernel
    else {
        return;
    };
    let (input, output) = (operation.input, operation.output);
    // Mirroring is known from pooling only.
    let is_forward = |view: &View| view.row_stride > 0 && view.column_stride > 0;
    // A table lookup takes the same time in both forms, and for a small map the extra register
    // writes of an elementwise operation cost more than it saves.
    let gains = operation.activation.function.is_none() && output.shape.elements() >= 1024;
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
