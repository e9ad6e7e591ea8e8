//! Reads a kernel out of the registers, refusing every mode whose behaviour is not known.

use avior_rt::npu::u55::field::{
    accumulator, activation, broadcast, ifm_precision, kernel_stride, ofm_precision, rounding,
    upscale,
};
use avior_rt::npu::u55::{ElementwiseMode, FeatureMapRegisters, Opcode, PoolMode, Register as R};
use avior_rt::npu::{Npu, Product};

use super::decode::Registers;
use super::kernel::*;
use crate::stream::{
    Activation, Element, FeatureMap, OutputStage, Rounding, Scale, Shape, TABLE_AREA_BYTES,
    Traversal, Upscale, Window, WindowRegisters,
};
use crate::violation::{Checked, fault, require};

pub(super) fn read(
    npu: Npu,
    opcode: Opcode,
    parameter: u16,
    registers: &Registers,
) -> Checked<Kernel> {
    check_parallel_mode(npu, registers)?;
    let ofm = read_ofm(registers)?;
    let function = match opcode {
        Opcode::Pool => Function::Pool(
            PoolMode::from_code(parameter)
                .ok_or_else(|| fault!(Unmodelled, "{parameter} is not a pooling mode"))?,
        ),
        Opcode::Elementwise => Function::Elementwise(elementwise(parameter, ofm.shape, registers)?),
        _ => Function::Convolution(convolution(npu, opcode, registers)?),
    };
    let window = window(&function, registers)?;
    let ifm_shape = ifm_shape(&function, &window, ofm.shape, registers)?;
    let ifm = read_input(&FeatureMapRegisters::IFM, ifm_shape, registers)?;
    let scale = output_scale(&function, &window, ifm.element, registers)?;
    Ok(Kernel {
        output: output_stage(&ofm, scale, registers)?,
        block: Shape {
            height: registers.size(R::OfmBlkHeightM1)?,
            width: registers.size(R::OfmBlkWidthM1)?,
            depth: registers.size(R::OfmBlkDepthM1)?,
        },
        block_dependency: registers.number(R::Blockdep)?,
        input_end: registers.number(R::IfmIbEnd)?,
        accumulator_start: registers.number(R::AbStart)?,
        accumulator_bytes: match registers.parameter(R::AccFormat)? {
            accumulator::INT32 => 4,
            accumulator::INT40 => 5,
            other => return Err(fault!(Unmodelled, "accumulator format {other} is not modelled")),
        },
        function,
        ifm,
        ofm,
        window,
    })
}

fn check_parallel_mode(npu: Npu, registers: &Registers) -> Checked {
    let (cores, used) = match npu.product() {
        Product::U55 => return Ok(()),
        Product::U65 => (npu.cores(), registers.size(R::ParallelMode)?),
    };
    require!(used == cores, Unmodelled, "PARALLEL_MODE selects {used} of {cores} cores");
    Ok(())
}

fn element(log2_bytes: u16, signed: bool) -> Checked<Element> {
    require!(log2_bytes < 3, Unmodelled, "64-bit elements are not modelled");
    require!(log2_bytes < 2 || signed, Unmodelled, "unsigned 32-bit elements are not modelled");
    Ok(Element { bytes: 1 << log2_bytes, signed })
}

fn input_element(precision: u16) -> Checked<Element> {
    element(ifm_precision::LOG2_BYTES.get(precision), ifm_precision::SIGNED.is_set(precision))
}

fn read_input(
    names: &FeatureMapRegisters,
    shape: Shape,
    registers: &Registers,
) -> Checked<FeatureMap> {
    let precision = registers.parameter(names.precision)?;
    registers.feature_map(
        names,
        shape,
        input_element(precision)?,
        ifm_precision::LAYOUT.get(precision),
    )
}

fn read_ofm(registers: &Registers) -> Checked<FeatureMap> {
    use ofm_precision::{LAYOUT, LOG2_BYTES, SIGNED};
    let shape = Shape {
        height: registers.size(R::OfmHeightM1)?,
        width: registers.size(R::OfmWidthM1)?,
        depth: registers.size(R::OfmDepthM1)?,
    };
    shape.check_size("output")?;
    let precision = registers.parameter(R::OfmPrecision)?;
    let element = element(LOG2_BYTES.get(precision), SIGNED.is_set(precision))?;
    registers.feature_map(&FeatureMapRegisters::OFM, shape, element, LAYOUT.get(precision))
}

fn ifm_shape(
    function: &Function,
    window: &Window,
    ofm: Shape,
    registers: &Registers,
) -> Checked<Shape> {
    let depth = if function.sums_depth() { registers.size(R::IfmDepthM1)? } else { ofm.depth };
    window.input_shape(ofm, depth)
}

fn window(function: &Function, registers: &Registers) -> Checked<Window> {
    let upscale = match registers.parameter(R::IfmUpscale)? {
        upscale::NONE => Upscale::None,
        upscale::NEAREST if !matches!(function, Function::Elementwise(_)) => Upscale::Nearest,
        upscale::ZEROS if matches!(function, Function::Convolution(_)) => Upscale::Zeros,
        other => return Err(fault!(Unmodelled, "upscaling mode {other} is not modelled here")),
    };
    if let Function::Elementwise(_) = function {
        return Ok(Window::POINT);
    }
    let names = WindowRegisters {
        stride: R::KernelStride,
        sizes_m1: [R::KernelHeightM1, R::KernelWidthM1],
        before: [R::IfmPadTop, R::IfmPadLeft],
        after: [R::IfmPadBottom, R::IfmPadRight],
    };
    let window = Window::read(registers, &names, upscale)?;
    if !matches!(function, Function::Convolution(_)) {
        window.check_pooling()?;
    }
    Ok(window)
}

fn convolution(npu: Npu, opcode: Opcode, registers: &Registers) -> Checked<Convolution> {
    let part_kernel = kernel_stride::PART_KERNEL.is_set(registers.parameter(R::KernelStride)?);
    let traversal = match (opcode, part_kernel) {
        (Opcode::Depthwise, _) => Traversal::Depthwise,
        (_, true) => Traversal::PartKernel,
        (_, false) => Traversal::DepthFirst,
    };
    let cores = [
        [R::WeightBase, R::WeightLength, R::ScaleBase, R::ScaleLength],
        [R::Weight1Base, R::Weight1Length, R::Scale1Base, R::Scale1Length],
    ];
    let streams = cores[..npu.cores() as usize].iter().map(|names| {
        Ok(CoreStreams {
            weights: registers.span(R::WeightRegion, names[0], names[1])?,
            scales: registers.span(R::ScaleRegion, names[2], names[3])?,
        })
    });
    Ok(Convolution { traversal, streams: streams.collect::<Checked<_>>()? })
}

fn elementwise(parameter: u16, ofm: Shape, registers: &Registers) -> Checked<Elementwise> {
    let mode = ElementwiseMode::from_code(parameter)
        .ok_or_else(|| fault!(Unmodelled, "{parameter} is not an elementwise mode"))?;
    let scaling = match mode {
        ElementwiseMode::Add | ElementwiseMode::Sub => operand_scaling(registers)?,
        _ => OperandScaling::Both(1, 1),
    };
    if !mode.is_binary() {
        return Ok(Elementwise { mode, second: Operand::None, swapped: false, scaling });
    }
    let bits = registers.parameter(R::Ifm2Broadcast)?;
    let second = if broadcast::SCALAR.is_set(bits) {
        let signed = input_element(registers.parameter(R::Ifm2Precision)?)?.signed;
        Operand::Scalar(
            registers.value(R::Ifm2Scalar, signed)? - registers.value(R::Ifm2ZeroPoint, signed)?,
        )
    } else {
        let shape = Shape {
            height: if broadcast::HEIGHT.is_set(bits) { 1 } else { ofm.height },
            width: if broadcast::WIDTH.is_set(bits) { 1 } else { ofm.width },
            depth: if broadcast::DEPTH.is_set(bits) { 1 } else { ofm.depth },
        };
        Operand::Map {
            map: read_input(&FeatureMapRegisters::IFM2, shape, registers)?,
            first_bank: registers.number(R::Ifm2IbStart)?,
        }
    };
    Ok(Elementwise { mode, second, swapped: broadcast::SWAP_OPERANDS.is_set(bits), scaling })
}

fn operand_scaling(registers: &Registers) -> Checked<OperandScaling> {
    let precision = registers.parameter(R::IfmPrecision)?;
    let scale = read_scale(registers, R::OpaScale)?;
    let rounding = || read_rounding(ifm_precision::ROUNDING.get(precision));
    let scaling = match ifm_precision::OPERAND_SCALING.get(precision) {
        ifm_precision::SCALE_BOTH => {
            let a = u16::try_from(scale.multiplier).map_err(|_| {
                fault!(
                    FieldOverflow,
                    "OPA_SCALE has 16 bits here, too few for {}",
                    scale.multiplier
                )
            })?;
            registers.check_width(R::OpbScale)?;
            OperandScaling::Both(a, registers.get(R::OpbScale)?.1 as u16)
        }
        ifm_precision::SCALE_A => OperandScaling::OnlyA(scale, rounding()?),
        ifm_precision::SCALE_B => OperandScaling::OnlyB(scale, rounding()?),
        other => return Err(fault!(Unmodelled, "operand scaling mode {other} is not modelled")),
    };
    require!(
        input_element(precision)?.bytes < 4 || matches!(scaling, OperandScaling::Both(1, 1)),
        Unmodelled,
        "scaling 32-bit operands is not modelled"
    );
    Ok(scaling)
}

fn read_scale(registers: &Registers, register: R) -> Checked<Scale> {
    let (shift, multiplier) = registers.get(register)?;
    Ok(Scale { multiplier, shift: shift.into() })
}

fn read_rounding(code: u16) -> Checked<Rounding> {
    match code {
        rounding::DOUBLE => Ok(Rounding::Double),
        rounding::NATURAL => Ok(Rounding::Natural),
        other => Err(fault!(Unmodelled, "rounding mode {other} is not modelled")),
    }
}

/// The scale that applies to every channel.
fn output_scale(
    function: &Function,
    window: &Window,
    input: Element,
    registers: &Registers,
) -> Checked<Scale> {
    use ElementwiseMode::{Clz, Max, Min, Shl, Shr};
    let is_global = ofm_precision::GLOBAL_SCALE.is_set(registers.parameter(R::OfmPrecision)?);
    match function {
        Function::Convolution(_) => {
            require!(!is_global, Unmodelled, "a convolution with a global scale is not modelled");
            Ok(Scale::ONE)
        }
        Function::Pool(PoolMode::Max)
        | Function::Elementwise(Elementwise { mode: Min | Max | Clz | Shr | Shl, .. }) => {
            Ok(Scale::ONE)
        }
        Function::Pool(PoolMode::Average) if window.is_padded() => {
            let is_unscaled = !is_global || read_scale(registers, R::OfmScale)?.is_one();
            require!(is_unscaled, Unmodelled, "scaling a padded average pool is not modelled");
            Ok(Scale::ONE)
        }
        _ => {
            require!(
                is_global,
                Unmodelled,
                "per-channel scales are modelled only for convolutions"
            );
            let scale = read_scale(registers, R::OfmScale)?;
            let only_shifts = input.bytes == 4 && matches!(function, Function::Elementwise(_));
            Ok(if only_shifts { Scale { multiplier: 1, ..scale } } else { scale })
        }
    }
}

fn output_stage(ofm: &FeatureMap, scale: Scale, registers: &Registers) -> Checked<OutputStage> {
    let rounding =
        read_rounding(ofm_precision::ROUNDING.get(registers.parameter(R::OfmPrecision)?))?;
    let bits = registers.parameter(R::Activation)?;
    let range = match activation::CLIP.get(bits) {
        activation::CLIP_AS_OFM => ofm.element,
        activation::CLIP_INT8 => Element::INT8,
        other => return Err(fault!(Unmodelled, "clip range {other} is not modelled")),
    };
    let activation = read_activation(activation::FUNCTION.get(bits), range, ofm.element)?;
    let (mut zero_point, mut min, mut max) = (0, range.min(), range.max());
    // A 32-bit result only saturates.
    if range.bytes < 4 {
        zero_point = ofm.zero_point.into();
        min = min.max(registers.value(R::ActivationMin, range.signed)?.into());
        max = max.min(registers.value(R::ActivationMax, range.signed)?.into());
        require!(min <= max, Unmodelled, "the activation range {min}..={max} is empty");
    }
    Ok(OutputStage { scale, rounding, zero_point, min, max, activation })
}

/// `range` is the type that values are clamped to, and `stored` the type of the OFM.
fn read_activation(function: u16, range: Element, stored: Element) -> Checked<Activation> {
    let is_int16 = range == Element::INT16 && stored == range;
    let slots = activation::TABLE..activation::TABLE + activation::TABLE_SLOTS;
    let table_bytes = match (range.bytes, stored.bytes) {
        (1, 1) => Some(256),
        (1, 4) => Some(1024),
        (2, 2) => Some(2048),
        _ => None,
    };
    match (function, table_bytes) {
        (activation::NONE, _) if range == stored => Ok(Activation::None),
        (activation::TANH, _) if is_int16 => Ok(Activation::Tanh),
        (activation::SIGMOID, _) if is_int16 => Ok(Activation::Sigmoid),
        (_, Some(length)) if slots.contains(&function) => {
            let slot = function - slots.start;
            let start = usize::from(slot) * activation::TABLE_SLOT_BYTES as usize;
            require!(
                start + length <= TABLE_AREA_BYTES,
                ShramLayout,
                "a table of {length} bytes does not fit from slot {slot}"
            );
            Ok(Activation::Table { bytes: start..start + length, lowest: range.min() })
        }
        _ => Err(fault!(
            Unmodelled,
            "activation {function} from {} to {} bits is not modelled",
            8 * range.bytes,
            8 * stored.bytes
        )),
    }
}
