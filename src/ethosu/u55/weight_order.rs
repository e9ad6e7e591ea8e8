//! The order in which the MAC array takes weights.

use std::ops::Range;

use avior_rt::npu::Npu;

use super::block::{SUB_KERNEL, slab_depth};
use super::{Block, Channels};
use crate::ethosu::codec::{Code, code};
use crate::ethosu::program::{Element, Kernel, Operation, Weights};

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
    /// Of one core.
    block_depth: usize,
    micro_depth: usize,
    slab: usize,
    /// A sub-kernel's taps are padded to a multiple of this.
    tap_multiple: usize,
    sub_kernel: [usize; 2],
}

impl WeightOrder {
    pub fn new(npu: Npu, operation: &Operation, block: &Block) -> Self {
        Self::with(npu, operation, block.part_kernel, block.shape.c)
    }

    pub(super) fn with(
        npu: Npu,
        operation: &Operation,
        part_kernel: bool,
        block_depth: u32,
    ) -> Self {
        let (traversal, tap_multiple) = match operation.kernel {
            Kernel::Depthwise(_) => (Traversal::Depthwise, 4),
            _ if part_kernel => {
                (Traversal::PartKernel, 4 / operation.input.element.bytes() as usize)
            }
            _ => (Traversal::DepthFirst, 1),
        };
        Self {
            traversal,
            block_depth: (block_depth / npu.cores()) as usize,
            micro_depth: npu.micro_block().depth as usize,
            slab: slab_depth(operation, part_kernel) as usize,
            tap_multiple,
            sub_kernel: operation
                .kernel
                .window()
                .dilation
                .map(|dilation| (SUB_KERNEL / dilation) as usize),
        }
    }

    /// The input channels, with the zeros that fill the last group or slab.
    fn padded_depth(&self, weights: &Weights) -> usize {
        let depth = weights.shape[3] as usize;
        match self.traversal {
            Traversal::DepthFirst => depth.next_multiple_of(self.slab),
            Traversal::PartKernel => depth.next_multiple_of(GROUP),
            Traversal::Depthwise => 1,
        }
    }

    /// Each sub-kernel's taps, as indices into the row-major kernel. `None` is padding.
    fn sub_kernels(&self, weights: &Weights) -> Vec<Vec<Option<usize>>> {
        let [_, height, width, _] = weights.shape.map(|size| size as usize);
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
    pub(super) fn values_per_channel(&self, weights: &Weights) -> u64 {
        let taps: usize = self.sub_kernels(weights).iter().map(Vec::len).sum();
        taps as u64 * self.padded_depth(weights) as u64
    }

    /// The values in a stream, padding included.
    pub fn length(&self, weights: &Weights, channels: Channels) -> u64 {
        let padded = |depth: usize| depth.next_multiple_of(self.micro_depth);
        let whole_blocks = channels.count / self.block_depth * padded(self.block_depth);
        (whole_blocks + padded(channels.count % self.block_depth)) as u64
            * self.values_per_channel(weights)
    }

    /// Trained 8-bit weights compress to about 7.5 bits, and padding to about one.
    pub fn likely_bytes(&self, weights: &Weights, channels: Channels) -> u64 {
        let real = weights.shape[1..]
            .iter()
            .fold(channels.count as u64, |count, &size| count * u64::from(size));
        ((real * 13 / 2 + self.length(weights, channels)) / 8).next_multiple_of(16)
    }

    /// The weights of `channels`, in the order of their stream.
    pub fn arrange(&self, weights: &Weights, channels: Channels) -> Result<Vec<Code>, String> {
        let sub_kernels = self.sub_kernels(weights);
        let depth = self.padded_depth(weights);
        let per_channel = (weights.shape[1] * weights.shape[2]) as usize * depth;
        let mut stream = Vec::with_capacity(self.length(weights, channels) as usize);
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

/// Fills `filter`, which has `depth` places for each tap.
fn read_filter(
    weights: &Weights,
    channel: usize,
    depth: usize,
    filter: &mut [Code],
) -> Result<(), String> {
    let data: &[u8] = weights.data.as_deref().unwrap_or_default();
    let [_, _, width, inputs] = weights.shape.map(|size| size as usize);
    let [channel_stride, row_stride, column_stride, input_stride] = weights.strides;
    let zero_point = weights.zero_point as i16;
    let mut all_bits = 0;
    let mut convert = |stored: i16| {
        let code = code(stored.saturating_sub(zero_point).clamp(-256, 256));
        all_bits |= code;
        code
    };
    for (tap, codes) in filter.chunks_mut(depth).enumerate() {
        let (y, x) = ((tap / width) as i64, (tap % width) as i64);
        let start =
            weights.offset + channel as i64 * channel_stride + y * row_stride + x * column_stride;
        let codes = codes[..inputs].iter_mut();
        let positions = (0..).map(|input| (start + input * input_stride) as usize);
        let adjacent = || &data[start as usize..];
        match (weights.element, input_stride) {
            (Element::I8, 1) => {
                codes.zip(adjacent()).for_each(|(to, &byte)| *to = convert((byte as i8).into()))
            }
            (Element::U8, 1) => {
                codes.zip(adjacent()).for_each(|(to, &byte)| *to = convert(byte.into()))
            }
            (Element::I8, _) => {
                codes.zip(positions).for_each(|(to, at)| *to = convert((data[at] as i8).into()))
            }
            (Element::U8, _) => {
                codes.zip(positions).for_each(|(to, at)| *to = convert(data[at].into()))
            }
            _ => codes.zip(positions).for_each(|(to, at)| {
                *to = convert(i16::from_le_bytes([data[2 * at], data[2 * at + 1]]));
            }),
        }
    }
    match all_bits < 512 {
        true => Ok(()),
        false => Err(format!(
            "a weight of output channel {channel} is more than 255 from its zero point"
        )),
    }
}
