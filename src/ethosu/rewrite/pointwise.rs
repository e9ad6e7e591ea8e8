//! Operations that work element by element, in their quickest form.

use crate::ethosu::command::BRICK;
use crate::ethosu::generation::Generation;
use crate::ethosu::program::{Operation, Program, Shape, Step, View};

pub fn quicken_all(program: &mut Program, generation: &dyn Generation) {
    for step in &mut program.steps {
        let Step::Npu(run) = step else { continue };
        run.iter_mut().for_each(|operation| quicken(operation, generation));
    }
}

pub fn quicken(operation: &mut Operation, generation: &dyn Generation) {
    if operation.is_pointwise() {
        fill_depth(operation);
        generation.quicken(operation);
    }
}

/// The NPU takes 16 channels at a time, however few there are. A row of shallow pixels can be
/// read as fewer, deeper ones.
pub fn fill_depth(operation: &mut Operation) {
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
