//! Between NHWC and the NPU's brick layout, NHCWB16, for elements of any type.

const LANES: usize = 16;

/// One row of a feature map; a tensor has any number of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub width: usize,
    pub channels: usize,
    pub element_bytes: usize,
}

impl Row {
    /// Spare lanes become 0.
    pub fn pack(&self, pixels: &[u8], bricks: &mut [u8]) {
        for (index, brick) in bricks.chunks_exact_mut(LANES * self.element_bytes).enumerate() {
            let channels = &pixels[self.bytes_of(index)];
            let (used, spare) = brick.split_at_mut(channels.len());
            used.copy_from_slice(channels);
            spare.fill(0);
        }
    }

    /// Spare lanes are dropped.
    pub fn unpack(&self, bricks: &[u8], pixels: &mut [u8]) {
        for (index, brick) in bricks.chunks_exact(LANES * self.element_bytes).enumerate() {
            let channels = &mut pixels[self.bytes_of(index)];
            channels.copy_from_slice(&brick[..channels.len()]);
        }
    }

    /// Where the NHWC tensor holds the channels of brick `index`.
    fn bytes_of(&self, index: usize) -> core::ops::Range<usize> {
        let (x, slices) = (index % self.width, self.channels.div_ceil(LANES));
        let (y, first) = (index / self.width / slices, index / self.width % slices * LANES);
        let start = (y * self.width + x) * self.channels + first;
        start * self.element_bytes..(start + LANES.min(self.channels - first)) * self.element_bytes
    }
}
