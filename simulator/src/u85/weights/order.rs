//! The order in which the MAC array consumes weights, which is their order in the streams.

use avior_rt::npu::u85::Size;

use crate::stream::{SUB_KERNEL, Traversal};
use crate::u85::kernel::{Convolution, Kernel};
use crate::violation::{Checked, require};
use crate::weights::{FilterShape, parts};

/// The decoders take turns with this many output channels each.
const TURN: usize = 4;

/// Everything that decides where each weight lies. Pairs are for height and width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WeightOrder {
    outputs: usize,
    /// 1 for a depthwise convolution.
    inputs: usize,
    taps: [usize; 2],
    /// The most taps of a sub-kernel.
    sub_kernel: [usize; 2],
    /// Taps come one stride phase after another. Depth-first order has one phase.
    phases: [usize; 2],
    /// The MAC array takes this many taps at once, then `idle_taps` empty ones.
    tap_group: usize,
    idle_taps: usize,
    block_depth: usize,
    micro_depth: usize,
    slab: usize,
    /// The input channels that are multiplied before the next output micro-block.
    pass: usize,
    /// The input channels that lie together in a stream.
    run: usize,
    decoders: usize,
    is_sparse: bool,
}

impl WeightOrder {
    pub fn new(size: Size, kernel: &Kernel, convolution: &Convolution) -> Self {
        let &Convolution { traversal, window, is_sparse, .. } = convolution;
        let (axes, is_wide) = ([window.y, window.x], kernel.input_bytes() == 2);
        let slab = kernel.slab.unwrap_or(1) as usize;
        let (tap_group, pass, run) = match traversal {
            Traversal::Depthwise => (10, 1, 1),
            Traversal::DepthFirst => (1, slab, if is_sparse { 16 } else { 8 }),
            Traversal::PartKernel if is_sparse => (10, slab, 16),
            Traversal::PartKernel if is_wide => (10, slab / 2, 8),
            Traversal::PartKernel => (5, slab, 8),
        };
        Self {
            outputs: kernel.grid.shape.depth as usize,
            inputs: kernel.slab.and(kernel.ifm()).map_or(1, |ifm| ifm.shape.depth as usize),
            taps: axes.map(|axis| axis.taps() as usize),
            sub_kernel: axes.map(|axis| (SUB_KERNEL / axis.dilation) as usize),
            phases: axes.map(|axis| {
                if traversal == Traversal::DepthFirst { 1 } else { axis.stride as usize }
            }),
            tap_group,
            idle_taps: match size {
                _ if traversal != Traversal::Depthwise => 0,
                Size::Macs128 | Size::Macs256 if !is_wide => 0,
                Size::Macs128 | Size::Macs256 | Size::Macs512 => 2,
                Size::Macs1024 | Size::Macs2048 => 6,
            },
            block_depth: kernel.grid.block.depth as usize,
            micro_depth: kernel.accumulators.micro_block.depth as usize,
            slab,
            pass,
            run,
            decoders: size.weight_decoders() as usize,
            is_sparse,
        }
    }

    pub fn shape(&self) -> FilterShape {
        FilterShape {
            outputs: self.outputs,
            taps: self.taps[0] * self.taps[1],
            inputs: self.inputs,
        }
    }

    /// The weights in the streams for each output channel, padding included.
    pub fn padded_per_output(&self) -> usize {
        let groups = |(rows, columns): (Part, Part)| (rows.1 * columns.1).div_ceil(self.tap_group);
        let taps =
            self.sub_kernels().map(groups).sum::<usize>() * (self.tap_group + self.idle_taps);
        taps * self.inputs.next_multiple_of(self.pass)
    }

    /// Of those, as many as the MAC array spends time on in part-kernel order. It skips the empty
    /// half of a slab, and most of the taps that only fill a group.
    pub fn multiplied_per_output(&self) -> usize {
        let (group, least) = if self.is_sparse { (10, 4) } else { (5, 2) };
        let steps = |(rows, columns): (Part, Part)| match rows.1 * columns.1 {
            taps if taps % group == 0 => taps,
            taps => taps / group * group + (taps % group).max(least),
        };
        self.sub_kernels().map(steps).sum::<usize>() * self.inputs.next_multiple_of(self.run)
    }

    /// The weights that each decoder yields, padding included.
    pub fn count_for_each_decoder(&self) -> usize {
        let blocks = parts(self.outputs, self.block_depth);
        let outputs: usize = blocks.map(|(_, size)| size.next_multiple_of(self.micro_depth)).sum();
        (outputs / self.decoders).saturating_mul(self.padded_per_output())
    }

    /// How many weights of a fast stream belong to one decoder before the next has its turn.
    pub fn share(&self) -> usize {
        self.micro_depth * self.pass * self.tap_group / self.decoders
    }

    /// Calls `place` with the output channel, the tap, the first input channel and the weights of
    /// each run of input channels. `weights` are all those of `decoder`.
    pub fn place(
        &self,
        decoder: usize,
        weights: &[i16],
        mut place: impl FnMut(usize, usize, usize, &[i16]),
    ) -> Checked {
        require!(
            !self.is_sparse || weights.chunks(4).all(is_two_of_four),
            WeightStream,
            "sparse weights have more than two of four that are not 0, or one beyond 127"
        );
        let mut runs = weights.chunks(self.run);
        let mut padding_is_zero = true;
        self.for_each_run(decoder, |output, tap, first_input| {
            let mut run = runs.next().expect("the count was checked");
            if let Some(tap) = tap.filter(|_| output < self.outputs && first_input < self.inputs) {
                let real;
                (real, run) = run.split_at(run.len().min(self.inputs - first_input));
                place(output, tap, first_input, real);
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

    /// The rows and columns of each sub-kernel. Unlike on Ethos-U55, columns are the outer loop.
    fn sub_kernels(&self) -> impl Iterator<Item = (Part, Part)> {
        parts(self.taps[1], self.sub_kernel[1]).flat_map(|columns| {
            parts(self.taps[0], self.sub_kernel[0]).map(move |rows| (rows, columns))
        })
    }

    /// A sub-kernel's taps in stream order, as row-major indices. `None` is padding.
    fn tap_order(&self, (rows, columns): (Part, Part)) -> Vec<Option<usize>> {
        let mut taps = Vec::new();
        for phase_y in 0..self.phases[0] {
            for phase_x in 0..self.phases[1] {
                for (number, row) in (phase_y..rows.1).step_by(self.phases[0]).enumerate() {
                    let (start, first) = (taps.len(), (rows.0 + row) * self.taps[1] + columns.0);
                    taps.extend(
                        (phase_x..columns.1).step_by(self.phases[1]).map(|column| first + column),
                    );
                    if number % 2 == 1 {
                        taps[start..].reverse();
                    }
                }
            }
        }
        let slots = 0..self.tap_group + self.idle_taps;
        let groups = taps.chunks(self.tap_group);
        groups.flat_map(|group| slots.clone().map(|slot| group.get(slot).copied())).collect()
    }

    /// Calls `visit` with the output channel, the tap and the first input channel of each run.
    fn for_each_run(&self, decoder: usize, mut visit: impl FnMut(usize, Option<usize>, usize)) {
        let sub_kernels: Vec<_> = self.sub_kernels().map(|part| self.tap_order(part)).collect();
        let mut slabs: Vec<_> = parts(self.inputs, self.slab).collect();
        let channels: Vec<_> = (0..self.micro_depth)
            .filter(|channel| channel / TURN % self.decoders == decoder)
            .collect();
        for (block_start, block_size) in parts(self.outputs, self.block_depth) {
            for (&(slab_start, slab_size), taps) in pairs(slabs.iter(), sub_kernels.iter()) {
                let passes = (slab_start..slab_start + slab_size).step_by(self.pass);
                let micro_blocks =
                    (block_start..block_start + block_size).step_by(self.micro_depth);
                for (pass_start, first_output) in pairs(passes, micro_blocks) {
                    for (&tap, input) in
                        pairs(taps.iter(), (pass_start..pass_start + self.pass).step_by(self.run))
                    {
                        channels
                            .iter()
                            .for_each(|channel| visit(first_output + channel, tap, input));
                    }
                }
            }
            // The next block starts with the slab that is still in the input RAM.
            slabs.reverse();
        }
    }
}

/// A start and a size.
type Part = (usize, usize);

/// Two nested loops, of which `inner` runs faster.
fn pairs<A: Copy, B>(
    outer: impl Iterator<Item = A>,
    inner: impl Iterator<Item = B> + Clone,
) -> impl Iterator<Item = (A, B)> {
    outer.flat_map(move |a| inner.clone().map(move |b| (a, b)))
}

fn is_two_of_four(weights: &[i16]) -> bool {
    weights.iter().filter(|&&weight| weight != 0).count() <= 2
        && weights.iter().all(|weight| weight.abs() <= 127)
}
