//! Graphs and sizes that random models seldom reach.

use super::compare::{assert_engines_agree, seeds_for_each_npu};
use super::sketch::{Element, Sketch, Value};

const I8: Element = Element { dtype: "i8", scale: 0.5, zero_point: -3 };
const I16: Element = Element { dtype: "i16", scale: 0.001, zero_point: 0 };
const I32: Element = Element { dtype: "i32", scale: 1.0, zero_point: 0 };

/// On every NPU, with both goals in turn. `body` reads `x0`, `x1` and so on, and has `outputs` results.
fn check(inputs: &[(Element, &[usize])], body: &str, outputs: usize) {
    let mut sketch = Sketch::new(0);
    let declare = |&(element, shape): &(Element, &[usize])| {
        let Value { name, .. } = sketch.input(element, shape.into());
        format!("{name}: {element}{shape:?}")
    };
    let parameters: Vec<_> = inputs.iter().map(declare).collect();
    let source = format!("model m({}) {{ {body} }}", parameters.join(", "));
    seeds_for_each_npu()
        .for_each(|seed| assert_engines_agree(&source, &sketch.inputs, outputs, seed));
}

const MAP: (Element, &[usize]) = (I8, &[1, 4, 5, 20]);
const DOUBLE: &str = "let y = add(x0, x0, out: i8(1.0, 2));";

#[test]
fn an_input_is_also_an_output() {
    check(&[MAP], "x0", 1);
    check(&[MAP], &format!("{DOUBLE} (x0, y)"), 2);
    check(&[MAP], "(reshape(x0, shape: [400]), x0)", 2);
}

#[test]
fn one_tensor_is_several_outputs() {
    check(&[MAP], &format!("{DOUBLE} (y, y, reshape(y, shape: [20, 20]))"), 3);
}

#[test]
fn an_output_is_read_later() {
    check(&[MAP], &format!("{DOUBLE} (y, multiply(y, y, out: i8(99.0, 0)))"), 2);
    let later = "let z = reshape(y, shape: [400]); (z, add(y, y, out: i8(3.0, 0)))";
    check(&[MAP], &format!("{DOUBLE} {later}"), 2);
}

#[test]
fn a_product_that_leaves_32_bits_when_rescaled_saturates() {
    check(&[(I16, &[1, 1, 5, 34])], "multiply(x0, x0, out: i16(6e-8, 0))", 1);
    check(&[MAP], "multiply(x0, x0, out: i8(1e-6, 0))", 1);
}

#[test]
fn outputs_are_constant() {
    let constant = "let c = tensor(i8(0.5, 0)[3], [1, -2, 3]);";
    let results = "(c, y, reshape(c, shape: [1, 3]), add(c, c, out: i8(0.5, 0)))";
    check(&[MAP], &format!("{constant} {DOUBLE} {results}"), 4);
}

#[test]
fn an_input_is_unused() {
    check(&[MAP, MAP], &format!("{DOUBLE} y"), 1);
}

#[test]
fn a_reshape_stands_alone_between_cpu_layers() {
    let rest =
        "let z = reshape(y, shape: [400]); #[cpu] let w = add(z, z, out: i8(2.0, 0)); (w, y)";
    check(&[MAP], &format!("#[cpu] {DOUBLE} {rest}"), 2);
}

#[test]
fn a_pad_is_both_folded_and_written() {
    let pad = "let p = pad(x0, before: [0, 1, 1, 0], after: [0, 1, 0, 0]);";
    let pools = "(max_pool2d(p, size: [3, 3], activation: relu), avg_pool2d(p, size: [2, 2]))";
    check(&[MAP], &format!("{pad} {pools}"), 2);
}

#[test]
fn padding_on_both_sides_of_each_bound() {
    for sides in [[127, 127, 128, 128], [128, 127, 129, 128], [127, 128, 128, 129]] {
        let body = format!("max_pool2d(x0, size: [200, 200], stride: [3, 3], padding: {sides:?})");
        check(&[(I8, &[1, 6, 5, 1])], &body, 1);
    }
}

#[test]
fn convolutions_and_averages_pad_less_than_their_registers_hold() {
    let mut sketch = Sketch::new(0);
    let filter = sketch.constant("i8(0.01, 0)", &[1, 35, 35, 1], -127..=127);
    for sides in [[31, 31, 32, 32], [32, 31, 32, 33], [31, 32, 33, 32]] {
        let layer = |name| format!("{name}(x0, {filter}, padding: {sides:?}, out: i8(2.0, 4))");
        let body = format!("({}, {})", layer("conv2d"), layer("depthwise_conv2d"));
        check(&[(I8, &[1, 3, 2, 1])], &body, 2);
    }
    for sides in [[3, 3, 4, 4], [4, 3, 4, 5], [7, 7, 7, 7]] {
        check(&[MAP], &format!("avg_pool2d(x0, size: [8, 8], padding: {sides:?})"), 1);
    }
}

#[test]
fn a_sum_over_a_window_changes_its_type() {
    check(&[MAP], "sum(x0, axes: [1, 2], out: i16(0.3, 0))", 1);
    check(&[(I16, &[1, 4, 5, 20])], "sum(x0, axes: [1], out: u8(0.9, 120))", 1);
}

#[test]
fn a_mirrored_map_is_read_by_a_window_and_has_32_bits() {
    check(&[MAP], "max_pool2d(reverse(x0, axes: [1, 2]), size: 2, padding: same)", 1);
    check(&[(I32, &[3, 4, 5])], "(reverse(x0, axes: [0, 2]), reverse(x0, axes: [1]))", 2);
}

#[test]
fn six_axes_broadcast_both_ways() {
    let inputs: [(_, &[usize]); 2] = [(I8, &[2, 1, 3, 1, 4, 1]), (I8, &[3, 1, 2, 1, 5])];
    check(&inputs, "subtract(x0, x1, out: i8(0.7, 1))", 1);
}

#[test]
fn wide_integers_are_clamped_padded_and_rescaled_to() {
    let clamped = "let y = multiply(x0, x0, activation: clip(1000, 90000000));";
    let padded = "pad(subtract(tensor(i32[1], [7]), y), before: [1, 2], after: [0, 3])";
    check(&[(I32, &[5, 7])], &format!("{clamped} {padded}"), 1);
    check(&[MAP], "quantize(x0, out: i32(0.003, -77))", 1);
    check(&[(I16, &[300])], "quantize(x0, out: i32(0.0071, 0))", 1);
}

#[test]
fn a_kernel_is_summed_in_parts() {
    let mut sketch = Sketch::new(0);
    let filter = sketch.constant("i8([0.01, 0.03], 0, axis: 3)", &[1, 66, 65, 2], -127..=127);
    let rest = "tensor(i32[2], [90000, -7]), padding: [1, 2, 0, 1], out: i8(90.0, 4)";
    check(&[(I8, &[1, 67, 65, 2])], &format!("depthwise_conv2d(x0, {filter}, {rest})"), 1);
}

#[test]
fn a_transposition_takes_several_passes() {
    check(&[(I8, &[6, 6, 7, 6, 6, 7])], "transpose(x0, order: [5, 3, 1, 4, 2, 0])", 1);
}

#[test]
fn an_operand_of_nested_concatenations_is_read_later() {
    let joined = "let z = concat(x0, concat(y, y, axis: 3, out: y.element), axis: 3)";
    let body = "let y = add(x0, x0, out: x0.element);";
    check(
        &[MAP],
        &format!("{body} {joined}; (z, max_pool2d(y, size: 2), reshape(y, shape: [400]))"),
        3,
    );
    check(&[MAP], &format!("{body} {joined}; (z, max_pool2d(y, size: 2))"), 2);
}

#[test]
fn a_border_of_the_lowest_value_folds_into_a_maximum_only() {
    let padded = "let p = pad(x0, before: [0, 2, 1, 0], after: [0, 1, 2, 0], value: -128);";
    let sum = "depthwise_conv2d(p, tensor(i8(0.1, 0)[1, 3, 3, 20], 1), out: i8(0.5, 0))";
    check(&[MAP], &format!("{padded} (max_pool2d(p, size: 3), {sum})"), 2);
}
