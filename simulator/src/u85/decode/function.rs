//! Reads what a kernel computes out of the registers.

use avior_rt::npu::u85::field::{accumulator, kernel_stride, resize_step, upscale, weight_format};
use avior_rt::npu::u85::{
    ElementwiseMode, Opcode, PoolMode, Register as R, ResizeMode, Size, WEIGHT_STREAMS,
    WEIGHTS_FROM_IFM2,
};

use super::{Registers, operands, output};
use crate::stream::{
    Grid, Rounding, Sampling, Scale, Shape, Traversal, Upscale, Window, WindowRegisters,
};
use crate::u85::kernel::{Accumulators, Convolution, Function, Kernel, Scaling, Start};
use crate::violation::{Checked, fault, require};

pub(super) fn read_kernel(
    size: Size,
    opcode: Opcode,
    parameter: u16,
    registers: &Registers,
) -> Checked<Kernel> {
    let shape = |[height, width, depth]: [R; 3]| {
        Checked::Ok(Shape {
            height: registers.size(height)?,
            width: registers.size(width)?,
            depth: registers.size(depth)?,
        })
    };
    let grid = Grid {
        shape: shape([R::OfmHeightM1, R::OfmWidthM1, R::OfmDepthM1])?,
        block: shape([R::OfmBlkHeightM1, R::OfmBlkWidthM1, R::OfmBlkDepthM1])?,
    };
    grid.shape.check_size("output")?;
    let function = match opcode {
        Opcode::Conv if parameter == WEIGHTS_FROM_IFM2 => matmul(grid.shape, registers)?,
        Opcode::Pool => pool(parameter, registers)?,
        Opcode::Elementwise => elementwise(parameter, registers)?,
        Opcode::Resize => resize(parameter, grid.block, registers)?,
        _ => convolution(size, opcode, registers)?,
    };
    let mut kernel = Kernel {
        operands: operands::read(&function, grid.shape, registers)?,
        output: output::read(&function, grid.shape, registers)?,
        accumulators: accumulators(size, &function, registers)?,
        block_dependency: registers.number(R::Blockdep)?,
        function,
        grid,
        slab: None,
        stale: None,
    };
    kernel.slab = slab(size, &kernel);
    Ok(kernel)
}

fn accumulators(size: Size, function: &Function, registers: &Registers) -> Checked<Accumulators> {
    use accumulator::*;
    let format = registers.parameter(R::AccFormat)?;
    let bits = match WIDTH.get(format) {
        INT32 => 32,
        INT48 => 48,
        other => return Err(fault!(Unmodelled, "accumulator format {other} is not modelled")),
    };
    let start = match (START.get(format), function) {
        // The kernels of a chain repeat the ACC_FORMAT of its first.
        (FROM_KEPT, Function::Elementwise(..)) => Start::Kept,
        (FROM_IFM2, Function::Pool(PoolMode::None, _)) => Start::Ifm2,
        (FROM_ZERO, function) if !matches!(function, Function::Pool(PoolMode::None, _)) => {
            Start::Zero
        }
        (
            FROM_KEPT,
            Function::Convolution(_)
            | Function::Matmul
            | Function::Pool(PoolMode::Sum | PoolMode::Max, _),
        ) => Start::Kept,
        (other, _) => {
            return Err(fault!(
                Unmodelled,
                "accumulator start {other} is not modelled for this kernel"
            ));
        }
    };
    let code = MICRO_BLOCK.get(format);
    let plane = MICRO_BLOCKS.get(usize::from(code));
    let micro_block =
        size.micro_blocks().iter().find(|micro| plane == Some(&[micro.height, micro.width]));
    let micro_block = *micro_block.ok_or_else(|| {
        fault!(BlockConfig, "{} has no micro-block with code {code}", size.name())
    })?;
    Ok(Accumulators { bits, start, micro_block })
}

/// No register holds the slab's depth: the hardware derives it.
fn slab(size: Size, kernel: &Kernel) -> Option<u32> {
    let is_sparse = match &kernel.function {
        Function::Convolution(convolution) => match convolution.traversal {
            Traversal::Depthwise => return None,
            Traversal::PartKernel => return Some(16),
            Traversal::DepthFirst => convolution.is_sparse,
        },
        Function::Matmul | Function::Pool(PoolMode::ReduceSum, _) => false,
        Function::Pool(..) | Function::Elementwise(..) | Function::Resize(..) => return None,
    };
    let is_deep = size <= Size::Macs256 && kernel.accumulators.micro_block.depth == 16;
    Some(match kernel.input_bytes() {
        1 if is_sparse => 128,
        bytes if bytes == 4 || is_deep && !is_sparse => 32,
        _ => 64,
    })
}

fn window(may_insert_zeros: bool, registers: &Registers) -> Checked<Window> {
    let upscale = match registers.parameter(R::IfmUpscale)? {
        upscale::NONE => Upscale::None,
        upscale::ZEROS if may_insert_zeros => Upscale::Zeros,
        other => return Err(fault!(Unmodelled, "upscaling mode {other} is not modelled here")),
    };
    let names = WindowRegisters {
        stride: R::KernelStride,
        sizes_m1: [R::KernelHeightM1, R::KernelWidthM1],
        before: [R::IfmPadTop, R::IfmPadLeft],
        after: [R::IfmPadBottom, R::IfmPadRight],
    };
    Window::read(registers, &names, upscale)
}

fn require_zero(register: R, registers: &Registers) -> Checked {
    let (name, value) = (register.name(), registers.parameter(register)?);
    require!(value == 0, Unmodelled, "{name} is {value:#x}; only 0 is modelled for this kernel");
    Ok(())
}

fn convolution(size: Size, opcode: Opcode, registers: &Registers) -> Checked<Function> {
    let part_kernel = kernel_stride::PART_KERNEL.is_set(registers.parameter(R::KernelStride)?);
    let traversal = match (opcode, part_kernel) {
        (Opcode::Depthwise, _) => Traversal::Depthwise,
        (_, true) => Traversal::PartKernel,
        (_, false) => Traversal::DepthFirst,
    };
    if traversal == Traversal::Depthwise {
        require_zero(R::WeightFormat, registers)?;
    }
    let format = registers.parameter(R::WeightFormat)?;
    let streams = WEIGHT_STREAMS[..size.weight_decoders() as usize].iter();
    let weights = streams.map(|&[base, length]| registers.span(R::WeightRegion, base, length));
    Ok(Function::Convolution(Convolution {
        traversal,
        window: window(true, registers)?,
        weights: weights.collect::<Checked<_>>()?,
        is_fast: weight_format::FAST.is_set(format),
        is_sparse: weight_format::SPARSE.is_set(format),
    }))
}

fn matmul(ofm: Shape, registers: &Registers) -> Checked<Function> {
    let window = window(false, registers)?;
    require!(
        [window.y, window.x] == [Window::POINT.y; 2] && ofm.height == 1,
        Unmodelled,
        "a matmul is modelled only for a 1x1 kernel on one row"
    );
    require_zero(R::KernelStride, registers)?;
    require_zero(R::WeightFormat, registers)?;
    Ok(Function::Matmul)
}

fn pool(parameter: u16, registers: &Registers) -> Checked<Function> {
    let mode = PoolMode::from_code(parameter)
        .ok_or_else(|| fault!(Unmodelled, "{parameter} is not a pooling mode"))?;
    let window = window(false, registers)?;
    // Compilers take a stride above 3 one tap at a time, and that tap may be padding.
    if !matches!(mode, PoolMode::Max | PoolMode::Sum) || window.taps() > 1 {
        window.check_pooling()?;
    }
    let is_known = match mode {
        PoolMode::ArgMaxX => window.y.size == 1 && !window.is_padded(),
        PoolMode::ArgMaxY => false,
        PoolMode::None => [window.y, window.x] == [Window::POINT.y; 2],
        PoolMode::Max | PoolMode::Min | PoolMode::Average | PoolMode::Sum | PoolMode::ReduceSum => {
            true
        }
    };
    require!(is_known, Unmodelled, "pooling mode {} is not modelled with this window", mode.name());
    Ok(Function::Pool(mode, window))
}

fn elementwise(parameter: u16, registers: &Registers) -> Checked<Function> {
    let mode = ElementwiseMode::from_code(parameter)
        .ok_or_else(|| fault!(Unmodelled, "{parameter} is not an elementwise mode"))?;
    require_zero(R::IfmUpscale, registers)?;
    let second = if mode.is_binary() || mode == ElementwiseMode::LeakyRelu {
        output::scaling(R::Ifm2Scale, registers)?
    } else {
        Scaling { scale: Scale::ONE, rounding: Rounding::Natural }
    };
    Ok(Function::Elementwise(mode, [output::scaling(R::IfmScale, registers)?, second]))
}

fn resize(parameter: u16, block: Shape, registers: &Registers) -> Checked<Function> {
    let mode = ResizeMode::from_code(parameter)
        .filter(|&mode| mode != ResizeMode::Replicate)
        .ok_or_else(|| fault!(Unmodelled, "resize mode {parameter} is not modelled"))?;
    let zero_points = [R::IfmZeroPoint, R::Ifm2ZeroPoint, R::OfmZeroPoint, R::IfmUpscale];
    let padding = [R::IfmPadTop, R::IfmPadLeft, R::IfmPadBottom, R::IfmPadRight];
    for register in zero_points.into_iter().chain(padding) {
        require_zero(register, registers)?;
    }
    let y =
        sampling([R::ResizeYScaleNM1, R::ResizeYOffset, R::ResizeYStep], block.height, registers)?;
    let x =
        sampling([R::ResizeXScaleNM1, R::ResizeXOffset, R::ResizeXStep], block.width, registers)?;
    Ok(Function::Resize(mode, [y, x]))
}

/// The register has 12 bits, in two's complement.
pub(super) fn resize_offset(parameter: u16) -> i32 {
    (parameter.cast_signed() << 4 >> 4).into()
}

/// `block` is the block's size along the axis.
fn sampling(
    [unit_m1, offset, step]: [R; 3],
    block: u32,
    registers: &Registers,
) -> Checked<Sampling> {
    use resize_step::{BLOCK_WHOLE, ONE_WHOLE};
    let (unit, name) = (registers.size(unit_m1)?, step.name());
    let offset = resize_offset(registers.parameter(offset)?);
    let (wholes, rests) = registers.get(step)?;
    let (one_rest, block_rest) = (rests & 0xffff, rests >> 16);
    let step = u32::from(ONE_WHOLE.get(wholes)) * unit + one_rest;
    require!(
        one_rest < unit && (-(unit as i32)..unit as i32).contains(&offset),
        HardwareLimit,
        "a resize by {unit}/{step} has offset {offset} and remainder {one_rest}; both must be within {unit}"
    );
    let across = (block - 1) * step;
    require!(
        (u32::from(BLOCK_WHOLE.get(wholes)), block_rest) == (across / unit, across % unit),
        BlockConfig,
        "{name} does not step {across}/{unit} across a block of {block}"
    );
    Ok(Sampling { unit, step, offset })
}
