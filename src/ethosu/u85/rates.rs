//! How quickly each part of the NPU works. The figures for the decoders, the output stage and the
//! read buffers are those that Arm publishes in Vela's performance model.

use avior_rt::npu::u85::Size;

use super::block::{is_streamed, slab_depth};
use super::weights::WeightOrder;
use crate::ethosu::command::{BRICK, Block, SCALE_BYTES, WeightFormat};
use crate::ethosu::generation::{Kind, Work};
use crate::ethosu::memory::Memory;
use crate::ethosu::program::{Element, Reorder};

const PORT_BYTES: f64 = 16.0;
/// In one cycle, each output of a micro-block takes this many 8-bit products.
const PRODUCTS: f64 = 8.0;
/// The share of a read buffer that is in use on average.
const BUFFER_USE: f64 = 0.8;
/// What the standard format typically leaves of a weight that is not zero.
const COMPRESSION: f64 = 0.8;
/// The extra bytes of raw weights count this many times: they also take room and time from the next
/// layers' weights.
const RAW_SURPLUS_WEIGHT: f64 = 2.0;

pub fn bytes_per_cycle(memory: &Memory) -> f64 {
    PORT_BYTES * f64::from(memory.ports_used) * memory.clock_scale()
}

/// The bytes that DMA reads from `source` in a cycle.
pub fn transfer_rate(size: Size, source: &Memory) -> f64 {
    bytes_per_cycle(source).min(Reader::Dma.cycles_per_byte(size, source).recip())
}

/// What reads memory. Each has a buffer of its own, which can fill once in each read latency.
#[derive(Clone, Copy)]
pub enum Reader {
    Dma,
    /// The inputs that bypass the input buffer.
    Operands,
    Weights,
    FastWeights,
    Input,
    Scales,
}

impl Reader {
    pub const COUNT: usize = 6;

    pub fn cycles_per_byte(self, size: Size, memory: &Memory) -> f64 {
        // In words as wide as a port, for each size.
        let words: [u16; 5] = match self {
            Self::Dma | Self::Operands => [64, 104, 128, 256, 256],
            Self::Weights => [128, 128, 256, 416, 512],
            Self::FastWeights => [128, 128, 256, 208, 256],
            Self::Input => [104, 128, 128, 256, 256],
            Self::Scales => [16; 5],
        };
        f64::from(memory.read_latency) / (PORT_BYTES * f64::from(words[size as usize]) * BUFFER_USE)
    }
}

/// What one way through an operation costs, whatever the size of its blocks.
#[derive(Default)]
pub struct Rates {
    /// The MAC array's cycles for one micro-block.
    pub micro_cycles: f64,
    /// The decoders' cycles for the weights of one micro-block's channels.
    pub decoding_cycles: f64,
    /// Of all channels.
    pub weight_bytes: f64,
    pub scale_bytes: f64,
    /// How much larger the weights count than in the standard format.
    pub surplus_bytes: f64,
}

impl Rates {
    pub fn new(size: Size, work: &Work, mode: &Block) -> Self {
        let outline = &work.outline;
        let (bytes, [height, width]) =
            (f64::from(outline.input.element.bytes()), outline.window.size);
        let taps = f64::from(height) * f64::from(width);
        let Some(filter) = outline.filter() else {
            let slab = slab_depth(size, outline, mode.stream_order());
            let steps = match outline.mixes_channels() {
                true => f64::from(outline.input.shape.c.next_multiple_of(slab)) / PRODUCTS,
                false if is_streamed(outline) => 0.0,
                false => taps,
            };
            return Self { micro_cycles: steps * bytes, ..Self::default() };
        };
        let (order, depth) =
            (WeightOrder::new(size, outline, mode.stream_order()), mode.micro_block.c);
        let (layer, values) =
            (order.values(filter, depth) as f64, order.values(filter, work.shape.c) as f64);
        let is_sparse = mode.format == WeightFormat::Sparse;
        let products = if is_sparse { 2.0 * PRODUCTS } else { PRODUCTS };
        let steps = match outline.kind {
            Kind::Depthwise => taps,
            _ if mode.part_kernel => order.multiplied(filter, is_sparse) as f64 / products,
            _ => layer / f64::from(depth) / products,
        };
        let real = taps * f64::from(filter[2]) * f64::from(work.shape.c);
        let nonzero = real * (1.0 - f64::from(outline.filter_traits.zero_eighths) / 8.0);
        let mut surplus_bytes = 0.0;
        let (per_cycle, weight_bytes) = match (mode.format, outline.filter_traits.fast_bits) {
            (WeightFormat::Fast, Some(bits)) => {
                let width = f64::from(bits) / 8.0;
                let weight = if bits < 8 { 1.0 } else { RAW_SURPLUS_WEIGHT };
                surplus_bytes = (values - nonzero * COMPRESSION) * width * weight;
                (if bits < 8 { 64.0 } else { 32.0 }, values * width)
            }
            _ => {
                // A decoder yields 8 weights a cycle, rising to 32 between 50% and 90% of zeros.
                let each = 8.0 + 24.0 * ((1.0 - nonzero / values).clamp(0.5, 0.9) - 0.5) / 0.4;
                // Padding compresses to about a quarter of a bit.
                (
                    each * f64::from(size.weight_decoders()),
                    work.weight_bytes as f64 + (values - real) / 32.0,
                )
            }
        };
        Self {
            micro_cycles: steps * bytes,
            decoding_cycles: layer / per_cycle,
            weight_bytes,
            surplus_bytes,
            scale_bytes: f64::from(work.shape.c.next_multiple_of(depth.max(BRICK)) * SCALE_BYTES),
        }
    }
}

/// The output stage's cycles for each element. Each member of a chain takes its own turn.
pub fn cycles_per_output(size: Size, work: &Work) -> f64 {
    let rate = |input: Element, output: Element, is_stored: bool| {
        // Elements a cycle, for each size.
        let elements: [u8; 5] = match (input.bytes(), output.bytes(), is_stored) {
            (4, 4, true) => [1, 2, 4, 4, 8],
            (4, ..) | (_, 4, false) => [1, 2, 4, 8, 16],
            (_, 4, true) => [2, 4, 4, 4, 8],
            (_, 2, _) => [2, 4, 8, 8, 16],
            _ => [2, 4, 8, 16, 32],
        };
        1.0 / f64::from(elements[size as usize])
    };
    let (outline, count) = (&work.outline, work.followers.iter().flatten().count());
    let head = match outline.kind {
        Kind::Reorder(Reorder::ReverseColumns | Reorder::Turn) => 128.0 / f64::from(size.macs()),
        Kind::Resize(_) => 64.0 * f64::from(outline.input.element.bytes()) / f64::from(size.macs()),
        _ => rate(outline.input.element, outline.output.element, count == 0),
    };
    let followers = (1..).zip(work.followers.iter().flatten());
    head + followers
        .map(|(place, each)| rate(each.input, each.output.element, place == count))
        .sum::<f64>()
}
