//! Resizing the rows and columns of a feature map.

use super::convert::round;

/// Positions between pixels are counted in units of `1 / ONE` by the integer kernel.
pub const ONE: i64 = 1 << 10;

/// How the positions along one axis of the output map to those of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling {
    pub input: usize,
    pub output: usize,
    pub align_corners: bool,
    pub half_pixel: bool,
}

/// Two positions of the input, and the weight of the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Taps<W> {
    pub low: usize,
    pub high: usize,
    pub weight: W,
}

impl Sampling {
    /// The lengths of the input and the output that are laid over each other.
    pub fn spans(self) -> [usize; 2] {
        let shorter = usize::from(self.align_corners && self.output > 1);
        [self.input - shorter, self.output - shorter]
    }

    fn scale(self) -> f32 {
        let [input, output] = self.spans();
        input as f32 / output as f32
    }

    /// The input position that output position `at` copies.
    pub fn nearest(self, at: usize) -> usize {
        let position = (at as f32 + if self.half_pixel { 0.5 } else { 0.0 }) * self.scale();
        let whole = if self.align_corners { round(position) } else { position as i32 };
        self.clamp(whole.into())
    }

    /// What output position `at` blends, for `i8` and `i16`.
    pub fn fixed(self, at: usize) -> Taps<i64> {
        let [input, output] = self.spans().map(|span| span as i64);
        let step = (ONE * input + output / 2) / output;
        let position = at as i64 * step + if self.half_pixel { step / 2 - ONE / 2 } else { 0 };
        let [low, high] = [position, position + ONE - 1].map(|at| self.clamp(at / ONE));
        Taps { low, high, weight: position - ONE * low as i64 }
    }

    /// What output position `at` blends, for `u8` and `f32`.
    pub fn real(self, at: usize) -> Taps<f32> {
        let position = match self.half_pixel {
            true => (at as f32 + 0.5) * self.scale() - 0.5,
            false => at as f32 * self.scale(),
        };
        let whole = position as i64;
        let [low, high] =
            [whole, whole + i64::from(position > whole as f32)].map(|at| self.clamp(at));
        Taps { low, high, weight: position - low as f32 }
    }

    fn clamp(self, position: i64) -> usize {
        position.clamp(0, self.input as i64 - 1) as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resize {
    pub rows: Sampling,
    pub columns: Sampling,
    pub depth: usize,
}

impl Resize {
    /// Copies the nearest pixel.
    pub fn nearest<T: Copy>(&self, input: &[T], output: &mut [T]) {
        self.each_pixel(input, output, |image, [y, x], pixel| {
            let source = self.pixel(image, self.rows.nearest(y), self.columns.nearest(x));
            pixel.copy_from_slice(source);
        });
    }

    /// Blends in fixed point, and rounds halves away from zero.
    pub fn bilinear_fixed<T: Copy + Into<i64>>(
        &self,
        input: &[T],
        output: &mut [T],
        narrow: impl Fn(i64) -> T,
    ) {
        self.blend(input, output, Sampling::fixed, |corners, y, x| {
            let [top_left, bottom_left, top_right, bottom_right] = corners.map(Into::into);
            let top = top_left * (ONE - x) + top_right * x;
            let bottom = bottom_left * (ONE - x) + bottom_right * x;
            let sum = top * (ONE - y) + bottom * y;
            narrow((sum + sum.signum() * (ONE * ONE / 2)) / (ONE * ONE))
        });
    }

    /// Blends in `f32`, in TensorFlow Lite's order of operations.
    pub fn bilinear_real<T: Copy + Into<f32>>(
        &self,
        input: &[T],
        output: &mut [T],
        narrow: impl Fn(f32) -> T,
    ) {
        self.blend(input, output, Sampling::real, |corners, y, x| {
            let [top_left, bottom_left, top_right, bottom_right] = corners.map(Into::into);
            let left = top_left * (1.0 - y) * (1.0 - x) + bottom_left * y * (1.0 - x);
            narrow(left + top_right * (1.0 - y) * x + bottom_right * y * x)
        });
    }

    fn blend<T: Copy, W: Copy>(
        &self,
        input: &[T],
        output: &mut [T],
        taps: impl Fn(Sampling, usize) -> Taps<W>,
        mix: impl Fn([T; 4], W, W) -> T,
    ) {
        self.each_pixel(input, output, |image, [y, x], pixel| {
            let (y, x) = (taps(self.rows, y), taps(self.columns, x));
            let corners = [(y.low, x.low), (y.high, x.low), (y.low, x.high), (y.high, x.high)];
            let corners = corners.map(|(y, x)| self.pixel(image, y, x));
            for (channel, result) in pixel.iter_mut().enumerate() {
                *result = mix(corners.map(|corner| corner[channel]), y.weight, x.weight);
            }
        });
    }

    fn each_pixel<T>(
        &self,
        input: &[T],
        output: &mut [T],
        compute: impl Fn(&[T], [usize; 2], &mut [T]),
    ) {
        let (height, width) = (self.rows.output, self.columns.output);
        let image_length = self.rows.input * self.columns.input * self.depth;
        for (index, pixel) in output.chunks_exact_mut(self.depth.max(1)).enumerate() {
            let image = &input[index / (height * width) * image_length..];
            compute(image, [index / width % height, index % width], pixel);
        }
    }

    fn pixel<'a, T>(&self, image: &'a [T], y: usize, x: usize) -> &'a [T] {
        &image[(y * self.columns.input + x) * self.depth..][..self.depth]
    }
}
