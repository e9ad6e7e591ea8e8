//! The order in which the MAC array takes weights.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use avior_rt::npu::Npu;

use super::block::{SUB_KERNEL, slab_depth};
use super::streams::{Channels, scale_stream};
use crate::ethosu::codec::{self, Code};
use crate::ethosu::generation::{
    Kind, Lane, Outline, WeightEncoder, likely_stream_bytes, read_filter,
};
use crate::ethosu::program::{ChannelScale, Weights};

/// The input channels that the array takes at once.
const GROUP: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Traversal {
    /// A whole slab of input channels for one tap, then the next tap.
    DepthFirst,
    /// Several taps of eight input channels at once, which suits a shallow input.
    PartKernel,
    Depthwise,
}

/// All that the order of a stream depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WeightOrder {
    traversal: Traversal,
    cores: u32,
    /// Of one core.
    block_depth: usize,
    micro_depth: usize,
    slab: usize,
    /// A sub-kernel's taps are padded to a multiple of this.
    tap_multiple: usize,
    sub_kernel: [usize; 2],
}

impl WeightOrder {
    pub fn new(npu: Npu, outline: &Outline, part_kernel: bool, block_depth: u32) -> Self {
        let (traversal, tap_multiple) = match outline.kind {
            Kind::Depthwise => (Traversal::Depthwise, 4),
            _ if part_kernel => (Traversal::PartKernel, 4 / outline.input.element.bytes() as usize),
            _ => (Traversal::DepthFirst, 1),
        };
        Self {
            traversal,
            cores: npu.cores(),
            block_depth: (block_depth / npu.cores()) as usize,
            micro_depth: npu.micro_block().depth as usize,
            slab: slab_depth(outline, part_kernel) as usize,
            tap_multiple,
            sub_kernel: outline.window.dilation.map(|dilation| (SUB_KERNEL / dilation) as usize),
        }
    }

    /// The input channels, with the zeros that fill the last group or slab.
    fn padded_depth(&self, [_, _, depth]: [u32; 3]) -> usize {
        let depth = depth as usize;
        match self.traversal {
            Traversal::DepthFirst => depth.next_multiple_of(self.slab),
            Traversal::PartKernel => depth.next_multiple_of(GROUP),
            Traversal::Depthwise => 1,
        }
    }

    /// Each sub-kernel's taps, as indices into the row-major kernel. `None` is padding.
    fn sub_kernels(&self, filter: [u32; 3]) -> Vec<Vec<Option<usize>>> {
        let [height, width, _] = filter.map(|size| size as usize);
        let [rows, columns] = self.sub_kernel;
        let mut sub_kernels = Vec::new();
        for top in (0..height).step_by(rows) {
            for left in (0..width).step_by(columns) {
                let row = |y| (left..width.min(left + columns)).map(move |x| Some(y * width + x));
                let mut taps: Vec<_> = (top..height.min(top + rows)).flat_map(row).collect();
                taps.resize(taps.len().next_multiple_of(self.tap_multiple), None);
                sub_kernels.push(taps);
            }
        }
        sub_kernels
    }

    /// The values that a stream holds for one output channel.
    pub fn values_per_channel(&self, filter: [u32; 3]) -> u64 {
        let taps: usize = self.sub_kernels(filter).iter().map(Vec::len).sum();
        taps as u64 * self.padded_depth(filter) as u64
    }

    /// The values in a stream, padding included.
    fn values(&self, weights: &Weights, channels: Channels) -> u64 {
        let padded = |depth: usize| depth.next_multiple_of(self.micro_depth);
        let whole_blocks = channels.count / self.block_depth * padded(self.block_depth);
        let [_, filter @ ..] = weights.shape;
        (whole_blocks + padded(channels.count % self.block_depth)) as u64
            * self.values_per_channel(filter)
    }

    /// The weights of `channels`, in the order of their stream.
    fn arrange(&self, weights: &Weights, channels: Channels) -> Result<Vec<Code>, String> {
        let [_, filter @ ..] = weights.shape;
        let sub_kernels = self.sub_kernels(filter);
        let depth = self.padded_depth(filter);
        let per_channel = (weights.shape[1] * weights.shape[2]) as usize * depth;
        let mut stream = Vec::with_capacity(self.values(weights, channels) as usize);
        let mut block = Vec::new();
        for first in (0..channels.count).step_by(self.block_depth) {
            let count = self.block_depth.min(channels.count - first);
            block.clear();
            block.resize(count.next_multiple_of(self.micro_depth) * per_channel, 0);
            for (filter, channel) in
                block.chunks_mut(per_channel).zip(channels.iter().skip(first)).take(count)
            {
                read_filter(weights, channel, depth, filter)?;
            }
            let block =
                Filters { codes: &block, per_channel, depth, micro_depth: self.micro_depth };
            for slab in (0..depth).step_by(self.slab) {
                let groups = (slab..depth.min(slab + self.slab)).step_by(GROUP);
                for taps in &sub_kernels {
                    match self.traversal {
                        Traversal::Depthwise => block.append::<1>(taps, 0..1, &mut stream),
                        Traversal::DepthFirst => {
                            block.append::<GROUP>(taps, slab..slab + self.slab, &mut stream)
                        }
                        Traversal::PartKernel => groups.clone().for_each(|group| {
                            block.append::<GROUP>(taps, group..group + GROUP, &mut stream)
                        }),
                    }
                }
            }
        }
        Ok(stream)
    }
}

impl WeightEncoder for WeightOrder {
    fn hash_format(&self, mut hasher: &mut dyn Hasher) {
        ("u55", self).hash(&mut hasher);
    }

    fn lanes(&self) -> u32 {
        self.cores
    }

    fn length(&self, weights: &Weights, lane: &Lane) -> u64 {
        self.values(weights, Channels::of(lane, self.cores))
    }

    fn likely_bytes(&self, weights: &Weights, lane: &Lane) -> u64 {
        let channels = Channels::of(lane, self.cores);
        likely_stream_bytes(weights, channels.count, self.values(weights, channels))
    }

    fn weight_stream(&self, weights: &Weights, lane: &Lane) -> Result<Vec<u8>, String> {
        Ok(codec::compress(&self.arrange(weights, Channels::of(lane, self.cores))?))
    }

    fn scale_stream(&self, all: &[ChannelScale], lane: &Lane) -> Result<Vec<u8>, String> {
        scale_stream(all, Channels::of(lane, self.cores))
    }
}

/// One block's weights as `[output channel][tap][input channel]`, padded with zeros.
struct Filters<'a> {
    codes: &'a [Code],
    per_channel: usize,
    depth: usize,
    micro_depth: usize,
}

impl Filters<'_> {
    /// By micro-block, tap, group of `N` inputs, output channel and input channel.
    fn append<const N: usize>(
        &self,
        taps: &[Option<usize>],
        inputs: Range<usize>,
        stream: &mut Vec<Code>,
    ) {
        for micro_block in self.codes.chunks_exact(self.micro_depth * self.per_channel) {
            for tap in taps {
                let Some(tap) = tap else {
                    stream.resize(stream.len() + inputs.len() * self.micro_depth, 0);
                    continue;
                };
                for group in inputs.clone().step_by(N) {
                    for channel in 0..self.micro_depth {
                        let start = channel * self.per_channel + tap * self.depth + group;
                        stream.extend_from_slice(&micro_block[start..start + N]);
                    }
                }
            }
        }
    }
}
