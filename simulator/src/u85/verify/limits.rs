//! The hardware's limits on single operations.

use avior_rt::npu::u85::{ElementwiseMode, PoolMode};

use crate::stream::{Dma, DmaTarget, FeatureMap, Orientation, Rounding};
use crate::u85::kernel::{Function, Kernel, Operand, Output, Scaling, Target};
use crate::verify::alignment::check_multiple;
use crate::violation::{Checked, require};

const MAX_STRIDE: u32 = 3;

pub(crate) fn check_kernel(kernel: &Kernel) -> Checked {
    check_window(kernel)?;
    check_operands(kernel)?;
    kernel.inputs().try_for_each(|input| check_addressing(input.name, input.map))?;
    if let Function::Elementwise(mode, scalings) = &kernel.function {
        check_operand_scales(kernel, *mode, scalings)?;
    }
    kernel.output.as_ref().map_or(Ok(()), |output| check_output(kernel, output))
}

fn check_window(kernel: &Kernel) -> Checked {
    let (window, name) = (kernel.window(), kernel.name());
    let stride = window.y.stride.max(window.x.stride);
    require!(
        stride <= MAX_STRIDE,
        HardwareLimit,
        "{name} has stride {stride}; the most is {MAX_STRIDE}"
    );
    let (max_height, max_width, max_area) = match kernel.function {
        Function::Pool(PoolMode::Average, _) => (8, 8, 64),
        Function::Pool(PoolMode::ReduceSum, _) => (1, 1, 1),
        _ => (65536, 65536, 65536),
    };
    let (height, width) = (u64::from(window.y.size), u64::from(window.x.size));
    require!(
        height <= max_height && width <= max_width && height * width <= max_area,
        HardwareLimit,
        "this {name} has a {height}x{width} kernel; the limits are height {max_height}, width {max_width} and area {max_area}"
    );
    let takes_lines = match kernel.function {
        Function::Pool(PoolMode::Max, _) => kernel.input_bytes() == 4,
        _ => matches!(kernel.function, Function::Pool(PoolMode::Min, _)),
    };
    require!(
        !takes_lines || height.min(width) == 1,
        Unmodelled,
        "this {name} along two axes at once is not modelled"
    );
    if let Function::Pool(PoolMode::ReduceSum, _) = kernel.function {
        let depth = kernel.grid.shape.depth;
        require!(depth == 1, HardwareLimit, "reduce-sum writes one channel, not {depth}");
        require!(
            kernel.accumulators.bits == 32,
            HardwareLimit,
            "reduce-sum has only 32-bit accumulators"
        );
    }
    Ok(())
}

/// The sizes in bytes of the elements that the kernel can read.
fn readable_bytes(kernel: &Kernel) -> &'static [u32] {
    match kernel.function {
        Function::Pool(PoolMode::None, _) if kernel.accumulators.bits == 32 => &[4],
        Function::Pool(PoolMode::None, _) => &[8],
        Function::Elementwise(ElementwiseMode::Clz | ElementwiseMode::Div, _) => &[4],
        Function::Elementwise(ElementwiseMode::LeakyRelu, _) => &[2],
        Function::Elementwise(..)
        | Function::Pool(PoolMode::Max | PoolMode::Min | PoolMode::ReduceSum, _) => &[1, 2, 4],
        Function::Convolution(_) | Function::Matmul | Function::Pool(..) | Function::Resize(..) => {
            &[1, 2]
        }
    }
}

fn check_operands(kernel: &Kernel) -> Checked {
    let name = kernel.name();
    for (input, operand) in ["IFM", "IFM2"].into_iter().zip(&kernel.operands) {
        let &Some(Operand { element, zero_point, .. }) = operand else { continue };
        let bits = 8 * element.bytes;
        require!(
            readable_bytes(kernel).contains(&element.bytes),
            HardwareLimit,
            "{name} cannot read {bits}-bit elements"
        );
        let allowed = if bits == 8 { element.min()..=element.max() } else { 0..=0 };
        require!(
            allowed.contains(&zero_point.into()),
            HardwareLimit,
            "the {bits}-bit {input} of {name} cannot have zero point {zero_point}"
        );
    }
    if let (Function::Matmul, [Some(left), Some(right)]) = (&kernel.function, &kernel.operands) {
        require!(
            left.element.bytes == right.element.bytes,
            HardwareLimit,
            "the two sides of a matmul differ in width"
        );
    }
    Ok(())
}

fn check_operand_scales(
    kernel: &Kernel,
    mode: ElementwiseMode,
    scalings: &[Scaling; 2],
) -> Checked {
    for (operand, scaling) in kernel.operands.iter().flatten().zip(scalings) {
        require!(
            scaling.scale.is_one() || mode != ElementwiseMode::Mul && operand.element.bytes < 4,
            Unmodelled,
            "scaling a {}-bit operand of {} is not modelled",
            8 * operand.element.bytes,
            mode.name()
        );
    }
    Ok(())
}

/// No stream of Arm's shows these two on Ethos-U85.
fn check_addressing(name: &str, map: &FeatureMap) -> Checked {
    require!(
        map.shape.width <= map.width0,
        Unmodelled,
        "{name} has tiles side by side, which is not modelled"
    );
    require!(
        map.stride_y.min(map.stride_x).min(map.stride_brick) >= 0,
        Unmodelled,
        "{name} has a negative stride, which is not modelled"
    );
    Ok(())
}

fn check_output(kernel: &Kernel, output: &Output) -> Checked {
    let (name, zero_point) = (kernel.name(), output.zero_point);
    let is_wide = output.element.bytes >= 4 && output.table.is_none();
    require!(
        !is_wide || zero_point == 0,
        HardwareLimit,
        "an OFM of 32 or 64 bits cannot have zero point {zero_point}"
    );
    if let Function::Pool(PoolMode::Average, _) = kernel.function {
        require!(
            output.scaling.rounding == Rounding::Natural,
            Unmodelled,
            "an average is modelled only with natural rounding"
        );
    }
    if let Function::Resize(..) = kernel.function {
        require!(
            output.scaling.scale.multiplier == 1,
            HardwareLimit,
            "a resize scales only by a shift"
        );
    }
    let Orientation { order, reversed } = output.orientation;
    let is_transposed = order != Orientation::PLAIN.order;
    require!(
        !is_transposed || reversed.is_none(),
        HardwareLimit,
        "the OFM is both transposed and reversed"
    );
    let can_transpose = match kernel.function {
        // Height must stay outside width.
        Function::Elementwise(..) => order.iter().find(|&&axis| axis != 2) == Some(&0),
        Function::Resize(..) => !is_transposed,
        Function::Convolution(_) | Function::Matmul | Function::Pool(..) => true,
    };
    require!(can_transpose, HardwareLimit, "{name} cannot transpose its output in this way");
    let Target::Memory(map) = &output.target else { return Ok(()) };
    require!(
        reversed != Some(2) || !map.bricks,
        HardwareLimit,
        "channels can be reversed only in NHWC"
    );
    check_addressing("OFM", map)
}

pub(crate) fn check_dma(dma: &Dma) -> Checked {
    if let Some(indices) = dma.indices() {
        check_multiple(indices.offset, 4, "the DMA", "its indices at")?;
        check_multiple(indices.skip, 4, "the DMA", "index skip")?;
    }
    let DmaTarget::Tables(target) = dma.target else { return Ok(()) };
    check_multiple(target.address, 16, "the DMA", "target")?;
    check_multiple(dma.source.length, 16, "the DMA", "length")
}
