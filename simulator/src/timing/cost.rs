//! What one operation costs when it runs alone: its computation and its load on each port.

use avior_rt::npu::Npu;

use super::{MemorySystem, Port, compute};
use crate::stream::{Dma, DmaTarget, FeatureMap, Kernel, Shape};

#[derive(Clone, Copy, Default)]
pub(super) struct PortLoad {
    pub read_bytes: f64,
    pub written_bytes: f64,
    pub busy_cycles: f64,
}

#[derive(Default)]
pub(super) struct Cost {
    compute_cycles: f64,
    /// Time in which nothing else of the operation proceeds.
    latency: f64,
    pub ports: [PortLoad; 2],
    pub macs: u64,
}

impl MemorySystem {
    fn port_of(&self, region: u8) -> (usize, &Port) {
        let index = self.region_ports[usize::from(region)].min(1);
        (index, &self.ports[index])
    }
}

impl Port {
    /// The cycles for `bytes` that are moved in contiguous runs of `run` bytes.
    fn cycles(&self, bytes: f64, run: f64) -> f64 {
        bytes * (f64::from(self.burst_bytes) / run).max(1.0) / self.bytes_per_cycle
    }
}

impl Cost {
    /// The stages of an operation overlap, so the slowest sets the pace.
    pub fn cycles(&self) -> f64 {
        let busiest = self.ports[0].busy_cycles.max(self.ports[1].busy_cycles);
        (self.compute_cycles.max(busiest) + self.latency).max(1.0)
    }

    fn read(&mut self, memory: &MemorySystem, region: u8, bytes: f64, run: f64) {
        let (index, port) = memory.port_of(region);
        self.ports[index].read_bytes += bytes;
        self.ports[index].busy_cycles += port.cycles(bytes, run);
    }

    fn write(&mut self, memory: &MemorySystem, region: u8, bytes: f64, run: f64) {
        let (index, port) = memory.port_of(region);
        self.ports[index].written_bytes += bytes;
        self.ports[index].busy_cycles += port.cycles(bytes, run);
    }

    pub fn of_dma(memory: &MemorySystem, dma: &Dma) -> Self {
        let bytes = dma.source.length as f64;
        let latency = memory.port_of(dma.source.region).1.read_latency.into();
        let mut cost = Self { latency, ..Self::default() };
        cost.read(memory, dma.source.region, bytes, f64::INFINITY);
        if let DmaTarget::Memory(target) = dma.target {
            cost.write(memory, target.region, bytes, f64::INFINITY);
        }
        cost
    }

    pub fn of_kernel(npu: Npu, memory: &MemorySystem, kernel: &Kernel) -> Self {
        let mut cost = Self { macs: compute::macs(kernel), ..Self::default() };
        let (grid, ofm) = (kernel.block_grid(), &kernel.ofm);
        let blocks = grid.elements() as f64;
        let mut fetch_cycles: f64 = 0.0;
        for (_, input) in kernel.inputs() {
            let (bytes, run) =
                (fetched_bytes(npu, kernel, input), contiguous_run(input, kernel.input_block(npu)));
            cost.read(memory, input.region, bytes, run);
            let port = memory.port_of(input.region).1;
            let slabs = if kernel.sums_depth() {
                input.shape.depth.div_ceil(kernel.slab_depth())
            } else {
                1
            };
            let job_cycles = port.cycles(bytes, run) / blocks / f64::from(slabs);
            fetch_cycles = fetch_cycles.max(f64::from(port.read_latency) + job_cycles);
        }
        let (bytes, run) = (stored_bytes(ofm), write_run(npu, kernel));
        cost.write(memory, ofm.region, bytes, run);
        let port = memory.port_of(ofm.region).1;
        let store_cycles = f64::from(port.write_latency) + port.cycles(bytes, run) / blocks;

        // Nothing keeps weights between blocks: each position in the plane streams them again.
        let passes = f64::from(grid.height * grid.width);
        let mut scale_cycles: f64 = 0.0;
        for core in kernel.streams() {
            for span in [core.weights, core.scales] {
                cost.read(memory, span.region, passes * span.length as f64, f64::INFINITY);
            }
            let latency = f64::from(memory.port_of(core.scales.region).1.read_latency);
            scale_cycles += passes * core.scales.length as f64 * latency / SCALE_BYTES_IN_FLIGHT;
        }

        let array = compute::array_cycles(npu, kernel);
        let output = compute::output_cycles(npu, kernel).max(scale_cycles);
        // A block's turnaround, memory latency included, is hidden only by the others in flight.
        let waiting = if kernel.is_elementwise() {
            fetch_cycles.max(store_cycles)
        } else {
            (fetch_cycles - store_cycles).abs()
        };
        let turnaround = (blocks * waiting + array + output) / BLOCKS_IN_FLIGHT;
        cost.compute_cycles = (array.max(output) + array.min(output) / blocks).max(turnaround);
        // The pipeline must refill when it cannot overlap with the kernel before.
        if kernel.block_dependency == 0 && !kernel.is_elementwise() {
            cost.compute_cycles += fetch_cycles + store_cycles;
        }
        cost
    }
}

const BLOCKS_IN_FLIGHT: f64 = 4.0;
const SCALE_BYTES_IN_FLIGHT: f64 = 256.0;

fn stored_bytes(map: &FeatureMap) -> f64 {
    Shape { depth: map.stored_depth(), ..map.shape }.elements() as f64
        * f64::from(map.element.bytes)
}

/// Each block fetches its own input, so the borders that blocks share are read more than once.
fn fetched_bytes(npu: Npu, kernel: &Kernel, input: &FeatureMap) -> f64 {
    let (window, grid, bytes) = (&kernel.window, kernel.block_grid(), input.element.bytes);
    if kernel.is_elementwise() {
        // A broadcast operand is fetched once for each output, unless it is a single value.
        let shape = if input.shape.elements() == 1 { input.shape } else { kernel.ofm.shape };
        return stored_bytes(&FeatureMap { shape, ..*input });
    }
    let buffer = kernel.input_block(npu);
    let rows = f64::from(buffer.height.min(input.shape.height)) * f64::from(grid.height);
    let columns = f64::from(buffer.width.min(input.shape.width)) * f64::from(grid.width);
    let sub_kernels = f64::from(window.y.taps().div_ceil(8) * window.x.taps().div_ceil(8));
    let repeats = if kernel.sums_depth() { grid.depth } else { 1 };
    rows * columns * sub_kernels * f64::from(repeats) * f64::from(input.stored_depth() * bytes)
}

/// The output stage writes NHWC 16 channels at a time in each core.
fn write_run(npu: Npu, kernel: &Kernel) -> f64 {
    let block = Shape { depth: kernel.block.depth.min(16 * npu.cores()), ..kernel.block };
    contiguous_run(&kernel.ofm, block)
}

/// The bytes of `block` that one transfer can move: a row if its pixels abut, else one pixel.
fn contiguous_run(map: &FeatureMap, block: Shape) -> f64 {
    let pixel = if map.bricks { 16 } else { block.depth } * map.element.bytes;
    let pixels = if map.stride_x == i64::from(pixel) { block.width } else { 1 };
    f64::from(pixel) * f64::from(pixels)
}
