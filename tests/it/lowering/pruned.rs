//! Residual networks in which most filters are zero, so that their channels are dropped.

use super::compare::{assert_engines_agree, run};
use super::seeds;
use super::sketch::{Element, Sketch, Value};

const DEPTH: usize = 48;
const SIDE: usize = 5;

/// A 1x1 convolution. Only the filters that `is_live` have weights, and all have a bias.
fn convolution(sketch: &mut Sketch, x: &Value, depth: usize, is_live: fn(usize) -> bool) -> Value {
    let (inputs, random) = (x.shape[3], &mut sketch.random);
    let weight = |index| if is_live(index / inputs) { random.integer(-127..=127) } else { 0 };
    let weights: Vec<_> = (0..depth * inputs).map(weight).collect();
    let filter = format!("tensor(i8(0.002, 0)[{depth}, 1, 1, {inputs}], {weights:?})");
    let most = 60 * x.element.steps() as i64;
    let bias = sketch.constant("i32", &[depth], -most..=most);
    let out = Element::random(&mut sketch.random, x.element.dtype, 0.05);
    let call = format!("conv2d({}, {filter}, {bias}, out: {out})", x.name);
    sketch.layer(call, out, vec![1, SIDE, SIDE, depth])
}

#[test]
fn constant_channels_go_through_sums_and_products() {
    for seed in seeds() {
        let sketch = &mut Sketch::new(seed);
        let dtype = sketch.random.pick(&["i8", "i8", "i16"]);
        let element = Element::random(&mut sketch.random, dtype, 0.05);
        let input = sketch.input(element, vec![1, SIDE, SIDE, 8]);
        let is_live = |filter| filter % 5 == 1;
        let mut x = convolution(sketch, &input, DEPTH, is_live);
        for _ in 0..2 {
            let branch = convolution(sketch, &x, DEPTH, is_live);
            let (name, scale) = match sketch.random.pick(&["add", "subtract", "multiply"]) {
                "multiply" => ("multiply", 0.0005 * element.steps()),
                name => (name, 0.08),
            };
            let out = Element::random(&mut sketch.random, dtype, scale);
            let [a, b] = sketch.random.pick(&[[&x.name, &branch.name], [&branch.name, &x.name]]);
            x = sketch.layer(format!("{name}({a}, {b}, out: {out})"), out, branch.shape);
        }
        let y = convolution(sketch, &x, 24, |_| true);
        let source = sketch.source(&[y]);
        assert_engines_agree(&source, &sketch.inputs, 1, seed);

        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("m.avior"), &source).unwrap();
        let build = "build m.avior -o m.tflite --print-after drop-idle-channels";
        let program = run(folder.path(), build, "");
        let has_depth = |depth| program.contains(&format!("x{depth} "));
        assert!(has_depth(16) && !has_depth(DEPTH), "seed {seed}:\n{program}");
    }
}
