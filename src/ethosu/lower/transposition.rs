//! Transposes on the MAC array, as convolutions whose weights are zeros and ones.
//!
//! A plain copy between different adjacent axes moves one value for each burst of memory, which
//! takes four cycles or more. These convolutions read and write whole runs, at about one a value.

use super::{Axis, Builder, Convolve, Map, Walk, tiling};
use crate::ethosu::limits::EXTENT;
use crate::ethosu::program::{Element, Weights};
use crate::tensor::Blob;

/// The most values of the output's adjacent axis that one result pixel holds. Each costs as many
/// multiplications as there are, and ten bytes of scales.
const TILE: usize = 16;
/// The MAC array computes this many output channels at once.
const LANES: usize = 8;
/// With fewer values in all, or in each operation, the weights and commands do not repay their flash.
const LEAST_VALUES: usize = 2048;
const LEAST_VALUES_EACH: usize = 256;

impl Builder<'_> {
    /// Copies the stored values of `input` to `output`, of the same shape, if their adjacent axes
    /// differ and convolutions are the quicker way. Returns whether it did.
    pub(super) fn transpose_by_convolution(&mut self, input: &Map, output: &Map) -> bool {
        let is_plain = |map: &Map| !map.is_broadcast() && !map.is_backwards();
        if input.element == Element::I32
            || input.elements() < LEAST_VALUES
            || ![input, output].into_iter().all(is_plain)
        {
            return false;
        }
        if self.frugal && self.stack_planes_by_rows(input, output).is_some() {
            return true;
        }
        let Some([input, output]) = tiling::as_matrices(input, output) else { return false };
        // The input is `[matrices, a, b]` with `b` adjacent, and the output has `a` adjacent.
        let [matrices, a, b] = [0, 1, 2].map(|axis| input.extent(axis));
        let by_taps = matrices * a.div_ceil(TILE);
        let group = (LANES / 2..=TILE)
            .rev()
            .filter(|&group| a % group == 0)
            .max_by_key(|&group| group == LANES);
        let by_channels =
            group.filter(|_| b <= TILE && b < by_taps && input.axes[1].stride == b as i64);
        let operations = if by_channels.is_some() { b } else { by_taps };
        if matrices.max(a).max(b) > EXTENT || input.elements() / operations < LEAST_VALUES_EACH {
            return false;
        }
        match by_channels {
            Some(group) => self.pick_channels(&input, &output, group),
            None => self.stack_rows(&input, &output),
        }
        true
    }

    /// Turns an image's few planes into channels so that the result comes row by row, and can be
    /// cascaded. Its rows are first copied in turns, which lets one kernel step over them.
    fn stack_planes_by_rows(&mut self, input: &Map, output: &Map) -> Option<()> {
        let &[1, height, width, planes] = &output.shape()[..] else { return None };
        let suits = (2..=self.limits.stride).contains(&planes)
            && (TILE..=EXTENT / planes).contains(&height)
            && (input.axes[2].stride, output.is_dense()) == (1, true)
            && (2..=EXTENT).contains(&width);
        let group = suits.then(|| pixels_together(planes, width))?;
        let rows = self.temporary(input.element, &[1, height * planes, width / group, group]);
        for plane in self.repeat(planes) {
            let shape = [1, height, 1, width];
            let [from, to] =
                [input.slice(3, plane, 1), rows.stepped(1, plane, height, planes as i64)]
                    .map(|map| map.reshaped(&shape).expect("rows are adjacent"));
            self.copy(&from, &to);
        }
        let walks = [Walk { size: planes, stride: planes, ..Walk::POINT }, Walk::POINT];
        let stacked = output.reshaped(&[1, height, width / group, group * planes])?;
        let convolve = Convolve { walks, ..Convolve::unscaled(stacking(planes, group)) };
        self.convolve(&convolve, &rows, &stacked);
        Some(())
    }

    /// A kernel that is as high as a tile of `a` turns those rows into channels.
    fn stack_rows(&mut self, input: &Map, output: &Map) {
        let [a, b] = [1, 2].map(|axis| input.extent(axis));
        let is_dense = a < TILE && output.axes[2].stride == a as i64;
        let group = if is_dense { pixels_together(a, b) } else { 1 };
        for matrix in self.repeat(input.extent(0)) {
            for (start, rows) in self.chunks(a, TILE) {
                let [input, output] =
                    [input, output].map(|map| map.slice(0, matrix, 1).slice(1, start, rows));
                let pixels =
                    input.reshaped(&[1, rows, b / group, group]).expect("an axis is split");
                let stacked =
                    output.permuted(&[0, 2, 1]).reshaped(&[1, 1, b / group, group * rows]);
                self.convolve(
                    &Convolve::unscaled(stacking(rows, group)),
                    &pixels,
                    &stacked.expect("they are dense"),
                );
            }
        }
    }

    /// For each of a few `b`, a 1x1 convolution picks it from `group` neighbours along `a`.
    fn pick_channels(&mut self, input: &Map, output: &Map, group: usize) {
        let [matrices, a, b] = [0, 1, 2].map(|axis| input.extent(axis));
        let run = Axis { extent: group * b, stride: 1 };
        let steps = Axis { extent: a / group, stride: (group * b) as i64 };
        let pixels =
            input.with_axes([Axis { extent: 1, stride: 0 }, input.axes[0], steps, run].into());
        for index in self.repeat(b) {
            let weights = selecting([group, 1, 1, group * b], |at| at * b + index);
            let plane = output.slice(2, index, 1).reshaped(&[1, matrices, a / group, group]);
            self.convolve(&Convolve::unscaled(weights), &pixels, &plane.expect("an axis is split"));
        }
    }
}

/// A few `rows`, such as an image's planes, leave lanes idle unless pixels are taken together.
fn pixels_together(rows: usize, width: usize) -> usize {
    let mut groups = [1, 2, 4, 8].into_iter().filter(|&group| width.is_multiple_of(group));
    groups.find(|group| group * rows >= LANES * 3 / 4).unwrap_or(1)
}

/// Weights that turn so many `rows` of a `group` of pixels into the channels of each.
fn stacking(rows: usize, group: usize) -> Weights {
    selecting([group * rows, rows, 1, group], |at| at % rows * group + at / rows)
}

/// Weights of this `shape` whose filter `o` is zero but for a one at position `source(o)`.
fn selecting(shape: [usize; 4], source: impl Fn(usize) -> usize) -> Weights {
    let each: usize = shape[1..].iter().product();
    let mut bytes = vec![0; shape[0] * each];
    (0..shape[0]).for_each(|filter| bytes[filter * each + source(filter)] = 1);
    Weights::ohwi(Some(Blob::new(bytes)), Element::I8, 0, shape.map(|extent| extent as u32))
}
