//! TOSA's RESIZE.

use super::{Factor, Output, Stored};

/// Along one axis, output position `at` lies at `(at * step + offset) / unit` of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Positions {
    pub unit: i64,
    pub step: i64,
    pub offset: i64,
}

impl Positions {
    /// The two positions around `at` in an input of `extent`, and the weight of the second in units
    /// of `1 / unit`.
    pub fn neighbours(self, at: usize, extent: usize) -> ([usize; 2], i64) {
        let position = at as i64 * self.step + self.offset;
        let low = position.div_euclid(self.unit);
        let inside = |index: i64| index.clamp(0, extent as i64 - 1) as usize;
        ([inside(low), inside(low + 1)], position.rem_euclid(self.unit))
    }

    /// The nearer of [`Self::neighbours`]; the second if they are equally near.
    pub fn nearest(self, at: usize, extent: usize) -> usize {
        let (pair, weight) = self.neighbours(at, extent);
        pair[usize::from(2 * weight >= self.unit)]
    }
}

/// TOSA's RESIZE, with the RESCALE and CLAMP that follow it.
#[derive(Clone, Copy, Debug)]
pub struct Resize {
    /// The NHWC shapes of the input and of the result.
    pub shapes: [[usize; 4]; 2],
    /// Of the rows and of the columns.
    pub positions: [Positions; 2],
    /// Whether four pixels are weighted and summed. If not, the nearest is taken.
    pub bilinear: bool,
    pub output: Output,
}

impl Resize {
    pub fn apply<I: Stored, O: Stored>(&self, factors: &[Factor], input: &[I], output: &mut [O]) {
        let [[_, rows, columns, depth], [_, height, width, _]] = self.shapes;
        let [down, across] = self.positions;
        for (index, pixel) in output.chunks_exact_mut(depth).enumerate() {
            let (batch, y, x) = (index / (width * height), index / width % height, index % width);
            let (([top, bottom], dy), ([left, right], dx)) =
                (down.neighbours(y, rows), across.neighbours(x, columns));
            for (channel, result) in pixel.iter_mut().enumerate() {
                let at = |y: usize, x: usize| -> i64 {
                    input[((batch * rows + y) * columns + x) * depth + channel].into()
                };
                let row = |y| at(y, left) * (across.unit - dx) + at(y, right) * dx;
                let value = match self.bilinear {
                    true => row(top) * (down.unit - dy) + row(bottom) * dy,
                    false => at(down.nearest(y, rows), across.nearest(x, columns)),
                };
                *result = self.output.apply(factors, value, 0);
            }
        }
    }
}
