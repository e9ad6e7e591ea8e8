//! The order in which the MAC array consumes weights, which is their order in a stream.

use avior_rt::npu::Npu;

use super::Kernel;
use crate::stream::{SUB_KERNEL, Scale, Traversal};
use crate::violation::{Checked, require};
use crate::weights::{
    ChannelScale, FilterLayout, FilterShape, decode_exactly, parts, scale_entries,
};

/// The MAC array takes this many input channels at once.
const GROUP: usize = 8;

/// Everything that decides where each weight lies in a kernel's streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WeightLayout {
    pub outputs: usize,
    pub height: usize,
    pub width: usize,
    /// 1 for a depthwise convolution.
    pub inputs: usize,
    traversal: Traversal,
    cores: usize,
    block_depth: usize,
    micro_depth: usize,
    slab: usize,
    /// The taps of a sub-kernel, which are padded to a multiple of `tap_multiple`.
    sub_height: usize,
    sub_width: usize,
    tap_multiple: usize,
}

/// Weights that lie next to each other in a stream: one output channel, one tap, a group of inputs.
struct Group {
    /// Counted among the channels of one core.
    output: usize,
    /// `None` for a tap that is only padding.
    tap: Option<usize>,
    first_input: usize,
}

impl WeightLayout {
    pub fn new(npu: Npu, kernel: &Kernel, traversal: Traversal) -> Self {
        let window = &kernel.window;
        Self {
            outputs: kernel.ofm.shape.depth as usize,
            height: window.y.taps() as usize,
            width: window.x.taps() as usize,
            inputs: if kernel.sums_depth() { kernel.ifm.shape.depth as usize } else { 1 },
            traversal,
            cores: npu.cores() as usize,
            block_depth: kernel.block.depth.div_ceil(npu.cores()) as usize,
            micro_depth: npu.micro_block().depth as usize,
            slab: kernel.slab_depth() as usize,
            sub_height: (SUB_KERNEL / window.y.dilation) as usize,
            sub_width: (SUB_KERNEL / window.x.dilation) as usize,
            tap_multiple: match traversal {
                Traversal::DepthFirst => 1,
                Traversal::PartKernel if kernel.ifm.element.bytes == 2 => 2,
                Traversal::PartKernel | Traversal::Depthwise => 4,
            },
        }
    }

    /// The number of output channels that `core` computes.
    pub fn core_outputs(&self, core: usize) -> usize {
        (self.outputs + self.cores - 1 - core) / self.cores
    }

    /// The weights in a stream for each output channel, padding included.
    pub fn padded_per_output(&self) -> usize {
        let taps: usize = self.sub_kernels().map(|(.., taps)| taps).sum();
        taps * match self.traversal {
            Traversal::DepthFirst => self.inputs.next_multiple_of(self.slab),
            Traversal::PartKernel => self.inputs.next_multiple_of(GROUP),
            Traversal::Depthwise => 1,
        }
    }

    /// The weights in the stream of `core`, padding included.
    fn core_weights(&self, core: usize) -> usize {
        let padded_outputs: usize = parts(self.core_outputs(core), self.block_depth)
            .map(|(_, size)| size.next_multiple_of(self.micro_depth))
            .sum();
        padded_outputs.saturating_mul(self.padded_per_output())
    }

    fn unpack_core(
        &self,
        core: usize,
        stream: &[u8],
        mut place: impl FnMut(usize, usize, usize, &[i16]),
    ) -> Checked {
        let outputs = self.core_outputs(core);
        let weights = decode_exactly(stream, self.core_weights(core))?;
        let mut runs =
            weights.chunks(if self.traversal == Traversal::Depthwise { 1 } else { GROUP });
        let mut padding_is_zero = true;
        self.for_each_group(outputs, |group| {
            let mut run = runs.next().expect("the count was checked");
            if let Some(tap) =
                group.tap.filter(|_| group.output < outputs && group.first_input < self.inputs)
            {
                let real;
                (real, run) = run.split_at(run.len().min(self.inputs - group.first_input));
                place(group.output * self.cores + core, tap, group.first_input, real);
            }
            padding_is_zero &= run.iter().all(|&weight| weight == 0);
        });
        require!(
            padding_is_zero,
            WeightStream,
            "the weight stream has a weight outside the kernel"
        );
        Ok(())
    }

    /// Each sub-kernel's rows and columns, as start and size, and its count of taps with padding.
    fn sub_kernels(&self) -> impl Iterator<Item = ((usize, usize), (usize, usize), usize)> {
        parts(self.height, self.sub_height).flat_map(move |rows| {
            parts(self.width, self.sub_width).map(move |columns| {
                (rows, columns, (rows.1 * columns.1).next_multiple_of(self.tap_multiple))
            })
        })
    }

    fn for_each_group(&self, outputs: usize, mut visit: impl FnMut(Group)) {
        for block in parts(outputs, self.block_depth) {
            for (slab_start, slab_size) in parts(self.inputs, self.slab) {
                for (rows, columns, taps) in self.sub_kernels() {
                    let taps = (0..taps).map(|index| {
                        let (row, column) = (index / columns.1, index % columns.1);
                        (row < rows.1).then(|| (rows.0 + row) * self.width + columns.0 + column)
                    });
                    if self.traversal == Traversal::DepthFirst {
                        self.visit_block(block, taps, (slab_start, self.slab), &mut visit);
                    } else {
                        for (offset, size) in parts(slab_size, GROUP) {
                            self.visit_block(
                                block,
                                taps.clone(),
                                (slab_start + offset, size),
                                &mut visit,
                            );
                        }
                    }
                }
            }
        }
    }

    fn visit_block(
        &self,
        (block_start, block_size): (usize, usize),
        taps: impl Iterator<Item = Option<usize>> + Clone,
        (input_start, input_count): (usize, usize),
        visit: &mut impl FnMut(Group),
    ) {
        for first_output in (block_start..block_start + block_size).step_by(self.micro_depth) {
            for tap in taps.clone() {
                for first_input in (input_start..input_start + input_count).step_by(GROUP) {
                    for output in first_output..first_output + self.micro_depth {
                        visit(Group { output, tap, first_input });
                    }
                }
            }
        }
    }
}

impl FilterLayout for WeightLayout {
    fn shape(&self) -> FilterShape {
        FilterShape { outputs: self.outputs, taps: self.height * self.width, inputs: self.inputs }
    }

    fn scales(&self, streams: &[&[u8]]) -> Checked<Vec<ChannelScale>> {
        let cores = streams.iter().enumerate();
        let cores = cores.map(|(core, stream)| decode_scales(stream, self.core_outputs(core)));
        let mut cores = cores.collect::<Checked<Vec<_>>>()?;
        Ok((0..self.outputs).filter_map(|output| cores[output % self.cores].next()).collect())
    }

    fn written_count(&self, core: usize) -> Option<usize> {
        Some(self.core_weights(core))
    }

    /// An empty stream costs nothing to decode, and is right only for an idle core.
    fn check_lengths(&self, streams: &[&[u8]]) -> Checked {
        let mut empty = (0..).zip(streams).filter(|(_, stream)| stream.is_empty());
        empty.try_for_each(|(core, stream)| self.unpack_core(core, stream, |_, _, _, _| {}))
    }

    fn unpack(
        &self,
        streams: &[&[u8]],
        mut place: impl FnMut(usize, usize, usize, &[i16]),
    ) -> Checked {
        (0..).zip(streams).try_for_each(|(core, stream)| self.unpack_core(core, stream, &mut place))
    }
}

/// Each entry is a 40-bit bias, a 32-bit multiplier and a shift.
fn decode_scales(stream: &[u8], channels: usize) -> Checked<impl Iterator<Item = ChannelScale>> {
    let entries = scale_entries(stream, channels)?;
    for (channel, &[.., shift]) in entries.iter().enumerate() {
        require!(shift < 64, FieldOverflow, "scale {channel} has shift {shift}; the most is 63");
    }
    Ok(entries.iter().map(|&[b0, b1, b2, b3, b4, m0, m1, m2, m3, shift]| ChannelScale {
        bias: i64::from_le_bytes([0, 0, 0, b0, b1, b2, b3, b4]) >> 24,
        scale: Scale { multiplier: u32::from_le_bytes([m0, m1, m2, m3]), shift: shift.into() },
    }))
}
