//! Cuts a window of any stride, dilation and padding into ones that the hardware can slide.

use super::{Builder, Map};
use crate::ethosu::generation::{KernelLimit, Limits};
use crate::ethosu::limits::EXTENT;
use crate::ethosu::program::{Padding, Upscale, Window};
use crate::ops;

/// Up to this many outputs are computed one by one when both strides are too long.
const SINGLE_OUTPUTS: usize = 64;

/// A window's walk along one axis: tap `t` of output `o` reads `start + o * stride + t * dilation`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Walk {
    /// Negative within the padding.
    pub start: i64,
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
}

impl Walk {
    pub const POINT: Self = Self { start: 0, size: 1, stride: 1, dilation: 1 };

    /// Down the rows and along the columns.
    pub fn of(window: &ops::Window) -> [Self; 2] {
        [0, 1].map(|axis| Self {
            start: -(window.sides()[axis] as i64),
            size: window.size[axis],
            stride: window.stride[axis],
            dilation: window.dilation[axis],
        })
    }

    /// The kernel size in the hardware's register. It includes a dilation that the hardware has; a
    /// larger dilation is done by striding the input, and does not count.
    pub fn hardware_span(self, limits: &Limits) -> usize {
        let dilation = if self.dilation <= limits.dilation { self.dilation } else { 1 };
        (self.size - 1) * dilation + 1
    }

    fn span(self) -> usize {
        (self.size - 1) * self.dilation + 1
    }

    /// How far `outputs` windows reach before and after an input of `extent`.
    pub(super) fn overhang(self, outputs: usize, extent: usize) -> [usize; 2] {
        let end = self.start + ((outputs - 1) * self.stride + self.span()) as i64;
        [-self.start, end - extent as i64].map(|reach| reach.max(0) as usize)
    }

    /// `(phases, step)`: the outputs split into `phases` interleaved groups, each of which reads only
    /// every `step`-th input. A view with that step removes a large stride or dilation.
    fn thinning(self, limits: &Limits) -> (usize, usize) {
        match self {
            Self { size: 1, stride, .. } if stride > limits.stride => (1, stride),
            Self { size: 2.., stride, dilation, .. } if dilation > limits.dilation => {
                (dilation / gcd(stride, dilation), dilation)
            }
            _ => (1, 1),
        }
    }

    /// The stride that is left after thinning.
    fn thinned_stride(self, limits: &Limits) -> usize {
        let (phases, step) = self.thinning(limits);
        self.stride * phases / step
    }

    /// Whether the stride exceeds the hardware's even after [`Self::thinning`].
    pub(super) fn leaps(self, outputs: usize, limits: &Limits) -> bool {
        self.thinned_stride(limits) > limits.stride && outputs > self.thinning(limits).0
    }
}

pub(super) fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// What a window finds beyond the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outside {
    /// Real zeros, which add nothing to a convolution.
    Zeros,
    /// Nothing: the window is cut short, as for a maximum.
    Skipped,
    /// Nothing, and the count of taps matters, as for an average.
    Counted,
}

impl Outside {
    /// The `[top, left, bottom, right]` that one operation can add around a window of this size.
    pub fn most_padding(self, size: [usize; 2], limits: &Limits) -> [usize; 4] {
        match self {
            Self::Zeros => limits.convolution_padding,
            Self::Skipped => limits.max_pool_padding,
            Self::Counted if size.iter().any(|&side| side > limits.padded_average_side) => [0; 4],
            Self::Counted => limits.average_padding,
        }
    }
}

/// A window over an NHWC map.
#[derive(Clone, Copy, Debug)]
pub struct Slide {
    pub walks: [Walk; 2],
    pub outside: Outside,
    /// Admits the walks' [`Walk::hardware_span`] one way or the other.
    pub limit: KernelLimit,
}

/// The geometry of one operation. Its maps still have all their channels.
pub struct Piece {
    pub input: Map,
    pub output: Map,
    pub window: Window,
    /// Rows and columns are exchanged, so those of any weights must be too.
    pub transposed: bool,
}

/// A [`Piece`] along one axis.
#[derive(Clone, Copy)]
struct Stretch {
    /// First position, count and step.
    input: (usize, usize, i64),
    output: (usize, usize, i64),
    size: usize,
    stride: usize,
    dilation: usize,
    padding: [usize; 2],
}

impl Builder<'_> {
    /// Calls `emit` for pieces that together fill `output`.
    pub fn slide(
        &mut self,
        slide: Slide,
        input: &Map,
        output: &Map,
        emit: &mut dyn FnMut(&mut Self, Piece),
    ) {
        let leaps =
            [0, 1].map(|axis| slide.walks[axis].leaps(output.extent(axis + 1), self.limits));
        if leaps == [true; 2] && output.extent(1) * output.extent(2) > SINGLE_OUTPUTS {
            return self.oversample(slide, input, output, emit);
        }
        let (mut input, mut output, mut walks) = (input.clone(), output.clone(), slide.walks);
        if slide.outside == Outside::Zeros {
            input = self.write_excess_padding(&input, &output, &mut walks);
        }
        if walks[0] == Walk::POINT && input.extent(1) == output.extent(1) {
            let stacked = |map: &Map| {
                map.reshaped(&[1, map.extent(0) * map.extent(1), map.extent(2), map.extent(3)])
            };
            if let (Some(rows), Some(results)) = (stacked(&input), stacked(&output)) {
                (input, output) = (rows, results);
            }
        }
        let transposed = !slide.limit.admits(walks.map(|walk| walk.hardware_span(self.limits)));
        if transposed {
            [input, output] = [input, output].map(|map| map.permuted(&[0, 2, 1, 3]));
            walks.reverse();
        }

        let most = slide.outside.most_padding(walks.map(|walk| walk.size), self.limits);
        let [rows, columns] = [0, 1].map(|axis| {
            let padding = [most[axis], most[axis + 2]];
            self.stretches(walks[axis], input.extent(axis + 1), output.extent(axis + 1), padding)
        });
        for batch in self.repeat(input.extent(0)) {
            let [input, output] = [&input, &output].map(|map| map.slice(0, batch, 1));
            for index in self.repeat(rows.len() * columns.len()) {
                let stretches = [rows[index / columns.len()], columns[index % columns.len()]];
                emit(self, piece(&input, &output, stretches, transposed));
            }
        }
    }

    /// Slides along the columns in steps that the hardware has, then keeps the wanted results.
    /// That wastes work, but needs one operation for each row instead of one for each pixel.
    fn oversample(
        &mut self,
        mut slide: Slide,
        input: &Map,
        output: &Map,
        emit: &mut dyn FnMut(&mut Self, Piece),
    ) {
        let stride = slide.walks[1].stride;
        let short =
            (1..=self.limits.stride).rfind(|&short| stride.is_multiple_of(short)).unwrap_or(1);
        slide.walks[1].stride = short;
        let (factor, columns) = (stride / short, output.extent(2));
        let mut shape = output.shape();
        shape[2] = (columns - 1) * factor + 1;
        let all = self.temporary(output.element, &shape).with_zero_point(output.zero_point);
        self.slide(slide, input, &all, emit);
        self.copy(&all.stepped(2, 0, columns, factor as i64), output);
    }

    /// `input`, or a copy with its zeros written out if the hardware cannot pad that much.
    fn write_excess_padding(&mut self, input: &Map, output: &Map, walks: &mut [Walk; 2]) -> Map {
        let fits = |axis: usize| {
            let (walk, extent) = (walks[axis], input.extent(axis + 1));
            let [before, after] = walk.overhang(output.extent(axis + 1), extent);
            let step = walk.thinning(self.limits).1;
            let in_bounds = before.div_ceil(step) <= self.limits.convolution_padding[axis]
                && after.div_ceil(step) <= self.limits.convolution_padding[axis + 2];
            // No window may miss the input altogether.
            let touches = before.max(after) < walk.span() && step <= extent;
            [before, after] == [0, 0] || (in_bounds && touches)
        };
        if fits(0) && fits(1) { input.clone() } else { self.write_padding(input, output, walks) }
    }

    /// `input` with all the zeros that `walks` reach, which then stay within it.
    pub(super) fn write_padding(
        &mut self,
        input: &Map,
        output: &Map,
        walks: &mut [Walk; 2],
    ) -> Map {
        let (mut origin, mut shape) = ([0; 4], input.shape());
        for (walk, axis) in walks.iter_mut().zip(1..) {
            let [before, after] = walk.overhang(output.extent(axis), input.extent(axis));
            origin[axis] = before;
            shape[axis] += before + after;
            walk.start += before as i64;
        }
        if shape == input.shape() {
            return input.clone();
        }
        let padded = self.temporary(input.element, &shape).with_zero_point(input.zero_point);
        self.pad(input, &origin, input.zero_point, &padded);
        padded
    }

    /// Cuts one axis. A window that would need more than `padding` gets an operation of its own,
    /// with fewer taps.
    fn stretches(
        &mut self,
        walk: Walk,
        extent: usize,
        outputs: usize,
        padding: [usize; 2],
    ) -> Vec<Stretch> {
        let (phases, step) = walk.thinning(self.limits);
        let (stride, span) = (walk.thinned_stride(self.limits), walk.hardware_span(self.limits));
        let dilation = if span > walk.size { walk.dilation } else { 1 };
        let most = if stride > self.limits.stride { 1 } else { (EXTENT - span) / stride + 1 };
        let mut stretches = Vec::new();
        for phase in self.repeat(phases.min(outputs)) {
            // From here on, positions count in the thinned input.
            let reads = walk.start + (phase * walk.stride) as i64;
            let offset = reads.rem_euclid(step as i64) as usize;
            let length = (extent - offset).div_ceil(step) as i64;
            let count = (outputs - phase).div_ceil(phases);
            let mut next = 0;
            while next < count && !self.repeat(if next == 0 { 1 } else { 2 }).is_empty() {
                let start = reads.div_euclid(step as i64) + (next * stride) as i64;
                let slack = length + padding[1] as i64 - start - span as i64;
                let is_cut = -start > padding[0] as i64 || slack < 0;
                let run = if is_cut { 1 } else { (slack as usize / stride + 1).min(most) };
                let run = run.min(count - next);
                let end = start + ((run - 1) * stride + span) as i64;
                let (first, last) = (start.max(0), end.min(length));
                let read = (last - first) as usize;
                stretches.push(Stretch {
                    input: (offset + first as usize * step, read, step as i64),
                    output: (phase + next * phases, run, phases as i64),
                    size: if is_cut { read } else { walk.size },
                    stride: if run == 1 { 1 } else { stride },
                    dilation,
                    padding: if is_cut {
                        [0; 2]
                    } else {
                        [first - start, end - last].map(|n| n as usize)
                    },
                });
                next += run;
            }
        }
        stretches
    }
}

fn piece(input: &Map, output: &Map, [rows, columns]: [Stretch; 2], transposed: bool) -> Piece {
    let cut = |map: &Map, (y, height, down), (x, width, along)| {
        map.stepped(1, y, height, down).stepped(2, x, width, along)
    };
    let pair = |field: fn(Stretch) -> usize| [field(rows) as u32, field(columns) as u32];
    let ([top, left], [bottom, right]) = (pair(|s| s.padding[0]), pair(|s| s.padding[1]));
    let window = Window {
        size: pair(|stretch| stretch.size),
        stride: pair(|stretch| stretch.stride),
        dilation: pair(|stretch| stretch.dilation),
        padding: Padding { top, left, bottom, right },
        upscale: Upscale::None,
    };
    let input = cut(input, rows.input, columns.input);
    Piece { input, output: cut(output, rows.output, columns.output), window, transposed }
}
