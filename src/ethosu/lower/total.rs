//! Sums and means over any axes.

use super::{Builder, Convolve, Map, Outside, Pointwise, Slide, Walk, clamp, scale};
use crate::ethosu::generation::KernelLimit;
use crate::ethosu::limits::EXTENT;
use crate::ethosu::program::{
    Activation, ChannelScale, Element, Kernel, Pooling, Rounding, Scale, Weights, Window,
};
use crate::fixed_point::{Multiplier, scaling};
use crate::ops::{Layer, Reduction, merge_axes, remaining};
use crate::tensor::Shape;

/// How a sum becomes a stored value.
#[derive(Clone, Copy)]
pub struct Finish {
    pub scale: Scale,
    pub rounding: Rounding,
    pub clamp: Option<(i32, i32)>,
}

impl Finish {
    pub const UNSCALED: Self = Self { scale: Scale::ONE, rounding: Rounding::Double, clamp: None };

    /// A convolution with `weights`, no bias and this output stage.
    pub fn convolving(self, weights: Weights) -> Convolve {
        let channels = vec![ChannelScale { bias: 0, scale: self.scale }; weights.shape[0] as usize];
        let (rounding, activation) = (self.rounding, self.activation());
        Convolve { channels: channels.into(), rounding, activation, ..Convolve::unscaled(weights) }
    }

    pub fn activation(self) -> Activation {
        Activation { clamp: self.clamp, function: None }
    }
}

pub(super) fn lower(builder: &mut Builder, reduction: &Reduction, layer: &Layer) {
    let multiplier = scaling::total(reduction, &layer.input().element, &layer.output().element);
    let is_one = multiplier == Multiplier::from_real(1.0);
    let finish = Finish {
        scale: if is_one { Scale::ONE } else { scale::exact(multiplier) },
        rounding: Rounding::Double,
        clamp: clamp(reduction.activation, layer),
    };
    let (input, output) = (builder.input(0), builder.output(0));
    sum_axes(builder, &input, &reduction.reduced, finish, &output);
}

/// Sums the `reduced` axes of `input` into `output`, which has the other axes in any shape.
pub(super) fn sum_axes(
    builder: &mut Builder,
    input: &Map,
    reduced: &[bool],
    finish: Finish,
    output: &Map,
) {
    // A pooling window reads no 32-bit data, and a 32-bit result has no zero point or clamp.
    let converts = builder.native.reducing_pools
        && (output.element != Element::I32 || output.zero_point == 0 && finish.clamp.is_none());
    let pools = (converts || input.element == output.element) && input.element != Element::I32;
    match as_window(&input.shape(), reduced, builder.limits.pool_kernel).filter(|_| pools) {
        Some((shape, reduced)) => {
            let input = builder.reshape(input, &shape);
            let output = builder.reshape(output, &remaining(&shape, &reduced, true));
            sum_window(builder, &input, whole_window(&shape, &reduced), finish, &output);
        }
        None if pools && builder.sums_pixels(input, reduced) => {
            builder.sum_pixels(input, finish, output)
        }
        None => {
            let rows = reduced_last(builder, input, reduced);
            let output = builder.reshape(output, &[rows.extent(0), rows.extent(1), 1]);
            sum_rows(builder, &rows, finish, &output);
        }
    }
}

/// An NHWC shape and its reduced axes, such that the reduction is one pooling window over rows and
/// columns. `None` if the last axis is reduced or the window is too large.
pub(super) fn as_window(
    shape: &[usize],
    reduced: &[bool],
    limit: KernelLimit,
) -> Option<([usize; 4], [bool; 4])> {
    let fits = |(shape, reduced): &([usize; 4], [bool; 4])| {
        limit.admits_either_way(whole_window(shape, reduced).map(|walk| walk.size))
    };
    if let (&[n, h, w, c], &[false, rows, columns, false]) = (shape, reduced) {
        return Some(([n, h, w, c], [false, rows, columns, false])).filter(fits);
    }
    let (extents, flags) = merge_axes(shape, reduced);
    let [outer, length, inner] = match (&extents[..], &flags[..]) {
        (&[length, inner], [true, false]) => [1, length, inner],
        (&[outer, length, inner], [false, true, false]) => [outer, length, inner],
        _ => return None,
    };
    Some(([1, outer, length, inner], [false, false, true, false])).filter(fits)
}

pub(super) fn whole_window(shape: &[usize; 4], reduced: &[bool; 4]) -> [Walk; 2] {
    [1, 2].map(|axis| Walk { size: if reduced[axis] { shape[axis] } else { 1 }, ..Walk::POINT })
}

/// An average pool with a scale of its own is a scaled sum.
pub(super) fn sum_window(
    builder: &mut Builder,
    input: &Map,
    walks: [Walk; 2],
    finish: Finish,
    output: &Map,
) {
    let slide = Slide { walks, outside: Outside::Counted, limit: builder.limits.pool_kernel };
    for (start, count) in builder.chunks(input.extent(3), EXTENT) {
        let [input, output] = [input, output].map(|map| map.slice(3, start, count));
        builder.slide(slide, &input, &output, &mut |builder, piece| {
            let (mode, scale) = (Pooling::Average, Some(finish.scale));
            let kernel = Kernel::Pool { mode, window: piece.window, scale };
            builder.emit(
                kernel,
                &piece.input,
                &piece.output,
                finish.rounding,
                &finish.activation(),
            );
        });
    }
}

/// `[rows, columns, the values of one result in index order]`, transposed if it must be.
fn reduced_last(builder: &mut Builder, input: &Map, reduced: &[bool]) -> Map {
    let mut order: Vec<_> = (0..input.rank()).collect();
    order.sort_by_key(|&axis| reduced[axis]);
    let kept: Shape = remaining(&input.shape(), reduced, false);
    let shape = [kept.elements() / kept.depth(), kept.depth(), input.elements() / kept.elements()];
    builder.reshape(&input.permuted(&order), &shape)
}

/// Sums the last axis of `rows`. Arm's streams never give a reduce-sum an input zero point, so it is
/// subtracted in a separate operation.
pub(super) fn sum_rows(builder: &mut Builder, rows: &Map, finish: Finish, output: &Map) {
    let mut rows = rows.clone();
    if rows.element == Element::I32 && rows.zero_point != 0 {
        rows = builder.compute(Element::I32, Pointwise::subtract(&rows.raw(), rows.zero_point));
    }
    let depth = rows.extent(2);
    let is_plain = finish.scale == Scale::ONE && finish.clamp.is_none() && output.zero_point == 0;
    if depth <= EXTENT && rows.zero_point == 0 && (output.element != Element::I32 || is_plain) {
        return builder.sum_channels(&rows, finish, output);
    }
    let mut total: Option<Map> = None;
    for (start, count) in builder.chunks(depth, EXTENT) {
        let mut sums = builder.temporary(Element::I32, &output.shape());
        builder.sum_channels(&rows.raw().slice(2, start, count), Finish::UNSCALED, &sums);
        // As channels of one row the sums fill the NPU's lanes, which a depth of 1 would not.
        sums = builder.reshape(&sums, &output.shape()[..2]);
        if rows.zero_point != 0 {
            let offset = rows.zero_point * count as i32;
            sums = builder.compute(Element::I32, Pointwise::subtract(&sums, offset));
        }
        total = Some(match total {
            Some(total) => builder.compute(Element::I32, Pointwise::add(&total, &sums)),
            None => sums,
        });
    }
    if let Some(total) = total {
        let output = output.reshaped(&total.shape()).expect("only an axis of 1 goes");
        builder.finish_sums(&total, finish, &output);
    }
}

impl Builder<'_> {
    /// Sums `[rows, columns, depth]` into `[rows, columns, 1]`. The depth is at most [`EXTENT`].
    pub fn sum_channels(&mut self, input: &Map, finish: Finish, output: &Map) {
        let (mode, scale) = (Pooling::ReduceSum, Some(finish.scale));
        for (row, height) in self.chunks(input.extent(0), EXTENT) {
            for (column, width) in self.chunks(input.extent(1), EXTENT) {
                let [input, output] =
                    [input, output].map(|map| map.slice(0, row, height).slice(1, column, width));
                let kernel = Kernel::Pool { mode, window: Window::POINT, scale };
                self.emit(kernel, &input, &output, finish.rounding, &finish.activation());
            }
        }
    }

    /// Rescales 32-bit `sums` into `output`, which may have 32 bits too.
    pub fn finish_sums(&mut self, sums: &Map, finish: Finish, output: &Map) {
        let pass = Pointwise::rescale_wide(sums, finish.scale);
        if output.element != Element::I32 || output.zero_point == 0 {
            return self.write(output, pass.finish(finish.rounding, finish.activation()));
        }
        // The output stage adds no zero point to a 32-bit result.
        let centred =
            self.compute(Element::I32, pass.finish(finish.rounding, Activation::default()));
        self.write(&output.raw(), Pointwise::add(&centred, output.zero_point).clamp(finish.clamp));
    }
}
