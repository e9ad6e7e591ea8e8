//! Blocks: the part of the output that the NPU computes at once, and its room in SHRAM.
//!
//! SHRAM starts with two banks for the output stage. Input buffers follow; accumulators end at
//! the tables, which have the last two banks. Inputs and accumulators are double-buffered.

use avior_rt::npu::Npu;
use avior_rt::npu::u55::BANK_BYTES;

use super::WeightOrder;
use crate::ethosu::command::{BRICK, Block, WeightFormat};
use crate::ethosu::generation::{Kind, Outline, even_sizes};
use crate::ethosu::program::{Element, Pooling, Shape, Upscale};

/// Larger kernels are done in parts of this height and width.
pub const SUB_KERNEL: u32 = 8;
pub const TABLE_BANKS: u32 = 2;
const OUTPUT_BANKS: u32 = 2;
const LARGEST: Shape = Shape::new(32, 64, 128);

/// Where a block's buffers lie in SHRAM, in banks.
pub struct Banks {
    pub input_end: u32,
    pub second_input_start: u32,
    pub accumulators_start: u32,
}

/// Whether operations without a table use the tables' banks too, and so destroy them.
pub fn borrows_table_banks(npu: Npu) -> bool {
    npu.shram_banks() == 16
}

pub fn has_wide_accumulators(outline: &Outline) -> bool {
    match outline.kind {
        Kind::Pool(Pooling::ReduceSum) => outline.input.element.bytes() == 2,
        _ => outline.wide_accumulators,
    }
}

/// How many input channels are read at a time where channels mix.
pub fn slab_depth(outline: &Outline, part_kernel: bool) -> u32 {
    if part_kernel || outline.input.element.bytes() == 2 { 16 } else { 32 }
}

/// The order that feeds the array the fewest padding zeros.
pub fn prefers_part_kernel(npu: Npu, outline: &Outline) -> bool {
    let (Kind::Convolution, Some(filter)) = (outline.kind, outline.filter()) else { return false };
    let values =
        |part_kernel| WeightOrder::new(npu, outline, part_kernel, BRICK).values_per_channel(filter);
    outline.input.shape.c <= 8 || values(true) <= values(false)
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
    outline: &Outline,
    output: Shape,
    depths: impl Iterator<Item = u32>,
    part_kernel: bool,
) -> Vec<Block> {
    let micro = npu.micro_block();
    let heights = even_sizes(output.h, micro.height, LARGEST.h);
    let widths = even_sizes(output.w, micro.width, LARGEST.w);
    let micro_block = Shape::new(micro.height, micro.width, micro.depth);
    let format = WeightFormat::Standard;
    let one_row = output.h == 1 && outline.window.size[0] == 1;
    let mut blocks = Vec::new();
    for c in depths {
        for &h in &heights {
            let block = |&w| Block {
                shape: Shape::new(h, w, c),
                micro_block,
                part_kernel,
                one_row,
                format,
            };
            let fits = |block: &Block| Banks::of(npu, outline, block).is_some();
            blocks.extend(widths.iter().map(block).take_while(fits));
        }
    }
    blocks
}

impl Banks {
    /// `None` if `block` does not fit SHRAM.
    pub fn of(npu: Npu, outline: &Outline, block: &Block) -> Option<Self> {
        let banks =
            |bytes: u32, granule: u32| (2 * bytes.div_ceil(BANK_BYTES)).next_multiple_of(granule);
        let (granules, element, shape) = (npu.granules(), outline.input.element, block.shape);
        let keeps_tables = outline.has_table || !borrows_table_banks(npu);
        let limit = npu.shram_banks() - if keeps_tables { TABLE_BANKS } else { 0 };

        let input = input_block(npu, outline, shape, block.part_kernel);
        let input_bytes = input.h * input.w * (input.c * element.bytes()).next_multiple_of(8);
        let input_banks =
            banks(input_bytes, granules.ifm * if element == Element::I32 { 2 } else { 1 });
        let input_end = OUTPUT_BANKS + input_banks;
        let layout = Self { input_end, second_input_start: input_end, accumulators_start: limit };
        if outline.is_elementwise() {
            let needed = OUTPUT_BANKS + outline.inputs().count() as u32 * input_banks;
            return (needed <= limit).then_some(Self { input_end: limit, ..layout });
        }
        let rows = if block.one_row { 1 } else { shape.h };
        let accumulators = rows * shape.w * shape.c.next_multiple_of(8);
        let accumulator_banks = match has_wide_accumulators(outline) {
            true => banks(accumulators * 5, granules.acc40),
            false => banks(accumulators * 4, granules.acc32),
        };
        let accumulators_start = limit.checked_sub(accumulator_banks)?;
        (input_end <= accumulators_start).then_some(Self { accumulators_start, ..layout })
    }
}

/// The input that SHRAM holds at once for an output block of this shape.
pub fn input_block(npu: Npu, outline: &Outline, block: Shape, part_kernel: bool) -> Shape {
    let (window, micro) = (outline.window, npu.micro_block());
    let side = |axis: usize, size: u32, unit: u32| {
        let reach = (size - 1) * window.stride[axis] + window.extent()[axis].min(SUB_KERNEL);
        let stored = match window.upscale {
            Upscale::None => reach,
            Upscale::Nearest => (reach + 1).div_ceil(2),
        };
        stored.next_multiple_of(unit)
    };
    let depth = match outline.mixes_channels() {
        true => {
            let unit = if outline.input.element.bytes() == 2 { 4 } else { 8 };
            outline.input.shape.c.min(slab_depth(outline, part_kernel)).next_multiple_of(unit)
        }
        false => block.c,
    };
    Shape::new(side(0, block.h, micro.height), side(1, block.w, micro.width), depth)
}
