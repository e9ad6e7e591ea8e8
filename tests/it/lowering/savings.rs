//! Forms that save operations or memory are really taken, and are exact.

use std::fs;
use std::process::Command;

use super::compare::{assert_engines_agree, run};
use super::layers::weighted;
use super::seeds;
use super::sketch::{Element, Sketch, Value};

fn input(sketch: &mut Sketch, dtypes: &[&'static str], shape: &[usize]) -> Value {
    let dtype = sketch.random.pick(dtypes);
    let element = Element::random(&mut sketch.random, dtype, 0.05);
    sketch.input(element, shape.into())
}

/// How many operations `source` has after all rewrites.
fn operations(source: &str, npu: &str) -> usize {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.avior"), source).unwrap();
    let build = format!("build m.avior -o m.tflite --target {npu} --print-after fetch-broadcasts");
    run(folder.path(), &build, "").split("; after").nth(1).unwrap().matches(" node=").count()
}

fn arena_bytes(source: &str, options: &str) -> u64 {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.avior"), source).unwrap();
    let mut build = Command::new(env!("CARGO_BIN_EXE_avior"));
    build.args(["build", "m.avior", "-o", "m.tflite", "--format=json"]).args(options.split(' '));
    let printed = build.current_dir(folder.path()).output().unwrap().stdout;
    serde_json::from_slice::<serde_json::Value>(&printed).unwrap()["arena_bytes"].as_u64().unwrap()
}

/// A pad of a sequence, which then becomes one row or column, and a dilated convolution of that.
fn causal(sketch: &mut Sketch, length: usize, dilation: usize, is_row: bool) -> Value {
    let x = input(sketch, &["i8", "u8", "i16"], &[1, length, 20]);
    let call = format!("pad({}, before: [0, {}, 0], after: [0, 0, 0])", x.name, 2 * dilation);
    let (axis, filter, dilation) = match is_row {
        true => (1, [6, 1, 3, 20], [1, dilation]),
        false => (2, [6, 3, 1, 20], [dilation, 1]),
    };
    let image = sketch.layer(format!("expand_dims({call}, axis: {axis})"), x.element, Vec::new());
    let (operands, out) = weighted(sketch, &image, &filter, 0);
    sketch.layer(format!("conv2d({operands}, dilation: {dilation:?})"), out, Vec::new())
}

#[test]
fn causal_convolutions() {
    for seed in 0..seeds().end / 2 {
        let mut sketch = Sketch::new(seed);
        let [length, dilation] = [70, 12].map(|most| sketch.random.size(1..=most));
        let y = causal(&mut sketch, length, dilation, seed % 3 > 0);
        assert_engines_agree(&sketch.source(&[y]), &sketch.inputs, 1, seed);
    }
    let mut sketch = Sketch::new(0);
    let y = causal(&mut sketch, 64, 8, true);
    assert_eq!(operations(&sketch.source(&[y]), "ethos-u55-128"), 1);
}

fn thin_transposed(sketch: &mut Sketch, size: usize, stride: usize, padding: &str) -> Value {
    let x = input(sketch, &["i8"], &[1, 5, 6, 16]);
    let filters = sketch.random.size(1..=4);
    let (operands, out) = weighted(sketch, &x, &[filters, size, size, 16], 0);
    let call = format!("transpose_conv2d({operands}, stride: {stride}, padding: {padding})");
    sketch.layer(call, out, Vec::new())
}

#[test]
fn thin_transposed_convolutions() {
    for seed in 0..seeds().end / 2 {
        let mut sketch = Sketch::new(seed);
        let [size, stride] = [7, 4].map(|most| sketch.random.size(2..=most));
        let y =
            thin_transposed(&mut sketch, size, stride, ["same", "valid"][seed as usize / 2 % 2]);
        assert_engines_agree(&sketch.source(&[y]), &sketch.inputs, 1, seed);
    }
    let mut sketch = Sketch::new(0);
    let y = thin_transposed(&mut sketch, 3, 2, "same");
    assert_eq!(operations(&sketch.source(&[y]), "ethos-u55-128"), 2);
}

/// A 16-bit convolution with a 32-bit bias, whose channels have shifts from 1 to `spread` bits apart.
/// Short shifts make many results halves, and many saturate.
fn rescaled_apart(sketch: &mut Sketch, spread: i64, activation: &str) -> Value {
    let x = sketch.input(Element { dtype: "i16", scale: 1.0, zero_point: 0 }, vec![1, 2, 40, 2]);
    let mut scale = || {
        let middle = 0.25 / (1 << sketch.random.integer(0..=spread)) as f32;
        sketch.random.near(middle)
    };
    let scales: Vec<_> = (0..40).map(|_| scale()).collect();
    let filter = sketch.constant(format!("i8({scales:?}, 0, axis: 0)"), &[40, 1, 3, 2], -9..=9);
    let bias = sketch.constant("i32", &[40], -9000..=9000);
    let attributes = format!("padding: same, activation: {activation}, out: {}", x.element);
    sketch.layer(format!("conv2d({}, {filter}, {bias}, {attributes})", x.name), x.element, vec![])
}

#[test]
fn wide_sums_with_a_shift_for_each_channel() {
    for (seed, spread) in (0..).zip([2, 2, 5, 5, 8, 8, 12, 12, 20, 20]) {
        let mut sketch = Sketch::new(seed);
        let y = rescaled_apart(&mut sketch, spread, if seed % 4 == 3 { "relu" } else { "none" });
        assert_engines_agree(&sketch.source(&[y]), &sketch.inputs, 1, seed);
    }
    let mut sketch = Sketch::new(0);
    let y = rescaled_apart(&mut sketch, 4, "none");
    assert_eq!(operations(&sketch.source(&[y]), "ethos-u85-256"), 3);
}

#[test]
fn a_result_in_the_dedicated_sram_takes_the_place_of_the_input() {
    let mut sketch = Sketch::new(0);
    let x = input(&mut sketch, &["i8"], &[1, 6, 10, 32]);
    let (operands, out) = weighted(&mut sketch, &x, &[8, 3, 3, 32], 0);
    let y = sketch.layer(format!("conv2d({operands}, padding: same)"), out, Vec::new());
    let source = sketch.source(&[y]);
    assert_eq!(arena_bytes(&source, "--target ethos-u85-256 --optimise Size"), 6 * 10 * 32);
    (0..4).for_each(|seed| assert_engines_agree(&source, &sketch.inputs, 1, seed));
}

#[test]
fn a_map_that_is_seen_in_other_rows_is_still_overwritten() {
    let source = "model m(x: i16(0.05, 0)[1, 24, 24, 6]) { (x, arg_max(x, axis: 3)) }";
    let map_bytes = 24 * 24 * 6 * 2;
    for goal in ["--optimise Size", "--optimise Performance"] {
        assert!(arena_bytes(source, goal) < map_bytes * 9 / 4, "{goal}");
    }
}

#[test]
fn short_lines_are_transposed_without_halving_them() {
    let source = "model m(x: i16(0.05, 0)[96, 32]) { reduce_max(x, axis: 1) }";
    assert_eq!(operations(source, "ethos-u85-256"), 2);
}
