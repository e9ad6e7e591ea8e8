//! Block sizes, and the room that a block needs in SHRAM.

use avior_rt::npu::Npu;
use avior_rt::npu::u55::BANK_BYTES;

use super::kernel::{Elementwise, Function, Kernel, Operand};
use crate::stream::TABLE_AREA_BYTES;
use crate::violation::{Checked, require};

/// The banks before this one belong to the output stage.
const FIRST_INPUT_BANK: u32 = 2;

/// The first bank of the table area, which is the end of SHRAM.
pub(super) fn table_bank(npu: Npu) -> u32 {
    npu.shram_banks() - TABLE_AREA_BYTES as u32 / BANK_BYTES
}

/// The smallest NPUs have no banks set aside for tables, and use them when a kernel has no table.
pub(super) fn destroys_tables(npu: Npu, kernel: &Kernel) -> bool {
    npu.shram_banks() == 16 && kernel.table().is_none()
}

/// The register fields already keep a block within 32x64x128.
pub(super) fn check_block(npu: Npu, kernel: &Kernel) -> Checked {
    let (block, micro) = (kernel.block, npu.micro_block());
    require!(
        block.height.is_multiple_of(micro.height)
            && block.width.is_multiple_of(micro.width)
            && block.depth.is_multiple_of(micro.depth),
        BlockConfig,
        "the block {block} is not a multiple of the micro-block {}x{}x{}",
        micro.height,
        micro.width,
        micro.depth
    );
    require!(
        block.depth.is_multiple_of(16) || block.depth >= kernel.ofm.shape.depth,
        BlockConfig,
        "the block {block} splits the OFM's depth, so its own must be a multiple of 16"
    );
    Ok(())
}

pub(super) fn check_layout(npu: Npu, kernel: &Kernel) -> Checked {
    let limit = if destroys_tables(npu, kernel) { npu.shram_banks() } else { table_bank(npu) };
    let (input_end, accumulators) = (kernel.input_end, kernel.accumulator_start);
    require!(
        input_end <= accumulators && accumulators <= limit,
        ShramLayout,
        "IB_END {input_end}, AB_START {accumulators} and the limit {limit} are not in ascending order"
    );
    let fits = |name: &str, start: u32, end: u32, needed: u32| {
        require!(
            start + needed <= end,
            ShramLayout,
            "the block {} needs {needed} banks for {name}, which has banks {start}..{end}",
            kernel.block
        );
        Ok(())
    };
    let input = input_banks(npu, kernel);
    match kernel.function {
        Function::Elementwise(Elementwise { second: Operand::Map { first_bank, .. }, .. }) => {
            fits("IFM", FIRST_INPUT_BANK, first_bank, input)?;
            fits("IFM2", first_bank, input_end, input)
        }
        Function::Elementwise(_) => fits("IFM", FIRST_INPUT_BANK, input_end, input),
        _ => {
            fits("IFM", FIRST_INPUT_BANK, input_end, input)?;
            fits("the accumulators", accumulators, limit, accumulator_banks(npu, kernel))
        }
    }
}

/// Every buffer is doubled, so that one half fills while the other drains.
fn banks(bytes: u32, granule: u32) -> u32 {
    (2 * bytes.div_ceil(BANK_BYTES)).next_multiple_of(granule)
}

fn input_banks(npu: Npu, kernel: &Kernel) -> u32 {
    let (block, element_bytes) = (kernel.input_block(npu), kernel.ifm.element.bytes);
    let granule = npu.granules().ifm * if element_bytes == 4 { 2 } else { 1 };
    banks(block.height * block.width * (block.depth * element_bytes).next_multiple_of(8), granule)
}

fn accumulator_banks(npu: Npu, kernel: &Kernel) -> u32 {
    let block = kernel.block;
    let is_one_row =
        kernel.ofm.shape.height == 1 && kernel.window.y.size == 1 && npu.micro_block().height == 2;
    let height = if is_one_row { 1 } else { block.height };
    let granules = npu.granules();
    let granule = if kernel.accumulator_bytes == 5 { granules.acc40 } else { granules.acc32 };
    banks(
        height * block.width * block.depth.next_multiple_of(8) * kernel.accumulator_bytes,
        granule,
    )
}
