//! The hardware's limits on single operations, and alignment.

use avior_rt::npu::u55::{ElementwiseMode, PoolMode};
use avior_rt::npu::{Npu, Product};

use super::kernel::{Function, Kernel};
use crate::stream::{Dma, DmaTarget, Input, Operation};
use crate::verify::alignment::check_multiple;
use crate::violation::{Checked, Fault, Rule, require};

pub(super) fn check_kernel(kernel: &Kernel) -> Checked {
    check_window(kernel)?;
    check_pooling(kernel)?;
    check_elements(kernel)
}

fn check_window(kernel: &Kernel) -> Checked {
    let (window, name) = (&kernel.window, kernel.name());
    let stride = window.y.stride.max(window.x.stride);
    require!(stride <= 3, HardwareLimit, "{name} has stride {stride}; the most is 3");
    let (max_height, max_width, max_area) = match kernel.function {
        Function::Convolution(_) => (64, 4096, 4096),
        Function::Pool(PoolMode::Average) if window.is_padded() => (8, 8, 64),
        Function::Pool(PoolMode::ReduceSum) => (1, 1, 1),
        _ => (256, 65536, 65536),
    };
    let (height, width) = (window.y.size, window.x.size);
    require!(
        height <= max_height && width <= max_width && height * width <= max_area,
        HardwareLimit,
        "this {name} has a {height}x{width} kernel; the limits are height {max_height}, width {max_width} and area {max_area}"
    );
    Ok(())
}

fn check_pooling(kernel: &Kernel) -> Checked {
    let (name, axes) = (kernel.name(), [&kernel.window.y, &kernel.window.x]);
    match kernel.function {
        Function::Pool(PoolMode::Max) => {}
        Function::Pool(PoolMode::Average) => {
            require!(
                axes.iter().all(|axis| axis.pad_before <= 3 && axis.pad_after <= 4),
                HardwareLimit,
                "this {name} pads by more than 3 before an axis or 4 after it"
            );
            // A single tap is the general conversion.
            if axes.iter().all(|axis| axis.size == 1) {
                return Ok(());
            }
        }
        _ => return Ok(()),
    }
    require!(
        kernel.ifm.element == kernel.ofm.element,
        HardwareLimit,
        "this {name} writes another element type than it reads"
    );
    Ok(())
}

fn check_elements(kernel: &Kernel) -> Checked {
    use ElementwiseMode::{Clz, Shl, Shr};
    let (name, bytes) = (kernel.name(), kernel.ifm.element.bytes);
    let is_readable = match &kernel.function {
        Function::Elementwise(operation) => {
            bytes == 4 || !matches!(operation.mode, Clz | Shl | Shr)
        }
        Function::Pool(PoolMode::ReduceSum) => {
            let depth = kernel.ofm.shape.depth;
            require!(depth == 1, HardwareLimit, "reduce-sum writes one channel, not {depth}");
            let is_dense = bytes < 4 || !kernel.ifm.bricks;
            require!(is_dense, HardwareLimit, "reduce-sum reads 32-bit elements only as NHWC");
            true
        }
        _ => bytes < 4,
    };
    require!(is_readable, HardwareLimit, "{name} cannot read {}-bit elements", 8 * bytes);
    for Input { name: input, map, .. } in kernel.inputs() {
        let bits = 8 * map.element.bytes;
        require!(
            map.element.bytes == bytes,
            HardwareLimit,
            "IFM has {} bits, but {input} has {bits}",
            8 * bytes
        );
        let zero_point = i64::from(map.zero_point);
        let allowed = if bytes == 1 { map.element.min()..=map.element.max() } else { 0..=0 };
        require!(
            allowed.contains(&zero_point),
            HardwareLimit,
            "the {bits}-bit {input} cannot have zero point {zero_point}"
        );
    }
    Ok(())
}

pub(super) fn check_dma_alignment(npu: Npu, dma: &Dma) -> Checked {
    let target = match (npu.product(), dma.target) {
        (Product::U65, DmaTarget::Memory(_)) => return Ok(()),
        (Product::U55, DmaTarget::Memory(span)) => span.offset,
        (_, DmaTarget::Tables(place)) => place.address,
    };
    if npu.product() == Product::U55 {
        check_multiple(dma.source.offset, 16, "the DMA", "source")?;
    }
    check_multiple(target, 16, "the DMA", "target")?;
    let length = check_multiple(dma.source.length, 16, "the DMA", "length");
    match dma.target {
        // Arm's own examples copy single bytes between buffers that are padded to 16.
        DmaTarget::Memory(_) => length.map_err(|fault| Fault { rule: Rule::PaddedCopy, ..fault }),
        DmaTarget::Tables(_) => length,
    }
}
