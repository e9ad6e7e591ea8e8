//! What one Ethos-U85 chain or transfer costs when it runs alone: its computation and its load on
//! each port.

mod compute;

use avior_rt::npu::u85::Size;

use super::kernel::{Chain, Function, Kernel};
use crate::stream::{Access, Axis, Dma, FeatureMap, Input, Operation, SUB_KERNEL, Shape};
use crate::timing::{Cost, MemorySystem};

/// The NPU reads memory through these, each with a buffer of its own for reads under way.
#[derive(Clone, Copy)]
enum Channel {
    Dma,
    /// The inputs that bypass the input RAM.
    Streamed,
    Weights,
    FastWeights,
    Ifm,
    Scales,
}

/// The share of a channel's buffer that is in use on average.
const BUFFER_USE: f64 = 0.8;
const BLOCKS_IN_FLIGHT: f64 = 4.0;
const CHANNELS: usize = 6;

impl Channel {
    /// The cycles for which `bytes` keep the channel busy: its buffer fills once in each latency.
    fn cycles(self, size: Size, memory: &MemorySystem, region: u8, bytes: f64) -> f64 {
        // In words of 16 bytes, by channel.
        let buffers: [u32; CHANNELS] = match size {
            Size::Macs128 => [64, 64, 128, 128, 104, 16],
            Size::Macs256 => [104, 104, 128, 128, 128, 16],
            Size::Macs512 => [128, 128, 256, 256, 128, 16],
            Size::Macs1024 => [256, 256, 416, 208, 256, 16],
            Size::Macs2048 => [256, 256, 512, 256, 256, 16],
        };
        let latency = f64::from(memory.port_of(region).1.read_latency);
        bytes * latency / (f64::from(16 * buffers[self as usize]) * BUFFER_USE)
    }
}

/// Commands lie with the constants, and arrive at this many words in each read latency. The figure is
/// fitted to published cycle counts, and equals one burst of the external memory.
const FETCHED_WORDS: f64 = 32.0;

pub(super) fn fetch_cycles(memory: &MemorySystem, words: usize) -> f64 {
    words as f64 / FETCHED_WORDS * f64::from(memory.port_of(0).1.read_latency)
}

pub(super) fn dma_cost(size: Size, memory: &MemorySystem, dma: &Dma) -> Cost {
    let mut cost = Cost::of_dma(memory, dma);
    cost.compute_cycles = Channel::Dma.cycles(size, memory, dma.source.region, dma.bytes() as f64);
    cost
}

pub(super) fn chain_cost(size: Size, memory: &MemorySystem, chain: &Chain) -> Cost {
    let head = chain.head();
    let mut cost =
        Cost { macs: compute::macs(head), mac_bytes: head.input_bytes(), ..Cost::default() };
    let (counts, block) = (head.grid.counts(), head.grid.block);
    let blocks = counts.elements() as f64;
    let mut channels = [0.0; CHANNELS];
    let mut occupy = |channel: Channel, region, bytes| {
        channels[channel as usize] += channel.cycles(size, memory, region, bytes);
    };

    let mut fetch_cycles: f64 = 0.0;
    for input in chain.inputs() {
        let (map, port) = (input.map, memory.port_of(input.map.region).1);
        let (bytes, run) = fetched(head, &input);
        cost.read(memory, map.region, bytes, run);
        let channel =
            if let Access::Window(_) = input.access { Channel::Ifm } else { Channel::Streamed };
        occupy(channel, map.region, bytes);
        let job_cycles = port.cycles(bytes, run) / blocks / f64::from(input.slabs());
        fetch_cycles = fetch_cycles.max(f64::from(port.read_latency) + job_cycles);
    }
    let store_cycles = chain.output().map_or(0.0, |ofm| {
        let (bytes, port) = (stored_bytes(ofm), memory.port_of(ofm.region).1);
        let run = contiguous_run(ofm, chain.orientation().shape(block));
        cost.write(memory, ofm.region, bytes, run);
        f64::from(port.write_latency) + port.cycles(bytes, run) / blocks
    });

    // Nothing keeps weights between blocks: each position in the plane streams them again.
    let passes = f64::from(counts.height * counts.width);
    let is_fast =
        matches!(&head.function, Function::Convolution(convolution) if convolution.is_fast);
    let weights = chain
        .weight_streams()
        .map(|span| (if is_fast { Channel::FastWeights } else { Channel::Weights }, span));
    for (channel, span) in weights.chain(chain.scale_streams().map(|span| (Channel::Scales, span)))
    {
        cost.read_stream(memory, span.region, passes * span.length as f64);
        occupy(channel, span.region, passes * span.length as f64);
    }

    let array = compute::array_cycles(size, head);
    let rate: f64 = chain.kernels.iter().map(|kernel| compute::output_rate(size, kernel)).sum();
    let output = rate * head.grid.shape.elements() as f64;
    // A block's turnaround, memory latency included, is hidden only by the others in flight.
    let waiting = if head.uses_array() {
        (fetch_cycles - store_cycles).abs()
    } else {
        fetch_cycles.max(store_cycles)
    };
    (cost.array_cycles, cost.output_cycles) = (array, output);
    let turnaround = (blocks * waiting + array + output) / BLOCKS_IN_FLIGHT;
    let pipelined = array.max(output) + array.min(output) / blocks;
    cost.compute_cycles = channels.into_iter().fold(pipelined.max(turnaround), f64::max);
    // The pipeline must refill when it cannot overlap with the kernel before.
    if head.block_dependency == 0 && head.uses_array() {
        cost.compute_cycles += fetch_cycles + store_cycles;
    }
    cost
}

fn stored_bytes(map: &FeatureMap) -> f64 {
    Shape { depth: map.stored_depth(), ..map.shape }.elements() as f64
        * f64::from(map.element.bytes)
}

/// The bytes that are read of `input`, and how many of them one transfer moves.
fn fetched(head: &Kernel, input: &Input) -> (f64, f64) {
    let (map, block, counts) = (input.map, head.grid.block, head.grid.counts());
    let depth = input.slab.unwrap_or(block.depth);
    let (repeats, width) = match input.access {
        // A broadcast operand is fetched again for each block along the axis.
        Access::Pointwise => {
            let along = |size, count| if size == 1 { f64::from(count) } else { 1.0 };
            let Shape { height, width, depth } = map.shape;
            (
                along(height, counts.height)
                    * along(width, counts.width)
                    * along(depth, counts.depth),
                block.width,
            )
        }
        Access::Weights => (f64::from(counts.width), block.depth),
        Access::Sampled(_) => {
            (2.0 * f64::from(counts.height) / f64::from(map.shape.height), block.width)
        }
        // Each block fetches its own input, so the borders that blocks share are read again.
        Access::Window(window) => {
            let reach = |axis: Axis, outputs| {
                Axis { size: axis.size.min(SUB_KERNEL), ..axis }
                    .reach(outputs)
                    .div_ceil(window.factor())
            };
            let along = |axis: Axis, outputs: u32, block: u32, size: u32| {
                let each = |outputs| f64::from(reach(axis, outputs).min(size));
                let rest = if outputs.is_multiple_of(block) { 0.0 } else { each(outputs % block) };
                (f64::from(outputs / block) * each(block) + rest)
                    * f64::from(axis.size.div_ceil(SUB_KERNEL))
                    / f64::from(size)
            };
            let ofm = head.grid.shape;
            let plane = along(window.y, ofm.height, block.height, map.shape.height)
                * along(window.x, ofm.width, block.width, map.shape.width);
            let again = if input.slab.is_some() { counts.depth } else { 1 };
            (plane * f64::from(again), reach(window.x, block.width))
        }
    };
    (repeats * stored_bytes(map), contiguous_run(map, Shape { height: 1, width, depth }))
}

/// The bytes of `block` that one transfer can move: a row if its pixels abut, else one pixel.
fn contiguous_run(map: &FeatureMap, block: Shape) -> f64 {
    let pixel = if map.bricks { 16 } else { block.depth.min(map.shape.depth) } * map.element.bytes;
    let pixels = if map.stride_x == i64::from(pixel) { block.width } else { 1 };
    f64::from(pixel) * f64::from(pixels)
}
