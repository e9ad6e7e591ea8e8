//! The quicker and smaller forms that only certain sizes and patterns of layers take.

use super::compare::{assert_engines_agree, run};
use super::seeds;
use super::sketch::{Element, Sketch, Value};
use super::state::{assert_agree_over_time, state};

/// Half as many seeds as other tests take, since the models are larger.
fn each_sketch(test: impl Fn(&mut Sketch, u64)) {
    (0..seeds().end / 2).for_each(|seed| test(&mut Sketch::new(seed), seed));
}

fn check(layers: impl Fn(&mut Sketch) -> Value) {
    each_sketch(|sketch, seed| {
        let y = layers(sketch);
        assert_engines_agree(&sketch.source(&[y]), &sketch.inputs, 1, seed);
    });
}

fn input(sketch: &mut Sketch, dtypes: &[&'static str], shape: &[usize]) -> Value {
    let dtype = sketch.random.pick(dtypes);
    let element = Element::random(&mut sketch.random, dtype, 0.05);
    sketch.input(element, shape.into())
}

/// A layer with weights of this shape and no bias. Its result is about as spread as its input.
fn weighted(sketch: &mut Sketch, name: &str, x: &Value, filter: &[usize], more: &str) -> Value {
    let terms = filter[1..].iter().product::<usize>()
        / if name == "depthwise_conv2d" { filter[3] } else { 1 };
    let scale = 0.01 / (terms as f32).sqrt();
    let filter = sketch.constant(format!("i8({scale:?}, 0)"), filter, -127..=127);
    let out = Element::random(&mut sketch.random, x.element.dtype, x.element.scale);
    sketch.layer(format!("{name}({}, {filter}, {more} out: {out})", x.name), out, Vec::new())
}

#[test]
fn prelu_with_any_slopes() {
    check(|sketch| {
        let shape = [2, 12, 12, 20].map(|most| sketch.random.size(most / 2..=most));
        let x = input(sketch, &["i8", "u8"], &[shape[0], 2 * shape[1], 2 * shape[2], shape[3]]);
        let steepness = sketch.random.pick(&[0.001, 0.01, 0.05]);
        let [slopes, out] = [steepness, 0.05]
            .map(|scale| Element::random(&mut sketch.random, x.element.dtype, scale));
        let alpha = sketch.constant(slopes, &shape[3..], slopes.range());
        sketch.layer(format!("prelu({}, {alpha}, out: {out})", x.name), out, x.shape)
    });
}

#[test]
fn bilinear_resizes_of_larger_maps() {
    check(|sketch| {
        let [height, width] = [0; 2].map(|_| sketch.random.size(8..=18));
        let (is_free, depth) = (sketch.random.one_in(2), sketch.random.size(1..=20));
        let dtypes = if is_free { &["i8"][..] } else { &["i8", "u8", "i16"] };
        let x = input(sketch, dtypes, &[1, height, width, depth]);
        let (corners, half) = sketch.random.pick(&[(false, false), (true, false), (false, true)]);
        let size = [height, width].map(|extent| match is_free {
            true => sketch.random.size(extent / 2..=4 * extent),
            false => {
                (extent - usize::from(corners)) * sketch.random.pick(&[2, 4]) + usize::from(corners)
            }
        });
        let flags = format!("size: {size:?}, align_corners: {corners}, half_pixel: {half}");
        sketch.layer(format!("resize_bilinear({}, {flags})", x.name), x.element, Vec::new())
    });
}

#[test]
fn the_best_class_of_each_pixel() {
    check(|sketch| {
        let [width, classes] = [65..=72, 1..=21].map(|range| sketch.random.size(range));
        let x = input(sketch, &["i8", "u8"], &[1, 64, width, classes]);
        let name = sketch.random.pick(&["arg_max", "arg_min"]);
        let out = sketch.random.pick(&["i32", "i64"]);
        sketch.layer(format!("{name}({}, axis: 3, out: {out})", x.name), x.element, Vec::new())
    });
}

#[test]
fn planes_become_channels() {
    check(|sketch| {
        let shape = [1..=1, 2..=3, 30..=40, 36..=44].map(|range| sketch.random.size(range));
        let x = input(sketch, &["i8", "i16"], &shape);
        let call = format!("transpose({}, order: [0, 2, 3, 1])", x.name);
        let image = sketch.layer(call, x.element, Vec::new());
        weighted(sketch, "conv2d", &image, &[4, 3, 3, shape[1]], "stride: 2,")
    });
}

#[test]
fn tall_narrow_maps() {
    check(|sketch| {
        let [height, width] = sketch.random.pick(&[[40, 1], [24, 3], [25, 5]]);
        let x = input(sketch, &["i8", "i16"], &[1, height, width, 16]);
        let a = weighted(sketch, "conv2d", &x, &[32, 2, 3, 16], "padding: same,");
        let b = weighted(sketch, "depthwise_conv2d", &a, &[1, 3, 2, 32], "padding: same,");
        let call = format!("add({}, {}, out: {})", a.name, b.name, b.element);
        let sum = sketch.layer(call, b.element, Vec::new());
        weighted(sketch, "conv2d", &sum, &[8, 3, 1, 32], "padding: same, stride: [2, 1],")
    });
}

#[test]
fn wide_maximum_windows() {
    check(|sketch| {
        let x = input(sketch, &["i8", "u8", "i16"], &[1, 14, 15, 9]);
        let size = [0; 2].map(|_| sketch.random.size(4..=11));
        let (stride, padding) = (sketch.random.size(1..=2), sketch.random.pick(&["same", "valid"]));
        let call =
            format!("max_pool2d({}, size: {size:?}, stride: {stride}, padding: {padding})", x.name);
        sketch.layer(call, x.element, Vec::new())
    });
}

#[test]
fn an_unrolled_cell() {
    check(|sketch| {
        let (steps, units) = (sketch.random.size(2..=20), sketch.random.pick(&[12, 80]));
        let x = input(sketch, &["i8"], &[steps, 6]);
        let (filter, out) =
            (sketch.constant("i8(0.004, 0)", &[2 * units, 6], -127..=127), x.element);
        let mut order = Vec::from_iter(0..steps);
        order.rotate_left(sketch.random.pick(&[0, 0, 1]));
        if sketch.random.one_in(3) {
            order.reverse();
        }
        let mut layer = |call| sketch.layer(call, out, Vec::new());
        let (filter, mut total) = (layer(filter).name, None::<Value>);
        for step in order {
            let row = format!("slice({}, begin: [{step}, 0], size: [1, 6])", x.name);
            let gates = layer(format!("dense({row}, {filter}, out: {out})")).name;
            let [a, b] = [0, units]
                .map(|at| format!("slice({gates}, begin: [0, {at}], size: [1, {units}])"));
            let kept = total
                .map_or(a.clone(), |total| format!("subtract({a}, {}, out: {out})", total.name));
            total = Some(layer(format!("add({kept}, {b}, out: {out})")));
        }
        total.expect("there are steps")
    });
}

#[test]
fn equal_projections_are_one_operation() {
    let weights = Vec::from_iter((0..24 * 6).map(|at| at * 37 % 255 - 127));
    let step = |at| format!("dense(slice(x, begin: [{at}, 0], size: [1, 6]), w, out: i8(0.1, 3))");
    let [a, b, c] = [2, 0, 1].map(step);
    let source = format!(
        "model m(x: i8(0.05, 0)[3, 6]) {{
            let w = tensor(i8(0.004, 0)[24, 6], {weights:?});
            subtract(subtract({a}, {b}, out: i8(0.1, 3)), {c}, out: i8(0.1, 3))
        }}"
    );
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("m.avior"), source).unwrap();
    let build = "build m.avior -o m.tflite --verify --print-after batch-dense-layers";
    let printed = run(folder.path(), build, "");
    let quick = printed.split("; after").nth(1).unwrap();
    assert_eq!(quick.matches(" = convolve ").count(), 1);
}

#[test]
fn a_streaming_depthwise_layer() {
    each_sketch(|sketch, seed| {
        let (length, depth) = (sketch.random.size(4..=20), sketch.random.pick(&[64, 72, 100, 200]));
        let x = input(sketch, &["i8", "i16"], &[1, 1, 1, 8]);
        let new = weighted(sketch, "conv2d", &x, &[depth, 1, 1, 8], "");
        let old = state(sketch, new.element, vec![1, length, 1, depth]);
        let mut layer = |call| sketch.layer(call, new.element, Vec::new());
        let history = layer(format!("concat({}, {}, axis: 1)", old.name, new.name));
        let rest = format!("slice({}, begin: [0, 1, 0, 0], size: {:?})", history.name, old.shape);
        layer(format!("assign({}, {rest})", old.name));
        let y = weighted(sketch, "depthwise_conv2d", &history, &[1, length + 1, 1, depth], "");
        assert_agree_over_time(sketch, &[y], seed);
    });
}
