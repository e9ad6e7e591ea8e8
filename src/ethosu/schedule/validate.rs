//! Checks that an operation is well formed, so that nothing later can leave its buffers.

use std::borrow::Cow;

use super::geometry::{dense_map, input_area};
use crate::ethosu::binary::Region;
use crate::ethosu::command::Area;
use crate::ethosu::program::{
    Buffer, Convolution, Element, Elementwise, Kernel, Operation, Pooling, Shape, Storage, View,
    Weights,
};
use crate::ethosu::u55;

const LONGEST_SIDE: u32 = 65536;

pub fn validate(operation: &Operation, buffers: &[Cow<'_, Buffer>]) -> Result<(), String> {
    for view in operation.inputs().chain([&operation.output]) {
        check_view(view, buffers.get(view.buffer.0).ok_or("a view of an unknown buffer")?)?;
    }
    if matches!(buffers[operation.output.buffer.0].storage, Storage::Constant(_)) {
        return Err("a write to a constant".to_owned());
    }
    let window = operation.kernel.window();
    let numbers = [window.size, window.stride, window.dilation];
    let sane = |number: &u32| (1..=LONGEST_SIDE).contains(number);
    if !numbers.as_flattened().iter().all(sane)
        || window.dilation.iter().any(|&dilation| dilation > 256)
    {
        return Err(format!("a window with size, stride and dilation {numbers:?}"));
    }
    check_depths(operation)?;
    let (_, used) = input_area(operation, &Area::all(operation.output.shape))
        .ok_or("a window that sees only padding")?;
    if used.bottom > window.padding.bottom || used.right > window.padding.right {
        return Err("an output too large for its input and padding".to_owned());
    }
    u55::check_limits(operation, used)
}

fn check_view(view: &View, buffer: &Buffer) -> Result<(), String> {
    let Shape { h, w, c } = view.shape;
    if ![h, w, c].iter().all(|side| (1..=LONGEST_SIDE).contains(side)) {
        return Err(format!(
            "a feature map of {h}x{w}x{c}, when each side must be 1 to {LONGEST_SIDE}"
        ));
    }
    let size = match &buffer.storage {
        Storage::Constant(bytes) => bytes.len() as u64,
        _ => buffer.bytes(),
    };
    let map = dense_map(view, Region::Arena, 0);
    let mut distances = map.bases.into_iter().chain([map.row_stride, map.column_stride]);
    let sound = |distance: i64| {
        distance.unsigned_abs() < 1 << 40 && distance % i64::from(view.element.bytes()) == 0
    };
    if !distances.all(sound)
        || map.spans(&Area::all(view.shape)).any(|span| span.start < 0 || span.end as u64 > size)
    {
        return Err(format!(
            "a view that is misaligned or outside `{}`",
            buffer.name.escape_debug()
        ));
    }
    Ok(())
}

fn check_depths(operation: &Operation) -> Result<(), String> {
    let (input, output) = (operation.input.shape, operation.output.shape);
    let agree = match &operation.kernel {
        Kernel::Convolution(convolution) => filter_agrees(convolution, output.c, input.c),
        Kernel::Depthwise(convolution) => {
            input.c == output.c && filter_agrees(convolution, output.c, 1)
        }
        Kernel::Pool { mode: Pooling::ReduceSum, .. } => output.c == 1,
        Kernel::Pool { .. } => input.c == output.c,
        Kernel::Elementwise { mode, second, .. } => {
            let unary = matches!(
                mode,
                Elementwise::LeakyRelu | Elementwise::Abs | Elementwise::CountLeadingZeros
            );
            let broadcasts = |view: &View| {
                let sides =
                    [(view.shape.h, output.h), (view.shape.w, output.w), (view.shape.c, output.c)];
                sides.iter().all(|&(own, full)| own == full || own == 1)
            };
            input == output && unary == second.is_none() && operation.inputs().all(broadcasts)
        }
    };
    if agree { Ok(()) } else { Err("operands whose shapes do not agree".to_owned()) }
}

fn filter_agrees(convolution: &Convolution, outputs: u32, inputs: u32) -> bool {
    let (filter, [height, width]) = (&convolution.filter, convolution.window.size);
    filter.weights.shape == [outputs, height, width, inputs]
        && filter.channels.len() == outputs as usize
        && weights_are_readable(&filter.weights)
}

fn weights_are_readable(weights: &Weights) -> bool {
    let Some(data) = &weights.data else { return true };
    let reaches = weights
        .shape
        .iter()
        .zip(weights.strides)
        .map(|(&size, stride)| i128::from(size - 1) * i128::from(stride));
    let first =
        i128::from(weights.offset) + reaches.clone().filter(|&reach| reach < 0).sum::<i128>();
    let last = i128::from(weights.offset) + reaches.filter(|&reach| reach > 0).sum::<i128>();
    matches!(weights.element, Element::I8 | Element::U8 | Element::I16)
        && i16::try_from(weights.zero_point).is_ok()
        && first >= 0
        && (last + 1) * i128::from(weights.element.bytes()) <= data.len() as i128
}
