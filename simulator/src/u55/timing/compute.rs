//! The cycles that the MAC array, the weight decoder and the output stage spend on a kernel.
//!
//! The rates are those in Arm's performance model for these NPUs (Vela 5.2).

use avior_rt::npu::u55::{ElementwiseMode, PoolMode};
use avior_rt::npu::{MicroBlock, Npu};

use crate::stream::{Activation, Traversal};
use crate::u55::kernel::{Function, Kernel};
use crate::u55::weight_order::WeightLayout;

/// A step multiplies one micro-block by 32 weights for each of its channels, or 16 for 16-bit input.
const STEP_CYCLES: f64 = 4.0;
/// The weight decoder delivers a step's weights for one channel in this many cycles.
const DECODE_CYCLES: f64 = 4.0;

pub(super) fn macs(kernel: &Kernel) -> u64 {
    let inputs = match kernel.traversal() {
        None => 0,
        Some(Traversal::Depthwise) => 1,
        Some(_) => kernel.ifm.shape.depth,
    };
    kernel.ofm.shape.elements().saturating_mul(kernel.window.taps() * u64::from(inputs))
}

/// The time in the MAC array, including its waits for the weight decoder.
pub(super) fn array_cycles(npu: Npu, kernel: &Kernel) -> f64 {
    let micro = micro_block(npu, kernel);
    let (ofm, block) = (kernel.ofm.shape, kernel.block);
    let bytes = f64::from(kernel.ifm.element.bytes);
    let decode = DECODE_CYCLES * f64::from(micro.depth);
    // The steps for a micro-block, the cycles for each, and the least that a block's step takes.
    let (steps, step_cycles, least) = match &kernel.function {
        Function::Elementwise(_) => return 0.0,
        Function::Convolution(convolution) => {
            let weights =
                WeightLayout::new(npu, kernel, convolution.traversal).padded_per_output() as f64;
            match convolution.traversal {
                Traversal::Depthwise => (weights / 4.0, STEP_CYCLES * bytes, decode),
                _ => (weights * bytes / 32.0, STEP_CYCLES, decode),
            }
        }
        Function::Pool(PoolMode::ReduceSum) => {
            (kernel.ifm.shape.depth.div_ceil(kernel.slab_depth()).into(), STEP_CYCLES, decode)
        }
        Function::Pool(_) => {
            let tap_cycles = if npu == Npu::U55_32 { 1.0 } else { STEP_CYCLES * bytes };
            (kernel.window.taps().max(4) as f64, tap_cycles, 0.0)
        }
    };
    let mut cycles_per_step = 0.0;
    for (height, rows) in block_sizes(ofm.height, block.height) {
        for (width, columns) in block_sizes(ofm.width, block.width) {
            let micro_blocks = height.div_ceil(micro.height) * width.div_ceil(micro.width);
            // A lone micro-block waits for its own previous sum.
            let stall = if micro_blocks == 1 && least > 0.0 { 2.0 } else { 0.0 };
            let cycles = (step_cycles * f64::from(micro_blocks)).max(least) + stall;
            cycles_per_step += cycles * f64::from(rows) * f64::from(columns);
        }
    }
    cycles_per_step * steps * f64::from(ofm.depth.div_ceil(micro.depth * npu.cores()))
}

/// A one-row convolution lays a 2x2 micro-block out as 1x4.
fn micro_block(npu: Npu, kernel: &Kernel) -> MicroBlock {
    let (micro, ofm) = (npu.micro_block(), kernel.ofm.shape);
    let is_one_row = ofm.height == 1 && ofm.width.is_multiple_of(2) && kernel.window.y.size == 1;
    if micro.height == 2 && is_one_row && kernel.sums_depth() {
        MicroBlock { height: 1, width: 4, ..micro }
    } else {
        micro
    }
}

/// The size and number of the whole blocks along an axis, then of the partial one.
fn block_sizes(total: u32, block: u32) -> [(u32, u32); 2] {
    [(block, total / block), (total % block, u32::from(!total.is_multiple_of(block)))]
}

pub(super) fn output_cycles(npu: Npu, kernel: &Kernel) -> f64 {
    use ElementwiseMode::{Add, Mul, Sub};
    // Cycles per element with 32, 64, 128 and 256 MACs in a core.
    let arithmetic = match &kernel.function {
        Function::Elementwise(operation) => match (operation.mode, kernel.ifm.element.bytes) {
            (mode, 4) if mode.is_binary() => [3.0, 1.5, 1.25, 1.125],
            (_, 4) => [2.0, 1.0, 0.75, 0.625],
            (Mul, _) if kernel.ofm.element.bytes == 4 => [3.0, 1.5, 0.75, 0.5],
            (Mul, _) => [3.0, 1.5, 0.75, 0.375],
            (Add | Sub, _) => [6.0, 3.0, 1.5, 0.75],
            _ => [2.0, 1.0, 0.5, 0.25],
        },
        _ if kernel.accumulator_bytes == 5 => [3.0, 1.5, 0.75, 0.375],
        Function::Pool(PoolMode::Max) => [1.0, 0.5, 0.25, 0.125],
        _ => [2.0, 1.0, 0.5, 0.25],
    };
    let activation = if kernel.output.activation == Activation::None { 0.0 } else { 1.0 };
    let column = (npu.macs() / npu.cores() / 32).ilog2() as usize;
    let ofm = &kernel.ofm;
    let depth = if kernel.is_elementwise() { ofm.stored_depth() } else { ofm.shape.depth };
    let elements = f64::from(ofm.shape.height * ofm.shape.width) * f64::from(depth);
    elements * f64::max(arithmetic[column], activation) / f64::from(npu.cores())
}
