//! Pointwise operators, alone and in chains that become tables.

use std::fs;

use super::compare::{assert_engines_agree, run};
use super::layers::{self, Layer};
use super::seeds;
use super::sketch::{Element, Sketch, Value};

pub const LINKS: &[Layer] = &[unary, unary, binary, binary, change_sign, layers::quantize];

fn unary(sketch: &mut Sketch, x: &Value) -> Value {
    let (dtype, is_wide) = (x.element.dtype, x.element.dtype == "i16");
    let names = [
        "abs",
        "exp",
        "gelu",
        "leaky_relu",
        "log",
        "logistic",
        "neg",
        "relu",
        "relu6",
        "relu_0_to_1",
        "relu_n1_to_1",
        "rsqrt",
        "tanh",
        "elu",
        "hard_swish",
        "sqrt",
    ];
    let name = sketch.random.pick(&names[..names.len() - if is_wide { 3 } else { 0 }]);
    // Over a wide range these are too steep to interpolate, and stay on the CPU.
    let is_steep = is_wide && x.element.scale > 0.002 && ["exp", "log"].contains(&name);
    let name = if is_steep { "abs" } else { name };
    let out = match (name, dtype) {
        ("logistic" | "tanh", "i16") => Element { scale: 1.0 / 32768.0, ..x.element },
        ("logistic", _) => {
            Element { dtype, scale: 1.0 / 256.0, zero_point: *x.element.range().start() }
        }
        ("tanh", _) => {
            Element { dtype, scale: 1.0 / 128.0, zero_point: x.element.range().start() + 128 }
        }
        _ => similar(sketch, x.element),
    };
    let own = match name {
        "leaky_relu" => format!(", alpha: {:?}", sketch.random.pick(&[0.1, 0.3, -0.4, 1.5])),
        _ => String::new(),
    };
    sketch.layer(format!("{name}({}{own}, out: {out})", x.name), out, x.shape.clone())
}

fn similar(sketch: &mut Sketch, element: Element) -> Element {
    let other = Element::random(&mut sketch.random, element.dtype, element.scale);
    sketch.random.pick(&[element, other])
}

/// With a number, a vector, or an earlier value.
fn binary(sketch: &mut Sketch, x: &Value) -> Value {
    let names =
        ["add", "maximum", "minimum", "multiply", "prelu", "squared_difference", "subtract"];
    let mut earlier = [&sketch.inputs[..], &sketch.results[..]].concat();
    earlier.retain(|y| y.shape == x.shape && y.element.dtype == x.element.dtype);
    let element = Element::random(&mut sketch.random, x.element.dtype, 2.0 / x.element.steps());
    let other = match sketch.random.size(0..=3) {
        0 => sketch.constant(element, &[1], element.range()),
        1 => sketch.constant(element, &x.shape[3..], element.range()),
        _ => sketch.random.pick(&earlier).name,
    };
    let (name, out) = (sketch.random.pick(&names), similar(sketch, x.element));
    sketch.layer(format!("{name}({}, {other}, out: {out})", x.name), out, x.shape.clone())
}

/// The same real values in the other 8-bit type.
fn change_sign(sketch: &mut Sketch, x: &Value) -> Value {
    let out = match x.element.dtype {
        "i8" => Element { dtype: "u8", zero_point: x.element.zero_point + 128, ..x.element },
        "u8" => Element { dtype: "i8", zero_point: x.element.zero_point - 128, ..x.element },
        _ => x.element,
    };
    sketch.layer(format!("quantize({}, out: {out})", x.name), out, x.shape.clone())
}

#[test]
fn single_functions() {
    super::single(unary);
    super::single(binary);
}

#[test]
fn chains_among_other_layers() {
    for seed in seeds() {
        let mut sketch = Sketch::new(seed);
        let mut x = layers::feature_map(&mut sketch);
        for _ in 0..sketch.random.size(3..=9) {
            let is_small = x.shape.iter().product::<usize>() < 5000 && x.shape[3] < 150;
            let choices = if is_small && sketch.random.one_in(3) { layers::ALL } else { LINKS };
            x = sketch.random.pick(choices)(&mut sketch, &x);
        }
        let mut outputs = sketch.results.clone();
        outputs.retain(|y| y.name == x.name || sketch.random.one_in(5));
        assert_engines_agree(&sketch.source(&outputs), &sketch.inputs, outputs.len(), seed);
    }
}

#[test]
fn a_change_of_sign_around_a_layer() {
    super::single(|sketch, x| {
        let mut x = change_sign(sketch, x);
        if sketch.random.one_in(2) {
            x = layers::pad(sketch, &x);
        }
        let readers = [layers::conv2d, layers::depthwise, layers::dense, layers::pool];
        let y = sketch.random.pick(&readers)(sketch, &x);
        change_sign(sketch, &y)
    });
}

/// How many passes and how many tables follow from `tail`, which continues from a convolution `y`.
fn passes_and_tables(tail: &str) -> [usize; 2] {
    let source = format!(
        "model m(image: u8(0.5, 128)[1, 4, 4, 1]) {{
            let x = pad(quantize(image, out: i8(0.5, 0)), before: [0, 1, 1, 0], after: [0, 0, 0, 0]);
            let y = conv2d(x, tensor(i8(0.1, 0)[1, 2, 2, 1], [1, 2, 3, 4]), out: i8(0.1, 3));
            {tail}
        }}"
    );
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("m.avior"), &source).unwrap();
    run(folder.path(), "build m.avior -o m.tflite", &source);
    let mut inspect = std::process::Command::new(env!("CARGO_BIN_EXE_avior"));
    inspect.args(["inspect", "m.tflite", "--disassemble"]).current_dir(folder.path());
    let listing = String::from_utf8(inspect.output().unwrap().stdout).unwrap();
    let count = |start: &[&str]| {
        let commands =
            listing.lines().map(|line| line.split_whitespace().skip(1).collect::<Vec<_>>());
        commands.filter(|words| words.starts_with(start)).count()
    };
    let passes = ["CONV", "DEPTHWISE", "POOL", "ELEMENTWISE"].map(|name| count(&[name]));
    [passes.iter().sum(), count(&["DMA0_DST_REGION", "0x0103"])]
}

#[test]
fn a_chain_costs_no_pass_unless_its_source_is_needed() {
    let swish = "multiply(y, logistic(y), out: i8(0.05, -100))";
    assert_eq!(passes_and_tables(swish), [1, 1]);
    assert_eq!(passes_and_tables(&format!("(y, {swish})")), [2, 1]);
    assert_eq!(passes_and_tables("quantize(relu6(y), out: u8(0.1, 131))"), [1, 0]);
    assert_eq!(passes_and_tables("(y, relu(y))"), [2, 0]);
}
