//! Functions of one element.

use std::sync::Arc;

use avior_rt::kernels::fixed_point::Rescale;
use avior_rt::kernels::sigmoid::Sigmoid16;
use avior_rt::kernels::unary::Ramp;

use super::{Builder, Map, Pointwise, scale};
use crate::ethosu::program::{Element, Elementwise, Function, Scale, Table};
use crate::fixed_point::Multiplier;
use crate::fixed_point::unary::{Form16, form16, table8};
use crate::ops::{Layer, Unary};

pub(super) fn lower(builder: &mut Builder, op: &Unary, layer: &Layer) {
    let (from, to) = (&layer.input().element, &layer.output().element);
    let (input, output) = (builder.input(0).raw(), builder.output(0).raw());
    let pass = match input.element {
        Element::I16 => match form16(op.kind, from, to) {
            Form16::Ramp(ramp) => ramp16(builder, &ramp, &input),
            Form16::Logistic(sigmoid) => built_in(&input, sigmoid, Function::Sigmoid),
            Form16::Rsqrt(rsqrt) => rsqrt16(builder, rsqrt.rescale, &input),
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

/// The kernel's steps, in 32 bits. Interpolating a table would be hundreds of steps off near zero.
fn rsqrt16(builder: &mut Builder, rescale: Rescale, x: &Map) -> Pointwise {
    const HALF_ROOT_OF_TWO: i32 = 1518500250;
    let mut compute = |pass| builder.compute(Element::I32, pass);
    let positive = compute(Pointwise::add(x, 0).clamp(Some((1, i32::MAX))));
    let zeros = compute(Pointwise::unary(Elementwise::CountLeadingZeros, &positive));
    // One less than the kernel's count of pairs of bits.
    let pairs = compute(Pointwise::subtract(&zeros, 6));
    let pairs = compute(Pointwise::binary(Elementwise::ShiftRight, &pairs, 1).natural());
    let bits = compute(Pointwise::add(&pairs, &pairs));
    let half = compute(Pointwise::binary(Elementwise::ShiftLeft, &positive, &bits));

    // The first guess is 1.
    let first = compute(Pointwise::multiply(&half, 1 << 28).shift(31));
    let first = compute(Pointwise::subtract(3 << 24, &first));
    let mut guess = compute(Pointwise::multiply(&first, 8));
    for _ in 1..5 {
        let square = compute(Pointwise::multiply(&guess, &guess).shift(31));
        let cube = compute(Pointwise::multiply(&square, &guess).shift(31));
        let cube = compute(Pointwise::multiply(&cube, 64));
        let excess = compute(Pointwise::multiply(&half, &cube).shift(31));
        let raised = compute(Pointwise::multiply(&guess, 3 << 27).shift(31));
        let next = compute(Pointwise::subtract(&raised, &excess));
        guess = compute(Pointwise::multiply(&next, 8));
    }
    let root = compute(Pointwise::multiply(&guess, HALF_ROOT_OF_TWO).shift(31));
    let excess_bits = compute(Pointwise::subtract(21, &pairs));
    let root = compute(Pointwise::binary(Elementwise::ShiftRight, &root, &excess_bits).natural());

    let result = builder.compute(x.element, Pointwise::rescale_wide(&root, magnitude(rescale)));
    // The greatest value from zero downwards, and no more than zero elsewhere.
    let steep = Scale { multiplier: i16::MAX as u32, shift: 0 };
    let pole = builder.compute(x.element, Pointwise::subtract(1, x).scale(steep));
    Pointwise::binary(Elementwise::Max, &result, &pole)
}

fn magnitude(slope: Rescale) -> Scale {
    scale::exact(Multiplier { fraction: slope.multiplier.abs(), exponent: slope.shift })
}
