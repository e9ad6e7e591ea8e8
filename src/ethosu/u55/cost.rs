//! The scheduler's estimate of how long a kernel command takes, and the block that makes it least.
//!
//! The MAC array, the output stage and the two memory ports work at the same time, so the slowest
//! decides. The rates are those that Arm publishes in Vela's performance model.

use avior_rt::npu::Npu;

use super::WeightOrder;
use super::block::{self, SUB_KERNEL, has_wide_accumulators, input_block};
use crate::ethosu::binary::Layout;
use crate::ethosu::command::{BRICK, Block, SCALE_BYTES};
use crate::ethosu::generation::{Access, Kind, MapOutline, Outline, Work, over_pieces};
use crate::ethosu::memory::{Memory, Ports};
use crate::ethosu::program::{Element, Elementwise, Pooling, Shape};

/// Work that overlaps with slower work still counts by this factor. That breaks ties in favour of
/// less memory traffic.
const IMPERFECT_OVERLAP: f64 = 1.0 / 64.0;
const BLOCKS_IN_FLIGHT: f64 = 4.0;
/// The output stage waits one read latency for each this many bytes of scales.
const SCALE_FETCH_BYTES: f64 = 256.0;

pub fn bytes_per_cycle(npu: Npu, memory: &Memory) -> f64 {
    let bus_bytes = if npu.is_u65() { 16.0 } else { 8.0 };
    bus_bytes * memory.clock_scale()
}

/// Prices the blocks of one kernel command.
pub struct Estimator<'a> {
    npu: Npu,
    ports: &'a Ports,
    work: &'a Work,
    outline: &'a Outline,
    shape: Shape,
}

impl<'a> Estimator<'a> {
    pub fn new(npu: Npu, work: &'a Work, ports: &'a Ports) -> Self {
        Self { npu, ports, work, outline: &work.outline, shape: work.shape }
    }

    /// The fastest block of these depths and its cycles, or `None` if none fits SHRAM.
    pub fn best_of(&self, depths: impl Iterator<Item = u32>) -> Option<(Block, f64)> {
        let part_kernel = block::prefers_part_kernel(self.npu, self.outline);
        let steps = self.steps(part_kernel);
        let blocks = block::candidates(self.npu, self.outline, self.shape, depths, part_kernel);
        let priced = blocks.into_iter().map(|block| (block, self.price(&block, steps)));
        priced.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    pub fn cycles(&self, block: &Block) -> f64 {
        self.price(block, self.steps(block.part_kernel))
    }

    fn bytes_per_cycle(&self, port: usize) -> f64 {
        bytes_per_cycle(self.npu, &self.ports[port])
    }

    fn price(&self, block: &Block, steps: f64) -> f64 {
        let size = block.shape;
        let across = self.work.blocks_across(block);
        let blocks = across * f64::from(self.shape.c.div_ceil(size.c));
        let mut ports = [0.0; 2];
        let mut fetch: f64 = 0.0;
        let inputs = self.outline.inputs().zip(self.work.inputs.iter().flatten());
        for (index, (view, access)) in inputs.enumerate() {
            if (self.outline.kind, index) == (Kind::Product, 1) {
                let traffic = across * view.shape.elements() as f64;
                ports[access.port] += traffic / self.bytes_per_cycle(access.port);
                continue;
            }
            let cycles = self.read_cycles(block, view, *access);
            let slabs = match self.outline.mixes_channels() {
                true => view.shape.c.div_ceil(block::slab_depth(self.outline, block.part_kernel)),
                false => 1,
            };
            let latency = f64::from(self.ports[access.port].read_latency);
            ports[access.port] += cycles;
            fetch = fetch.max(latency + cycles / blocks / f64::from(slabs));
        }
        let writing = self.write_cycles(size);
        let store = f64::from(self.ports[self.work.output.port].write_latency) + writing / blocks;
        ports[self.work.output.port] += writing;
        ports[self.work.weight_port] +=
            self.work.weight_traffic(block) / self.bytes_per_cycle(self.work.weight_port);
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
        let (outline, npu) = (self.outline, self.npu);
        let bytes = f64::from(outline.input.element.bytes());
        let Some(filter) = outline.filter() else {
            let [h, w] = outline.window.size;
            return match outline.kind {
                Kind::Pool(Pooling::ReduceSum) => {
                    f64::from(outline.input.shape.c.div_ceil(block::slab_depth(outline, false)))
                }
                Kind::Pool(_) => f64::from((h * w).max(4)) * bytes,
                _ => 0.0,
            };
        };
        let order = WeightOrder::new(npu, outline, part_kernel, BRICK);
        let per_step = if outline.mixes_channels() { 32.0 } else { 4.0 };
        order.values_per_channel(filter) as f64 * bytes / per_step
    }

    fn array_cycles(&self, block: Shape, steps: f64) -> f64 {
        let npu = self.npu;
        let micro = npu.micro_block();
        let one_row = self.shape.h == 1 && self.outline.window.size[0] == 1;
        let (micro_h, micro_w) = match self.outline.kind {
            Kind::Convolution | Kind::Product if one_row && self.shape.w.is_multiple_of(2) => {
                (1, micro.height * micro.width)
            }
            _ => (micro.height, micro.width),
        };
        // Weights are decoded once per block, which takes as long as this many micro-blocks.
        let has_weights = self.outline.mixes_channels() || self.outline.filter().is_some();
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
        let is_elementwise = self.outline.is_elementwise();
        let c =
            if is_elementwise { self.work.output.stored_depth(self.shape.c) } else { self.shape.c };
        let elements = Shape { c, ..self.shape }.elements() as f64;
        let scaling = elements * cycles_per_output(self.npu, self.outline);
        if self.outline.filter().is_none() {
            return scaling;
        }
        let latency = f64::from(self.ports[self.work.weight_port].read_latency);
        let scale_bytes = f64::from(self.shape.c * SCALE_BYTES);
        scaling.max(blocks_across * scale_bytes * latency / SCALE_FETCH_BYTES)
    }

    fn read_cycles(&self, block: &Block, view: &MapOutline, access: Access) -> f64 {
        let (outline, size, input) = (self.outline, block.shape, view.shape);
        let held = input_block(self.npu, outline, size, block.part_kernel);
        if outline.is_elementwise() {
            // A broadcast operand is fetched for each output, unless it is a single value.
            let shape = if input.elements() == 1 { input } else { self.shape };
            let pixels = f64::from(shape.h) * f64::from(shape.w);
            return self.port_cycles(access, view, pixels, shape.c, held);
        }
        let window = outline.window;
        let sub_kernels = window.size[0].div_ceil(SUB_KERNEL) * window.size[1].div_ceil(SUB_KERNEL);
        let pixels = f64::from(held.h.min(input.h) * held.w.min(input.w) * sub_kernels)
            * f64::from(self.shape.h.div_ceil(size.h))
            * f64::from(self.shape.w.div_ceil(size.w));
        let (depth, times) = match outline.mixes_channels() {
            true => (input.c, self.shape.c.div_ceil(size.c)),
            false => (self.shape.c, 1),
        };
        self.port_cycles(access, view, pixels * f64::from(times), depth, held)
    }

    fn write_cycles(&self, block: Shape) -> f64 {
        let at_once = Shape { c: block.c.min(BRICK * self.npu.cores()), ..block };
        let pixels = f64::from(self.shape.h) * f64::from(self.shape.w);
        self.port_cycles(self.work.output, &self.outline.output, pixels, self.shape.c, at_once)
    }

    /// For `pixels` that are moved a `piece` at a time. A run of adjacent bytes that is shorter
    /// than a burst wastes the rest of the burst.
    fn port_cycles(
        &self,
        access: Access,
        view: &MapOutline,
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
        let burst = self.ports[access.port].burst_length;
        let waste = f64::from(burst) / f64::from(burst.min(run * bytes));
        pixels * f64::from(access.stored_depth(depth) * bytes) * waste
            / self.bytes_per_cycle(access.port)
    }
}

fn cycles_per_output(npu: Npu, outline: &Outline) -> f64 {
    // For 32, 64, 128 and 256 MACs in a core.
    let rates = match outline.kind {
        Kind::Elementwise { is_binary, .. } if outline.input.element == Element::I32 => {
            match is_binary {
                false => [2.0, 1.0, 0.75, 0.625],
                true => [3.0, 1.5, 1.25, 1.125],
            }
        }
        Kind::Elementwise { mode: Elementwise::Add(_) | Elementwise::Subtract(_), .. } => {
            [6.0, 3.0, 1.5, 0.75]
        }
        Kind::Elementwise { mode: Elementwise::Multiply, .. } => [3.0, 1.5, 0.75, 0.375],
        Kind::Pool(Pooling::Max) => [1.0, 0.5, 0.25, 0.125],
        _ if has_wide_accumulators(outline) => [3.0, 1.5, 0.75, 0.375],
        _ => [2.0, 1.0, 0.5, 0.25],
    };
    let rate: f64 = rates[(npu.macs() / npu.cores() / 32).ilog2() as usize];
    let function_rate = if outline.has_function { 1.0 } else { 0.0 };
    rate.max(function_rate) / f64::from(npu.cores())
}
