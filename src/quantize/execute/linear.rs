//! Convolutions and dense layers as one thing: a matrix that multiplies a patch at each position.

use std::ops::Range;

use crate::ops::{ConvolutionKind, Layer, Op, Window};
use crate::quantize::matrix::{Matrix, add_to, multiply_add, transpose};

/// A tap that lies in the padding.
pub const OUTSIDE: u32 = u32::MAX;
/// Patches are gathered in pieces of about this many values, which stay in the cache.
const PIECE: usize = 1 << 16;

/// A patch is ordered by group, then tap, then channel.
pub struct Linear {
    pub positions: usize,
    pub outputs: usize,
    pub groups: usize,
    /// The input's channels.
    pub depth: usize,
    taps: usize,
    /// For each position and tap, the input pixel.
    sources: Vec<u32>,
    /// Whether the filter is stored with its output channels last.
    pub is_depthwise: bool,
    /// Whether the input is its own matrix of patches.
    is_direct: bool,
}

/// The real weights of a [`Linear`].
#[derive(Clone)]
pub struct Weights {
    /// One row for each output channel.
    pub matrix: Vec<f32>,
    pub bias: Vec<f32>,
}

/// For each position and tap of `window`, over `batch` images, the pixel that it reads.
pub fn window_sources(window: &Window, batch: usize) -> Vec<u32> {
    let (sides, output) = (window.sides(), window.output());
    sources(batch, window.input, output, window.size, |axis, position, tap| {
        (position * window.stride[axis] + tap * window.dilation[axis]).checked_sub(sides[axis])
    })
}

fn sources(
    batch: usize,
    input: [usize; 2],
    output: [usize; 2],
    size: [usize; 2],
    source: impl Fn(usize, usize, usize) -> Option<usize>,
) -> Vec<u32> {
    let inside = |axis, position, tap| source(axis, position, tap).filter(|&at| at < input[axis]);
    let mut all = Vec::new();
    for position in 0..batch * output[0] * output[1] {
        let (row, column) = (position / output[1], position % output[1]);
        for tap_row in 0..size[0] {
            let y = inside(0, row % output[0], tap_row).map(|y| row / output[0] * input[0] + y);
            let pixel = |tap| Some((y? * input[1] + inside(1, column, tap)?) as u32);
            all.extend((0..size[1]).map(|tap| pixel(tap).unwrap_or(OUTSIDE)));
        }
    }
    all
}

impl Linear {
    /// `None` for an operator without weights.
    pub fn of(layer: &Layer) -> Option<Self> {
        let (input, filter) = (&layer.operands.first()?.ty.shape, &layer.operands.get(1)?.ty.shape);
        let outputs = layer.results.first()?.shape.depth();
        let positions = layer.output().shape.elements() / outputs;
        let is_depthwise =
            matches!(&layer.op, Op::Convolution(op) if op.kind == ConvolutionKind::Depthwise);
        let (depth, sources) = match &layer.op {
            Op::Convolution(op) => (input[3], window_sources(&op.window(input, filter), input[0])),
            Op::Dense(_) => (filter[1], (0..positions as u32).collect()),
            Op::TransposeConv(op) => {
                let window = op.window(input, filter);
                let sides = window.sides();
                let source = |axis: usize, position: usize, tap| {
                    let distance = (position + sides[axis]).checked_sub(tap)?;
                    distance.is_multiple_of(op.stride[axis]).then(|| distance / op.stride[axis])
                };
                let pixels = [input[1], input[2]];
                (input[3], sources(input[0], pixels, window.input, window.size, source))
            }
            _ => return None,
        };
        let groups = if is_depthwise { depth } else { depth / filter.depth() };
        let taps = sources.len() / positions;
        let is_direct = taps == 1
            && positions * depth == input.elements()
            && sources.iter().zip(0..).all(|(&source, position)| source == position);
        Some(Self { positions, outputs, groups, depth, taps, sources, is_depthwise, is_direct })
    }

    /// How many weights one output channel has.
    pub fn features(&self) -> usize {
        self.taps * self.depth / self.groups
    }

    pub fn patch_length(&self) -> usize {
        self.taps * self.depth
    }

    /// The output channels of a group, and its part of a patch.
    pub fn group(&self, group: usize) -> [Range<usize>; 2] {
        [self.outputs / self.groups, self.features()].map(|each| group * each..(group + 1) * each)
    }

    /// The input channels that the taps of an output channel read.
    pub fn channels_read(&self, output: usize) -> Range<usize> {
        let (group, each) = (output / (self.outputs / self.groups), self.depth / self.groups);
        group * each..(group + 1) * each
    }

    /// A stored filter as one row for each output channel.
    pub fn rows_of(&self, filter: &[f32]) -> Vec<f32> {
        if self.is_depthwise { transpose(filter, self.outputs) } else { filter.to_vec() }
    }

    /// The inverse of [`Self::rows_of`].
    pub fn filter_of<T: Copy>(&self, rows: &[T]) -> Vec<T> {
        if self.is_depthwise { transpose(rows, self.features()) } else { rows.to_vec() }
    }

    /// Calls `visit` with the start in the patch, the start in the input and the length of each
    /// run of values that the two have in common.
    #[inline]
    fn for_each_run(&self, position: usize, mut visit: impl FnMut(usize, usize, usize)) {
        let each = self.depth / self.groups;
        for (tap, &source) in self.sources[position * self.taps..][..self.taps].iter().enumerate() {
            for group in (0..self.groups).take_while(|_| source != OUTSIDE) {
                let start = source as usize * self.depth + group * each;
                visit((group * self.taps + tap) * each, start, each);
            }
        }
    }

    pub fn patches(
        &self,
        input: &[f32],
        positions: impl ExactSizeIterator<Item = usize>,
    ) -> Vec<f32> {
        let mut patches = vec![0.0; positions.len() * self.patch_length()];
        for (position, patch) in positions.zip(patches.chunks_exact_mut(self.patch_length())) {
            self.for_each_run(position, |to, from, length| match length {
                1 => patch[to] = input[from],
                _ => patch[to..to + length].copy_from_slice(&input[from..from + length]),
            });
        }
        patches
    }

    /// The average patch over all positions.
    pub fn mean_patch(&self, input: &[f32]) -> Vec<f32> {
        let mut sums = vec![0.0; self.patch_length()];
        for piece in self.pieces() {
            let mut part = vec![0.0; sums.len()];
            let patches = self.patches(input, piece);
            patches.chunks_exact(sums.len()).for_each(|patch| add_to(&mut part, patch));
            add_to(&mut sums, &part);
        }
        sums.iter().map(|sum| sum / self.positions as f32).collect()
    }

    fn pieces(&self) -> impl Iterator<Item = Range<usize>> {
        let (length, end) = ((PIECE / self.patch_length()).max(64), self.positions);
        (0..end).step_by(length).map(move |start| start..end.min(start + length))
    }

    pub fn forward(&self, weights: &Weights, input: &[f32]) -> Vec<f32> {
        let mut result = weights.bias.repeat(self.positions);
        if self.is_per_channel() {
            self.for_each_tap(weights, |pixel, source, factors| {
                let sums = result[pixel..].iter_mut().zip(&input[source..]);
                sums.zip(factors).for_each(|((sum, value), factor)| *sum += value * factor);
            });
            return result;
        }
        let matrix = Matrix::new(&weights.matrix, self.features());
        let mut multiply = |patches: &[f32], start: usize| {
            let patches = Matrix::new(patches, self.patch_length());
            for [outputs, part] in (0..self.groups).map(|group| self.group(group)) {
                let out = &mut result[start * self.outputs + outputs.start..];
                let right = matrix.rows(outputs).transposed();
                multiply_add(1.0, patches.columns(part), right, out, self.outputs);
            }
        };
        if self.is_direct {
            multiply(input, 0);
        } else {
            self.pieces()
                .for_each(|piece| multiply(&self.patches(input, piece.clone()), piece.start));
        }
        result
    }

    /// Adds to the input's gradient, given the result's.
    pub fn backward(&self, weights: &Weights, gradient: &[f32], input: &mut [f32]) {
        if self.is_per_channel() {
            return self.for_each_tap(weights, |pixel, source, factors| {
                let sums = input[source..].iter_mut().zip(&gradient[pixel..]);
                sums.zip(factors).for_each(|((sum, value), factor)| *sum += value * factor);
            });
        }
        let (matrix, length) = (Matrix::new(&weights.matrix, self.features()), self.patch_length());
        let multiply = |positions: Range<usize>, patches: &mut [f32]| {
            let gradient = Matrix::new(gradient, self.outputs).rows(positions);
            for [outputs, part] in (0..self.groups).map(|group| self.group(group)) {
                let (left, right) = (gradient.columns(outputs.clone()), matrix.rows(outputs));
                multiply_add(1.0, left, right, &mut patches[part.start..], length);
            }
        };
        if self.is_direct {
            return multiply(0..self.positions, input);
        }
        for piece in self.pieces() {
            let mut patches = vec![0.0; piece.len() * length];
            multiply(piece.clone(), &mut patches);
            for (position, patch) in piece.zip(patches.chunks_exact(length)) {
                self.for_each_run(position, |from, to, length| {
                    add_to(&mut input[to..], &patch[from..from + length]);
                });
            }
        }
    }

    fn is_per_channel(&self) -> bool {
        self.groups == self.depth && self.outputs == self.depth
    }

    /// Calls `visit` with the start of a result's pixel, that of an input's, and their weights.
    #[inline]
    fn for_each_tap(&self, weights: &Weights, mut visit: impl FnMut(usize, usize, &[f32])) {
        let by_tap = transpose(&weights.matrix, self.taps);
        for (position, sources) in self.sources.chunks_exact(self.taps).enumerate() {
            for (&source, factors) in sources.iter().zip(by_tap.chunks_exact(self.depth)) {
                if source != OUTSIDE {
                    visit(position * self.depth, source as usize * self.depth, factors);
                }
            }
        }
    }
}
