//! Convolutions of an input with few channels, such as an image or a spectrogram.
//!
//! The MAC array takes eight input channels at a time, so three leave most of it idle. Neighbouring
//! pixels lie side by side in memory, and can be read as the channels of one.

use std::collections::VecDeque;

use super::pointwise;
use crate::ethosu::binary::Layout;
use crate::ethosu::command::BRICK;
use crate::ethosu::generation::{Access, Chain, FilterTraits, Work};
use crate::ethosu::program::{
    Activation, Buffer, BufferId, Convolution, Filter, Kernel, Operation, Pooling, Program, Shape,
    Step, Storage, Upscale, View, Window,
};
use crate::ethosu::target::Target;

/// A folded convolution has more weights or commands, so it must save this fraction of the cycles.
const WORTHWHILE: f64 = 0.1;
/// It must also save at least this many cycles.
const LEAST_SAVING: f64 = 2000.0;

pub fn fold_all(program: &mut Program, target: &Target) {
    let private = program.private_buffers();
    for step in &mut program.steps {
        let Step::Npu(run) = step else { continue };
        // A run can take megabytes, and a queue rewrites it without a second copy.
        let mut queue = VecDeque::from(std::mem::take(run));
        for _ in 0..queue.len() {
            let Some(operation) = queue.pop_front() else { break };
            let is_far = target.has_dedicated_sram() && !private[operation.input.buffer.0];
            queue.extend(fold(operation, is_far, &mut program.buffers, target));
        }
        *run = queue.into();
    }
}

/// The quickest operations that do what `operation` does. They may use a new buffer.
///
/// `is_far` says that the input is in the arena while the NPU has a memory of its own.
fn fold(
    operation: Operation,
    is_far: bool,
    buffers: &mut Vec<Buffer>,
    target: &Target,
) -> Vec<Operation> {
    let Some(thin) = Thin::new(&operation) else { return vec![operation] };
    let (input, copy) = (operation.input, BufferId(buffers.len()));
    let near = |operation: &Operation| cycles(operation, target.cache_port, target);
    let is_worthwhile = |new: f64, old: f64| old - new > LEAST_SAVING.max(old * WORTHWHILE);
    let far = |operation: &Operation| cycles(operation, target.arena_port, target);
    let grouped = [1, 2, 4].into_iter().filter_map(|outputs| Some(vec![thin.grouped(outputs)?]));
    let unrolled = thin.unrolled(copy).filter(|_| !target.conservative);
    let forms: Vec<_> = grouped.chain(unrolled).collect();
    let quickest = |time: &dyn Fn(&Operation) -> f64, most_operations| {
        let allowed = forms.iter().filter(|form| form.len() <= most_operations);
        let priced = allowed.map(|form| (form.iter().map(time).sum::<f64>(), form));
        let (best, plain) = (priced.min_by(|a, b| a.0.total_cmp(&b.0)), time(&operation));
        let best = best.filter(|&(cycles, _)| is_worthwhile(cycles, plain));
        best.map_or_else(|| (plain, vec![operation.clone()]), |(time, form)| (time, form.clone()))
    };
    let (near_cycles, mut choice) = quickest(&near, usize::MAX);
    let mut shape = thin.padded_shape();
    // Each short read of the slow memory wastes a burst, so the rows are first fetched whole.
    if let ([convolution], true) = (&mut choice[..], is_far) {
        let fetched = View::dense(copy, input.shape, input.element, input.zero_point);
        let mut fetch = copying(operation.node, input, fetched);
        pointwise::quicken(&mut fetch, target.generation());
        let (far_cycles, in_place) = quickest(&far, 1);
        if is_worthwhile(far(&fetch) + near_cycles, far_cycles) {
            let row_stride = fetched.row_stride;
            convolution.input = View { buffer: copy, offset: 0, row_stride, ..convolution.input };
            shape = input.shape;
            choice.insert(0, fetch);
        } else {
            choice = in_place;
        }
    }
    if choice.len() > 1 {
        let name = format!("{} (copy)", buffers[input.buffer.0].name);
        buffers.push(Buffer {
            name,
            shape,
            element_bytes: input.element.bytes(),
            storage: Storage::Arena,
        });
    }
    choice
}

pub fn copying(node: usize, from: View, to: View) -> Operation {
    let kernel = Kernel::Pool { mode: Pooling::Average, window: Window::POINT, scale: None };
    Operation::new(node, kernel, from, to)
}

/// The estimated cycles of `operation`, with its output and weights in the fast memory.
pub fn cycles(operation: &Operation, input_port: usize, target: &Target) -> f64 {
    let shape = operation.output.shape;
    let layout = if shape.c > BRICK { Layout::Nhcwb16 } else { Layout::Nhwc };
    let chain = Chain::new(operation.clone(), FilterTraits::default());
    let input = |_| Access { layout: Layout::Nhwc, port: input_port };
    let work = Work {
        output: Access { layout, port: target.cache_port },
        weight_bytes: operation.kernel.convolution().map_or(0, |c| c.filter.weights.count()),
        ..Work::of(&chain, target.cache_port, input)
    };
    target
        .generation()
        .best_block(&work, &target.ports, None)
        .map_or(f64::INFINITY, |(_, cycles)| cycles)
}

struct Thin<'a> {
    operation: &'a Operation,
    convolution: &'a Convolution,
}

impl<'a> Thin<'a> {
    fn new(operation: &'a Operation) -> Option<Self> {
        let Kernel::Convolution(convolution) = &operation.kernel else { return None };
        let (window, input) = (convolution.window, operation.input);
        let suits = input.shape.c < BRICK
            && input.has_dense_rows()
            && window.dilation[1] == 1
            && window.upscale == Upscale::None
            && window.padding.left < window.size[1];
        suits.then_some(Self { operation, convolution })
    }

    /// Treats `outputs` neighbouring output pixels as the channels of one pixel, and likewise the
    /// `outputs * stride` input pixels below them.
    fn grouped(&self, outputs: u32) -> Option<Operation> {
        let Operation { input, output, .. } = *self.operation;
        let (mut window, filter) = (self.convolution.window, &self.convolution.filter);
        let (size, stride, left) = (window.size[1], window.stride[1], window.padding.left);
        let group = outputs * stride;
        // Folding forces the output into NHWC, which pays only while it is at most one brick deep.
        let output_folds = outputs == 1
            || output.shape.c * outputs <= BRICK
                && output.has_dense_rows()
                && output.shape.w.is_multiple_of(outputs);
        if group == 1 || !input.shape.w.is_multiple_of(group) || !output_folds {
            return None;
        }
        window.padding.left = left.div_ceil(group);
        let lead = window.padding.left * group - left;
        window.size[1] = (lead + (outputs - 1) * stride + size).div_ceil(group);
        (window.stride[1], window.padding.right) = (1, window.size[1] - 1);

        let (filters, depth) = (output.shape.c, input.shape.c);
        let shape = [filters * outputs, window.size[0], window.size[1], depth * group];
        let weights = filter.weights.rearranged(shape, |[o, y, x, i]| {
            let x = (x * group + i / depth).checked_sub(lead + o / filters * stride)?;
            (x < size).then_some([o % filters, y, x, i % depth])
        });
        let channels = filter.channels.repeat(outputs as usize).into();
        let (input, output) = (widened(input, group), widened(output, outputs));
        Some(self.with(window, Filter { weights, channels }, input, output))
    }

    /// Reads the input pixels under one kernel row as the channels of one pixel. These wide pixels
    /// overlap, so the hardware cannot pad them: left and right padding is first copied to `padded`.
    fn unrolled(&self, padded: BufferId) -> Option<Vec<Operation>> {
        let Operation { mut input, output, .. } = *self.operation;
        let (mut window, filter) = (self.convolution.window, &self.convolution.filter);
        let (size, stride, depth) = (window.size[1], window.stride[1], input.shape.c);
        let mut operations = Vec::new();
        if size == 1 || size * depth > 4 * BRICK {
            return None;
        }
        if self.padded_shape().w > input.shape.w {
            // The padded copy cannot be cascaded, so it may be at most a quarter of the output.
            let bytes =
                |shape: Shape, view: View| shape.elements() * u64::from(view.element.bytes());
            if 4 * bytes(self.padded_shape(), input) > bytes(output.shape, output) {
                return None;
            }
            input = View::dense(padded, self.padded_shape(), input.element, input.zero_point);
            operations = self.write_padding(input)?;
        }
        input.shape = Shape::new(input.shape.h, output.shape.w, size * depth);
        input.column_stride = i64::from(stride * depth * input.element.bytes());
        (window.size[1], window.stride[1]) = (1, 1);
        (window.padding.left, window.padding.right) = (0, 0);
        let shape = [output.shape.c, window.size[0], 1, size * depth];
        let weights =
            filter.weights.rearranged(shape, |[o, y, _, i]| Some([o, y, i / depth, i % depth]));
        operations.push(self.with(window, Filter { weights, ..filter.clone() }, input, output));
        Some(operations)
    }

    /// The input with the columns of padding that are used.
    fn padded_shape(&self) -> Shape {
        let (window, input) = (self.convolution.window, self.operation.input.shape);
        let reach = (self.operation.output.shape.w - 1) * window.stride[1] + window.size[1];
        Shape { w: reach.max(window.padding.left + input.w), ..input }
    }

    /// Copies the input to the middle of `padded`, and clamps it to its zero point for the sides.
    fn write_padding(&self, padded: View) -> Option<Vec<Operation>> {
        let (input, left) = (self.operation.input, self.convolution.window.padding.left);
        let right = padded.shape.w - left - input.shape.w;
        let part = |start, width, clamp| {
            let shape = Shape { w: width, ..input.shape };
            let (from, to) = (
                input.window(Shape::default(), shape),
                padded.window(Shape::new(0, start, 0), shape),
            );
            let activation = Activation { clamp, function: None };
            Operation { activation, ..copying(self.operation.node, from, to) }
        };
        let zero = Some((input.zero_point, input.zero_point));
        let parts =
            [(0, left, zero), (left + input.shape.w, right, zero), (left, input.shape.w, None)];
        let parts = parts.into_iter().filter(|&(_, width, _)| width > 0);
        (left.max(right) <= input.shape.w && padded.shape.w <= 1 << 16)
            .then(|| parts.map(|(start, width, clamp)| part(start, width, clamp)).collect())
    }

    fn with(&self, window: Window, filter: Filter, input: View, output: View) -> Operation {
        let kernel = Kernel::Convolution(Convolution { window, filter, ..*self.convolution });
        Operation { kernel, input, output, ..self.operation.clone() }
    }
}

/// `view` with each `pixels` neighbouring pixels as the channels of one.
fn widened(view: View, pixels: u32) -> View {
    let Shape { h, w, c } = view.shape;
    let column_stride = view.column_stride * i64::from(pixels);
    View { shape: Shape::new(h, w / pixels, c * pixels), column_stride, ..view }
}
