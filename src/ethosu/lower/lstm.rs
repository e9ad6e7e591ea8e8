//! An LSTM, unrolled. The four gates lie side by side, so that one operation serves them all.

use avior_rt::kernels::lstm::GATE;

use super::convolution::{rescaled, weights};
use super::unary::built_in;
use super::{Builder, Convolve, Map, Pointwise, scale};
use crate::ethosu::program::{Element, Function, Weights};
use crate::fixed_point::lstm::CellScaling;
use crate::graph::TensorId;
use crate::ops::{Activation, Layer, Lstm};
use crate::tensor::Blob;

/// The gates as they are stored: the three that take a sigmoid, then the cell gate.
const ORDER: [usize; Lstm::GATES] = [0, 1, 3, 2];
/// The input projection does not depend on the state, so several time steps share one convolution
/// and one fetch of its weights. Its result is no larger than the layer's, or than this many steps'.
const STEPS_AT_ONCE: usize = 16;

/// `is_needed` says whether a later node reads a tensor.
pub(super) fn lower(
    builder: &mut Builder,
    op: &Lstm,
    layer: &Layer,
    is_needed: impl Fn(TensorId) -> bool,
) {
    let [batch, steps] = op.sequence(&layer.input().shape);
    let units = layer.output().shape.depth();
    let input = builder.input(0);
    // If the steps lie one after another, each result can take the place of inputs that are done with.
    let is_in_order = op.time_major || batch == 1;
    let output = is_in_order.then(|| builder.output_over(&input, is_needed)).flatten();
    let [input, output] = [input, output.unwrap_or_else(|| builder.output(0))].map(|map| {
        let order = if op.time_major { [0, 1, 2, 3] } else { [0, 2, 1, 3] };
        map.broadcast_to(&[&[1], &map.shape()[..]].concat()).permuted(&order)
    });
    let [hidden, cell] = [Lstm::HIDDEN, Lstm::CELL].map(|index| {
        let state = builder.input(index);
        builder.reshape(&state, &[1, 1, batch, units])
    });
    let [from_input, from_hidden] = [0, 1].map(|side| all_gates(layer, side));
    let scaling = CellScaling::new(op, layer);

    let mut previous = hidden.clone();
    let depth = Lstm::GATES * units;
    let affordable = layer.output().bytes() / (batch * depth * size_of::<i16>());
    let at_once = if builder.frugal { 1 } else { affordable.clamp(1, STEPS_AT_ONCE) };
    for (start, count) in builder.chunks(steps, at_once) {
        let fed = builder.temporary(Element::I16, &[1, count, batch, depth]);
        builder.convolve(&from_input, &input.slice(1, start, count), &fed);
        for step in builder.repeat(count) {
            let recalled = builder.temporary(Element::I16, &[1, 1, batch, depth]);
            builder.convolve(&from_hidden, &previous, &recalled);
            let arguments =
                builder.compute(Element::I16, Pointwise::add(&fed.slice(1, step, 1), &recalled));
            previous = output.slice(1, start + step, 1);
            advance(builder, &scaling, &arguments, &cell, &previous);
        }
    }
    builder.copy(&previous, &hidden);
}

/// From the gates' `arguments` to the new `cell` and `hidden`.
fn advance(
    builder: &mut Builder,
    scaling: &CellScaling,
    arguments: &Map,
    cell: &Map,
    hidden: &Map,
) {
    let units = cell.extent(3);
    let activated = |builder: &mut Builder, first: usize, count: usize, function| {
        let pass = built_in(&arguments.slice(3, first * units, count * units), GATE, function);
        builder.compute(Element::I16, pass)
    };
    // A frugal lowering activates one gate at a time, so that only one is in memory.
    let together = (!builder.frugal).then(|| activated(builder, 0, 3, Function::Sigmoid));
    let gated = |builder: &mut Builder, gate: usize, values: &Map, multiplier| {
        let opening = match &together {
            Some(gates) => gates.slice(3, gate * units, units),
            None => activated(builder, gate, 1, Function::Sigmoid),
        };
        Pointwise::multiply(&opening, values).scale(scale::exact(multiplier))
    };
    let update = activated(builder, 3, 1, Function::Tanh);
    let [added, kept] =
        [(0, &update, scaling.added), (1, cell, scaling.kept)].map(|(gate, values, multiplier)| {
            let pass = gated(builder, gate, values, multiplier);
            builder.compute(Element::I16, pass)
        });
    builder.write(cell, Pointwise::add(&kept, &added).clamp(Some(scaling.bounds)));
    let squashed = builder.compute(Element::I16, built_in(cell, scaling.squash, Function::Tanh));
    let shown = gated(builder, 2, &squashed, scaling.shown);
    builder.write(hidden, shown);
}

/// One dense layer for all gates: of the input if `side` is 0, and else of the hidden state.
fn all_gates(layer: &Layer, side: usize) -> Convolve {
    let gates = ORDER.map(|gate| {
        let part = &Lstm::gate(layer, gate)[side];
        let shape = &part.operands[1].ty.shape;
        rescaled(part, weights(part, [shape[0], 1, 1, shape[1]]), Activation::None)
    });
    let data: Option<Vec<_>> = gates.iter().map(|gate| gate.weights.data.as_deref()).collect();
    let [units, _, _, reads] = gates[0].weights.shape;
    let shape = [units * Lstm::GATES as u32, 1, 1, reads];
    Convolve {
        weights: Weights::ohwi(data.map(|data| Blob::new(data.concat())), Element::I8, 0, shape),
        channels: gates.iter().flat_map(|gate| gate.channels.iter().copied()).collect(),
        ..gates[0].clone()
    }
}
