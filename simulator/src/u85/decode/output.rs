//! Reads a kernel's output stage and OFM out of the registers.

use avior_rt::npu::u85::field::{
    accumulator, activation, ofm_precision, reverse, rounding, scale, storage, transpose,
};
use avior_rt::npu::u85::{FeatureMapRegisters, PoolMode, Register as R};

use super::Registers;
use super::operands::{chain_buffer, element};
use crate::memory::Span;
use crate::stream::{Element, Orientation, Rounding, Scale, Shape, TABLE_AREA_BYTES};
use crate::u85::kernel::{Function, Output, Scaling, Table, TableKind, Target};
use crate::violation::{Checked, fault, require};

/// `None` if the kernel keeps its sums in the accumulators.
pub(super) fn read(
    function: &Function,
    shape: Shape,
    registers: &Registers,
) -> Checked<Option<Output>> {
    use ofm_precision::{GLOBAL_SCALE, LAYOUT, LOG2_BYTES, SIGNED, STORAGE};
    let precision = registers.parameter(R::OfmPrecision)?;
    let keeps = accumulator::NO_OUTPUT.is_set(registers.parameter(R::AccFormat)?);
    let element = element(LOG2_BYTES.get(precision), SIGNED.is_set(precision))?;
    let orientation = orientation(precision)?;
    let names = FeatureMapRegisters::OFM;
    let target = match (STORAGE.get(precision), keeps) {
        (storage::NONE, true) if can_keep(function) => return Ok(None),
        (storage::MEMORY, false) => {
            let shape = orientation.shape(shape);
            Target::Memory(registers.feature_map(&names, shape, element, LAYOUT.get(precision))?)
        }
        (storage::CHAINED, false) => Target::ChainBuffer(chain_buffer(names.region, registers)?),
        (storage, _) => {
            let output = if keeps { "off" } else { "on" };
            return Err(fault!(
                Unmodelled,
                "OFM storage {storage} with the accumulators' output {output} is not modelled for this kernel"
            ));
        }
    };
    let bits = registers.parameter(R::Activation)?;
    let clip = || {
        let min = registers.value(R::ActivationMin, element.signed)?;
        let max = registers.value(R::ActivationMax, element.signed)?;
        require!(min <= max, Unmodelled, "the activation range {min}..={max} is empty");
        Ok([min.into(), max.into()])
    };
    Ok(Some(Output {
        target,
        element,
        orientation,
        scaling: scaling(R::OfmScale, registers)?,
        scale_stream: scale_stream(function, GLOBAL_SCALE.is_set(precision), registers)?,
        zero_point: registers.value(names.zero_point, element.signed)?.into(),
        clip: (!activation::NO_CLIP.is_set(bits)).then(clip).transpose()?,
        table: table(bits, element)?,
    }))
}

fn can_keep(function: &Function) -> bool {
    matches!(
        function,
        Function::Convolution(_)
            | Function::Matmul
            | Function::Pool(PoolMode::Sum | PoolMode::Max | PoolMode::None, _)
    )
}

fn orientation(precision: u16) -> Checked<Orientation> {
    let (height, width, depth) = (0, 1, 2);
    let order = match ofm_precision::TRANSPOSE.get(precision) {
        transpose::HWC => [height, width, depth],
        transpose::WHC => [width, height, depth],
        transpose::HCW => [height, depth, width],
        transpose::WCH => [width, depth, height],
        transpose::CHW => [depth, height, width],
        transpose::CWH => [depth, width, height],
        other => return Err(fault!(Unmodelled, "{other} is not a transposition")),
    };
    let reversed = match ofm_precision::REVERSE.get(precision) {
        reverse::HEIGHT => Some(height),
        reverse::WIDTH => Some(width),
        reverse::DEPTH => Some(depth),
        _ => None,
    };
    Ok(Orientation { order, reversed })
}

/// OFM_SCALE, IFM_SCALE or IFM2_SCALE.
pub(super) fn scaling(register: R, registers: &Registers) -> Checked<Scaling> {
    let (parameter, multiplier) = registers.get(register)?;
    let rounding = match (scale::ROUNDING.get(parameter), scale::DOUBLE_ROUND.get(parameter)) {
        (rounding::DOUBLE, 0) => Rounding::Double,
        // The headroom that TensorFlow Lite gives the 16- and 8-bit operands of an add.
        (rounding::DOUBLE, bits @ (15 | 20)) if register != R::OfmScale => {
            Rounding::DoubleAfter(bits.into())
        }
        (rounding::NATURAL, _) => Rounding::Natural,
        (rounding::SYMMETRIC, _) => Rounding::Symmetric,
        (rounding::DOWN, _) => Rounding::Down,
        (mode, bits) => {
            let name = register.name();
            return Err(fault!(
                Unmodelled,
                "{name} has rounding {mode} and dbl_rnd {bits}, which is not modelled"
            ));
        }
    };
    Ok(Scaling { scale: Scale { multiplier, shift: scale::SHIFT.get(parameter).into() }, rounding })
}

fn scale_stream(
    function: &Function,
    is_global: bool,
    registers: &Registers,
) -> Checked<Option<Span>> {
    match (function, is_global) {
        (Function::Convolution(_), true) => {
            Err(fault!(Unmodelled, "a convolution with a global scale is not modelled"))
        }
        (_, true) => Ok(None),
        (Function::Convolution(_) | Function::Pool(PoolMode::Sum | PoolMode::None, _), false) => {
            registers.span(R::ScaleRegion, R::ScaleBase, R::ScaleLength).map(Some)
        }
        (_, false) => {
            Err(fault!(Unmodelled, "per-channel scales are not modelled for this kernel"))
        }
    }
}

/// `stored` is the type of the OFM.
fn table(bits: u16, stored: Element) -> Checked<Option<Table>> {
    use activation::*;
    let (kind, result, length) = match FUNCTION.get(bits) {
        NONE => return Ok(None),
        UINT8_TO_UINT8 => (TableKind::Plain(Element::UINT8), Element::UINT8, 256),
        INT8_TO_INT8 => (TableKind::Plain(Element::INT8), Element::INT8, 256),
        INT8_TO_INT32 => (TableKind::Plain(Element::INT8), Element::INT32, 1024),
        INT16_TO_INT16 => (TableKind::Plain(Element::INT16), Element::INT16, 2048),
        TANH => (TableKind::Tanh, Element::INT16, 2048),
        SIGMOID => (TableKind::Sigmoid, Element::INT16, 2048),
        other => return Err(fault!(Unmodelled, "activation {other} is not modelled")),
    };
    require!(result == stored, Unmodelled, "the table's entries are not of the OFM's type");
    let number = usize::from(TABLE.get(bits));
    let bytes = number * length..(number + 1) * length;
    require!(
        bytes.end <= TABLE_AREA_BYTES,
        ShramLayout,
        "there is no table {number} of {length} bytes"
    );
    Ok(Some(Table { kind, bytes }))
}
