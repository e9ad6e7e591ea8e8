//! Transposed convolutions, products of matrices, and dense layers with run-time operands.

use super::compare::assert_engines_agree;
use super::sketch::{Element, Sketch, Value};
use super::{layers, seeds, single};

#[test]
fn transposed_convolutions() {
    single(|sketch, x| {
        let random = &mut sketch.random;
        let [size, stride] = [7, 5].map(|most| [0, 1].map(|_| random.size(1..=most)));
        let (channels, padding) = (random.size(1..=20), random.pick(&["same", "valid"]));
        let side = |axis: usize| match padding {
            "same" => x.shape[axis + 1] * stride[axis],
            _ => (x.shape[axis + 1] - 1) * stride[axis] + size[axis].max(stride[axis]),
        };
        let filter = [channels, size[0], size[1], x.shape[3]];
        let (mut arguments, out) = layers::weighted(sketch, x, &filter, 0);
        if x.element.dtype == "i16" {
            arguments = arguments.replace("tensor(i32", "tensor(i64");
        }
        let call = format!("transpose_conv2d({arguments}, stride: {stride:?}, padding: {padding})");
        sketch.layer(call, out, vec![x.shape[0], side(0), side(1), channels])
    });
}

/// An input or a constant.
fn operand(sketch: &mut Sketch, element: Element, shape: Vec<usize>) -> String {
    match sketch.random.one_in(3) {
        true => sketch.constant(element, &shape, element.range()),
        false => sketch.input(element, shape).name,
    }
}

fn each_seed(layer: fn(&mut Sketch) -> Value) {
    for seed in seeds() {
        let mut sketch = Sketch::new(seed);
        let y = layer(&mut sketch);
        assert_engines_agree(&sketch.source(&[y]), &sketch.inputs, 1, seed);
    }
}

/// The scales of `i16` results range from saturating nearly all to a few steps wide.
#[test]
fn matmuls() {
    each_seed(|sketch| {
        let random = &mut sketch.random;
        let dtype = random.pick(&["i8", "i16"]);
        let [a, b] = [0, 1].map(|_| Element::random(random, dtype, 0.01));
        let [stack, rows, columns] = [3, 20, 20].map(|most| random.size(1..=most));
        let inner = random.pick(&[1, 3, 16, 33, 600]);
        let flags = [0, 1].map(|_| random.one_in(2));
        let [left, right] = [(0, [rows, inner]), (1, [inner, columns])].map(|(side, [h, w])| {
            let count = if side == 1 && random.one_in(2) { 1 } else { stack };
            if flags[side] { vec![count, w, h] } else { vec![count, h, w] }
        });
        let spread = a.steps() * (inner as f32).sqrt() * random.pick(&[0.002, 0.3, 0.3, 40.0]);
        let out = Element::random(random, dtype, a.scale * b.scale * spread);
        let (a, b) = (sketch.input(a, left).name, operand(sketch, b, right));
        let flags = format!("transpose_left: {}, transpose_right: {}", flags[0], flags[1]);
        sketch.layer(format!("matmul({a}, {b}, {flags}, out: {out})"), out, Vec::new())
    });
}

#[test]
fn dense_layers_with_runtime_operands() {
    each_seed(|sketch| {
        let random = &mut sketch.random;
        let dtype = random.pick(&["i8", "u8"]);
        let [x, filter, bias, out] = [(dtype, 0.1), (dtype, 0.01), ("i32", 1.0), (dtype, 0.5)]
            .map(|(dtype, scale)| Element::random(random, dtype, scale));
        let [rows, units, features] = [0; 3].map(|_| random.size(1..=30));
        let x = sketch.input(x, vec![rows, features]).name;
        let filter = operand(sketch, filter, vec![units, features]);
        let bias = operand(sketch, bias, vec![units]);
        sketch.layer(format!("dense({x}, {filter}, {bias}, out: {out})"), out, Vec::new())
    });
}
