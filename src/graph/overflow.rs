//! Whether a sum or a product can leave the range of `i32`, judged by what is known of its input.

use super::{Graph, Node, TensorId};
use crate::diagnostics::{Place, Problem, Severity, rule};
use crate::ops::integer::factors;
use crate::ops::sums::SUM_OVERFLOW;
use crate::ops::{Activation, ArithmeticKind, Border, Fold, Integer, Layer, Op, Pad, Reduction};
use crate::tensor::{DType, Element};

rule!(PRODUCT_OVERFLOW, "product-overflow", Warning);

/// How many layers back a range is traced.
const DEPTH: usize = 6;

/// The least and the greatest value.
type Range = [f64; 2];

/// The problem of `node`, if it can overflow. It need not be in `graph` yet.
pub fn check(graph: &Graph, node: &Node, layer: &Layer) -> Option<Problem> {
    check_sum(graph, node, layer).or_else(|| check_product(graph, node, layer))
}

fn check_product(graph: &Graph, node: &Node, layer: &Layer) -> Option<Problem> {
    let stored = || [0, 1].map(|side| range_of(graph, node.inputs[side], DEPTH));
    let [a, b] = match &node.op {
        Op::Integer(Integer::Multiply { shift: 0 }) if layer.input().dtype() == DType::I32 => {
            stored()
        }
        Op::Integer(Integer::Rescaled(op)) if op.kind == ArithmeticKind::Multiply => {
            let (kernel, stored) = (op.kernel(layer), stored());
            [0, 1].map(|side| stored[side].map(|end| kernel.widened(side, end as i64) as f64))
        }
        _ => return None,
    };
    let ([low, high], [least, greatest]) =
        (hull(ArithmeticKind::Multiply.corners(a, b)), whole(DType::I32));
    if low >= least && high <= greatest {
        return None;
    }
    let is_unknown = [a, b].contains(&whole(DType::I32));
    let message = match is_unknown {
        true => "this product of `i32` values is not known to fit `i32`",
        false => "this product can overflow `i32`",
    };
    let mut problem = Problem::new(&PRODUCT_OVERFLOW, Place::Operator, message)
        .label(format!("its factors reach from {} to {} and from {} to {}", a[0], a[1], b[0], b[1]))
        .help("clamp or rescale the factors first")
        .note("TOSA then keeps the low 32 bits; Avior saturates, but what Ethos-U85 stores is not known");
    if is_unknown {
        problem.severity = Severity::Note;
    }
    Some(problem)
}

fn check_sum(graph: &Graph, node: &Node, layer: &Layer) -> Option<Problem> {
    let input = &layer.operands.first()?.ty.element;
    let sums =
        Reduction::of(layer).filter(|found| found.fold.adds() && input.dtype.is_integer())?;
    let (count, stored) = (sums.count, range_of(graph, node.inputs[0], DEPTH));
    let [low, high] = stored.map(|value| value - input.zero_point() as f64);
    let [least, greatest] = whole(DType::I32);
    if low * count as f64 >= least && high * count as f64 <= greatest {
        return None;
    }
    let is_unknown = stored == whole(DType::I32);
    let message = match is_unknown {
        true => format!("this sum of {count} `i32` values is not known to fit `i32`"),
        false => format!("a sum of {count} values from {low} to {high} can overflow `i32`"),
    };
    let mut problem = Problem::new(&SUM_OVERFLOW, Place::Operand(0), message)
        .label(format!("values within ±{} are safe", i32::MAX as usize / count))
        .help("clip or rescale the values first, or add fewer at a time")
        .note("an overflow stops the reference engine, and is unpredictable on the NPU");
    if is_unknown {
        problem.severity = Severity::Note;
    }
    Some(problem)
}

fn whole(dtype: DType) -> Range {
    [*dtype.range().start() as f64, *dtype.range().end() as f64]
}

fn hull(values: impl IntoIterator<Item = f64>) -> Range {
    let widen = |[low, high]: Range, value| [low.min(value), high.max(value)];
    values.into_iter().fold([f64::INFINITY, f64::NEG_INFINITY], widen)
}

/// Bounds on the stored values of an integer tensor.
fn range_of(graph: &Graph, id: TensorId, depth: usize) -> Range {
    let (tensor, dtype) = (&graph[id], graph[id].ty.dtype());
    if let Some(data) = tensor.contents.data() {
        return hull(dtype.floats(data));
    }
    let maker = graph.nodes.iter().rfind(|node| node.outputs.contains(&id)).filter(|_| depth > 0);
    let Some(node) = maker else { return whole(dtype) };
    let clip = match &node.op {
        Op::Aggregate(op) => op.activation,
        Op::Arithmetic(op) => op.activation,
        _ => Activation::None,
    };
    let [low, high] = clip.stored_range(&tensor.ty.element).map(|bound| bound as f64);
    let range = result_range(graph, node, depth - 1).unwrap_or(whole(dtype));
    range.map(|value| value.max(low).min(high))
}

/// Before any clip; `None` if nothing is known.
fn result_range(graph: &Graph, node: &Node, depth: usize) -> Option<Range> {
    let layer = graph.layer(node);
    let stored = |index: usize| {
        let element = &layer.operands.get(index)?.ty.element;
        let is_simple = element.dtype.is_integer() && !element.is_per_axis();
        is_simple.then(|| range_of(graph, node.inputs[index], depth))
    };
    let real = |index: usize| {
        let element = &layer.operands[index].ty.element;
        Some(stored(index)?.map(|value| (value - element.zero_point() as f64) * element.scale()))
    };
    let reals = match (&node.op, Reduction::of(&layer)) {
        (Op::Integer(op), _) => return integer_range(op, &layer, stored),
        (Op::Arithmetic(op), _) => hull(op.kind.corners(real(0)?, real(1)?)),
        (Op::Pad(Pad { border: Border::Zero, .. }), _) => hull(real(0)?.into_iter().chain([0.0])),
        (Op::Quantize(_) | Op::Rearrange(_) | Op::Reshape(_), _) => real(0)?,
        (_, Some(sums)) if sums.fold == Fold::Sum => real(0)?.map(|end| end * sums.count as f64),
        (_, Some(_)) => real(0)?,
        _ => return None,
    };
    Some(quantized(reals, &layer.output().element))
}

/// For TOSA's operators, which work on the `stored` range of each operand.
fn integer_range(
    op: &Integer,
    layer: &Layer,
    stored: impl Fn(usize) -> Option<Range>,
) -> Option<Range> {
    match op {
        &Integer::Clamp { low, high } => {
            Some(stored(0)?.map(|end| end.max(low as f64).min(high as f64)))
        }
        &Integer::Multiply { shift } => {
            let [low, high] = hull(ArithmeticKind::Multiply.corners(stored(0)?, stored(1)?))
                .map(|end| end / (shift as f64).exp2());
            Some([low.floor(), high.ceil()])
        }
        Integer::Rescale(op) if !op.input_unsigned && !op.output_unsigned => {
            let ends = Some(stored(0)?).filter(|&ends| ends != whole(DType::I32))?;
            let ends = ends.map(|end| (end - op.input_zero_point as f64) as i64);
            let scaled = factors(&layer.operands[1..])
                .into_iter()
                .flat_map(|factor| ends.map(|end| factor.apply(end, op.output.rounds_twice)));
            let [low, high] = op.output.bounds(layer.output().dtype().range());
            let stored = |end: i64| end.saturating_add(op.output.zero_point).max(low).min(high);
            Some(hull(scaled.map(|end| stored(end) as f64)))
        }
        Integer::Sum(op) if layer.operands.len() == 1 => {
            let count = op.count(&layer.input().shape) as f64;
            Some(stored(0)?.map(|end| (end - op.input_zero_point as f64) * count))
        }
        Integer::Table { .. } => {
            // A result of 32 bits keeps seven fraction bits.
            let unit = if layer.output().dtype() == DType::I32 { 128.0 } else { 1.0 };
            Some(stored(1)?.map(|entry| entry * unit))
        }
        _ => None,
    }
}

fn quantized(reals: Range, element: &Element) -> Range {
    let [low, high] = reals.map(|real| real / element.scale() + element.zero_point() as f64);
    [low.floor(), high.ceil()]
}
