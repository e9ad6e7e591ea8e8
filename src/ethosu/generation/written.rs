//! The layout of the weight streams that the NPU writes itself, for `Kernel::Product`.

use std::ops::Range;

use crate::ethosu::codec::plain;

/// Each core has a stream, and takes the output channels in turn. All outputs are one block, so a
/// stream runs by slab, micro-block, group, output channel and input channel.
#[derive(Clone, Copy, Debug)]
pub struct WrittenWeights {
    pub cores: usize,
    /// The output channels of a micro-block.
    pub micro_depth: usize,
}

impl WrittenWeights {
    /// The input channels of a slab of 16-bit input, and of a group.
    pub const SLAB: usize = 16;
    pub const GROUP: usize = 8;
    /// A deeper block leaves accumulators for too few pixels to hide the decoding of its weights.
    pub const MOST_OUTPUTS: usize = 64;
    /// In one stream: they fit one slice, and two streams fit one feature map.
    pub const MOST_WEIGHTS: usize = 32_640;

    /// The output channels that `core` computes of `outputs`, with those that fill its last
    /// micro-block.
    pub fn padded_outputs(self, outputs: usize, core: usize) -> usize {
        (outputs - core).div_ceil(self.cores).next_multiple_of(self.micro_depth)
    }

    /// The bytes of each core's stream, for `depth` input channels in whole slabs. A gap after each
    /// takes the end of its frame.
    pub fn streams(self, outputs: usize, depth: usize) -> impl Iterator<Item = Range<usize>> {
        (0..self.cores).scan(0, move |next, core| {
            let stream =
                *next..*next + self.padded_outputs(outputs, core) * depth + plain::OVERHEAD;
            *next = stream.end + plain::OVERHEAD;
            Some(stream)
        })
    }

    /// The bytes of all streams and gaps.
    pub fn bytes(self, outputs: usize, depth: usize) -> usize {
        self.streams(outputs, depth).last().map_or(0, |last| last.end + plain::OVERHEAD)
    }
}
