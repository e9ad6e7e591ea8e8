//! The scheduler's estimate of how long a pass takes, and the block that makes it least.
//!
//! The MAC array, the output stage and the two memory ports work at the same time, so the slowest
//! decides. The rates are those that Arm publishes in Vela's performance model.

use avior_rt::npu::Npu;

use super::block::{self, Block, SUB_KERNEL, has_wide_accumulators, input_block};
use super::{SCALE_BYTES, WeightOrder};
use crate::ethosu::binary::Layout;
use crate::ethosu::command::BRICK;
use crate::ethosu::program::{Element, Elementwise, Kernel, Operation, Pooling, Shape, View};
use crate::ethosu::target::Target;

/// The share of the hidden work that still counts. It breaks ties in favour of less traffic.
const IMPERFECT_OVERLAP: f64 = 1.0 / 64.0;
const BLOCKS_IN_FLIGHT: f64 = 4.0;

/// Where a feature map is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub layout: Layout,
    pub port: usize,
}

impl Access {
    fn stored_depth(self, depth: u32) -> u32 {
        if self.layout == Layout::Nhcwb16 { depth.next_multiple_of(BRICK) } else { depth }
    }
}

/// A pass, before it has addresses.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub target: &'a Target,
    pub operation: &'a Operation,
    pub shape: Shape,
    pub inputs: [Option<Access>; 2],
    pub output: Access,
    /// Compressed, for the channels of `shape`.
    pub weight_bytes: u64,
    pub weight_port: usize,
}

fn bytes_per_cycle(target: &Target, port: usize) -> f64 {
    let bus_bytes = if target.npu.is_u65() { 16.0 } else { 8.0 };
    bus_bytes * target.ports[port].clock_scale()
}

/// The bytes of constants that reach the cache in a cycle.
pub fn transfer_rate(target: &Target) -> f64 {
    bytes_per_cycle(target, target.constants_port).min(bytes_per_cycle(target, target.cache_port))
}

/// For copying `bytes` of constants to the cache.
pub fn transfer_cycles(target: &Target, bytes: u64) -> f64 {
    bytes as f64 / transfer_rate(target)
        + f64::from(target.ports[target.constants_port].read_latency)
}

impl Work<'_> {
    /// The fastest block and its cycles, or `None` if not even the smallest fits SHRAM.
    pub fn best_block(&self) -> Option<(Block, f64)> {
        self.best_of(block::depths(self.target.npu, self.shape.c))
    }

    /// As [`Self::best_block`]. Blocks of one depth take their weights in the same order.
    pub fn best_of_depth(&self, depth: u32) -> Option<(Block, f64)> {
        self.best_of(std::iter::once(depth))
    }

    /// The block of this shape and its cycles, if it fits SHRAM.
    pub fn with_block(&self, shape: Shape) -> Option<(Block, f64)> {
        let part_kernel = block::prefers_part_kernel(self.target.npu, self.operation);
        let block = Block::fit(self.target.npu, self.operation, self.shape, shape, part_kernel)?;
        Some((block, self.cycles(&block)))
    }

    fn best_of(&self, depths: impl Iterator<Item = u32>) -> Option<(Block, f64)> {
        let part_kernel = block::prefers_part_kernel(self.target.npu, self.operation);
        let steps = self.steps(part_kernel);
        let blocks =
            block::candidates(self.target.npu, self.operation, self.shape, depths, part_kernel);
        let priced = blocks.into_iter().map(|block| (block, self.price(&block, steps)));
        priced.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    pub fn cycles(&self, block: &Block) -> f64 {
        self.price(block, self.steps(block.part_kernel))
    }

    /// The cycles for which the pass keeps the port of its weights busy with them.
    pub fn weight_cycles(&self, block: &Block) -> f64 {
        let Some(_) = self.operation.kernel.convolution() else { return 0.0 };
        let bytes = self.weight_bytes + u64::from(self.shape.c * SCALE_BYTES);
        let readings = f64::from(self.shape.h.div_ceil(block.shape.h))
            * f64::from(self.shape.w.div_ceil(block.shape.w));
        bytes as f64 * readings / bytes_per_cycle(self.target, self.weight_port)
    }

    fn price(&self, block: &Block, steps: f64) -> f64 {
        let size = block.shape;
        let across =
            f64::from(self.shape.h.div_ceil(size.h)) * f64::from(self.shape.w.div_ceil(size.w));
        let blocks = across * f64::from(self.shape.c.div_ceil(size.c));
        let mut ports = [0.0; 2];
        let mut fetch: f64 = 0.0;
        for (view, access) in self.operation.inputs().zip(self.inputs.iter().flatten()) {
            let cycles = self.read_cycles(block, view, *access);
            let slabs = match self.operation.kernel.mixes_channels() {
                true => view.shape.c.div_ceil(block::slab_depth(self.operation, block.part_kernel)),
                false => 1,
            };
            let latency = f64::from(self.target.ports[access.port].read_latency);
            ports[access.port] += cycles;
            fetch = fetch.max(latency + cycles / blocks / f64::from(slabs));
        }
        let writing = self.write_cycles(size);
        let store = f64::from(self.target.ports[self.output.port].write_latency) + writing / blocks;
        ports[self.output.port] += writing;
        ports[self.weight_port] += self.weight_cycles(block);
        let (array, output) = (self.array_cycles(size, steps), self.output_cycles(across));
        // The last block's output overlaps with nothing.
        let computing = array.max(output) + array.min(output) / blocks;
        // A block's waits for memory are hidden only by the other blocks in flight.
        let waiting = if steps == 0.0 { fetch.max(store) } else { (fetch - store).abs() };
        let turnaround = (blocks * waiting + array + output) / BLOCKS_IN_FLIGHT;
        let slowest = computing.max(turnaround).max(ports[0]).max(ports[1]);
        let all = computing + turnaround + ports[0] + ports[1];
        slowest + (fetch + store) / 2.0 + (all - slowest) * IMPERFECT_OVERLAP
    }

    /// Turns of the array for one micro-block; each takes four cycles.
    fn steps(&self, part_kernel: bool) -> f64 {
        let (operation, npu) = (self.operation, self.target.npu);
        let bytes = f64::from(operation.input.element.bytes());
        let Some(convolution) = operation.kernel.convolution() else {
            let [h, w] = operation.kernel.window().size;
            return match operation.kernel {
                Kernel::Pool { mode: Pooling::ReduceSum, .. } => {
                    f64::from(operation.input.shape.c.div_ceil(block::slab_depth(operation, false)))
                }
                Kernel::Pool { .. } => f64::from((h * w).max(4)) * bytes,
                _ => 0.0,
            };
        };
        let order = WeightOrder::with(npu, operation, part_kernel, BRICK);
        let per_step = if operation.kernel.mixes_channels() { 32.0 } else { 4.0 };
        order.values_per_channel(&convolution.filter.weights) as f64 * bytes / per_step
    }

    fn array_cycles(&self, block: Shape, steps: f64) -> f64 {
        let npu = self.target.npu;
        let micro = npu.micro_block();
        let one_row = self.shape.h == 1 && self.operation.kernel.window().size[0] == 1;
        let (micro_h, micro_w) = match self.operation.kernel {
            Kernel::Convolution(_) if one_row && self.shape.w.is_multiple_of(2) => {
                (1, micro.height * micro.width)
            }
            _ => (micro.height, micro.width),
        };
        // Weights are decoded once per block, which takes as long as this many micro-blocks.
        let kernel = &self.operation.kernel;
        let has_weights = kernel.mixes_channels() || kernel.convolution().is_some();
        let decoding = if has_weights { micro.depth } else { 1 };
        let turns = over_pieces(self.shape.h, block.h, |h| {
            over_pieces(self.shape.w, block.w, |w| {
                (h.div_ceil(micro_h) * w.div_ceil(micro_w)).max(decoding).into()
            })
        });
        let at_once = micro.depth * npu.cores();
        4.0 * steps * turns * over_pieces(self.shape.c, block.c, |c| c.div_ceil(at_once).into())
    }

    fn output_cycles(&self, blocks_across: f64) -> f64 {
        let is_elementwise = matches!(self.operation.kernel, Kernel::Elementwise { .. });
        let c = if is_elementwise { self.output.stored_depth(self.shape.c) } else { self.shape.c };
        let elements = Shape { c, ..self.shape }.elements() as f64;
        let scaling = elements * cycles_per_output(self.target.npu, self.operation);
        if self.operation.kernel.convolution().is_none() {
            return scaling;
        }
        let latency = f64::from(self.target.ports[self.weight_port].read_latency);
        let scale_bytes = f64::from(self.shape.c * SCALE_BYTES);
        scaling.max(blocks_across * scale_bytes * latency / 256.0)
    }

    fn read_cycles(&self, block: &Block, view: &View, access: Access) -> f64 {
        let (operation, size, input) = (self.operation, block.shape, view.shape);
        let held = input_block(self.target.npu, operation, size, block.part_kernel);
        if matches!(operation.kernel, Kernel::Elementwise { .. }) {
            // A broadcast operand is fetched for each output, unless it is a single value.
            let shape = if input.elements() == 1 { input } else { self.shape };
            let pixels = f64::from(shape.h) * f64::from(shape.w);
            return self.port_cycles(access, view, pixels, shape.c, held);
        }
        let window = operation.kernel.window();
        let sub_kernels = window.size[0].div_ceil(SUB_KERNEL) * window.size[1].div_ceil(SUB_KERNEL);
        let pixels = f64::from(held.h.min(input.h) * held.w.min(input.w) * sub_kernels)
            * f64::from(self.shape.h.div_ceil(size.h))
            * f64::from(self.shape.w.div_ceil(size.w));
        let (depth, times) = match operation.kernel.mixes_channels() {
            true => (input.c, self.shape.c.div_ceil(size.c)),
            false => (self.shape.c, 1),
        };
        self.port_cycles(access, view, pixels * f64::from(times), depth, held)
    }

    fn write_cycles(&self, block: Shape) -> f64 {
        let at_once = Shape { c: block.c.min(BRICK * self.target.npu.cores()), ..block };
        let pixels = f64::from(self.shape.h) * f64::from(self.shape.w);
        self.port_cycles(self.output, &self.operation.output, pixels, self.shape.c, at_once)
    }

    /// For `pixels` that are moved a `piece` at a time. A run of adjacent bytes that is shorter
    /// than a burst wastes the rest of the burst.
    fn port_cycles(
        &self,
        access: Access,
        view: &View,
        pixels: f64,
        depth: u32,
        piece: Shape,
    ) -> f64 {
        let bytes = view.element.bytes();
        let run = match access.layout {
            Layout::Nhcwb16 => BRICK * piece.w,
            Layout::Nhwc if view.column_stride == i64::from(piece.c * bytes) => piece.c * piece.w,
            Layout::Nhwc => piece.c,
        };
        let burst = self.target.ports[access.port].burst_length;
        let waste = f64::from(burst) / f64::from(burst.min(run * bytes));
        pixels * f64::from(access.stored_depth(depth) * bytes) * waste
            / bytes_per_cycle(self.target, access.port)
    }
}

/// The sum of `cost` over the sizes into which blocks cut `length`.
fn over_pieces(length: u32, block: u32, cost: impl Fn(u32) -> f64) -> f64 {
    let rest = length % block;
    f64::from(length / block) * cost(block) + if rest > 0 { cost(rest) } else { 0.0 }
}

fn cycles_per_output(npu: Npu, operation: &Operation) -> f64 {
    // For 32, 64, 128 and 256 MACs in a core.
    let rates = match operation.kernel {
        Kernel::Elementwise { second, .. } if operation.input.element == Element::I32 => {
            match second {
                None => [2.0, 1.0, 0.75, 0.625],
                Some(_) => [3.0, 1.5, 1.25, 1.125],
            }
        }
        Kernel::Elementwise { mode: Elementwise::Add(_) | Elementwise::Subtract(_), .. } => {
            [6.0, 3.0, 1.5, 0.75]
        }
        Kernel::Elementwise { mode: Elementwise::Multiply, .. } => [3.0, 1.5, 0.75, 0.375],
        Kernel::Pool { mode: Pooling::Max, .. } => [1.0, 0.5, 0.25, 0.125],
        _ if has_wide_accumulators(operation) => [3.0, 1.5, 0.75, 0.375],
        _ => [2.0, 1.0, 0.5, 0.25],
    };
    let rate: f64 = rates[(npu.macs() / npu.cores() / 32).ilog2() as usize];
    let function_rate = if operation.activation.function.is_some() { 1.0 } else { 0.0 };
    rate.max(function_rate) / f64::from(npu.cores())
}
