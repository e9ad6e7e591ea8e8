use avior_rt::kernels::half::Float;
use half::f16;

use super::{Dice, Trial, assert_refused, magnitude, reference, verdicts};
use crate::diagnostics::Severity;

fn model(ty: &str, body: &str) -> String {
    format!("model m(x: {ty}) {{ {body} }}")
}

fn on_npu(ty: &str, body: &str, input: &[i32]) -> Vec<i32> {
    Trial::new(&model(ty, body)).offloaded().integers(&[input])
}

/// The values are LiteRT's and TensorFlow Lite Micro's. Both round twice, so 10 / 3 is 4.
#[test]
fn quantized_sums() {
    let x = [1, 2, 3, 4, -10, 20, -30, 41, 127, 127, 127, 127];
    assert_eq!(
        on_npu("i8(0.5, 0)[1, 3, 4]", "sum(x, axes: [2], out: i8(1.5, 0))", &x),
        [4, 7, 127]
    );
    let sum =
        |more| on_npu("i8(0.5, -3)[1, 3, 4]", &format!("sum(x, {more}, out: i8(1.5, 5))"), &x);
    assert_eq!(sum("axes: [2], keep_dims: true"), [13, 16, 127]);
    assert_eq!(sum("axes: [1]"), [48, 58, 42, 66]);
    assert_eq!(sum("axes: [0, -1], exclude: true"), [48, 58, 42, 66]);
    assert_eq!(sum("axes: [-2], activation: clip(45, 60)"), [48, 58, 45, 60]);
}

#[test]
fn axes_shape_the_result() {
    let shape = |arguments| {
        let trial = Trial::new(&model("f32[2, 3, 4]", &format!("sum(x{arguments})")));
        trial.source[trial.source.outputs[0]].ty.shape.to_vec()
    };
    assert_eq!(shape(", axes: [-1]"), [2, 3]);
    assert_eq!(shape(", axes: [2, 0], keep_dims: true"), [1, 3, 1]);
    assert_eq!(shape(", axes: [1], exclude: true"), [3]);
    assert_eq!(shape(", axes: [0, 1, 2], exclude: true"), [2, 3, 4]);
    for all in ["", ", axes: []", ", axes: [], exclude: true"] {
        assert!(shape(all).is_empty());
    }
    for axes in ["[3]", "[-4]", "[1, -2]"] {
        assert_refused(&model("f32[2, 3, 4]", &format!("sum(x, axes: {axes})")), "attribute-value");
    }
}

/// The values are those of the TOSA reference model.
#[test]
fn tosa_reductions() {
    let x = [1, 2, 3, -4, 5, -6];
    assert_eq!(on_npu("i32[2, 3]", "reduce_sum(x, axis: 1)", &x), [6, -5]);
    for ty in ["i8[2, 3]", "i16[2, 3]", "i32[2, 3]", "f16[2, 3]", "f32[2, 3]"] {
        let run = |body| Trial::new(&model(ty, body)).integers(&[&x]);
        assert_eq!(run("reduce_max(x, axis: 1)"), [3, 5]);
        assert_eq!(run("reduce_min(x, axis: 0)"), [-4, 2, -6]);
        if ty.starts_with('f') {
            assert_eq!(run("reduce_product(x, axis: 1)"), [6, 120]);
            assert_eq!(run("reduce_sum(x, axis: 1)"), [6, -5]);
        }
    }
    let flags = [1, 1, 0, 1, 0, 0];
    assert_eq!(on_npu("bool[2, 3]", "reduce_all(x, axis: 0)", &flags), [1, 0, 0]);
    assert_eq!(on_npu("bool[2, 3]", "reduce_any(x, axis: 0)", &flags), [1, 1, 0]);
}

#[test]
fn every_partial_sum_must_fit() {
    let trial = Trial::new(&model("i32[3]", "reduce_sum(x, axis: 0)")).offloaded();
    assert_eq!(trial.integers(&[&[i32::MAX, -5, 1]]), [2_147_483_643]);
    let error = reference::run(&trial.source, &trial.encode(&[&[i32::MAX, 1, -5]])).unwrap_err();
    assert!(error.message.contains("overflow"), "{error}");
    // Adding every second value first would overflow.
    let swings = [i32::MAX, 1, -i32::MAX, 2, i32::MAX, 3, -i32::MAX, 4];
    assert_eq!(on_npu("i32[4, 2]", "reduce_sum(x, axis: 0)", &swings), [0, 10]);
}

#[test]
fn overflow_is_foreseen_from_the_known_range() {
    let warning = [("sum-overflow", Severity::Warning)];
    let clipped = |high| {
        let body = format!("reduce_sum(add(x, x, activation: clip(0, {high})), axis: 0)");
        verdicts(&model("i32[4]", &body))
    };
    assert_eq!(clipped(i32::MAX / 4), []);
    assert_eq!(clipped(i32::MAX / 4 + 1), warning);
    let narrow = |count| verdicts(&model(&format!("i16(1.0, 0)[{count}]"), "sum(x, out: i32)"));
    assert_eq!(narrow(65536), []);
    assert_eq!(narrow(65537), warning);
    assert_eq!(verdicts(&model("i32[1, 4]", "reduce_sum(x, axis: 0)")), []);
}

#[test]
fn a_product_that_can_overflow_is_foreseen() {
    let square = |most: i32| {
        let body =
            format!("integer_multiply(clamp(x, low: 0, high: {most}), tensor(i32[1], [46340]))");
        verdicts(&model("i32[4]", &body))
    };
    assert_eq!(square(i32::MAX / 46340), []);
    assert_eq!(square(i32::MAX / 46340 + 1), [("product-overflow", Severity::Warning)]);
    let unknown = verdicts(&model("i32[4]", "integer_multiply(x, x)"));
    assert_eq!(unknown, [("product-overflow", Severity::Note)]);
}

#[test]
fn tosa_refusals() {
    for (ty, body, rule) in [
        ("i32[2, 3]", "reduce_sum(x, axis: 2)", "attribute-value"),
        ("i32[2, 3]", "reduce_max(x, axis: -1)", "attribute-value"),
        ("i32[]", "reduce_max(x, axis: 0)", "shape-mismatch"),
        ("i8[1, 1, 1, 1, 1, 1, 2]", "reduce_min(x, axis: 0)", "shape-mismatch"),
        ("i8[2]", "reduce_sum(x, axis: 0)", "element-type"),
        ("i16[2]", "reduce_sum(x, axis: 0)", "element-type"),
        ("u8[2]", "reduce_max(x, axis: 0)", "element-type"),
        ("i32[2]", "reduce_product(x, axis: 0)", "element-type"),
        ("i8[2]", "reduce_any(x, axis: 0)", "element-type"),
        ("bool[2]", "reduce_min(x, axis: 0)", "element-type"),
        ("i32(0.5, 1)[2]", "reduce_sum(x, axis: 0)", "quantization-mismatch"),
    ] {
        assert_refused(&model(ty, body), rule);
    }
}

#[test]
fn nan_modes() {
    const NAN: f64 = f64::NAN;
    let x = [1.0, NAN, 3.0, NAN, NAN, NAN, -2.0, -1.0, f64::NEG_INFINITY];
    for ty in ["f16[3, 3]", "f32[3, 3]"] {
        let run = |body| format!("{:?}", Trial::new(&model(ty, body)).run(&[&x])[0]);
        assert_eq!(run("reduce_max(x, axis: 1)"), "[NaN, NaN, -1.0]");
        assert_eq!(run("reduce_max(x, axis: 1, nan_mode: ignore)"), "[3.0, NaN, -1.0]");
        assert_eq!(run("reduce_min(x, axis: 1, nan_mode: ignore)"), "[1.0, NaN, -inf]");
    }
}

#[test]
fn half_precision_converts_as_the_half_crate_does() {
    for bits in (0..=u16::MAX).filter(|&bits| !f16::from_bits(bits).is_nan()) {
        let value = f16::from_bits(bits).to_f32();
        assert_eq!(bits.widen().to_bits(), value.to_bits());
        let tie = (value + f16::from_bits(bits + 1).to_f32()) / 2.0;
        for near in [value, value * 1.0003, tie, tie.next_up(), tie.next_down()] {
            assert!(near.is_nan() || u16::narrow(near) == f16::from_f32(near).to_bits(), "{near}");
        }
    }
}

/// Some axes of `shape`, perhaps negative, and how many values they span.
fn some_axes(dice: &Dice, shape: &[usize]) -> (String, f64) {
    let (rank, exclude) = (shape.len(), dice.flip());
    let surely = dice.between(0, rank - 1);
    let listed: Vec<_> =
        (0..rank).filter(|&axis| axis == surely || dice.between(0, 2) == 0).collect();
    let reduced = (0..rank).filter(|axis| listed.contains(axis) != exclude);
    let axes: Vec<_> =
        listed.iter().map(|&axis| axis as i64 - dice.pick(&[0, rank as i64])).collect();
    let arguments = format!("axes: {axes:?}, exclude: {exclude}, keep_dims: {}", dice.flip());
    (arguments, reduced.map(|axis| shape[axis] as f64).product())
}

#[test]
fn random_sums_and_means() {
    const TYPES: [&str; 4] = ["i8", "u8", "i16", "i32"];
    for dice in Dice::all() {
        let (shape, from, to) =
            (dice.shape(dice.between(1, 6)), dice.pick(&TYPES), dice.pick(&TYPES));
        let (axes, count) = some_axes(&dice, &shape);
        let is_mean = from != "i32" && dice.flip();
        let (name, growth) = if is_mean { ("mean", 1.0) } else { ("sum", count) };
        let out = dice.element(to, 0.1 * growth * magnitude(from) / magnitude(to));
        let activation = dice.pick(&["none", "none", "relu", "clip(3, 90)"]);
        let body = format!("{name}(x, {axes}, activation: {activation}, out: {out})");
        dice.assert_engines_agree(&model(&format!("{}{shape:?}", dice.element(from, 0.1)), &body));
    }
}

#[test]
fn random_extremes() {
    for dice in Dice::all() {
        let shape = dice.shape(dice.between(1, 6));
        let (dtype, (axes, _)) = (dice.pick(&["i8", "u8", "i16", "i32"]), some_axes(&dice, &shape));
        let ty = format!("{}{shape:?}", dice.element(dtype, 0.1));
        dice.assert_engines_agree(&model(&ty, &format!("(max(x, {axes}), min(x, {axes}))")));
    }
}

#[test]
fn random_tosa_reductions() {
    for dice in Dice::all() {
        let shape = dice.shape(dice.between(1, 6));
        let (dtype, names) = dice.pick(&[
            ("bool", ["all", "any"]),
            ("i8", ["max", "min"]),
            ("i16", ["max", "min"]),
            ("i32", ["max", "sum"]),
            ("i32", ["min", "sum"]),
        ]);
        let axis = || dice.between(0, shape.len() - 1);
        let [a, b] = names.map(|name| format!("reduce_{name}(x, axis: {})", axis()));
        dice.assert_engines_agree(&model(&format!("{dtype}{shape:?}"), &format!("({a}, {b})")));
    }
}

#[test]
fn random_positions() {
    for dice in Dice::all() {
        let (shape, dtype) = (dice.shape(dice.between(1, 4)), dice.pick(&["i8", "u8", "i16"]));
        let axis = dice.between(0, shape.len() - 1);
        let arguments = format!("x, axis: {axis}, out: {}", dice.pick(&["i32", "i64"]));
        let body = format!("(arg_max({arguments}), arg_min({arguments}))");
        dice.assert_engines_agree(&model(&format!("{}{shape:?}", dice.element(dtype, 0.1)), &body));
    }
}

#[test]
fn the_first_extreme_wins_at_either_end_of_a_type_and_of_an_axis() {
    for (dtype, low, high) in [("i8", -128, 127), ("u8", 0, 255), ("i16", -32768, 32767)] {
        for length in [127, 128, 129, 32768] {
            let ty = format!("{dtype}[2, {length}]");
            for (name, usual, best) in [("arg_max", low, high), ("arg_min", high, low)] {
                let mut x = vec![usual; 2 * length];
                x[length - 1] = best;
                assert_eq!(on_npu(&ty, &format!("{name}(x)"), &x), [length as i32 - 1, 0]);
            }
        }
    }
    assert_eq!(verdicts(&model("i8[32769]", "arg_max(x)")), [("npu-extent", Severity::Warning)]);
}

#[test]
fn axes_longer_than_one_operation() {
    let mut x = vec![1; 2 * 65537];
    (x[65536], x[2 * 65537 - 1]) = (9, -7);
    assert_eq!(
        on_npu("i8(1.0, -1)[2, 65537]", "sum(x, axes: [1], out: i32)", &x),
        [131_082, 131_066]
    );
    assert_eq!(on_npu("i8[2, 65537]", "reduce_max(x, axis: 1)", &x), [9, 1]);
    assert_eq!(on_npu("i16[65537, 2]", "reduce_min(x, axis: 0)", &x), [1, -7]);
}
