use super::{Dice, Trial, assert_refused, verdicts};
use crate::graph::Placement;

/// The byte offsets are those of Vela's `get_address`.
#[test]
fn elements_lie_where_the_npu_keeps_them() {
    let narrow = [([0, 0, 15], 15), ([0, 1, 0], 16), ([0, 0, 16], 48), ([1, 2, 19], 179)];
    let wide = [([0, 0, 16], 160), ([2, 3, 17], 1218), ([3, 4, 32], 1888)];
    for (dtype, bytes, [h, w, c], places) in
        [("i8", 1, [2, 3, 20], &narrow[..]), ("i16", 2, [4, 5, 33], &wide)]
    {
        let text = format!("model m(x: {dtype}(0.5, 7)[1, {h}, {w}, {c}]) {{ to_nhcwb16(x) }}");
        let (mut x, mut bricks) = (vec![0; h * w * c], vec![0; h * w * c.next_multiple_of(16)]);
        for (mark, ([row, column, channel], offset)) in (1..).zip(places) {
            (x[(row * w + column) * c + channel], bricks[offset / bytes]) = (mark, mark);
        }
        assert_eq!(Trial::new(&text).offloaded().integers(&[&x]), bricks, "spare lanes hold 0");
    }
}

#[test]
fn a_pair_cancels() {
    use Placement::{None, Npu};
    let placements = |ty, body| {
        let text = format!("model m(x: i8(0.5, 0){ty}) {{ {body} }}");
        assert_eq!(verdicts(&text), []);
        let trial = Trial::new(&text);
        trial.run_all(&trial.noise(0));
        trial.placements
    };
    let pixels = "[1, 2, 3, 20]";
    assert_eq!(placements(pixels, "to_nhwc(to_nhcwb16(x), channels: 20)"), [None, None]);
    let pooled = "max_pool2d(to_nhwc(to_nhcwb16(x), channels: 20), size: 2)";
    assert_eq!(placements(pixels, pooled), [None, None, Npu]);
    let both =
        "let y = max_pool2d(x, size: 2); let b = to_nhcwb16(y); (y, b, to_nhwc(b, channels: 20))";
    assert_eq!(placements(pixels, both), [Npu, Npu, None]);
    assert_eq!(placements(pixels, "to_nhwc(to_nhcwb16(x), channels: 19)"), [Npu, Npu]);
    let bricks = "[1, 2, 2, 3, 16]";
    assert_eq!(placements(bricks, "to_nhcwb16(to_nhwc(x, channels: 32))"), [None, None]);
    assert_eq!(placements(bricks, "to_nhcwb16(to_nhwc(x, channels: 20))"), [Npu, Npu]);
}

#[test]
fn channels_must_fill_the_bricks() {
    let unpack =
        |ty, channels| format!("model m(x: i8{ty}) {{ to_nhwc(x, channels: {channels}) }}");
    assert_refused(&unpack("[1, 2, 2, 3, 16]", 16), "attribute-value");
    assert_refused(&unpack("[1, 2, 2, 3, 16]", 33), "attribute-value");
    assert_refused(&unpack("[1, 2, 2, 3, 8]", 20), "shape-mismatch");
}

#[test]
fn random_shapes_both_ways() {
    for dice in Dice::all() {
        let [n, h, w, c] = [2, 6, 7, 70].map(|longest| dice.between(1, longest));
        let (dtype, bricks) = (dice.pick(&["i8", "u8", "i16", "i32"]), c.div_ceil(16));
        let element = dice.element(dtype, 0.1);
        dice.assert_engines_agree(&format!(
            "model m(x: {element}[{n}, {h}, {w}, {c}], y: {element}[{n}, {h}, {bricks}, {w}, 16]) {{
                let z = add(x, to_nhwc(y, channels: {c}), out: x.element);
                (to_nhcwb16(x), to_nhwc(y, channels: {c}), to_nhcwb16(z))
            }}"
        ));
    }
}
