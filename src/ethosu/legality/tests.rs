use avior_rt::npu::AnyNpu;

use super::check;
use crate::diagnostics::{Place, Problem};
use crate::ops::{Activation, Dense, Layer, Op, Padding, Pool, PoolKind};
use crate::tensor::{Blob, Contents, DType, Element, Operand, TensorType};

fn operand(dtype: DType, shape: &[usize], contents: Contents) -> Operand {
    let element = match dtype.bytes() {
        1 | 2 => Element::quantized(dtype, 0.5, 0),
        _ => Element::plain(dtype),
    };
    Operand { ty: TensorType::new(element, shape), contents }
}

fn constant(dtype: DType, shape: &[usize], value: i64) -> Operand {
    let mut bytes = Vec::new();
    (0..shape.iter().product()).for_each(|_| dtype.push_integer(value, &mut bytes));
    operand(dtype, shape, Contents::Constant(Blob::new(bytes)))
}

fn problems(op: Op, operands: Vec<Operand>) -> Vec<Problem> {
    let results = op.infer(&operands).expect("the layer is well typed");
    check(&Layer { op, operands, results }, AnyNpu::U55_128)
}

fn verdict(problems: &[Problem]) -> Vec<(&'static str, Place)> {
    problems.iter().map(|problem| (problem.rule.name, problem.place)).collect()
}

fn pool(kind: PoolKind, input: Operand, size: [usize; 2], padding: Padding) -> Vec<Problem> {
    let activation = Activation::None;
    problems(
        Op::Pool(Pool { kind, size, stride: [1, 1], padding, activation, out: None }),
        vec![input],
    )
}

fn whole_pool(kind: PoolKind, dtype: DType, size: [usize; 2]) -> Vec<Problem> {
    pool(kind, operand(dtype, &[1, size[0], size[1], 1], Contents::Runtime), size, Padding::Valid)
}

fn dense(operands: Vec<Operand>) -> Vec<(&'static str, Place)> {
    let out = Some(operands[0].ty.element.clone());
    let dense = Dense { keep_dims: false, activation: Activation::None, out };
    verdict(&problems(Op::Dense(dense), operands))
}

#[test]
fn every_reason_is_reported() {
    assert_eq!(
        verdict(&whole_pool(PoolKind::Average, DType::F32, [300, 300])),
        [("npu-window-size", Place::Attribute("size")), ("npu-element-type", Place::Operand(0))]
    );
}

#[test]
fn a_window_is_bounded_by_its_area_and_the_replacement_is_legal() {
    for size in [[256, 256], [257, 1], [1, 65536], [65536, 1]] {
        assert_eq!(whole_pool(PoolKind::Average, DType::I8, size), []);
    }
    for (size, nearest) in [([256, 257], "[256, 256]"), ([65537, 1], "[65536, 1]")] {
        assert_eq!(whole_pool(PoolKind::Max, DType::I8, size), []);
        let problems = whole_pool(PoolKind::Average, DType::I8, size);
        assert_eq!(problems[0].replacement.as_deref(), Some(nearest));
    }
    assert_eq!(whole_pool(PoolKind::Average, DType::I16, [128, 256]), []);
    assert_eq!(whole_pool(PoolKind::Average, DType::I16, [129, 255]).len(), 1);
}

#[test]
fn padding_is_blamed_when_it_makes_too_many_pieces() {
    let input = || operand(DType::I8, &[1, 128, 128, 1], Contents::Runtime);
    assert_eq!(pool(PoolKind::Average, input(), [31, 31], Padding::Same), []);
    assert_eq!(
        verdict(&pool(PoolKind::Average, input(), [101, 101], Padding::Same)),
        [("npu-too-many-pieces", Place::Attribute("padding"))]
    );
}

#[test]
fn a_huge_batch_is_refused_without_being_lowered() {
    let input = operand(DType::I8, &[100_000_000, 3, 3, 1], Contents::Runtime);
    assert_eq!(
        verdict(&pool(PoolKind::Max, input, [2, 2], Padding::Valid)),
        [("npu-too-many-pieces", Place::Operand(0))]
    );
}

#[test]
fn a_bias_has_forty_signed_bits() {
    let with_bias = |bias| {
        let input = operand(DType::I16, &[1, 4], Contents::Runtime);
        dense(vec![input, constant(DType::I8, &[1, 4], 1), constant(DType::I64, &[1], bias)])
    };
    for (inside, outside) in [((1 << 39) - 1, 1 << 39), (-(1 << 39), -(1 << 39) - 1)] {
        assert_eq!(with_bias(inside), []);
        assert_eq!(with_bias(outside), [("npu-bias-range", Place::Operand(2))]);
    }
}

#[test]
fn sums_are_bounded_by_the_real_weights() {
    // -128 * -128 * 2^17 is 2^31, one more than fits.
    let with_features = |features| {
        let input = operand(DType::I8, &[1, features], Contents::Runtime);
        dense(vec![input, constant(DType::I8, &[1, features], -128)])
    };
    assert_eq!(with_features((1 << 17) - 1), []);
    assert_eq!(with_features(1 << 17), [("npu-accumulator", Place::Operand(1))]);
}

#[test]
fn weights_for_i16_may_be_placeholders_but_not_computed() {
    let with_filter = |contents| {
        let input = operand(DType::I16, &[1, 4], Contents::Runtime);
        dense(vec![input, operand(DType::I8, &[2, 4], contents)])
    };
    assert_eq!(with_filter(Contents::Placeholder), []);
    assert_eq!(with_filter(Contents::Runtime), [("npu-runtime-weights", Place::Operand(1))]);
}
