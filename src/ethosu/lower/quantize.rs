//! A change of scale, zero point or type.

use super::{Builder, Pointwise, scale};
use crate::ethosu::program::Element;
use crate::fixed_point::scaling;
use crate::ops::Layer;

pub(super) fn lower(builder: &mut Builder, layer: &Layer) {
    let (from, to) = (&layer.input().element, &layer.output().element);
    let input = builder.input(0);
    if from == to {
        return builder.define(0, &input);
    }
    let output = builder.output(0);
    let scale = scale::exact(scaling::requantize(from, to));
    if output.element != Element::I32 {
        return builder.write(&output, Pointwise::identity(&input).scale(scale));
    }
    // A 32-bit result takes neither a multiplier nor a zero point from the output stage.
    let centred = builder.compute(Element::I32, Pointwise::add(&input, 0));
    let mut pass = Pointwise::rescale_wide(&centred, scale);
    if output.zero_point != 0 {
        pass = Pointwise::add(&builder.compute(Element::I32, pass), output.zero_point);
    }
    builder.write(&output.raw(), pass);
}
