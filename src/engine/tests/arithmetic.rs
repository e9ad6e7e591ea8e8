use super::{Dice, Trial, assert_refused, magnitude};

fn model(a: &str, b: &str, body: &str) -> String {
    format!("model m(a: {a}, b: {b}) {{ {body} }}")
}

fn subtract(a: (&str, &[i32]), b: (&str, &[i32]), out: &str) -> Vec<i32> {
    let text = model(a.0, b.0, &format!("subtract(a, b, out: {out})"));
    Trial::new(&text).offloaded().integers(&[a.1, b.1])
}

/// The values are LiteRT's. In the last, TVM would round the second tie to 0.
#[test]
fn quantized_differences() {
    let (a, b) = ([10, -20, 127, -128], [4, 8, -128, 127]);
    let found = subtract(("i8(0.5, 0)[4]", &a), ("i8(0.25, 0)[4]", &b), "i8(0.5, 0)");
    assert_eq!(found, [8, -24, 127, -128]);
    let (a, b) = ([3, 7, -9, 100, -128], [8, -14, 21, -77, 127]);
    let found = subtract(("i8(0.1, -5)[5]", &a), ("i8(0.07, 3)[5]", &b), "i8(0.25, 10)");
    assert_eq!(found, [12, 20, 3, 74, -74]);
    let (a, b) = ([130, 140, 150, 0, 128, 255], [100, 110, 120]);
    let found = subtract(("u8(0.5, 128)[2, 3]", &a), ("u8(0.5, 100)[3]", &b), "u8(0.5, 128)");
    assert_eq!(found, [130, 130, 130, 0, 118, 235]);
    let (a, b) = ([1, -1, 3, 0], [0, 0, 0, 1]);
    assert_eq!(
        subtract(("i8(0.5, 0)[4]", &a), ("i8(0.5, 0)[4]", &b), "i8(1.0, 0)"),
        [1, -1, 2, -1]
    );
}

#[test]
fn each_channel_has_its_own_scale_and_zero_point() {
    for dtype in ["i8", "i32"] {
        // The reals are [[5], [16]] and [1, 2, 12].
        let a = format!("{dtype}([0.5, 2.0], [0, 2], axis: 0)[2, 1]");
        let b = format!("{dtype}([0.25, 1.0, 3.0], [0, 2, 0], axis: 0)[3]");
        let found = subtract((&a, &[10, 10]), (&b, &[4, 4, 4]), &format!("{dtype}(0.5, 1)"));
        assert_eq!(found, [9, 7, -13, 31, 29, 9]);
    }
}

#[test]
fn quantized_i32_is_rescaled_and_saturates() {
    let text = model("i32(0.5, 1)[2]", "i32(2.0, 0)[2]", "multiply(a, b, out: i32(0.25, -3))");
    let found = Trial::new(&text).offloaded().integers(&[&[11, 1 << 20], &[7, 1 << 10]]);
    assert_eq!(found, [277, i32::MAX - 3]);
}

#[test]
fn the_result_has_one_scale() {
    let ty = "i8([0.5, 2.0], 0, axis: 0)[2]";
    assert_refused(&model(ty, ty, "add(a, b, out: a.element)"), "per-channel");
}

fn operand(dice: &Dice, dtype: &str, full: &[usize]) -> String {
    let tail = &full[dice.pick(&[0, dice.between(0, full.len())])..];
    let shape: Vec<_> = tail.iter().map(|&extent| dice.pick(&[1, extent, extent])).collect();
    let axis = dice.between(0, shape.len());
    let Some(&channels @ 2..=18) = shape.get(axis) else {
        return format!("{}{shape:?}", dice.element(dtype, 0.1));
    };
    let scales: Vec<_> = (0..channels).map(|_| dice.near(0.1)).collect();
    let zero_points: Vec<_> = (0..channels).map(|_| dice.zero_point(dtype)).collect();
    format!("{dtype}({scales:?}, {zero_points:?}, axis: {axis}){shape:?}")
}

#[test]
fn random_scales_along_any_axis_with_broadcasting_both_ways() {
    for dice in Dice::all() {
        let (full, dtype) =
            (dice.shape(dice.between(1, 5)), dice.pick(&["i8", "u8", "i16", "i32"]));
        let (name, scale) =
            dice.pick(&[("add", 0.2), ("subtract", 0.2), ("multiply", 0.01 * magnitude(dtype))]);
        let (out, activation) = (dice.element(dtype, scale), dice.pick(&["none", "clip(3, 90)"]));
        let body = format!("{name}(a, b, activation: {activation}, out: {out})");
        let [a, b] = [(); 2].map(|()| operand(&dice, dtype, &full));
        dice.assert_engines_agree(&model(&a, &b, &body));
    }
}
