//! The feature maps that a stream writes, for reports.

use super::{Action, Program};

/// What one kernel writes: a whole tensor, or one stripe or slice of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrittenMap {
    /// The command's position, in words from the start of the command stream.
    pub word: usize,
    /// `"conv"`, `"add"` and so on.
    pub operation: &'static str,
    /// Height, width and depth.
    pub shape: [u32; 3],
    pub element_bits: u32,
    /// NHCWB16, not NHWC.
    pub bricks: bool,
    pub region: u8,
    /// Of its first element, within the region.
    pub offset: i64,
}

impl Program {
    /// The result of each kernel, in stream order.
    pub fn written_maps(&self) -> impl Iterator<Item = WrittenMap> {
        self.steps.iter().filter_map(|step| {
            let Action::Kernel(kernel) = &step.action else { return None };
            let map = &kernel.ofm;
            Some(WrittenMap {
                word: step.word,
                operation: kernel.name(),
                shape: [map.shape.height, map.shape.width, map.shape.depth],
                element_bits: 8 * map.element.bytes,
                bricks: map.bricks,
                region: map.region,
                offset: map.bases[0],
            })
        })
    }
}
