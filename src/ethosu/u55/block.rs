//! Blocks: the part of the output that the NPU computes at once, and its room in SHRAM.
//!
//! SHRAM starts with two banks for the output stage. Input buffers follow; accumulators end at
//! the tables, which have the last two banks. Inputs and accumulators are double-buffered.

use avior_rt::npu::Npu;
use avior_rt::npu::u55::BANK_BYTES;

use super::WeightOrder;
use crate::ethosu::command::BRICK;
use crate::ethosu::program::{Element, Function, Kernel, Operation, Pooling, Shape, Upscale};

/// Larger kernels are done in parts of this height and width.
pub const SUB_KERNEL: u32 = 8;
pub const TABLE_BANKS: u32 = 2;
const OUTPUT_BANKS: u32 = 2;
const LARGEST: Shape = Shape::new(32, 64, 128);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub shape: Shape,
    pub(super) part_kernel: bool,
    /// Banks of SHRAM.
    pub(super) input_end: u32,
    pub(super) second_input_start: u32,
    pub(super) accumulators_start: u32,
}

/// Whether operations without a table use the tables' banks too, and so destroy them.
pub fn borrows_table_banks(npu: Npu) -> bool {
    npu.shram_banks() == 16
}

pub fn has_wide_accumulators(operation: &Operation) -> bool {
    match &operation.kernel {
        Kernel::Pool { mode: Pooling::ReduceSum, .. } => operation.input.element.bytes() == 2,
        kernel => kernel.convolution().is_some_and(|convolution| convolution.wide_accumulators),
    }
}

/// How many input channels are read at a time where channels mix.
pub fn slab_depth(operation: &Operation, part_kernel: bool) -> u32 {
    if part_kernel || operation.input.element.bytes() == 2 { 16 } else { 32 }
}

/// The order that feeds the array the fewest padding zeros.
pub fn prefers_part_kernel(npu: Npu, operation: &Operation) -> bool {
    let Kernel::Convolution(convolution) = &operation.kernel else { return false };
    let values = |part_kernel| {
        WeightOrder::with(npu, operation, part_kernel, BRICK)
            .values_per_channel(&convolution.filter.weights)
    };
    operation.input.shape.c <= 8 || values(true) <= values(false)
}

/// The depths that a block may have.
pub fn depths(npu: Npu, channels: u32) -> impl Iterator<Item = u32> {
    let whole = channels.next_multiple_of(npu.micro_block().depth);
    let split = (BRICK..channels.min(LARGEST.c + 1)).step_by(BRICK as usize);
    split.chain((whole <= LARGEST.c).then_some(whole))
}

/// Every block of these depths that fits SHRAM and is worth trying for an output of this shape.
pub fn candidates(
    npu: Npu,
    operation: &Operation,
    output: Shape,
    depths: impl Iterator<Item = u32>,
    part_kernel: bool,
) -> Vec<Block> {
    let micro = npu.micro_block();
    let heights = even_sizes(output.h, micro.height, LARGEST.h);
    let widths = even_sizes(output.w, micro.width, LARGEST.w);
    let mut blocks = Vec::new();
    for c in depths {
        for &h in &heights {
            let fit = |&w| Block::fit(npu, operation, output, Shape::new(h, w, c), part_kernel);
            blocks.extend(widths.iter().map_while(fit));
        }
    }
    blocks
}

/// Rising multiples of `unit`, each the least that covers `length` in so many blocks.
fn even_sizes(length: u32, unit: u32, largest: u32) -> Vec<u32> {
    let mut sizes: Vec<_> = (unit..=largest).step_by(unit as usize).collect();
    sizes.dedup_by_key(|size| length.div_ceil(*size));
    sizes
}

impl Block {
    pub(super) fn fit(
        npu: Npu,
        operation: &Operation,
        output: Shape,
        shape: Shape,
        part_kernel: bool,
    ) -> Option<Self> {
        let banks =
            |bytes: u32, granule: u32| (2 * bytes.div_ceil(BANK_BYTES)).next_multiple_of(granule);
        let (granules, element) = (npu.granules(), operation.input.element);
        let has_table = matches!(operation.activation.function, Some(Function::Table(_)));
        let limit = npu.shram_banks()
            - if has_table || !borrows_table_banks(npu) { TABLE_BANKS } else { 0 };

        let input = input_block(npu, operation, shape, part_kernel);
        let input_bytes = input.h * input.w * (input.c * element.bytes()).next_multiple_of(8);
        let input_banks =
            banks(input_bytes, granules.ifm * if element == Element::I32 { 2 } else { 1 });
        let input_end = OUTPUT_BANKS + input_banks;
        let block = Self {
            shape,
            part_kernel,
            input_end,
            second_input_start: input_end,
            accumulators_start: limit,
        };
        if matches!(operation.kernel, Kernel::Elementwise { .. }) {
            let needed = OUTPUT_BANKS + operation.inputs().count() as u32 * input_banks;
            return (needed <= limit).then_some(Self { input_end: limit, ..block });
        }
        let one_row = output.h == 1 && operation.kernel.window().size[0] == 1;
        let accumulators =
            if one_row { 1 } else { shape.h } * shape.w * shape.c.next_multiple_of(8);
        let accumulator_banks = match has_wide_accumulators(operation) {
            true => banks(accumulators * 5, granules.acc40),
            false => banks(accumulators * 4, granules.acc32),
        };
        let accumulators_start = limit.checked_sub(accumulator_banks)?;
        (input_end <= accumulators_start).then_some(Self { accumulators_start, ..block })
    }
}

/// The input that SHRAM holds at once for an output block of this shape.
pub fn input_block(npu: Npu, operation: &Operation, block: Shape, part_kernel: bool) -> Shape {
    let (window, micro) = (operation.kernel.window(), npu.micro_block());
    let side = |axis: usize, size: u32, unit: u32| {
        let reach = (size - 1) * window.stride[axis] + window.extent()[axis].min(SUB_KERNEL);
        let stored = match window.upscale {
            Upscale::None => reach,
            Upscale::Nearest => (reach + 1).div_ceil(2),
        };
        stored.next_multiple_of(unit)
    };
    let depth = match operation.kernel.mixes_channels() {
        true => {
            let unit = if operation.input.element.bytes() == 2 { 4 } else { 8 };
            operation.input.shape.c.min(slab_depth(operation, part_kernel)).next_multiple_of(unit)
        }
        false => block.c,
    };
    Shape::new(side(0, block.h, micro.height), side(1, block.w, micro.width), depth)
}
