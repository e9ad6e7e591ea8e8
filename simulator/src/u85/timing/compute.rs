//! The cycles that the MAC array, the weight decoders and the output stage spend on a chain.
//!
//! The rates of the decoders and the output stage are those in Arm's performance model (Vela 5.2).

use avior_rt::npu::u85::{ElementwiseMode, PoolMode, Size};

use crate::stream::{Orientation, Traversal};
use crate::u85::kernel::{Convolution, Function, Kernel};
use crate::u85::weights::WeightOrder;

/// In one cycle, each output of a micro-block takes this many 8-bit products.
const PRODUCTS: f64 = 8.0;
/// Weights a cycle from one standard decoder: up to half of them zeros, and from nine tenths.
const STANDARD_RATES: [f64; 2] = [8.0, 32.0];
/// Weights a cycle from the fast decoder: as raw bytes, and from a palette.
const FAST_RATES: [f64; 2] = [32.0, 64.0];
/// What a standard stream spends on a weight that is not zero, in a typical 8-bit layer.
const BITS_PER_WEIGHT: f64 = 7.0;
const DIVISION_CYCLES: f64 = 33.0;

pub(super) fn macs(kernel: &Kernel) -> u64 {
    let inputs = match (&kernel.function, kernel.ifm()) {
        (Function::Convolution(_) | Function::Matmul, Some(ifm)) => {
            kernel.slab.map_or(1, |_| ifm.shape.depth)
        }
        _ => 0,
    };
    kernel.grid.shape.elements().saturating_mul(kernel.window().taps() * u64::from(inputs))
}

/// The time in the MAC array, including its waits for the weight decoders.
pub(super) fn array_cycles(size: Size, kernel: &Kernel) -> f64 {
    let bytes = f64::from(kernel.input_bytes());
    let summed = |slab: u32| {
        kernel.ifm().map_or(0.0, |ifm| f64::from(ifm.shape.depth.next_multiple_of(slab)))
    };
    // The cycles for one micro-block, and for decoding the weights of its channels.
    let (cycles, decoding) = match (&kernel.function, kernel.slab) {
        (Function::Elementwise(..) | Function::Resize(..), _) => return 0.0,
        (Function::Convolution(convolution), _) => convolution_cycles(size, kernel, convolution),
        (_, Some(slab)) => (summed(slab) * bytes / PRODUCTS, 0.0),
        (Function::Pool(PoolMode::None, _), _) => (1.0, 0.0),
        _ => (kernel.window().taps() as f64 * bytes, 0.0),
    };
    let (micro, ofm, block) =
        (kernel.accumulators.micro_block, kernel.grid.shape, kernel.grid.block);
    let mut total = 0.0;
    for (height, rows) in block_sizes(ofm.height, block.height) {
        for (width, columns) in block_sizes(ofm.width, block.width) {
            let micro_blocks = height.div_ceil(micro.height) * width.div_ceil(micro.width);
            total += (cycles * f64::from(micro_blocks)).max(decoding)
                * f64::from(rows)
                * f64::from(columns);
        }
    }
    total * f64::from(ofm.depth.div_ceil(micro.depth))
}

/// The cycles for one micro-block, and for decoding the weights of its channels.
fn convolution_cycles(size: Size, kernel: &Kernel, convolution: &Convolution) -> (f64, f64) {
    let order = WeightOrder::new(size, kernel, convolution);
    let (weights, bytes) = (order.padded_per_output() as f64, f64::from(kernel.input_bytes()));
    let products = if convolution.is_sparse { 2.0 * PRODUCTS } else { PRODUCTS };
    let cycles = match convolution.traversal {
        Traversal::Depthwise => kernel.window().taps() as f64 * bytes,
        Traversal::DepthFirst => weights * bytes / products,
        Traversal::PartKernel => order.multiplied_per_output() as f64 * bytes / products,
    };
    let decoders = f64::from(size.weight_decoders());
    let stream_bytes: i64 = convolution.weights.iter().map(|stream| stream.length).sum();
    let bits = 8.0 * stream_bytes as f64 / (order.count_for_each_decoder() as f64 * decoders);
    let rate = if convolution.is_fast {
        FAST_RATES[usize::from(bits < 8.0)]
    } else {
        // The model does not decode the stream, so it judges the share of zeros by its length.
        let [slow, quick] = STANDARD_RATES;
        let zeros = (1.0 - bits / BITS_PER_WEIGHT).clamp(0.5, 0.9);
        (slow + (quick - slow) * (zeros - 0.5) / 0.4) * decoders
    };
    (cycles, weights * f64::from(kernel.accumulators.micro_block.depth) / rate)
}

/// The size and number of the whole blocks along an axis, then of the partial one.
fn block_sizes(total: u32, block: u32) -> [(u32, u32); 2] {
    [(block, total / block), (total % block, u32::from(!total.is_multiple_of(block)))]
}

/// The output stage's cycles for each element of the result.
pub(super) fn output_rate(size: Size, kernel: &Kernel) -> f64 {
    let Some(output) = &kernel.output else { return 0.0 };
    let (input, stored) = (kernel.input_bytes(), output.element.bytes);
    let is_binary = matches!(kernel.function, Function::Elementwise(mode, _) if mode.is_binary());
    // Elements a cycle, by size of NPU.
    let rates = match &kernel.function {
        Function::Elementwise(ElementwiseMode::Div, _) => return DIVISION_CYCLES,
        Function::Resize(..) if input > 1 => [1, 2, 4, 8, 16],
        Function::Resize(_, axes)
            if axes.iter().any(|axis| axis.unit < axis.step * size.macs() / 512) =>
        {
            [2, 4, 8, 8, 16]
        }
        _ if kernel.hands_on().is_some() && input.max(stored) == 4 => [1, 2, 4, 8, 16],
        _ if stored == 8 => [1, 2, 2, 2, 4],
        _ if is_binary && input == 4 && stored == 4 => [1, 2, 4, 4, 8],
        _ if is_binary && input == 4 => [1, 2, 4, 8, 16],
        _ if stored == 4 => [2, 4, 4, 4, 8],
        _ if stored == 2 => [2, 4, 8, 8, 16],
        _ => [2, 4, 8, 16, 32],
    };
    let Orientation { order, reversed } = output.orientation;
    let swaps_height_and_width = order.iter().find(|&&axis| axis != 2) == Some(&1);
    let limit =
        if swaps_height_and_width || reversed == Some(1) { size.macs() / 128 } else { u32::MAX };
    1.0 / f64::from(limit.min(rates[size as usize]))
}
