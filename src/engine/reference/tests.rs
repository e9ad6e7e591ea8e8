//! Kernels against values worked out by hand or given by LiteRT's reference kernels.

use super::*;
use crate::ops::{
    Activation, Arithmetic, ArithmeticKind, Bound, Convolution, ConvolutionKind, Dense, Foreign,
    Layer, Op, Pad, Padding, Pool, PoolKind, Quantize, Real, Softmax,
};
use crate::tensor::{Blob, DType, Element, Operand, Quantization, TensorType};

type Value = (TensorType, Vec<u8>);

fn value(element: Element, shape: &[usize], values: &[impl Into<f64> + Copy]) -> Value {
    let mut bytes = Vec::new();
    values.iter().for_each(|&x| element.dtype.push_float(x.into(), &mut bytes));
    (TensorType::new(element, shape), bytes)
}

fn int8(scale: f32, zero_point: i64) -> Element {
    Element::quantized(DType::I8, scale, zero_point)
}

fn compute(op: Op, values: &[Value]) -> Vec<i64> {
    let operand = |(ty, _): &Value| Operand { ty: ty.clone(), contents: Contents::Runtime };
    let operands: Vec<_> = values.iter().map(operand).collect();
    let results = op.infer(&operands).unwrap();
    let dtype = results[0].dtype();
    let kernel = Kernel::prepare(Layer { op, operands, results }).unwrap();
    let bytes: Vec<_> = values.iter().map(|(_, bytes)| &bytes[..]).collect();
    dtype.integers(&kernel.execute(&bytes).unwrap()[0]).collect()
}

fn subtract(out: Element) -> Op {
    let (kind, activation) = (ArithmeticKind::Subtract, Activation::None);
    Op::Arithmetic(Arithmetic { kind, activation, out: Some(out) })
}

fn convolution(kind: ConvolutionKind, dilation: usize, padding: Padding) -> Op {
    let (activation, out) = (Activation::None, Some(int8(1.0, 0)));
    let (stride, dilation) = ([1, 1], [1, dilation]);
    Op::Convolution(Convolution { kind, stride, dilation, padding, activation, out })
}

#[test]
fn subtraction_rescales_both_operands() {
    let a = value(int8(0.1, -5), &[5], &[3, 7, -9, 100, -128]);
    let b = value(int8(0.07, 3), &[5], &[8, -14, 21, -77, 127]);
    assert_eq!(compute(subtract(int8(0.25, 10)), &[a, b]), [12, 20, 3, 74, -74]);
}

#[test]
fn subtraction_rounds_ties_away_from_zero() {
    let a = value(int8(0.5, 0), &[4], &[1, -1, 3, 0]);
    let b = value(int8(0.5, 0), &[4], &[0, 0, 0, 1]);
    assert_eq!(compute(subtract(int8(1.0, 0)), &[a, b]), [1, -1, 2, -1]);
}

#[test]
fn both_operands_broadcast() {
    let uint8 = |zero_point| Element::quantized(DType::U8, 0.5, zero_point);
    let a = value(uint8(128), &[2, 1], &[130, 0]);
    let b = value(uint8(100), &[3], &[100, 110, 90]);
    assert_eq!(compute(subtract(uint8(128)), &[a, b]), [130, 120, 140, 0, 0, 10]);
}

#[test]
fn a_convolution_pads_with_real_zeros_and_dilates() {
    let input = value(int8(1.0, 10), &[1, 1, 4, 1], &[11, 12, 13, 14]);
    let filter = value(int8(1.0, 0), &[1, 1, 3, 1], &[1, 10, -1]);
    let op = convolution(ConvolutionKind::Full, 2, Padding::Same);
    assert_eq!(compute(op, &[input, filter]), [10 - 3, 20 - 4, 1 + 30, 2 + 40]);
}

#[test]
fn groups_and_depth_multipliers_pick_their_own_channels() {
    let input = value(int8(1.0, 0), &[1, 1, 1, 2], &[3, 5]);
    for (kind, shape, axis) in
        [(ConvolutionKind::Full, [4, 1, 1, 1], 0), (ConvolutionKind::Depthwise, [1, 1, 1, 4], 3)]
    {
        let quantization = Quantization::per_axis(vec![1.0, 2.0, 1.0, 4.0], vec![0], axis);
        let filter = value(Element { dtype: DType::I8, quantization }, &shape, &[1, 2, 3, 4]);
        let op = convolution(kind, 1, Padding::Valid);
        assert_eq!(compute(op, &[input.clone(), filter]), [3, 12, 15, 80]);
    }
}

#[test]
fn a_narrow_sum_rounds_twice_and_a_wide_one_once() {
    let ten_thirds = |dtype, bias| {
        let out = Some(Element::quantized(dtype, 1.5, 0));
        let op = Op::Dense(Dense { keep_dims: false, activation: Activation::None, out });
        let input = value(Element::quantized(dtype, 0.5, 0), &[1, 2], &[2, 3]);
        let filter = value(int8(1.0, 0), &[1, 2], &[1, 2]);
        compute(op, &[input, filter, value(Element::plain(bias), &[1], &[2])])
    };
    assert_eq!(ten_thirds(DType::I8, DType::I32), [4]);
    assert_eq!(ten_thirds(DType::I16, DType::I64), [3]);
}

#[test]
fn pools_leave_padding_out() {
    let pool = |kind, activation| {
        let (size, stride, padding) = ([1, 2], [1, 1], Padding::Explicit([0, 1, 0, 1]));
        let op = Op::Pool(Pool { kind, size, stride, padding, activation, out: None });
        compute(op, &[value(int8(1.0, 50), &[1, 1, 3, 1], &[-4, -1, 6])])
    };
    assert_eq!(pool(PoolKind::Average, Activation::None), [-4, -3, 3, 6]);
    let clip = Activation::Clip(Bound::Stored(-2), Bound::Stored(5));
    assert_eq!(pool(PoolKind::Max, clip), [-2, -1, 5, 5]);
}

#[test]
fn padding_stores_the_zero_point() {
    let op =
        Op::Pad(Pad { before: vec![1, 0], after: vec![0, 1], border: crate::ops::Border::Zero });
    assert_eq!(compute(op, &[value(int8(1.0, 7), &[2, 1], &[1, 2])]), [7, 7, 1, 7, 2, 7]);
}

#[test]
fn quantizing_rounds_ties_away_from_zero_and_saturates() {
    let reals = value(Element::plain(DType::F32), &[5], &[0.25, -0.25, 0.2, 1e30, -1e30]);
    assert_eq!(
        compute(Op::Quantize(Quantize { out: int8(0.5, 3) }), &[reals]),
        [4, 2, 3, 127, -128]
    );
}

#[test]
fn softmax_follows_its_formula() {
    let scores = [-20, 0, 5, 17, 20];
    let total: f64 = scores.iter().map(|&score| (0.1 * f64::from(score)).exp()).sum();
    // The `i16` kernel interpolates in tables, which costs a few of its much finer steps.
    for (dtype, tolerance) in [(DType::I8, 0.5), (DType::I16, 4.0)] {
        let op = Op::Softmax(Softmax { beta: Real(1.0), out: None });
        let found = compute(op, &[value(Element::quantized(dtype, 0.1, 0), &[5], &scores)]);
        let out = Softmax::probabilities(dtype);
        for (stored, score) in found.into_iter().zip(scores) {
            let exact = (0.1 * f64::from(score)).exp() / total / out.scale();
            assert!(((stored - out.zero_point()) as f64 - exact).abs() <= tolerance, "{dtype}");
        }
    }
}

/// `x - 1 - 1`, with `second` in place of the second subtraction.
fn chain(second: Op) -> Graph {
    let ty = TensorType::new(int8(1.0, 0), [2]);
    let mut graph = Graph::default();
    let [x, hidden, y] = ["x", "hidden", "y"]
        .map(|name| graph.add_tensor(Tensor::new(name, ty.clone(), Contents::Runtime)));
    let one = graph.add_tensor(Tensor::new("one", ty, Contents::Constant(Blob::new(vec![1, 1]))));
    for (op, input, output) in [(subtract(int8(1.0, 0)), x, hidden), (second, hidden, y)] {
        let name = graph[output].name.clone();
        graph.nodes.push(Node { name, op, inputs: vec![input, one], outputs: vec![output] });
    }
    Graph { inputs: vec![x], outputs: vec![y], ..graph }
}

#[test]
fn an_engine_runs_again_and_checks_its_inputs() {
    let graph = chain(subtract(int8(1.0, 0)));
    let mut engine = Engine::new(&graph).unwrap();
    assert_eq!(engine.run(&[[5, 9]]).unwrap(), [[3, 7]]);
    assert_eq!(engine.run(&[[2, 4]]).unwrap(), [[0, 2]]);
    assert_eq!(engine.run(&[[5]]).unwrap_err().message, "input \"x\" takes 2 bytes, not 1");
}

#[test]
fn a_foreign_operator_names_the_missing_kernel() {
    let results = vec![TensorType::new(int8(1.0, 0), [2])];
    let (name, options, absent) = ("SVDF".into(), String::new(), Vec::new());
    let op = Op::Foreign(Foreign { name, custom: false, version: 1, options, absent, results });
    assert_eq!(
        run(&chain(op), &[[0, 0]]).unwrap_err().message,
        "cannot compute \"y\": Avior has no kernel for the TFLite operator \"SVDF\"(i8, i8)"
    );
}
