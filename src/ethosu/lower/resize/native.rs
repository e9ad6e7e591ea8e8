//! Resizing by the NPU's own sampler, wherever that reads the same pixels with the same weights.

use super::Blend;
use crate::ethosu::limits::EXTENT;
use crate::ethosu::lower::{Builder, Map};
use crate::ethosu::program::{Activation, Element, Kernel, Resize, Rounding};

/// Resizes the stored values of NHWC `input`. `None` if the NPU cannot, and then nothing is emitted.
pub fn resize(
    builder: &mut Builder,
    blends: [&Blend; 2],
    [input, output]: [&Map; 2],
    rounds_up: bool,
    clamp: Option<(i32, i32)>,
) -> Option<()> {
    let fits = input.element != Element::I32 && input.extent(1).max(input.extent(2)) <= EXTENT;
    let [rows, columns] =
        blends.map(|blend| (builder.native.resize && fits).then(|| blend.sampling())?);
    let ((top, rows), (left, columns)) = (rows?, columns?);
    let resize = Resize { is_bilinear: blends[0].is_bilinear, rounds_up, axes: [rows, columns] };
    let input = input.slice(1, top, input.extent(1) - top).slice(2, left, input.extent(2) - left);
    let activation = Activation { clamp, function: None };
    for batch in builder.repeat(input.extent(0)) {
        for (start, count) in builder.chunks(input.extent(3), EXTENT) {
            let [input, output] =
                [&input, output].map(|map| map.slice(0, batch, 1).slice(3, start, count));
            builder.emit(Kernel::Resize(resize), &input, &output, Rounding::Natural, &activation);
        }
    }
    Some(())
}
