//! Functions of one element.

use std::sync::Arc;

use avior_rt::kernels::fixed_point::Rescale;
use avior_rt::kernels::sigmoid::Sigmoid16;
use avior_rt::kernels::unary::Ramp;

use super::{Builder, Map, Pointwise, scale};
use crate::ethosu::program::{Element, Elementwise, Function, Scale, Table};
use crate::graph::Layer;
use crate::ops::Unary;
use crate::quant::Multiplier;
use crate::quant::unary::{Form16, form16, table8};

pub(super) fn lower(builder: &mut Builder, op: &Unary, layer: &Layer) {
    let (from, to) = (&layer.input().element, &layer.output().element);
    let (input, output) = (builder.input(0).raw(), builder.output(0).raw());
    let pass = match input.element {
        Element::I16 => match form16(op.kind, from, to) {
            Form16::Ramp(ramp) => ramp16(builder, &ramp, &input),
            Form16::Logistic(sigmoid) => built_in(&input, sigmoid, Function::Sigmoid),
            Form16::Tanh(sigmoid) => built_in(&input, sigmoid, Function::Tanh),
            Form16::Table(table) => {
                Pointwise::identity(&input).function(scale::interpolated(&table))
            }
        },
        _ => {
            let table = Arc::new(table8(op.kind, from, to).map(|entry| entry as u8));
            Pointwise::identity(&input).function(Function::Table(Table::Bytes(table)))
        }
    };
    builder.write(&output, pass);
}

/// The hardware's own `Function::Sigmoid` or `Function::Tanh` of 16-bit `input`.
pub(super) fn built_in(input: &Map, sigmoid: Sigmoid16, function: Function) -> Pointwise {
    let scale = Scale { multiplier: sigmoid.multiplier as u32, shift: sigmoid.shift as u8 };
    Pointwise::identity(input).scale(scale).natural().function(function)
}

fn ramp16(builder: &mut Builder, &Ramp { below, above, output, .. }: &Ramp, x: &Map) -> Pointwise {
    const ONE: Rescale = Rescale { multiplier: 1 << 30, shift: 1 };
    let line = |slope: Rescale| match slope.multiplier {
        0.. => Pointwise::identity(x).scale(magnitude(slope)),
        _ => Pointwise::subtract(0, x).scale(magnitude(slope)),
    };
    if below == above {
        line(above).clamp(Some((output.clamp.min, output.clamp.max)))
    } else if magnitude(below) == magnitude(above) {
        Pointwise::unary(Elementwise::Abs, x).scale(magnitude(above))
    } else if above == ONE && below.multiplier >= 0 {
        Pointwise::unary(Elementwise::LeakyRelu, x).scale(magnitude(below))
    } else {
        // Where the slope falls at zero, the function is the lower of its two lines.
        let real = |slope: Rescale| f64::from(slope.multiplier) * f64::from(slope.shift).exp2();
        let mode = if real(below) < real(above) { Elementwise::Max } else { Elementwise::Min };
        let [below, above] = [below, above].map(|slope| builder.compute(x.element, line(slope)));
        Pointwise::binary(mode, &below, &above)
    }
}

fn magnitude(slope: Rescale) -> Scale {
    scale::exact(Multiplier { fraction: slope.multiplier.abs(), exponent: slope.shift })
}
