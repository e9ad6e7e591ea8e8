//! FlowNet's cost volume: each patch of one image against displaced patches of another.

use super::fixed_point::Rescale;
use super::integer::{Integer, OutputStage};

/// Which pixels are compared. Pixels outside the input are real zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Patches {
    /// The NHWC shape of both inputs.
    pub input: [usize; 4],
    /// The result's rows and columns.
    pub positions: [usize; 2],
    /// Where the first patch of the first input starts.
    pub origin: [i64; 2],
    pub size: usize,
    pub stride: usize,
    /// The displacements to each side, and the step between them.
    pub radius: usize,
    pub step: usize,
    /// Products; otherwise absolute differences.
    pub multiplies: bool,
}

/// How stored values become a result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    pub zero_points: [i32; 2],
    /// They bring both inputs to one unit, and keep every sum within `i32`.
    pub factors: [i32; 2],
    pub rescale: Rescale,
    pub output: OutputStage,
}

impl Patches {
    /// Sums exactly and rounds once.
    pub fn integers<T: Integer, U: Integer>(
        &self,
        scaling: &Scaling,
        inputs: [&[T]; 2],
        output: &mut [U],
    ) {
        let term = |pixels: [Option<&[T]>; 2], channel: usize| {
            let [a, b] = [0, 1].map(|side| {
                let centred = |pixel: &[T]| pixel[channel].into() - scaling.zero_points[side];
                pixels[side].map_or(0, centred) * scaling.factors[side]
            });
            if self.multiplies { a * b } else { (a - b).abs() }
        };
        for (index, result) in output.iter_mut().enumerate() {
            let pixel =
                |pixels| (0..self.input[3]).map(|channel| term(pixels, channel)).sum::<i32>();
            let sum = self.pairs(inputs, index).map(pixel).sum();
            *result = scaling.output.apply_saturating(scaling.rescale.apply_once_saturating(sum));
        }
    }

    /// Averages over the channels first, then over the patch.
    pub fn floats(&self, inputs: [&[f32]; 2], output: &mut [f32]) {
        let term = |pixels: [Option<&[f32]>; 2], channel: usize| {
            let [a, b] = pixels.map(|pixel| pixel.map_or(0.0, |pixel| pixel[channel]));
            if self.multiplies { a * b } else { (a - b).abs() }
        };
        let depth = self.input[3];
        let pixel = |pixels| (0..depth).fold(0.0, |sum, c| sum + term(pixels, c)) / depth as f32;
        for (index, result) in output.iter_mut().enumerate() {
            let sum = self.pairs(inputs, index).fold(0.0, |sum, pixels| sum + pixel(pixels));
            *result = sum / (self.size * self.size) as f32;
        }
    }

    /// The pairs of pixels that make result `index`; `None` in the padding.
    fn pairs<'a, T>(
        &self,
        inputs: [&'a [T]; 2],
        index: usize,
    ) -> impl Iterator<Item = [Option<&'a [T]>; 2]> {
        let (side, [rows, columns]) = (2 * self.radius + 1, self.positions);
        let (channel, position) = (index % (side * side), index / (side * side));
        let (batch, at) =
            (position / columns / rows, [position / columns % rows, position % columns]);
        let [y, x] = [0, 1].map(|axis| self.origin[axis] + at[axis] as i64 * self.stride as i64);
        let [down, right] = [channel / side, channel % side]
            .map(|steps| (steps as i64 - self.radius as i64) * self.step as i64);
        (0..self.size * self.size).map(move |tap| {
            let (y, x) = (y + (tap / self.size) as i64, x + (tap % self.size) as i64);
            [self.pixel(inputs[0], batch, y, x), self.pixel(inputs[1], batch, y + down, x + right)]
        })
    }

    fn pixel<'a, T>(&self, input: &'a [T], batch: usize, y: i64, x: i64) -> Option<&'a [T]> {
        let [_, height, width, depth] = self.input;
        let within = |at: i64, extent| usize::try_from(at).ok().filter(|&at| at < extent);
        let start = ((batch * height + within(y, height)?) * width + within(x, width)?) * depth;
        Some(&input[start..start + depth])
    }
}
