//! Replaces uses of the hardware that no stream of Vela's or of a vendor's shows.

use crate::ethosu::program::{
    Buffer, Element, Elementwise, Kernel, Operand, OperandScaling, Operation, Pooling, Program,
    Reorder, Rounding, Scale, Shape, Step, Storage, View, Window,
};
use crate::ethosu::target::Target;

/// Of 32-bit channels, so that their halves still fit one operation.
const MOST_COPIED_CHANNELS: u32 = 1 << 15;

/// What costs nothing is replaced in every build, and the rest in a conservative one.
pub fn keep_to(program: &mut Program, target: &Target) {
    let turns = target.generation().native().reordering;
    for index in 0..program.steps.len() {
        let Step::Npu(run) = &mut program.steps[index] else { continue };
        run.iter_mut().for_each(drop_zero_factor);
        run.iter_mut().for_each(replace_zero_scale);
        if target.conservative {
            let mut plain = Vec::new();
            for operation in std::mem::take(run) {
                plain.extend(with_plain_strides(operation, program, turns));
            }
            program.steps[index] = Step::Npu(plain);
        }
    }
}

/// Adds a scalar 0 in place of a second operand that is multiplied by 0.
fn drop_zero_factor(operation: &mut Operation) {
    let is_whole = operation.input.shape == operation.output.shape;
    if let Kernel::Elementwise { mode: Elementwise::Add(scaling), second, swap: false, .. } =
        &mut operation.kernel
        && let OperandScaling::Factors { b: factor @ 0, .. } = scaling
        && is_whole
    {
        (*factor, *second) = (1, Some(Operand::Scalar { value: 0, zero_point: 0 }));
    }
}

/// Gives an operand whose scale is 0 one so small that every 8- or 16-bit value still becomes 0.
fn replace_zero_scale(operation: &mut Operation) {
    if let Kernel::Elementwise { mode, .. } = &mut operation.kernel
        && let Elementwise::Add(scaling) | Elementwise::Subtract(scaling) = mode
        && let OperandScaling::ScaleA(scale) | OperandScaling::ScaleB(scale) = scaling
        && scale.multiplier == 0
    {
        *scale = Scale { multiplier: 1 << 30, shift: 50 };
    }
}

/// `operation` on maps whose pixels do not overlap and whose rows lie further apart than their
/// columns, with the copies that this takes. Only a 1x1 average may write a transposed map, and not
/// even that on an NPU that `turns` its output by itself.
fn with_plain_strides(
    mut operation: Operation,
    program: &mut Program,
    turns: bool,
) -> Vec<Operation> {
    match &mut operation.kernel {
        Kernel::Elementwise {
            mode: Elementwise::Min | Elementwise::Max | Elementwise::ShiftLeft,
            ..
        } => {
            // They do not round, and Vela leaves the field at its default.
            operation.rounding = Rounding::Double;
        }
        Kernel::Elementwise { .. }
        | Kernel::Pool { .. }
        | Kernel::Reorder(_)
        | Kernel::Resize(_) => {}
        kernel if kernel.convolution().is_some() => {}
        _ => return vec![operation],
    }
    if operation.is_pointwise() && is_transposed(&operation.input) {
        operation.views_mut().for_each(|view| *view = turned(*view));
    }
    if is_copy(&operation) && !is_plain(&operation.output) {
        return copies(operation.node, operation.input, operation.output, turns);
    }
    let (node, output) = (operation.node, operation.output);
    let may_transpose = !turns
        && operation.is_pointwise()
        && matches!(operation.kernel, Kernel::Pool { mode: Pooling::Average, .. });
    let (mut before, mut after) = (Vec::new(), Vec::new());
    // The output comes second among the views.
    for (position, view) in operation.views_mut().enumerate() {
        let is_output = position == 1;
        if is_plain(view) || is_output && may_transpose {
            continue;
        }
        let dense = dense_like(view, program);
        match is_output {
            true => after = copies(node, dense, output, turns),
            false => before.extend(copies(node, *view, dense, turns)),
        }
        *view = dense;
    }
    before.into_iter().chain([operation]).chain(after).collect()
}

/// Whether it is the maximum with the least value, as lowering moves stored values.
fn is_copy(operation: &Operation) -> bool {
    let Operation { input, output, activation, .. } = operation;
    let least = Operand::Scalar { value: input.element.range().0, zero_point: input.zero_point };
    matches!(operation.kernel, Kernel::Elementwise { mode: Elementwise::Max, second, .. } if second == Some(least))
        && *activation == Default::default()
        && (input.element, input.zero_point) == (output.element, output.zero_point)
}

fn is_transposed(view: &View) -> bool {
    view.shape.h > 1 && view.shape.w > 1 && view.row_stride.abs() < view.column_stride.abs()
}

/// How many of a pixel's channels lie before the next pixel starts.
fn separate_channels(view: &View) -> u32 {
    let steps = [(view.shape.h, view.row_stride), (view.shape.w, view.column_stride)];
    let steps = steps.into_iter().filter(|&(count, _)| count > 1);
    let channels = steps.map(|(_, stride)| stride.unsigned_abs() / u64::from(view.element.bytes()));
    channels.fold(view.shape.c.into(), u64::min) as u32
}

fn is_plain(view: &View) -> bool {
    !is_transposed(view) && separate_channels(view) == view.shape.c
}

/// With rows and columns exchanged.
pub fn turned(view: View) -> View {
    let Shape { h, w, c } = view.shape;
    let (row_stride, column_stride) = (view.column_stride, view.row_stride);
    View { shape: Shape::new(w, h, c), row_stride, column_stride, ..view }
}

/// New memory for the elements of `view`.
fn dense_like(view: &View, program: &mut Program) -> View {
    let buffer = program.add_buffer(Buffer {
        name: format!("{} (copy)", program.buffer(view.buffer).name),
        shape: view.shape,
        element_bytes: view.element.bytes(),
        storage: Storage::Arena,
    });
    View::dense(buffer, view.shape, view.element, view.zero_point)
}

/// 1x1 averages that move stored values, each reading pixels in order and without overlap.
fn copies(node: usize, from: View, to: View, turns: bool) -> Vec<Operation> {
    let [from, to] = [from, to].map(|view| if is_transposed(&from) { turned(view) } else { view });
    let step = separate_channels(&from).clamp(1, MOST_COPIED_CHANNELS);
    let copy = |start: u32| {
        let shape = Shape { c: step.min(from.shape.c - start), ..from.shape };
        let [from, to] = [from, to].map(|view| {
            let part = View { zero_point: 0, ..view.window(Shape::new(0, 0, start), shape) };
            match part.element {
                // Pooling reads no 32-bit data.
                Element::I32 => {
                    View { element: Element::I16, shape: Shape { c: 2 * shape.c, ..shape }, ..part }
                }
                _ => part,
            }
        });
        if turns && is_transposed(&to) {
            return Operation::new(node, Kernel::Reorder(Reorder::Turn), from, turned(to));
        }
        let kernel = Kernel::Pool { mode: Pooling::Average, window: Window::POINT, scale: None };
        Operation::new(node, kernel, from, to)
    };
    (0..from.shape.c).step_by(step as usize).map(copy).collect()
}
