//! Reads a kernel's IFM and IFM2 out of the registers.

use avior_rt::npu::u85::field::{broadcast, ifm_precision, storage};
use avior_rt::npu::u85::{CHAIN_BUFFERS, FeatureMapRegisters, PoolMode, Register as R};

use super::Registers;
use crate::stream::{Element, Shape, Traversal};
use crate::u85::kernel::{Convolution, Function, Operand, Source};
use crate::violation::{Checked, fault, require};

pub(super) fn read(
    function: &Function,
    ofm: Shape,
    registers: &Registers,
) -> Checked<[Option<Operand>; 2]> {
    let first = |shape| in_memory(&FeatureMapRegisters::IFM, shape, registers).map(Some);
    let second = |shape| in_memory(&FeatureMapRegisters::IFM2, shape, registers).map(Some);
    let summed_depth = || registers.size(R::IfmDepthM1);
    Ok(match function {
        Function::Pool(PoolMode::None, _) => [None, second(ofm)?],
        Function::Convolution(Convolution {
            traversal: Traversal::DepthFirst | Traversal::PartKernel,
            window,
            ..
        })
        | Function::Pool(PoolMode::ReduceSum, window) => {
            [first(window.input_shape(ofm, summed_depth()?)?)?, None]
        }
        Function::Convolution(Convolution { window, .. }) | Function::Pool(_, window) => {
            [first(window.input_shape(ofm, ofm.depth)?)?, None]
        }
        Function::Matmul => {
            let depth = summed_depth()?;
            [first(Shape { depth, ..ofm })?, second(Shape { height: 1, width: ofm.depth, depth })?]
        }
        Function::Resize(..) => {
            let (height, width) =
                (registers.size(R::KernelHeightM1)?, registers.size(R::KernelWidthM1)?);
            [first(Shape { height, width, ..ofm })?, None]
        }
        Function::Elementwise(mode, _) => {
            let first = pointwise(&FeatureMapRegisters::IFM, R::IfmBroadcast, ofm, registers)?;
            let second = || pointwise(&FeatureMapRegisters::IFM2, R::Ifm2Broadcast, ofm, registers);
            [Some(first), mode.is_binary().then(second).transpose()?]
        }
    })
}

pub(super) fn element(log2_bytes: u16, signed: bool) -> Checked<Element> {
    let element = Element { bytes: 1 << log2_bytes, signed };
    let bits = 8 * element.bytes;
    require!(bits < 32 || signed, Unmodelled, "unsigned {bits}-bit elements are not modelled");
    Ok(element)
}

pub(super) fn chain_buffer(region: R, registers: &Registers) -> Checked<usize> {
    let buffer = registers.number(region)?;
    require!(buffer < CHAIN_BUFFERS, Chain, "there is no chain buffer {buffer}");
    Ok(buffer as usize)
}

/// `shape` applies if the operand is in memory.
fn operand(names: &FeatureMapRegisters, shape: Shape, registers: &Registers) -> Checked<Operand> {
    use ifm_precision::{LAYOUT, LOG2_BYTES, SIGNED, STORAGE};
    let precision = registers.parameter(names.precision)?;
    let element = element(LOG2_BYTES.get(precision), SIGNED.is_set(precision))?;
    let source = match STORAGE.get(precision) {
        storage::MEMORY => {
            shape.check_size("input")?;
            Source::Memory(registers.feature_map(names, shape, element, LAYOUT.get(precision))?)
        }
        storage::CHAINED => Source::ChainBuffer(chain_buffer(names.region, registers)?),
        storage::NONE => Source::Scalar(registers.get(R::OpScalar)?.1.cast_signed()),
        other => return Err(fault!(Unmodelled, "storage {other} is not modelled")),
    };
    Ok(Operand { element, zero_point: registers.value(names.zero_point, element.signed)?, source })
}

fn in_memory(names: &FeatureMapRegisters, shape: Shape, registers: &Registers) -> Checked<Operand> {
    let operand = operand(names, shape, registers)?;
    let name = names.precision.name();
    require!(
        operand.map().is_some(),
        Chain,
        "{name} says that the input is not in memory, which only an elementwise kernel may"
    );
    Ok(operand)
}

fn pointwise(
    names: &FeatureMapRegisters,
    mode: R,
    ofm: Shape,
    registers: &Registers,
) -> Checked<Operand> {
    let bits = registers.parameter(mode)?;
    let shape = Shape {
        height: if broadcast::HEIGHT.is_set(bits) { 1 } else { ofm.height },
        width: if broadcast::WIDTH.is_set(bits) { 1 } else { ofm.width },
        depth: if broadcast::DEPTH.is_set(bits) { 1 } else { ofm.depth },
    };
    let operand = operand(names, shape, registers)?;
    let agrees = match operand.source {
        Source::Memory(_) => bits < broadcast::SCALAR,
        Source::ChainBuffer(_) => bits == 0,
        Source::Scalar(_) => bits == broadcast::SCALAR,
    };
    require!(
        agrees,
        Unmodelled,
        "{} is {bits}, which does not go with the storage in {}",
        mode.name(),
        names.precision.name()
    );
    require!(
        operand.element.bytes < 8,
        HardwareLimit,
        "an elementwise kernel cannot read 64-bit elements"
    );
    Ok(operand)
}
