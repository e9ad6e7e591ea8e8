//! The registers of one kernel command.

use std::borrow::Cow;

use avior_rt::npu::Npu;
use avior_rt::npu::u55::field::{
    accumulator, activation, broadcast, ifm_precision, ofm_precision, rounding, upscale,
};
use avior_rt::npu::u55::{ElementwiseMode, FeatureMapRegisters, Opcode, PoolMode, Register};

use crate::ethosu::binary::Layout;
use crate::ethosu::command::{Extent, KernelCommand};
use crate::ethosu::emit::kernel_stride;
use crate::ethosu::generation::Outline;
use crate::ethosu::program::{
    Element, Elementwise, Function, Kernel, Operand, OperandScaling, Pooling, Rounding, Scale,
    Upscale,
};
use crate::ethosu::u55::block::{Banks, has_wide_accumulators};
use crate::ethosu::u55::streams::written_weights;

type Stream = crate::ethosu::emit::Stream<Register>;

const REFUSED: &str = "the check refuses the kernels that this NPU lacks";

/// Sets every register that `command` depends on but BLOCKDEP, and returns the operation that starts it.
pub fn configure(
    stream: &mut Stream,
    npu: Npu,
    command: &KernelCommand<'_>,
    outline: &Outline,
    table_slot: Option<u16>,
) -> (Opcode, u16) {
    let banks = Banks::of(npu, outline, &command.block).expect("the scheduler's block fits");
    let mut operand_scaling = 0;
    let (start, global_scale) = match command.operation.kernel {
        Kernel::Convolution(_) | Kernel::Product { .. } => ((Opcode::Conv, 0), false),
        Kernel::Depthwise(_) => ((Opcode::Depthwise, 0), false),
        Kernel::Pool { mode, scale, .. } => {
            set_scale(stream, Register::OfmScale, scale.unwrap_or(Scale::ONE));
            ((Opcode::Pool, pool_mode(mode).code()), true)
        }
        Kernel::Elementwise { mode, second, swap, scale } => {
            set_scale(stream, Register::OfmScale, scale);
            if let Elementwise::Add(scaling) | Elementwise::Subtract(scaling) = mode {
                operand_scaling = set_operand_scales(stream, scaling);
            }
            if let Some(second) = second {
                set_second_input(stream, command, second, swap);
                stream.set(Register::Ifm2IbStart, banks.second_input_start);
            }
            let (mode, scales) = elementwise_mode(mode);
            ((Opcode::Elementwise, mode.code()), scales)
        }
        Kernel::Indexed { .. } | Kernel::Matmul { .. } | Kernel::Resize(_) | Kernel::Reorder(_) => {
            unreachable!("{REFUSED}")
        }
    };
    set_input(stream, command, operand_scaling);
    set_output(stream, command, global_scale);
    set_window(stream, command);
    set_streams(stream, npu, command);
    set_activation(stream, command, table_slot);
    set_block(stream, command, outline, &banks);
    start
}

fn pool_mode(mode: Pooling) -> PoolMode {
    match mode {
        Pooling::Max => PoolMode::Max,
        Pooling::Average => PoolMode::Average,
        Pooling::ReduceSum => PoolMode::ReduceSum,
        Pooling::Min | Pooling::ArgMax => unreachable!("{REFUSED}"),
    }
}

/// Also says whether the mode scales its result.
fn elementwise_mode(mode: Elementwise) -> (ElementwiseMode, bool) {
    match mode {
        Elementwise::Multiply => (ElementwiseMode::Mul, true),
        Elementwise::Add(_) => (ElementwiseMode::Add, true),
        Elementwise::Subtract(_) => (ElementwiseMode::Sub, true),
        Elementwise::LeakyRelu => (ElementwiseMode::LeakyRelu, true),
        Elementwise::Abs => (ElementwiseMode::Abs, true),
        Elementwise::Min => (ElementwiseMode::Min, false),
        Elementwise::Max => (ElementwiseMode::Max, false),
        Elementwise::CountLeadingZeros => (ElementwiseMode::Clz, false),
        Elementwise::ShiftRight => (ElementwiseMode::Shr, false),
        Elementwise::ShiftLeft => (ElementwiseMode::Shl, false),
        Elementwise::Logic(_) => unreachable!("{REFUSED}"),
    }
}

/// Returns the operand scaling field of IFM_PRECISION.
fn set_operand_scales(stream: &mut Stream, scaling: OperandScaling) -> u16 {
    let (mode, scale) = match scaling {
        OperandScaling::Factors { a, b } => {
            stream.set_wide(Register::OpbScale, b);
            (0, Scale { multiplier: a.into(), shift: 0 })
        }
        OperandScaling::ScaleA(scale) => (1, scale),
        OperandScaling::ScaleB(scale) => (2, scale),
    };
    set_scale(stream, Register::OpaScale, scale);
    stream.set_unused(Register::OpbScale);
    mode
}

fn set_scale(stream: &mut Stream, register: Register, scale: Scale) {
    stream.write(register, scale.shift.into(), scale.multiplier);
}

fn input_precision(element: Element, layout: Layout) -> u16 {
    ifm_precision::SIGNED.put(element.is_signed().into())
        | ifm_precision::LOG2_BYTES.put(element.bytes().ilog2() as u16)
        | ifm_precision::LAYOUT.put((layout == Layout::Nhcwb16).into())
}

fn set_input(stream: &mut Stream, command: &KernelCommand<'_>, operand_scaling: u16) {
    let input = &command.input;
    stream.set_feature_map(&FeatureMapRegisters::IFM, input);
    stream.set_size(Register::IfmDepthM1, input.shape.c);
    stream.set_value(Register::IfmZeroPoint, input.zero_point, input.element);
    let precision = input_precision(input.element, input.layout)
        | ifm_precision::OPERAND_SCALING.put(operand_scaling)
        | ifm_precision::ROUNDING.put(rounding::DOUBLE);
    stream.set(Register::IfmPrecision, precision);
}

fn set_second_input(
    stream: &mut Stream,
    command: &KernelCommand<'_>,
    operand: Operand,
    swap: bool,
) {
    let mut flags = broadcast::SWAP_OPERANDS.put(swap.into());
    if let Some(map) = &command.second {
        stream.set_feature_map(&FeatureMapRegisters::IFM2, map);
        stream.set_value(Register::Ifm2ZeroPoint, map.zero_point, map.element);
        stream.set(Register::Ifm2Precision, input_precision(map.element, map.layout));
        let (own, full) = (map.shape, command.output.shape);
        flags |= broadcast::HEIGHT.put((own.h != full.h).into())
            | broadcast::WIDTH.put((own.w != full.w).into())
            | broadcast::DEPTH.put((own.c != full.c).into());
    } else if let Operand::Scalar { value, zero_point } = operand {
        let element = command.input.element;
        stream.set_value(Register::Ifm2Scalar, value, element);
        stream.set_value(Register::Ifm2ZeroPoint, zero_point, element);
        stream.set(Register::Ifm2Precision, input_precision(element, Layout::Nhwc));
        flags |= broadcast::SCALAR.put(1);
    }
    stream.set(Register::Ifm2Broadcast, flags);
}

fn set_output(stream: &mut Stream, command: &KernelCommand<'_>, global_scale: bool) {
    let output = &command.output;
    stream.set_feature_map(&FeatureMapRegisters::OFM, output);
    stream.set_size(Register::OfmHeightM1, output.shape.h);
    stream.set_size(Register::OfmWidthM1, output.shape.w);
    stream.set_size(Register::OfmDepthM1, output.shape.c);
    stream.set_value(Register::OfmZeroPoint, output.zero_point, output.element);
    let rounding = match command.operation.rounding {
        Rounding::Double => rounding::DOUBLE,
        Rounding::Natural => rounding::NATURAL,
    };
    let precision = ofm_precision::SIGNED.put(output.element.is_signed().into())
        | ofm_precision::LOG2_BYTES.put(output.element.bytes().ilog2() as u16)
        | ofm_precision::LAYOUT.put((output.layout == Layout::Nhcwb16).into())
        | ofm_precision::GLOBAL_SCALE.put(global_scale.into())
        | ofm_precision::ROUNDING.put(rounding);
    stream.set(Register::OfmPrecision, precision);
}

fn set_window(stream: &mut Stream, command: &KernelCommand<'_>) {
    let window = command.operation.kernel.window();
    let upscale = match window.upscale {
        Upscale::None => upscale::NONE,
        Upscale::Nearest => upscale::NEAREST,
    };
    stream.set(Register::IfmUpscale, upscale);
    if matches!(command.operation.kernel, Kernel::Elementwise { .. }) {
        return;
    }
    stream.set(Register::IfmPadTop, command.padding.top);
    stream.set(Register::IfmPadLeft, command.padding.left);
    stream.set(Register::IfmPadBottom, command.padding.bottom);
    stream.set(Register::IfmPadRight, command.padding.right);
    let [height, width] = window.extent();
    stream.set_size(Register::KernelHeightM1, height);
    stream.set_size(Register::KernelWidthM1, width);
    stream.set(Register::KernelStride, kernel_stride(command));
}

fn set_streams(stream: &mut Stream, npu: Npu, command: &KernelCommand<'_>) {
    const BY_CORE: [[(Register, Register); 2]; 2] = [
        [
            (Register::ScaleBase, Register::ScaleLength),
            (Register::WeightBase, Register::WeightLength),
        ],
        [
            (Register::Scale1Base, Register::Scale1Length),
            (Register::Weight1Base, Register::Weight1Length),
        ],
    ];
    let mut streams = Cow::Borrowed(&command.streams[..]);
    if let (Kernel::Product { .. }, Some(written)) = (&command.operation.kernel, command.second) {
        let [outputs, depth] = [command.output, command.input].map(|map| map.shape.c as usize);
        let places = written_weights(npu).streams(outputs, depth);
        for ([_, weights], bytes) in streams.to_mut().iter_mut().zip(places) {
            let start = written.bases[0] as u64 + bytes.start as u64;
            *weights = Extent { region: written.region, start, length: bytes.len() as u64 };
        }
    }
    let Some([scales, weights]) = streams.first() else { return };
    stream.set(Register::ScaleRegion, scales.region as u16);
    stream.set(Register::WeightRegion, weights.region as u16);
    let registers = BY_CORE[..npu.cores() as usize].iter().flatten();
    for (&(base, length), extent) in registers.zip(streams.iter().flatten()) {
        match extent.length {
            0 => stream.set_unused(base),
            _ => stream.set_wide(base, extent.start),
        }
        stream.set_wide(length, extent.length);
    }
}

fn set_activation(stream: &mut Stream, command: &KernelCommand<'_>, table_slot: Option<u16>) {
    let settings = &command.operation.activation;
    let function = match (table_slot, &settings.function) {
        (Some(slot), _) => activation::TABLE + slot,
        (_, Some(Function::Tanh)) => activation::TANH,
        (_, Some(Function::Sigmoid)) => activation::SIGMOID,
        _ => activation::NONE,
    };
    let (clip, clamped_as) = match (command.output.element, table_slot) {
        (Element::I32, Some(_)) => (activation::CLIP_INT8, Element::I8),
        // The hardware ignores the clamp here.
        (Element::I32, None) => (activation::CLIP_AS_OFM, Element::I16),
        (element, _) => (activation::CLIP_AS_OFM, element),
    };
    stream
        .set(Register::Activation, activation::FUNCTION.put(function) | activation::CLIP.put(clip));
    let (least, greatest) = clamped_as.range();
    let (min, max) = settings.clamp.unwrap_or((least, greatest));
    stream.set_value(Register::ActivationMin, min.clamp(least, greatest), clamped_as);
    stream.set_value(Register::ActivationMax, max.clamp(least, greatest), clamped_as);
}

fn set_block(stream: &mut Stream, command: &KernelCommand<'_>, outline: &Outline, banks: &Banks) {
    let block = &command.block;
    stream.set_size(Register::OfmBlkHeightM1, block.shape.h);
    stream.set_size(Register::OfmBlkWidthM1, block.shape.w);
    stream.set_size(Register::OfmBlkDepthM1, block.shape.c);
    stream.set(Register::IfmIbEnd, banks.input_end);
    stream.set(Register::AbStart, banks.accumulators_start);
    // An elementwise operation has no accumulators, but Arm's streams widen them all the same.
    let wide = has_wide_accumulators(outline)
        || outline.is_elementwise() && command.operation.input.element.bytes() == 2;
    stream.set(Register::AccFormat, if wide { accumulator::INT40 } else { accumulator::INT32 });
}
