//! The registers that say where a command's operands and result are.

use avior_rt::npu::u85::field::{ifm_precision, ofm_precision, reverse, storage, transpose};
use avior_rt::npu::u85::{FeatureMapRegisters, Register};

use super::Stream;
use crate::ethosu::binary::Layout;
use crate::ethosu::command::{FeatureMap, KernelCommand};
use crate::ethosu::program::{Element, Kernel, Reorder};

/// One input of a command.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Map(&'a FeatureMap),
    Scalar { element: Element, value: i32, zero_point: i32 },
}

/// A chain leaves these registers undefined, and each of its members needs its own values.
pub fn forget(stream: &mut Stream) {
    for map in [FeatureMapRegisters::IFM, FeatureMapRegisters::IFM2] {
        let types = [map.region, map.precision, map.zero_point];
        let tiles = [map.width0_m1, map.height0_m1, map.height1_m1];
        let strides = [map.stride_x, map.stride_y, map.stride_c];
        [types, tiles, strides]
            .into_iter()
            .flatten()
            .chain(map.bases)
            .for_each(|each| stream.forget(each));
    }
    stream.forget(Register::OfmPrecision);
}

/// The inputs of the member at `place` in its chain. Member `n` writes to chain buffer `n`.
pub fn set_inputs(stream: &mut Stream, first: Source<'_>, second: Option<Source<'_>>, place: u16) {
    set_input(stream, &FeatureMapRegisters::IFM, first, place);
    second
        .into_iter()
        .for_each(|second| set_input(stream, &FeatureMapRegisters::IFM2, second, place));
    match first {
        // The depth of the first member holds for a whole chain.
        _ if place > 0 => {}
        Source::Map(map) => stream.set_size(Register::IfmDepthM1, map.shape.c),
        Source::Scalar { .. } => stream.set_unused(Register::IfmDepthM1),
    }
}

fn set_input(stream: &mut Stream, registers: &FeatureMapRegisters, source: Source<'_>, place: u16) {
    let (element, zero_point, layout, storage) = match source {
        Source::Scalar { element, value, zero_point } => {
            stream.write(Register::OpScalar, 0, value as u32);
            (element, zero_point, Layout::Nhwc, storage::NONE)
        }
        Source::Map(map) => {
            let storage = set_place(stream, registers, map, place.saturating_sub(1));
            (map.element, map.zero_point, map.layout, storage)
        }
    };
    stream.set_value(registers.zero_point, zero_point, element);
    let precision = ifm_precision::SIGNED.put(element.is_signed().into())
        | ifm_precision::LOG2_BYTES.put(element.bytes().ilog2() as u16)
        | ifm_precision::LAYOUT.put((layout == Layout::Nhcwb16).into())
        | ifm_precision::STORAGE.put(storage);
    stream.set(registers.precision, precision);
}

pub fn set_output(stream: &mut Stream, command: &KernelCommand<'_>, place: u16) {
    let (output, kernel) = (&command.output, &command.operation.kernel);
    let storage = set_place(stream, &FeatureMapRegisters::OFM, output, place);
    let (order, reversal) = match kernel {
        Kernel::Reorder(Reorder::Transpose) => (transpose::HCW, reverse::NONE),
        Kernel::Reorder(Reorder::Turn) => (transpose::WHC, reverse::NONE),
        Kernel::Reorder(Reorder::ReverseRows) => (transpose::HWC, reverse::HEIGHT),
        Kernel::Reorder(Reorder::ReverseColumns) => (transpose::HWC, reverse::WIDTH),
        Kernel::Reorder(Reorder::ReverseChannels) => (transpose::HWC, reverse::DEPTH),
        _ => (transpose::HWC, reverse::NONE),
    };
    // The size is that before transposition, though tiles and strides are those after it.
    let shape = if order == transpose::HWC { output.shape } else { command.input.shape };
    stream.set_size(Register::OfmHeightM1, shape.h);
    stream.set_size(Register::OfmWidthM1, shape.w);
    stream.set_size(Register::OfmDepthM1, shape.c);
    let has_zero_point = output.element != Element::I32 || command.table.is_some();
    let zero_point = if has_zero_point { output.zero_point } else { 0 };
    stream.set_value(Register::OfmZeroPoint, zero_point, output.element);
    let placement = ofm_precision::REVERSE.put(reversal)
        | ofm_precision::TRANSPOSE.put(order)
        | ofm_precision::STORAGE.put(storage);
    stream.set(Register::OfmPrecision, output_format(command) | placement);
}

/// Leaves the result of `command` in the accumulators after all.
pub fn withhold_output(stream: &mut Stream, command: &KernelCommand<'_>) {
    let nowhere = ofm_precision::STORAGE.put(storage::NONE);
    stream.set(Register::OfmPrecision, output_format(command) | nowhere);
}

/// The fields of OFM_PRECISION that do not say where the result goes.
fn output_format(KernelCommand { output, operation, .. }: &KernelCommand<'_>) -> u16 {
    ofm_precision::SIGNED.put(output.element.is_signed().into())
        | ofm_precision::LOG2_BYTES.put(output.element.bytes().ilog2() as u16)
        | ofm_precision::LAYOUT.put((output.layout == Layout::Nhcwb16).into())
        | ofm_precision::GLOBAL_SCALE.put(operation.kernel.convolution().is_none().into())
}

/// Says that `map` is in memory or in `chain_buffer`, and returns the code for that.
fn set_place(
    stream: &mut Stream,
    registers: &FeatureMapRegisters,
    map: &FeatureMap,
    chain_buffer: u16,
) -> u16 {
    if map.is_chained {
        stream.set(registers.region, chain_buffer);
        return storage::CHAINED;
    }
    stream.set_feature_map(registers, map);
    storage::MEMORY
}
