//! How a window slides over an NHWC feature map. Pairs are `[height, width]`.

use core::ops::Range;

/// The geometry of a convolution or a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// NHWC.
    pub input: [usize; 4],
    /// NHWC.
    pub output: [usize; 4],
    pub size: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    /// Top and left. The other two sides follow from the output's shape.
    pub padding: [usize; 2],
}

/// The part of a window, at one output pixel, that lies inside the input.
pub(crate) struct Patch<'a> {
    window: &'a Window,
    batch: usize,
    position: [usize; 2],
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Window {
    /// Calls `visit` with each output pixel's patch and channels.
    pub(crate) fn for_each_pixel<T>(
        &self,
        output: &mut [T],
        mut visit: impl FnMut(&Patch, &mut [T]),
    ) {
        let [_, height, width, depth] = self.output;
        for (index, pixel) in output.chunks_exact_mut(depth.max(1)).enumerate() {
            let position = [index / width % height, index % width];
            let (rows, columns) = (self.taps(0, position[0]), self.taps(1, position[1]));
            let batch = index / (width * height);
            visit(&Patch { window: self, batch, position, rows, columns }, pixel);
        }
    }

    fn taps(&self, axis: usize, position: usize) -> Range<usize> {
        let origin = position * self.stride[axis];
        let first_at = |edge: usize| edge.saturating_sub(origin).div_ceil(self.dilation[axis]);
        let end = first_at(self.padding[axis] + self.input[axis + 1]).min(self.size[axis]);
        first_at(self.padding[axis]).min(end)..end
    }
}

impl Patch<'_> {
    /// Where the input pixel under a tap starts.
    #[inline]
    pub fn offset(&self, row: usize, column: usize) -> usize {
        let Window { input: [_, height, width, depth], stride, dilation, padding, .. } =
            self.window;
        let y = self.position[0] * stride[0] + row * dilation[0] - padding[0];
        let x = self.position[1] * stride[1] + column * dilation[1] - padding[1];
        ((self.batch * height + y) * width + x) * depth
    }

    /// Calls `visit` with each tap's row-major index in the window and its input offset.
    #[inline]
    pub fn for_each_tap(&self, mut visit: impl FnMut(usize, usize)) {
        for row in self.rows.clone() {
            for column in self.columns.clone() {
                visit(row * self.window.size[1] + column, self.offset(row, column));
            }
        }
    }
}
