//! TOSA's operators that sum, other than the plain convolutions.

use super::{Factor, Output, Stored};
use crate::kernels::window::Window;

/// TOSA's MATMUL of stacked matrices, with the RESCALE and CLAMP that follow it.
#[derive(Clone, Copy, Debug)]
pub struct Matmul {
    /// The rows of the left matrix, the length of each sum, and the columns of the right matrix.
    pub shape: [usize; 3],
    pub zero_points: [i32; 2],
    pub output: Output,
}

impl Matmul {
    pub fn apply<I: Stored, O: Stored>(&self, factors: &[Factor], a: &[I], b: &[I], out: &mut [O]) {
        let [rows, depth, columns] = self.shape;
        let [a_zero, b_zero] = self.zero_points.map(i64::from);
        for (index, result) in out.iter_mut().enumerate() {
            let (row, column) = (index / columns, index % columns);
            let right = b[row / rows * depth * columns + column..].iter().step_by(columns);
            let pairs = a[row * depth..][..depth].iter().zip(right);
            let sum = pairs.map(|(&a, &b)| (a.into() - a_zero) * (b.into() - b_zero)).sum();
            *result = self.output.apply(factors, sum, 0);
        }
    }
}

/// TOSA's REDUCE_SUM of values less a zero point, with the RESCALE and CLAMP that follow it.
#[derive(Clone, Copy, Debug)]
pub struct Sum {
    /// The input is `[any, length, inner]`, and is summed along `length`.
    pub length: usize,
    pub inner: usize,
    pub input_zero_point: i32,
    pub output: Output,
}

impl Sum {
    pub fn apply<I: Stored, O: Stored>(&self, factors: &[Factor], input: &[I], output: &mut [O]) {
        for (index, result) in output.iter_mut().enumerate() {
            let first = index / self.inner * self.length * self.inner + index % self.inner;
            let terms = input[first..].iter().step_by(self.inner).take(self.length);
            let sum = terms.map(|&x| x.into() - i64::from(self.input_zero_point)).sum();
            *result = self.output.apply(factors, sum, 0);
        }
    }
}

/// TOSA's AVG_POOL2D.
#[derive(Clone, Copy, Debug)]
pub struct Average {
    pub window: Window,
    pub input_zero_point: i32,
    pub output: Output,
}

impl Average {
    /// TOSA's factor for a division by `count`. It is a little too large, so that halves round away
    /// from zero.
    pub fn reciprocal(count: usize) -> Factor {
        let bits = count.next_power_of_two().ilog2();
        let multiplier = (((1 << 30) + 1) << bits) / count.max(1) as i64;
        Factor { multiplier: multiplier as i32, shift: 30 + bits as u8 }
    }

    pub fn apply<T: Stored>(&self, input: &[T], output: &mut [T]) {
        self.window.for_each_pixel(output, |patch, pixel| {
            let factors = [Self::reciprocal(patch.rows.len() * patch.columns.len())];
            for (channel, result) in pixel.iter_mut().enumerate() {
                let mut sum = 0;
                patch.for_each_tap(|_, offset| {
                    sum += input[offset + channel].into() - i64::from(self.input_zero_point);
                });
                *result = self.output.apply(&factors, sum, 0);
            }
        });
    }
}

/// TOSA's TRANSPOSE_CONV2D, with the RESCALE and CLAMP that follow it.
#[derive(Clone, Copy, Debug)]
pub struct TransposeConvolution {
    /// The NHWC shapes of the input and of the result.
    pub shapes: [[usize; 4]; 2],
    pub size: [usize; 2],
    pub stride: [usize; 2],
    /// The row and column of the result that the first tap of the first pixel adds to.
    pub origin: [isize; 2],
    pub input_zero_point: i32,
    pub filter_zero_point: i32,
    pub output: Output,
}

impl TransposeConvolution {
    pub fn apply<I: Stored, B: Stored, O: Stored>(
        &self,
        factors: &[Factor],
        input: &[I],
        filter: &[i8],
        bias: &[B],
        output: &mut [O],
    ) {
        let [[_, rows, columns, depth], [_, height, width, channels]] = self.shapes;
        let product = |(&x, &weight): (&I, &i8)| {
            (x.into() - i64::from(self.input_zero_point))
                * (i64::from(weight) - i64::from(self.filter_zero_point))
        };
        for (index, result) in output.iter_mut().enumerate() {
            let (pixel, channel) = (index / channels, index % channels);
            let mut sum: i64 = bias[channel].into();
            for (tap_row, y) in self.taps(0, pixel / width % height) {
                for (tap_column, x) in self.taps(1, pixel % width) {
                    let source = (pixel / (width * height) * rows + y) * columns + x;
                    let tap = (channel * self.size[0] + tap_row) * self.size[1] + tap_column;
                    let pairs = input[source * depth..][..depth].iter().zip(&filter[tap * depth..]);
                    sum = sum.saturating_add(pairs.map(product).sum());
                }
            }
            *result = self.output.apply(factors, sum, channel);
        }
    }

    /// Along `axis`, each tap that adds to the result at `position`, with the input that it reads.
    fn taps(&self, axis: usize, position: usize) -> impl Iterator<Item = (usize, usize)> {
        let (stride, extent) = (self.stride[axis], self.shapes[0][axis + 1]);
        let reach = position.checked_add_signed(-self.origin[axis]);
        let taps = reach.map_or(0..0, |reach| reach % stride..self.size[axis].min(reach + 1));
        let source = move |tap: usize| (tap, (reach.unwrap_or(0) - tap) / stride);
        taps.step_by(stride).map(source).filter(move |&(_, source)| source < extent)
    }
}
