//! Both sides of each bound of one NPU operation. A maximum over a large window is nearly constant
//! on uniform values, so these inputs are slopes, on which each window has a maximum of its own.

use super::{Dice, Trial, assert_refused};

/// Runs the pool on a rising and on a falling input, and counts its NPU operations.
fn operations(shape: [usize; 4], arguments: &str) -> usize {
    // An input that is also an output stays whole, so stripes save nothing and none are counted.
    let text = format!("model m(x: i16(0.5, 0){shape:?}) {{ (max_pool2d(x, {arguments}), x) }}");
    let trial = Trial::new(&text).offloaded();
    let count = shape.iter().product::<usize>() as i32;
    for sign in [1, -1] {
        let slope: Vec<_> = (0..count).map(|index| sign * (index - count / 2) % 32767).collect();
        trial.run(&[&slope]);
    }
    trial.operations
}

#[test]
fn strides_up_to_three() {
    for (within, beyond) in [("[3, 1]", "[4, 1]"), ("[1, 3]", "[1, 4]")] {
        let pool = |stride| {
            operations([1, 13, 13, 4], &format!("size: 3, stride: {stride}, padding: same"))
        };
        assert_eq!(pool(within), 1);
        assert!(pool(beyond) > 1);
    }
    assert_eq!(operations([1, 7, 7, 4], "size: 7, stride: 7"), 1, "one window needs no stride");
}

#[test]
fn one_batch() {
    assert_eq!(operations([1, 4, 4, 4], "size: 2"), 1);
    assert_eq!(operations([2, 4, 4, 4], "size: 2"), 2);
}

#[test]
fn padding_up_to_127_before_and_128_after() {
    for (side, most) in [127, 127, 128, 128].into_iter().enumerate() {
        let (shape, size) =
            if side % 2 == 0 { ([1, 140, 1, 1], [130, 1]) } else { ([1, 1, 140, 1], [1, 130]) };
        for (amount, expected) in [(most, 1), (most + 1, 2)] {
            let mut sides = [0; 4];
            sides[side] = amount;
            assert_eq!(operations(shape, &format!("size: {size:?}, padding: {sides:?}")), expected);
        }
    }
}

#[test]
fn a_left_padding_of_128_does_not_wrap() {
    let text =
        "model m(x: i16(0.5, 0)[1, 1, 300, 1]) { max_pool2d(x, size: [1, 257], padding: same) }";
    let rising: Vec<_> = (0..300).collect();
    let expected: Vec<_> = (0..300).map(|x| (x + 128).min(299)).collect();
    assert_eq!(Trial::new(text).offloaded().integers(&[&rising]), expected);
}

#[test]
fn windows_up_to_256_high_and_65536_in_all() {
    for size in ["[256, 1]", "[257, 1]", "[1, 257]"] {
        assert_eq!(operations([1, 258, 258, 1], &format!("size: {size}, stride: 3")), 1);
    }
    assert_eq!(operations([1, 256, 258, 1], "size: [256, 256]"), 1);
    assert_eq!(operations([1, 256, 258, 1], "size: [256, 257]"), 2);
    assert_eq!(operations([1, 1, 65536, 1], "size: [1, 65536]"), 1);
    assert_eq!(operations([1, 1, 65537, 1], "size: [1, 65537]"), 2);
    operations([1, 256, 258, 1], "size: [257, 259], padding: [1, 2, 2, 0]");
}

#[test]
fn extents_up_to_65536() {
    for axis in 1..4 {
        let pool = |extent| {
            operations(std::array::from_fn(|own| if own == axis { extent } else { 1 }), "size: 1")
        };
        assert_eq!([pool(65536), pool(65537)], [1, 2]);
    }
}

#[test]
fn input_and_result_have_one_type() {
    let pool =
        |more| format!("model m(x: i8(0.5, 0)[1, 4, 4, 1]) {{ max_pool2d(x, size: 2, {more}) }}");
    Trial::new(&pool("out: i8(0.5, 0)")).offloaded();
    assert_refused(&pool("out: u8(0.5, 0)"), "element-type");
    assert_refused(&pool("out: i8(0.25, 0)"), "quantization-mismatch");
    assert_refused(&pool("padding: [2, 0, 0, 0]"), "attribute-value");
}

#[test]
fn random_windows_with_padding_and_a_clip() {
    for dice in Dice::all() {
        let [size, stride] = [6, 5].map(|most| [(); 2].map(|()| dice.between(1, most)));
        let sides = [0, 1, 0, 1].map(|axis| dice.between(0, size[axis] - 1));
        let shape =
            [(1, 2), (6, 15), (6, 15), (1, 20)].map(|(least, most)| dice.between(least, most));
        let element = dice.element(dice.pick(&["i8", "u8", "i16"]), 0.1);
        let activation = dice.pick(&["none", "relu6", "clip(20, 120)"]);
        dice.assert_engines_agree(&format!(
            "model m(x: {element}{shape:?}) {{
                max_pool2d(x, size: {size:?}, stride: {stride:?}, padding: {sides:?}, activation: {activation})
            }}"
        ));
    }
}
