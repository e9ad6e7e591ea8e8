//! The order in which the MAC array takes weights.

use std::ops::Range;

use avior_rt::npu::u85::Size;

use crate::ethosu::codec::Code;
use crate::ethosu::command::{StreamOrder, WeightFormat};
use crate::ethosu::generation::{Kind, Outline, read_filter};
use crate::ethosu::program::Weights;
use crate::ethosu::u85::block::{SUB_KERNEL, slab_depth};

/// Each decoder takes this many output channels of a micro-block in turn.
const CHANNELS_IN_TURN: usize = 4;

/// All that the order of a stream depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WeightOrder {
    decoders: usize,
    block_depth: usize,
    micro_depth: usize,
    /// The input channels in a slab, in the part of it for which all taps are gone through, and in
    /// a run that one output channel takes at once. All are 1 for a depthwise convolution.
    slab: usize,
    section: usize,
    run: usize,
    sub_kernel: [usize; 2],
    /// The taps of a sub-kernel are taken one phase of this stride after another.
    phases: [usize; 2],
    /// They come in groups of this many, each followed by `gap` empty ones.
    tap_group: usize,
    gap: usize,
}

impl WeightOrder {
    pub fn new(size: Size, outline: &Outline, order: StreamOrder) -> Self {
        let (is_narrow, is_sparse) =
            (outline.input.element.bytes() == 1, order.format == WeightFormat::Sparse);
        let slab = slab_depth(size, outline, order) as usize;
        let depth_first = Self {
            decoders: size.weight_decoders() as usize,
            block_depth: order.block_depth as usize,
            micro_depth: order.micro_depth as usize,
            slab,
            section: slab,
            run: if is_sparse { 16 } else { 8 },
            sub_kernel: outline.window.dilation.map(|dilation| (SUB_KERNEL / dilation) as usize),
            phases: [1, 1],
            tap_group: 1,
            gap: 0,
        };
        let phases = outline.window.stride.map(|stride| stride as usize);
        let by_taps = Self { phases, tap_group: 10, ..depth_first };
        if outline.kind == Kind::Depthwise {
            let gap = match size.macs() {
                ..=256 if is_narrow => 0,
                ..=512 => 2,
                _ => 6,
            };
            return Self { slab: 1, section: 1, run: 1, gap, ..by_taps };
        }
        match (order.part_kernel, is_sparse, is_narrow) {
            (false, ..) => depth_first,
            (true, true, _) => by_taps,
            (true, false, true) => Self { tap_group: 5, ..by_taps },
            (true, false, false) => Self { section: 8, ..by_taps },
        }
    }

    pub fn decoders(&self) -> u32 {
        self.decoders as u32
    }

    /// The values of one decoder that the fast format takes before it turns to the next.
    pub fn turn_length(&self) -> usize {
        self.micro_depth * self.section * self.tap_group / self.decoders
    }

    /// The values that all decoders together read for `channels` filters, padding included.
    pub fn values(&self, filter @ [.., depth]: [u32; 3], channels: u32) -> u64 {
        let padded = |taps: usize| taps.div_ceil(self.tap_group) * (self.tap_group + self.gap);
        let outputs = (channels as usize).next_multiple_of(self.micro_depth);
        self.over_sub_kernels(filter, padded)
            * (depth as usize).next_multiple_of(self.section) as u64
            * outputs as u64
    }

    /// The values of one filter that the MAC array spends time on in part-kernel order. It skips the
    /// empty half of a slab, and most of the taps that only fill a group.
    pub fn multiplied(&self, filter @ [.., depth]: [u32; 3], is_sparse: bool) -> u64 {
        let (group, least) = if is_sparse { (10, 4) } else { (5, 2) };
        let steps = |taps: usize| match taps % group {
            0 => taps,
            rest => taps - rest + rest.max(least),
        };
        self.over_sub_kernels(filter, steps) * (depth as usize).next_multiple_of(self.run) as u64
    }

    /// The sum of `count` over the taps of each sub-kernel.
    fn over_sub_kernels(
        &self,
        [height, width, _]: [u32; 3],
        count: impl Fn(usize) -> usize,
    ) -> u64 {
        let parts = |length: u32, most: usize| {
            let length = length as usize;
            [(most, length / most), (length % most, 1)]
        };
        let mut total = 0;
        for (rows, down) in parts(height, self.sub_kernel[0]) {
            for (columns, across) in parts(width, self.sub_kernel[1]) {
                total += down * across * count(rows * columns);
            }
        }
        total as u64
    }

    /// The weights of `channels` that `decoder` reads, in the order of its stream.
    pub fn arrange(
        &self,
        weights: &Weights,
        channels: &Range<u32>,
        decoder: u32,
    ) -> Result<Vec<Code>, String> {
        let [_, filter @ ..] = weights.shape;
        let [height, width, inputs] = filter.map(|side| side as usize);
        let (sub_kernels, depth) =
            (self.sub_kernels(height, width), inputs.next_multiple_of(self.section));
        let (per_channel, share) = (height * width * depth, self.micro_depth / self.decoders);
        let length = self.values(filter, channels.len() as u32) as usize / self.decoders;
        let (mut stream, mut block) = (Vec::with_capacity(length), Vec::new());
        let mut slabs: Vec<_> = (0..depth).step_by(self.slab).collect();
        for first in (channels.start as usize..channels.end as usize).step_by(self.block_depth) {
            let count = self.block_depth.min(channels.end as usize - first);
            block.clear();
            block.resize(count.div_ceil(self.micro_depth) * share * per_channel, 0);
            let is_own =
                |offset: &usize| offset / CHANNELS_IN_TURN % self.decoders == decoder as usize;
            for (codes, offset) in block.chunks_mut(per_channel).zip((0..count).filter(is_own)) {
                read_filter(weights, first + offset, depth, codes)?;
            }
            for (&slab, taps) in
                slabs.iter().flat_map(|slab| sub_kernels.iter().map(move |taps| (slab, taps)))
            {
                for section in (slab..depth.min(slab + self.slab)).step_by(self.section) {
                    for codes in block.chunks_exact(share * per_channel) {
                        let filters = Filters { codes, per_channel, depth };
                        let inputs = section..section + self.section;
                        match self.run {
                            1 => filters.append::<1>(taps, inputs, &mut stream),
                            8 => filters.append::<8>(taps, inputs, &mut stream),
                            _ => filters.append::<16>(taps, inputs, &mut stream),
                        }
                    }
                }
            }
            // The next block starts with the slab that the input buffer still holds.
            slabs.reverse();
        }
        Ok(stream)
    }

    /// Each sub-kernel's taps, as indices into the row-major kernel. `None` is padding.
    fn sub_kernels(&self, height: usize, width: usize) -> Vec<Vec<Option<usize>>> {
        let [rows, columns] = self.sub_kernel;
        let mut sub_kernels = Vec::new();
        for left in (0..width).step_by(columns) {
            for top in (0..height).step_by(rows) {
                let taps = self.walk(top..height.min(top + rows), left..width.min(left + columns));
                let padded = taps.chunks(self.tap_group).flat_map(|group| {
                    let real = group.iter().map(|&(y, x)| Some(y * width + x));
                    real.chain(std::iter::repeat(None)).take(self.tap_group + self.gap)
                });
                sub_kernels.push(padded.collect());
            }
        }
        sub_kernels
    }

    /// The taps of a sub-kernel, phase by phase. Within a phase every second row runs backwards.
    fn walk(&self, rows: Range<usize>, columns: Range<usize>) -> Vec<(usize, usize)> {
        let ([down, across], mut taps) = (self.phases, Vec::new());
        for phase in 0..down * across {
            let mut line: Vec<_> = columns.clone().skip(phase % across).step_by(across).collect();
            for y in rows.clone().skip(phase / across).step_by(down) {
                taps.extend(line.iter().map(|&x| (y, x)));
                line.reverse();
            }
        }
        taps
    }
}

/// One decoder's share of a micro-block as `[output channel][tap][input channel]`, padded with zeros.
struct Filters<'a> {
    codes: &'a [Code],
    per_channel: usize,
    depth: usize,
}

impl Filters<'_> {
    /// By tap, run of `N` inputs, output channel and input channel.
    fn append<const N: usize>(
        &self,
        taps: &[Option<usize>],
        inputs: Range<usize>,
        stream: &mut Vec<Code>,
    ) {
        for tap in taps {
            let Some(tap) = tap else {
                stream.resize(stream.len() + inputs.len() * self.codes.len() / self.per_channel, 0);
                continue;
            };
            for run in inputs.clone().step_by(N) {
                for filter in self.codes.chunks_exact(self.per_channel) {
                    stream.extend_from_slice(&filter[tap * self.depth + run..][..N]);
                }
            }
        }
    }
}
