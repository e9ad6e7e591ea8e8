//! Transposed convolutions, products of matrices, and dense layers with run-time operands.

use super::compare::{assert_engines_agree, run};
use super::sketch::{Element, Random, Sketch, Value};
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

/// Checks that `y` is computed by a convolution with weights that the NPU writes, and is exact.
fn assert_exact_on_the_array(sketch: &Sketch, y: Value, seed: u64) {
    let (source, folder) = (sketch.source(&[y]), tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("m.avior"), &source).unwrap();
    let lowered = run(folder.path(), "build m.avior -o m.tflite --print-after lower", &source);
    assert!(lowered.contains("= product"), "seed {seed}:\n{source}");
    assert_engines_agree(&source, &sketch.inputs, 1, seed);
}

/// An 8-bit element whose zero point is often the least, the greatest or about the middle value.
fn any_zero_point(random: &mut Random, dtype: &'static str) -> Element {
    let (element, any) = (Element::random(random, dtype, 0.05), random.integer(0..=255));
    Element {
        zero_point: element.range().start() + random.pick(&[0, 127, 128, 255, any]),
        ..element
    }
}

#[test]
fn large_products_run_on_the_mac_array() {
    for seed in seeds().take(seeds().count() / 2) {
        let mut sketch = Sketch::new(seed);
        let random = &mut sketch.random;
        let dtype = random.pick(&["i8", "u8"]);
        let [a, b] = [0, 1].map(|_| any_zero_point(random, dtype));
        let features = [15, 16, 36, 129, 2001][seed as usize % 5];
        let most = if features > 100 { 33 } else { 70 };
        let (rows, units) = (random.size(20..=most), random.pick(&[17, 24, most, most - 5]));
        let out = Element::random(random, dtype, 0.4 * (features as f32).powf(0.8));
        let [a, b] = [(a, rows), (b, units)].map(|(x, n)| sketch.input(x, vec![n, features]).name);
        let y = sketch.layer(format!("dense({a}, {b}, out: {out})"), out, Vec::new());
        assert_exact_on_the_array(&sketch, y, seed);
    }
}

/// The transposition is never stored, since the product turns it back.
#[test]
fn large_wide_products_run_on_the_mac_array() {
    for (seed, inner) in (0..).zip([15, 64, 300, 36, 239, 47]) {
        let mut sketch = Sketch::new(seed);
        let random = &mut sketch.random;
        let [a, b] = [0, 1].map(|_| Element::random(random, "i16", 0.01));
        let out = Element::random(random, "i16", a.scale * b.scale * 4e4 * (inner as f32).sqrt());
        let [a, b] = [(a, 40), (b, 27)].map(|(x, n)| sketch.input(x, vec![2, n, inner]).name);
        let call = format!("matmul({a}, transpose({b}, order: [0, 2, 1]), out: {out})");
        let y = sketch.layer(call, out, Vec::new());
        assert_exact_on_the_array(&sketch, y, seed);
    }
}

#[test]
fn large_cost_volumes_run_on_the_mac_array() {
    for (seed, [size, stride1, stride2]) in [(0, [1, 1, 2]), (3, [3, 1, 1]), (5, [1, 2, 1])] {
        let mut sketch = Sketch::new(seed);
        let random = &mut sketch.random;
        let dtype = random.pick(&["i8", "u8"]);
        let elements = [0, 1].map(|_| any_zero_point(random, dtype));
        let shape = vec![1, 5 * stride1 * stride2, 15 * stride1 * stride2 + 1, 125];
        let out = Element::random(random, dtype, 0.2);
        let [a, b] = elements.map(|element| sketch.input(element, shape.clone()).name);
        let steps =
            format!("max_displacement: {}, stride1: {stride1}, stride2: {stride2}", 4 * stride2);
        let call = format!(
            "correlation({a}, {b}, kernel_size: {size}, {steps}, padding: same, out: {out})"
        );
        let y = sketch.layer(call, out, Vec::new());
        assert_exact_on_the_array(&sketch, y, seed);
    }
}

/// Softmax takes other forms from a few thousand values on, and is then cut into stripes.
#[test]
fn softmax_of_many_rows() {
    let shapes =
        [vec![4, 23, 23], vec![1, 17, 9, 14], vec![3, 700], vec![2, 87, 101], vec![211, 80]];
    for seed in 0..10 {
        let mut sketch = Sketch::new(seed);
        let element =
            Element::random(&mut sketch.random, ["i8", "u8", "i16"][seed as usize % 3], 0.1);
        let x = sketch.input(element, shapes[seed as usize % 5].clone());
        let y = layers::softmax(&mut sketch, &x);
        assert_engines_agree(&sketch.source(&[y]), &sketch.inputs, 1, seed);
    }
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
