//! Sums over more pixels than a window holds, which the NPU keeps in its accumulators.

use crate::ethosu::limits::{EXTENT, KEPT_TERMS};
use crate::ethosu::lower::total::Finish;
use crate::ethosu::lower::{Builder, Map};
use crate::ethosu::program::{Kernel, Pooling, Window};

/// A pool works on 16 channels at once. With fewer than these, a transposed copy is quicker to sum.
const LEAST_CHANNELS: usize = 8;

impl Builder<'_> {
    /// Whether [`Self::sum_pixels`] can sum the `reduced` axes of `input`.
    pub fn sums_pixels(&self, input: &Map, reduced: &[bool]) -> bool {
        self.native.kept_sums
            && reduced == [false, true, true, false]
            && input.element.bytes() == 1
            && (self.frugal || input.extent(3) >= LEAST_CHANNELS)
            && input.extent(1).max(input.extent(2)) <= EXTENT
            && input.extent(1) * input.extent(2) <= KEPT_TERMS
    }

    /// Sums each image of the NHWC `input` into one pixel of `output`.
    pub fn sum_pixels(&mut self, input: &Map, finish: Finish, output: &Map) {
        let output = self.reshape(output, &[input.extent(0), 1, 1, input.extent(3)]);
        let window = Window { size: [1, 2].map(|axis| input.extent(axis) as u32), ..Window::POINT };
        for image in self.repeat(input.extent(0)) {
            for (start, count) in self.chunks(input.extent(3), EXTENT) {
                let [input, output] =
                    [input, &output].map(|map| map.slice(0, image, 1).slice(3, start, count));
                let kernel =
                    Kernel::Pool { mode: Pooling::Average, window, scale: Some(finish.scale) };
                self.emit(kernel, &input, &output, finish.rounding, &finish.activation());
            }
        }
    }
}
