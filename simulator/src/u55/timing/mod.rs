//! What one Ethos-U55 kernel costs when it runs alone: its computation and its load on each port.

mod compute;

use avior_rt::npu::Npu;

use super::Kernel;
use crate::stream::{FeatureMap, Operation, SUB_KERNEL, Shape};
use crate::timing::{Cost, MemorySystem};

pub(super) fn kernel_cost(npu: Npu, memory: &MemorySystem, kernel: &Kernel) -> Cost {
    let mut cost = Cost {
        macs: compute::macs(kernel),
        mac_bytes: kernel.ifm.element.bytes,
        ..Cost::default()
    };
    let (grid, ofm) = (kernel.grid().counts(), &kernel.ofm);
    let blocks = grid.elements() as f64;
    let mut fetch_cycles: f64 = 0.0;
    for each in kernel.inputs() {
        let input = each.map;
        let (bytes, run) =
            (fetched_bytes(npu, kernel, input), contiguous_run(input, kernel.input_block(npu)));
        cost.read(memory, input.region, bytes, run);
        let port = memory.port_of(input.region).1;
        let job_cycles = port.cycles(bytes, run) / blocks / f64::from(each.slabs());
        fetch_cycles = fetch_cycles.max(f64::from(port.read_latency) + job_cycles);
    }
    let (bytes, run) = (stored_bytes(ofm), write_run(npu, kernel));
    cost.write(memory, ofm.region, bytes, run);
    let port = memory.port_of(ofm.region).1;
    let store_cycles = f64::from(port.write_latency) + port.cycles(bytes, run) / blocks;

    // Nothing keeps weights between blocks: each position in the plane streams them again.
    let passes = f64::from(grid.height * grid.width);
    let mut scale_cycles: f64 = 0.0;
    for core in kernel.cores() {
        for span in [core.weights, core.scales] {
            cost.read_stream(memory, span.region, passes * span.length as f64);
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
    (cost.array_cycles, cost.output_cycles) = (array, output);
    let turnaround = (blocks * waiting + array + output) / BLOCKS_IN_FLIGHT;
    cost.compute_cycles = (array.max(output) + array.min(output) / blocks).max(turnaround);
    // The pipeline must refill when it cannot overlap with the kernel before.
    if kernel.block_dependency == 0 && !kernel.is_elementwise() {
        cost.compute_cycles += fetch_cycles + store_cycles;
    }
    cost
}

const BLOCKS_IN_FLIGHT: f64 = 4.0;
const SCALE_BYTES_IN_FLIGHT: f64 = 256.0;

fn stored_bytes(map: &FeatureMap) -> f64 {
    Shape { depth: map.stored_depth(), ..map.shape }.elements() as f64
        * f64::from(map.element.bytes)
}

/// Each block fetches its own input, so the borders that blocks share are read more than once.
fn fetched_bytes(npu: Npu, kernel: &Kernel, input: &FeatureMap) -> f64 {
    let (window, grid, bytes) = (&kernel.window, kernel.grid().counts(), input.element.bytes);
    if kernel.is_elementwise() {
        // A broadcast operand is fetched once for each output, unless it is a single value.
        let shape = if input.shape.elements() == 1 { input.shape } else { kernel.ofm.shape };
        return stored_bytes(&FeatureMap { shape, ..*input });
    }
    let buffer = kernel.input_block(npu);
    let rows = f64::from(buffer.height.min(input.shape.height)) * f64::from(grid.height);
    let columns = f64::from(buffer.width.min(input.shape.width)) * f64::from(grid.width);
    let sub_kernels =
        f64::from(window.y.taps().div_ceil(SUB_KERNEL) * window.x.taps().div_ceil(SUB_KERNEL));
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
