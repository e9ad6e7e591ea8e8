//! The extreme of each line of values, or its position, as one pooling window.

use crate::ethosu::limits::EXTENT;
use crate::ethosu::lower::{Builder, Map};
use crate::ethosu::program::{Activation, Element, Kernel, Pooling, Rounding, Window};

/// A pool works on 16 channels at once. From this many lines on, it pays to make them its channels.
const TRANSPOSED_LINES: usize = 4;
/// Lines are transposed in parts, to spare memory: at most so many, of at least so many elements.
const MOST_PARTS: usize = 16;
const SMALLEST_PART: usize = 16 * 1024;

impl Builder<'_> {
    /// Pools axis 1 of `[outer, length]` or `[outer, length, inner]` down to an extent of 1. The
    /// length is at most that of a window.
    pub fn pool_lines(&mut self, mode: Pooling, lines: &Map) -> Map {
        let (outer, length) = (lines.extent(0), lines.extent(1));
        let element = if mode == Pooling::ArgMax { Element::I32 } else { lines.element };
        let (mut shape, inner) = (lines.shape(), lines.elements() / outer / length);
        shape[1] = 1;
        let lines = self.reshape(lines, &[outer, length, inner]);
        if inner > 1 || outer < TRANSPOSED_LINES {
            let results = self.temporary(element, &[outer, 1, inner]);
            self.pool_columns(mode, &lines, &results);
            return self.reshape(&results, &shape);
        }
        let results = self.temporary(element, &[1, 1, outer]);
        let at_once = outer.div_ceil(MOST_PARTS).max(SMALLEST_PART / length).next_multiple_of(16);
        for (start, count) in self.chunks(outer, at_once) {
            let columns = self.packed(&lines.slice(0, start, count).permuted(&[2, 1, 0]));
            self.pool_columns(mode, &columns, &results.slice(2, start, count));
        }
        self.reshape(&results, &shape)
    }

    /// From `[rows, columns, channels]` to `[rows, 1, channels]`.
    fn pool_columns(&mut self, mode: Pooling, input: &Map, output: &Map) {
        let window = Window { size: [1, input.extent(1) as u32], ..Window::POINT };
        for (row, rows) in self.chunks(input.extent(0), EXTENT) {
            for (channel, channels) in self.chunks(input.extent(2), EXTENT) {
                let [input, output] = [input, output]
                    .map(|map| map.raw().slice(0, row, rows).slice(2, channel, channels));
                let kernel = Kernel::Pool { mode, window, scale: None };
                self.emit(kernel, &input, &output, Rounding::Natural, &Activation::default());
            }
        }
    }
}
