//! Blocks and micro-blocks, and the room that a block needs in the NPU's internal memories.

use avior_rt::npu::MicroBlock;
use avior_rt::npu::u85::{PoolMode, Size};

use crate::stream::{Axis, Grid, Operation, SUB_KERNEL, Sampling, Shape, Traversal};
use crate::u85::kernel::{Chain, Function, Kernel};
use crate::violation::{Checked, require};

/// The channels of a brick. Accumulators and blocks come in multiples of it.
const BRICK: u32 = 16;
/// The largest block, as it is stored.
const MAX_BLOCK: Shape = Shape { height: 128, width: 128, depth: 1024 };

/// The other kernels of a chain work on the blocks of its first.
pub(crate) fn check(size: Size, chain: &Chain) -> Checked {
    let kernel = chain.head();
    let MicroBlock { height, width, depth } = kernel.accumulators.micro_block;
    require!(
        micro_block_serves(size, kernel),
        BlockConfig,
        "the micro-block {height}x{width}x{depth} cannot serve this {}-bit {}",
        8 * kernel.input_bytes(),
        kernel.name()
    );
    check_shape(kernel)?;
    check_stored_shape(chain)?;
    match &kernel.function {
        Function::Resize(_, [_, along_x]) => check_resize(size, kernel, along_x),
        // Arm's compiler gives a block its full depth when an operand has one channel for all.
        Function::Elementwise(..) if kernel.inputs().any(|input| input.map.shape.depth == 1) => {
            Ok(())
        }
        Function::Elementwise(..) => {
            let block = used_block(kernel);
            let row = block.width * block.depth * kernel.input_bytes();
            check_room(kernel, "output", row, size.output_ram_bytes())
        }
        Function::Convolution(_) | Function::Matmul | Function::Pool(..) => {
            check_room(
                kernel,
                "accumulator",
                accumulator_bytes(kernel),
                size.accumulator_ram_bytes(),
            )?;
            check_room(kernel, "input", input_bytes(size, kernel), size.input_ram_bytes())
        }
    }
}

fn micro_block_serves(size: Size, kernel: &Kernel) -> bool {
    let (depth, bytes) = (kernel.accumulators.micro_block.depth, kernel.input_bytes());
    let traversal = match &kernel.function {
        Function::Elementwise(..) => return true,
        Function::Resize(..) => return depth <= BRICK,
        Function::Pool(PoolMode::None, _) if kernel.output.is_none() => return true,
        Function::Convolution(convolution) => Some(convolution.traversal),
        Function::Matmul | Function::Pool(..) => None,
    };
    let is_matmul = matches!(kernel.function, Function::Matmul);
    match size {
        Size::Macs128 | Size::Macs256 => {
            let needs_deep = kernel.slab.is_none() && bytes == 1;
            let is_pointwise =
                traversal == Some(Traversal::DepthFirst) && kernel.window().taps() == 1;
            if depth == BRICK { needs_deep || is_pointwise && bytes == 2 } else { !needs_deep }
        }
        Size::Macs512 => true,
        Size::Macs1024 | Size::Macs2048 if depth == BRICK => !is_matmul,
        Size::Macs1024 | Size::Macs2048 => {
            is_matmul || traversal.is_some_and(|order| order != Traversal::Depthwise)
        }
    }
}

fn check_shape(kernel: &Kernel) -> Checked {
    let (block, micro) = (kernel.grid.block, kernel.accumulators.micro_block);
    let is_product = kernel.slab.is_some() && !matches!(kernel.function, Function::Pool(..));
    let depth = if is_product { micro.depth } else { micro.depth.min(BRICK) };
    let is_whole = block.height.is_multiple_of(micro.height)
        && block.width.is_multiple_of(micro.width)
        && block.depth.is_multiple_of(depth);
    require!(
        is_whole || matches!(kernel.function, Function::Resize(..)),
        BlockConfig,
        "the block {block} is not a multiple of {}x{}x{depth}",
        micro.height,
        micro.width
    );
    require!(
        block.depth.is_multiple_of(BRICK) || block.depth >= kernel.grid.shape.depth,
        BlockConfig,
        "the block {block} splits the OFM's depth, so its own must be a multiple of {BRICK}"
    );
    Ok(())
}

/// The rules for a block after transposition.
fn check_stored_shape(chain: &Chain) -> Checked {
    let orientation = chain.orientation();
    let block = orientation.shape(chain.grid().block);
    require!(
        block.height <= MAX_BLOCK.height
            && block.width <= MAX_BLOCK.width
            && block.depth <= MAX_BLOCK.depth,
        BlockConfig,
        "the block is {block} as stored; the most is {MAX_BLOCK}"
    );
    let Some(ofm) = chain.output() else { return Ok(()) };
    require!(
        !ofm.bricks || block.depth.is_multiple_of(BRICK) || block.depth >= ofm.shape.depth,
        BlockConfig,
        "the block is {block} as stored, which splits the bricks of NHCWB16"
    );
    require!(
        orientation.reversed != Some(2) || block.depth <= BRICK,
        BlockConfig,
        "the block {block} is too deep to reverse its channels; the most is {BRICK}"
    );
    Ok(())
}

/// A resize keeps the input of a block's row in a slot of a chain buffer.
fn check_resize(size: Size, kernel: &Kernel, along_x: &Sampling) -> Checked {
    let pixels = size.chain_slot_bytes() / (BRICK * kernel.input_bytes());
    let widest = (pixels.saturating_sub(2) * along_x.unit + 1).div_ceil(along_x.step.max(1));
    let block = kernel.grid.block;
    require!(
        block.height == 1 && block.width <= widest && block.depth <= BRICK,
        BlockConfig,
        "the block is {block}; the most for this resize is 1x{widest}x{BRICK}"
    );
    Ok(())
}

fn check_room(kernel: &Kernel, memory: &str, needed: u32, available: u32) -> Checked {
    require!(
        needed <= available,
        ShramLayout,
        "the block {} needs {needed} bytes of {memory} RAM, which has {available}",
        kernel.grid.block
    );
    Ok(())
}

/// Rounding up to micro-blocks can make a block larger than the OFM. That part takes no room.
fn used_block(kernel: &Kernel) -> Shape {
    let Grid { shape, block } = kernel.grid;
    Shape {
        height: block.height.min(shape.height),
        width: block.width.min(shape.width),
        depth: block.depth.min(shape.depth.next_multiple_of(BRICK)),
    }
}

fn accumulator_bytes(kernel: &Kernel) -> u32 {
    let block = kernel.grid.block;
    let each = if kernel.accumulators.bits == 32 { 4 } else { 8 };
    block.height * block.width * block.depth.next_multiple_of(BRICK) * each
}

/// The input that is held for one job and one sub-kernel.
fn input_bytes(size: Size, kernel: &Kernel) -> u32 {
    let Some(ifm) = kernel.ifm() else { return 0 };
    let (window, block, bytes) = (kernel.window(), used_block(kernel), ifm.element.bytes);
    let depth = kernel.slab.unwrap_or(kernel.grid.block.depth);
    let unit = allocation_unit(size, kernel.accumulators.micro_block, depth * bytes);
    let along = |axis: Axis, outputs, inputs| {
        let reach = Axis { size: axis.size.min(SUB_KERNEL), ..axis }.reach(outputs);
        reach.div_ceil(window.factor()).min(inputs)
    };
    along(window.y, block.height, ifm.shape.height).next_multiple_of(unit.height)
        * along(window.x, block.width, ifm.shape.width).next_multiple_of(unit.width)
        * (depth.min(ifm.shape.depth) * bytes).next_multiple_of(unit.depth)
}

/// The pixels, and the bytes of each, in which the input RAM is handed out.
fn allocation_unit(size: Size, micro: MicroBlock, pixel_bytes: u32) -> Shape {
    let is_row = (micro.height, micro.width) == (1, 4);
    // Height, width and bytes, for up to 16 bytes in a pixel, up to 32, and more.
    let units = match size {
        Size::Macs128 => [[1, 2, 16], [1, 1, 32], [1, 1, 32]],
        Size::Macs256 | Size::Macs512 if is_row => [[1, 4, 16], [1, 2, 32], [1, 1, 64]],
        Size::Macs256 | Size::Macs512 => [[2, 2, 16], [1, 2, 32], [1, 1, 64]],
        Size::Macs1024 if is_row => [[2, 4, 16], [1, 4, 32], [1, 2, 64]],
        Size::Macs1024 => [[2, 4, 16], [2, 2, 32], [1, 2, 64]],
        Size::Macs2048 if is_row => [[4, 4, 16], [2, 4, 32], [1, 4, 64]],
        Size::Macs2048 => [[4, 4, 16], [2, 4, 32], [2, 2, 64]],
    };
    let [height, width, depth] =
        units[usize::from(pixel_bytes > 16) + usize::from(pixel_bytes > 32)];
    Shape { height, width, depth }
}
