//! The cost volume: for each displacement, an elementwise pass and a depth sum. Products go to the
//! MAC array where that pays.

mod bands;

use self::bands::Bands;
use super::total::Finish;
use super::{Builder, Map, Pointwise, Walk, scale};
use crate::ethosu::limits::EXTENT;
use crate::ethosu::program::{Element, Elementwise, OperandScaling, Rounding};
use crate::fixed_point::Multiplier;
use crate::ops::{Correlation, CorrelationScaling, Layer};

pub(super) fn lower(builder: &mut Builder, op: &Correlation, layer: &Layer) {
    let scaling = op.scaling(layer).expect("the QNN checks have passed");
    let scale = scale::exact(Multiplier::from_real(scaling.factor));
    let finish = Finish { scale, rounding: Rounding::Natural, clamp: None };
    let output = builder.output(0);
    let travel = op.radius() * op.stride2;
    let mut inputs = [(0, 0), (1, travel)].map(|(index, travel)| {
        let input = builder.input(index);
        reached(builder, op, &input, travel, &output)
    });
    let comparison = Comparison::new(builder, op, &scaling, &mut inputs);

    // Single pixels are read with their stride; patches share their pixels' sums.
    let is_point = op.kernel_size == 1;
    let mut shape = output.shape();
    if !is_point {
        shape[1..3].copy_from_slice(&inputs[0].shape()[1..3]);
    }
    let sums = if is_point { output.clone() } else { builder.temporary(Element::I32, &shape) };
    let (step, each) = if is_point { (op.stride1, finish) } else { (1, Finish::UNSCALED) };
    let suits_array = op.multiplies && each.is_direct(&sums) && shape[1] <= EXTENT;
    match suits_array.then(|| Bands::choose(builder, op, step, inputs[0].extent(3), &sums)) {
        Some(Some(bands)) => bands.multiply(builder, &inputs, each, &sums),
        _ if builder.correlate(op, &inputs, step, each, &sums) => {}
        _ => {
            for channel in builder.repeat(shape[3]) {
                let pixels = |map: &Map, [y, x]: [usize; 2]| {
                    map.stepped(1, y, shape[1], step as i64).stepped(2, x, shape[2], step as i64)
                };
                let (a, b) =
                    (pixels(&inputs[0], [0, 0]), pixels(&inputs[1], op.displacement(channel)));
                let terms = comparison.terms(builder, &a, &b);
                let [terms, sums] = [terms, sums.slice(3, channel, 1)].map(|map| {
                    let rows = [shape[0] * shape[1], shape[2], map.extent(3)];
                    map.reshaped(&rows).expect("its batches follow each other")
                });
                builder.sum_channels(&terms, each, &sums);
            }
        }
    }
    if !is_point {
        let sums = [1, 2]
            .into_iter()
            .fold(sums, |sums, axis| sum_patches(builder, op, &sums, axis, output.extent(axis)));
        builder.finish_sums(&sums, finish, &output);
    }
}

/// The part of the padded `input` that patches reach when displaced by up to `travel`.
fn reached(
    builder: &mut Builder,
    op: &Correlation,
    input: &Map,
    travel: usize,
    output: &Map,
) -> Map {
    let size = op.kernel_size + 2 * travel;
    let mut walks = op.origin().map(|start| Walk {
        start: start - travel as i64,
        size,
        stride: op.stride1,
        dilation: 1,
    });
    let padded = builder.write_padding(input, output, &mut walks);
    (1..).zip(walks).fold(padded, |map, (axis, walk)| {
        map.slice(axis, walk.start as usize, (output.extent(axis) - 1) * op.stride1 + size)
    })
}

/// Adds `kernel_size` neighbours along `axis`, for `count` patches. No pool reads 32-bit data.
fn sum_patches(
    builder: &mut Builder,
    op: &Correlation,
    sums: &Map,
    axis: usize,
    count: usize,
) -> Map {
    let tap = |index| sums.stepped(axis, index, count, op.stride1 as i64);
    builder.repeat(op.kernel_size).skip(1).fold(tap(0), |total, index| {
        builder.compute(Element::I32, Pointwise::add(&total, &tap(index)))
    })
}

/// How two pixels become the terms of a sum.
enum Comparison {
    Product,
    Distance(OperandScaling, Element),
}

impl Comparison {
    /// Differences too large for 16 bits need `inputs` widened, which is done here, once.
    fn new(
        builder: &mut Builder,
        op: &Correlation,
        scaling: &CorrelationScaling,
        inputs: &mut [Map; 2],
    ) -> Self {
        if op.multiplies {
            return Self::Product;
        }
        // No stream of Vela's has an operand scale of 0.
        if scaling.largest_term <= i16::MAX.into() && !scaling.factors.contains(&0) {
            let [a, b] = scaling.factors.map(|factor| factor as u16);
            return Self::Distance(OperandScaling::Factors { a, b }, Element::I16);
        }
        for (input, factor) in inputs.iter_mut().zip(scaling.factors) {
            let centred = builder.compute(Element::I32, Pointwise::add(&*input, 0));
            *input = builder.compute(Element::I32, Pointwise::multiply(&centred, factor));
        }
        Self::Distance(OperandScaling::NONE, Element::I32)
    }

    fn terms(&self, builder: &mut Builder, a: &Map, b: &Map) -> Map {
        let Self::Distance(scaling, element) = *self else {
            return builder.compute(Element::I32, Pointwise::multiply(a, b));
        };
        let differences = Pointwise::binary(Elementwise::Subtract(scaling), a, b);
        let differences = builder.compute(element, differences);
        builder.compute(element, Pointwise::unary(Elementwise::Abs, &differences))
    }
}
