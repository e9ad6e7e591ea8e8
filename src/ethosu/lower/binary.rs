//! Functions of two elements other than sums and products.

use std::sync::Arc;

use avior_rt::kernels::fixed_point::Rescale;

use super::{Builder, Input, Map, Pointwise, prelu, scale};
use crate::ethosu::program::{Element, Elementwise, Function, OperandScaling, Table};
use crate::fixed_point::{Multiplier, binary};
use crate::ops::{Binary, BinaryKind, Layer};

pub(super) fn lower(builder: &mut Builder, op: &Binary, layer: &Layer) {
    let ([a, b], output) = ([0, 1].map(|index| builder.input(index)), builder.output(0));
    let select = |mode| Pointwise::binary(mode, &a.raw(), &b.raw());
    match op.kind {
        BinaryKind::Maximum => builder.write(&output.raw(), select(Elementwise::Max)),
        BinaryKind::Minimum => builder.write(&output.raw(), select(Elementwise::Min)),
        BinaryKind::Prelu => lower_prelu(builder, layer, &a, b, &output),
        BinaryKind::SquaredDifference => squared_difference(builder, layer, [&a, &b], &output),
    }
}

fn lower_prelu(builder: &mut Builder, layer: &Layer, x: &Map, mut alpha: Map, output: &Map) {
    let [from, slopes] = [0, 1].map(|index| &layer.operands[index].ty.element);
    let to = &layer.output().element;
    let [below, above] = binary::prelu(from, slopes, to);
    let is_convex = is_convex(layer, below, above);
    // A product and a maximum, if nothing else is needed, are quicker still.
    if !(is_convex && from == to)
        && prelu::on_the_array(builder, layer, [below, above], [x, output]).is_some()
    {
        return;
    }
    if alpha.element != x.element {
        alpha = builder.compute(x.element, Pointwise::identity(&alpha));
    }
    let mut step = |like: &Map, shape: Vec<usize>, pass| {
        let result = builder.temporary(like.element, &shape).with_zero_point(like.zero_point);
        builder.write(&result, pass);
        result
    };
    let sloped = |x: &Map| Pointwise::multiply(x, &alpha).scale(scale::exact(below));
    let rescaled = Pointwise::identity(x).scale(scale::exact(above));
    if is_convex {
        let sloped = step(output, output.shape(), sloped(x));
        let rescaled = if from == to { x.clone() } else { step(output, x.shape(), rescaled) };
        let greater = Pointwise::binary(Elementwise::Max, &sloped.raw(), &rescaled.raw());
        return builder.write(&output.raw(), greater);
    }
    let [least, greatest] = [*to.dtype.range().start(), *to.dtype.range().end()].map(|n| n as i32);
    // `negative` is the result below zero, and real zero above. Without a falling slope, a clamp
    // of the product does what otherwise takes a clamp of the input.
    let negative = if slope_bounds(layer)[0] >= 0 {
        sloped(x).clamp(Some((least, output.zero_point)))
    } else {
        sloped(&step(x, x.shape(), Pointwise::identity(x).clamp(Some((least, x.zero_point)))))
    };
    let negative = step(output, output.shape(), negative);
    if x.element.bytes() == 1 {
        // A table and a maximum take less time than a rescaling and a sum.
        let entry = |index: usize| match least + index as i32 - x.zero_point {
            ..0 => least as u8,
            centred => {
                let scaled = Rescale::from(above).apply_saturating(centred);
                scaled.saturating_add(output.zero_point).clamp(least, greatest) as u8
            }
        };
        let table = Function::Table(Table::Bytes(Arc::new(std::array::from_fn(entry))));
        let positive = step(&x.raw(), x.shape(), Pointwise::identity(&x.raw()).function(table));
        return builder
            .write(&output.raw(), Pointwise::binary(Elementwise::Max, &negative.raw(), &positive));
    }
    let positive = step(output, x.shape(), rescaled.clamp(Some((output.zero_point, greatest))));
    builder.write(output, Pointwise::add(&negative, &positive));
}

/// The least and the greatest slope of a `prelu`, stored and less the zero point.
fn slope_bounds(layer: &Layer) -> [i64; 2] {
    let (alpha, dtype) = (&layer.operands[1], layer.operands[1].ty.dtype());
    let known = alpha
        .contents
        .data()
        .and_then(|data| Some((dtype.integers(data).min()?, dtype.integers(data).max()?)));
    <[i64; 2]>::from(known.unwrap_or(dtype.range().into_inner()))
        .map(|stored| stored - alpha.ty.element.zero_point())
}

/// Whether PReLU equals `max(x, alpha * x)` after rounding, for every input and slope. Rounding is
/// monotonic, so only the largest slope is tested.
fn is_convex(layer: &Layer, below: Multiplier, above: Multiplier) -> bool {
    let (input, [_, steepest]) = (&layer.input().element, slope_bounds(layer));
    let (below, above) = (Rescale::from(below), Rescale::from(above));
    input.dtype.range().map(|stored| (stored - input.zero_point()) as i32).all(|x| {
        let sloped = below.apply_saturating(x.saturating_mul(steepest as i32));
        if x < 0 {
            sloped >= above.apply_saturating(x)
        } else {
            sloped <= above.apply_saturating(x)
        }
    })
}

fn squared_difference(builder: &mut Builder, layer: &Layer, [a, b]: [&Map; 2], output: &Map) {
    let [left, right] = [0, 1].map(|index| &layer.operands[index].ty.element);
    let scaling = binary::squared_difference(left, right, &layer.output().element);
    let is_narrow = a.element != Element::I16;
    let difference = if is_narrow && scaling.left == scaling.right {
        let half = 1 << (scaling.headroom - 1);
        Pointwise::binary(Elementwise::Subtract(OperandScaling::Factors { a: half, b: half }), a, b)
    } else {
        let [a, b] = [(a, scaling.left), (b, scaling.right)].map(|(x, multiplier)| {
            // 128 is an 8-bit value only by way of a zero point.
            let zero_point = *left.dtype.range().start() as i32;
            let gain = Input::Scalar { value: zero_point + (1 << scaling.headroom), zero_point };
            let raised =
                if is_narrow { Pointwise::multiply(x, gain) } else { Pointwise::identity(x) };
            builder.compute(Element::I16, raised.scale(scale::exact(multiplier)))
        });
        Pointwise::subtract(&a, &b)
    };
    // A difference of 16-bit values can reach 32768.
    let difference =
        builder.compute(if is_narrow { Element::I16 } else { Element::I32 }, difference);
    let (square, scale) =
        (Pointwise::multiply(&difference, &difference), scale::exact(scaling.output));
    let pass = match is_narrow {
        true => square.scale(scale),
        false => Pointwise::rescale_wide(&builder.compute(Element::I32, square), scale),
    };
    builder.write(output, pass);
}
