//! The registers of one kernel command.

use avior_rt::npu::u85::field::{
    accumulator, activation, resize_step, rounding, scale, upscale, weight_format,
};
use avior_rt::npu::u85::{
    Opcode, PoolMode, Register, ResizeMode, Size, WEIGHT_STREAMS, WEIGHTS_FROM_IFM2,
};

use super::feature_maps::{Source, set_inputs, set_output};
use super::{Stream, elementwise};
use crate::ethosu::command::{Block, KernelCommand, WeightFormat};
use crate::ethosu::emit::kernel_stride;
use crate::ethosu::generation::Outline;
use crate::ethosu::program::{
    Element, Kernel, Padding, Pooling, Reorder, Resize, Rounding, Sampling, Scale,
};
use crate::ethosu::u85::block::has_wide_accumulators;
use crate::ethosu::u85::kept::Carry;
use crate::ethosu::u85::tables;

/// A resize and a search deliver their result shifted left by this many bits.
const RESULT_SHIFT: u8 = 16;

/// Sets the registers of the member at `place` in its chain, but for those that all members share.
/// Returns the operation that starts it.
pub fn configure(
    stream: &mut Stream,
    size: Size,
    command: &KernelCommand<'_>,
    place: u16,
    table: Option<u16>,
) -> (Opcode, u16) {
    let mut rounding = match command.operation.rounding {
        Rounding::Double => rounding::DOUBLE,
        Rounding::Natural => rounding::NATURAL,
    };
    let (start, result_scale) = match command.operation.kernel {
        Kernel::Elementwise { .. } | Kernel::Reorder(Reorder::Transpose) => {
            let (mode, scale) = elementwise::configure(stream, command, place);
            ((Opcode::Elementwise, mode.code()), scale)
        }
        Kernel::Resize(resize) => {
            rounding = if resize.rounds_up { rounding::NATURAL } else { rounding::SYMMETRIC };
            set_resize(stream, command, &resize)
        }
        ref kernel => {
            if let Kernel::Pool { mode: Pooling::ArgMax, .. } = kernel {
                rounding = rounding::DOWN;
            }
            set_window(stream, command);
            set_streams(stream, size, command);
            windowed(kernel, command.padding)
        }
    };
    if start.0 != Opcode::Elementwise {
        set_inputs(
            stream,
            Source::Map(&command.input),
            command.second.as_ref().map(Source::Map),
            place,
        );
        set_padding(stream, command.padding);
    }
    stream.set(Register::IfmUpscale, upscale::NONE);
    // A convolution takes its scales from their stream, but its rounding from here.
    let parameter = scale::SHIFT.put(result_scale.shift.into()) | scale::ROUNDING.put(rounding);
    stream.write(Register::OfmScale, parameter, result_scale.multiplier);
    set_output(stream, command, place);
    set_activation(stream, command, table);
    start
}

/// What all members of a chain share with its `head`.
pub fn set_block(stream: &mut Stream, block: &Block, head: &Outline, carry: Carry) {
    stream.set_size(Register::OfmBlkHeightM1, block.shape.h);
    stream.set_size(Register::OfmBlkWidthM1, block.shape.w);
    stream.set_size(Register::OfmBlkDepthM1, block.shape.c);
    let sides = [block.micro_block.h, block.micro_block.w];
    let micro_block = accumulator::MICRO_BLOCKS.iter().position(|&each| each == sides);
    let width = if has_wide_accumulators(head) { accumulator::INT48 } else { accumulator::INT32 };
    let start = if carry.continues { accumulator::FROM_KEPT } else { accumulator::FROM_ZERO };
    let format = accumulator::WIDTH.put(width)
        | accumulator::START.put(start)
        | accumulator::NO_OUTPUT.put(carry.keeps.into())
        | accumulator::MICRO_BLOCK.put(micro_block.expect("every micro-block has a code") as u16);
    stream.set(Register::AccFormat, format);
}

/// The operation and the result's scale for a kernel that goes through the MAC array.
fn windowed(kernel: &Kernel, padding: Padding) -> ((Opcode, u16), Scale) {
    let pool = |mode: PoolMode| (Opcode::Pool, mode.code());
    match *kernel {
        Kernel::Convolution(_) => ((Opcode::Conv, 0), Scale::ONE),
        Kernel::Depthwise(_) => ((Opcode::Depthwise, 0), Scale::ONE),
        Kernel::Product { .. } => unreachable!("the check refuses it"),
        Kernel::Matmul { scale, .. } => ((Opcode::Conv, WEIGHTS_FROM_IFM2), scale),
        Kernel::Pool { mode: Pooling::ArgMax, .. } => {
            (pool(PoolMode::ArgMaxX), Scale { multiplier: 1, shift: RESULT_SHIFT })
        }
        Kernel::Pool { mode, scale, .. } => {
            let mode = match mode {
                Pooling::Max => PoolMode::Max,
                Pooling::Min => PoolMode::Min,
                Pooling::ReduceSum => PoolMode::ReduceSum,
                _ if padding != Padding::default() => PoolMode::Average,
                _ => PoolMode::Sum,
            };
            (pool(mode), scale.unwrap_or(Scale::ONE))
        }
        // Only what has passed the accumulators can be reversed or turned.
        _ => (pool(PoolMode::Sum), Scale::ONE),
    }
}

fn set_padding(stream: &mut Stream, padding: Padding) {
    stream.set(Register::IfmPadTop, padding.top);
    stream.set(Register::IfmPadLeft, padding.left);
    stream.set(Register::IfmPadBottom, padding.bottom);
    stream.set(Register::IfmPadRight, padding.right);
}

fn set_window(stream: &mut Stream, command: &KernelCommand<'_>) {
    let window = command.operation.kernel.window();
    let [height, width] = window.extent();
    stream.set_size(Register::KernelHeightM1, height);
    stream.set_size(Register::KernelWidthM1, width);
    stream.set(Register::KernelStride, kernel_stride(command));
}

fn set_streams(stream: &mut Stream, size: Size, command: &KernelCommand<'_>) {
    if !command.streams.is_empty() || command.second.is_some() {
        let format = weight_format::FAST.put((command.block.format == WeightFormat::Fast).into())
            | weight_format::SPARSE.put((command.block.format == WeightFormat::Sparse).into());
        stream.set(Register::WeightFormat, format);
    }
    let Some([scales, weights]) = command.streams.first() else { return };
    stream.set(Register::ScaleRegion, scales.region as u16);
    stream.set_wide(Register::ScaleBase, scales.start);
    stream.set_wide(Register::ScaleLength, scales.length);
    stream.set(Register::WeightRegion, weights.region as u16);
    for (decoder, &[base, length]) in
        WEIGHT_STREAMS[..size.weight_decoders() as usize].iter().enumerate()
    {
        let weights = command.streams.get(decoder).map(|[_, weights]| weights);
        match weights {
            Some(weights) => stream.set_wide(base, weights.start),
            None => stream.set_unused(base),
        }
        stream.set_wide(length, weights.map_or(0, |weights| weights.length));
    }
}

fn set_resize(
    stream: &mut Stream,
    command: &KernelCommand<'_>,
    resize: &Resize,
) -> ((Opcode, u16), Scale) {
    let registers = [
        [Register::ResizeYScaleNM1, Register::ResizeYOffset, Register::ResizeYStep],
        [Register::ResizeXScaleNM1, Register::ResizeXOffset, Register::ResizeXStep],
    ];
    let blocks = [command.block.shape.h, command.block.shape.w];
    for (axis, [unit_register, offset_register, step_register]) in registers.into_iter().enumerate()
    {
        let Sampling { unit, step, offset } = resize.axes[axis];
        let [read, written] = if axis == 0 { command.first_rows.map(i64::from) } else { [0; 2] };
        let offset = i64::from(offset) + written * i64::from(step) - read * i64::from(unit);
        let block_step = (blocks[axis] - 1) * step;
        stream.set_size(unit_register, unit);
        stream.set(offset_register, offset as u16 & offset_register.parameter_mask());
        let wholes = resize_step::ONE_WHOLE.put((step / unit) as u16)
            | resize_step::BLOCK_WHOLE.put((block_step / unit) as u16);
        stream.write(step_register, wholes, (step % unit) | ((block_step % unit) << 16));
    }
    // The neighbours are clamped to this size.
    let columns_read = resize.axes[1].position(command.output.shape.w - 1).0.max(0) + 2;
    stream.set_size(Register::KernelHeightM1, command.input.shape.h);
    stream.set_size(Register::KernelWidthM1, columns_read.min(command.input.shape.w.into()) as u32);
    stream.set(Register::Ifm2ZeroPoint, 0);
    let (mode, weight_bits) = match resize.is_bilinear {
        true => (ResizeMode::Bilinear, (resize.axes[0].unit * resize.axes[1].unit).ilog2() as u8),
        false => (ResizeMode::Nearest, 0),
    };
    ((Opcode::Resize, mode.code()), Scale { multiplier: 1, shift: RESULT_SHIFT + weight_bits })
}

fn set_activation(stream: &mut Stream, command: &KernelCommand<'_>, table: Option<u16>) {
    let (settings, element) = (&command.operation.activation, command.output.element);
    let kind =
        settings.function.as_ref().map_or(activation::NONE, |each| tables::kind(each, element));
    let clamped_as = match (element, table) {
        (Element::I32, Some(_)) => Some(Element::I8),
        (Element::I32, None) => None,
        (element, _) => Some(element),
    };
    let function = activation::FUNCTION.put(kind)
        | activation::TABLE.put(table.unwrap_or(0))
        | activation::NO_CLIP.put(clamped_as.is_none().into());
    stream.set(Register::Activation, function);
    let Some(element) = clamped_as else {
        stream.set_unused(Register::ActivationMin);
        return stream.set_unused(Register::ActivationMax);
    };
    let (least, greatest) = element.range();
    let (min, max) = settings.clamp.unwrap_or((least, greatest));
    stream.set_value(Register::ActivationMin, min.clamp(least, greatest), element);
    stream.set_value(Register::ActivationMax, max.clamp(least, greatest), element);
}
