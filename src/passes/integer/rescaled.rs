//! Recognises the arithmetic that PyTorch's exporter spells out in 32 bits: RESCALE of each narrow
//! operand, the operator, and RESCALE back. Each becomes one layer with no 32-bit tensor.

use avior_rt::kernels::tosa::Factor;

use super::stages::Narrowing;
use crate::graph::{Builder, Editor, Node, Patch, TensorId};
use crate::ops::integer::{IntegerSum, OutputStage, Rescale, Rescaled, factors};
use crate::ops::{Activation, Arithmetic, ArithmeticKind, Binary, Integer, Op, Reduce, ReduceKind};
use crate::passes::pass;
use crate::tensor::DType::{self, I8, I16, I32};
use crate::tensor::{Element, TensorType};

pass!(pub FUSE_ARITHMETIC, "fuse-rescaled-arithmetic", Rule(fuse_arithmetic));
pass!(pub FUSE_SUMS, "fuse-rescaled-sums", Rule(fuse_sum));
pass!(
    /// For the sums that `fuse-rescaled-sums` leaves, such as those of a group norm: the first one at
    /// least reads the narrow values.
    pub SUM_NARROW_VALUES, "sum-narrow-values", Rule(sum_narrow_values)
);

/// A factor of one, with a shift that TOSA allows.
const ONE: Factor = Factor { multiplier: 1 << 30, shift: 30 };

/// An `i8` or `i16` tensor, and how a `rescale` makes `i32` values of it.
struct Widening {
    source: TensorId,
    zero_point: i64,
    factor: Factor,
    /// `None` if both roundings give the same.
    rounds_twice: Option<bool>,
}

impl Widening {
    /// The one that gives `wide`, perhaps in another shape.
    fn of(graph: &Editor, wide: TensorId) -> Option<Self> {
        let mut node = &graph[graph.writer(wide)?];
        if let Op::Reshape(_) = node.op {
            node = &graph[graph.writer(node.inputs[0])?];
        }
        let Op::Integer(Integer::Rescale(op)) = &node.op else { return None };
        let is_plain = !op.input_unsigned && op.output.low.or(op.output.high).is_none();
        let types = (graph[node.inputs[0]].ty.dtype(), graph[wide].ty.dtype());
        let factor = only_factor(graph, &node.inputs[1..])?;
        let rounds_twice = (factor.shift > 31).then_some(op.output.rounds_twice);
        let found =
            Self { source: node.inputs[0], zero_point: op.input_zero_point, factor, rounds_twice };
        (is_plain && matches!(types, (I8 | I16, I32))).then_some(found)
    }

    /// Of a narrow operand that is used as it is.
    fn none(source: TensorId) -> Self {
        Self { source, zero_point: 0, factor: ONE, rounds_twice: None }
    }
}

/// The factor of a known multiplier and shift, or of none, if all channels share it.
fn only_factor(graph: &Editor, ids: &[TensorId]) -> Option<Factor> {
    let operands: Vec<_> = ids.iter().map(|&id| graph[id].operand()).collect();
    let all = factors(&operands);
    let is_known = operands.iter().all(|operand| operand.contents.data().is_some());
    let first = *all.first().filter(|first| is_known && all.iter().all(|other| other == *first))?;
    Some(if first == Factor::ONE { ONE } else { first })
}

fn is_one(factor: Factor) -> bool {
    i64::from(factor.multiplier) == 1 << factor.shift
}

/// A multiplier and a shift that hold `factors`.
fn factor_constants(patch: &mut Patch, factors: &[Factor]) -> [TensorId; 2] {
    let ty = |dtype: DType| TensorType::new(Element::plain(dtype), [factors.len()]);
    [
        patch.integers(ty(I32), factors.iter().map(|factor| factor.multiplier.into())),
        patch.integers(ty(I8), factors.iter().map(|factor| factor.shift.into())),
    ]
}

fn fuse_arithmetic(graph: &Editor, index: usize) -> Option<Patch<'_>> {
    let node = &graph[index];
    let &[wide] = &node.outputs[..] else { return None };
    let narrowing =
        Narrowing::after(graph, wide).filter(|_| graph[wide].ty.element == Element::plain(I32))?;
    let (mut patch, factor) = (Patch::new(graph), only_factor(graph, narrowing.factors)?);
    let stage = narrowing.explicit_stage(graph);
    let result = match &node.op {
        Op::Arithmetic(Arithmetic { kind, activation: Activation::None, out: None }) => {
            arithmetic(graph, &mut patch, *kind, node, factor, stage)
        }
        Op::Integer(Integer::Multiply { shift: 0 }) => {
            arithmetic(graph, &mut patch, ArithmeticKind::Multiply, node, factor, stage)
        }
        Op::Integer(Integer::Table { .. }) => rounded_table(&mut patch, node, factor, stage),
        Op::Binary(op) if op.kind.selects() => extreme(graph, &mut patch, op, node, &narrowing),
        _ => None,
    }?;
    patch.replace(narrowing.result, result);
    Some(patch)
}

fn arithmetic(
    graph: &Editor,
    patch: &mut Patch,
    kind: ArithmeticKind,
    node: &Node,
    factor: Factor,
    mut output: OutputStage,
) -> Option<TensorId> {
    let [a, b] = [node.inputs[0], node.inputs[1]].map(|id| {
        match graph[id].ty.element == Element::plain(I32) {
            true => Widening::of(graph, id),
            false => matches!(graph[id].ty.dtype(), I8 | I16).then(|| Widening::none(id)),
        }
    });
    let (a, b) = (a?, b?);
    // One attribute says how all three factors round.
    let result_rounding = (factor.shift > 31).then_some(output.rounds_twice);
    let mut roundings = [a.rounds_twice, b.rounds_twice, result_rounding].into_iter().flatten();
    output.rounds_twice = roundings.next().unwrap_or(false);
    if roundings.any(|other| other != output.rounds_twice) {
        return None;
    }
    let left = patch.reshaped(a.source, &graph[node.inputs[0]].ty.shape).ok()?;
    let right = patch.reshaped(b.source, &graph[node.inputs[1]].ty.shape).ok()?;
    let [multiplier, shift] = factor_constants(patch, &[a.factor, b.factor, factor]);
    let op = Rescaled { kind, zero_points: [a.zero_point, b.zero_point], output };
    patch.apply(Op::Integer(Integer::Rescaled(op)), &[left, right, multiplier, shift]).ok()
}

/// A 16-bit table whose seven fraction bits are rounded away at once.
fn rounded_table(
    patch: &mut Patch,
    node: &Node,
    factor: Factor,
    stage: OutputStage,
) -> Option<TensorId> {
    let drops_fraction = i64::from(factor.multiplier) << 7 == 1 << factor.shift;
    let out = stage
        .out
        .clone()
        .filter(|out| out.dtype == I16 && drops_fraction && !stage.rounds_twice)?;
    let rounded = patch.apply(Op::Integer(Integer::Table { out: Some(out) }), &node.inputs).ok()?;
    let [low, high] = stage.bounds(I16.range());
    match stage.low.or(stage.high) {
        Some(_) => patch.apply(Op::Integer(Integer::Clamp { low, high }), &[rounded]).ok(),
        None => Some(rounded),
    }
}

/// A rescaling keeps order, so it can come before a maximum or minimum instead of after. Each
/// operand is then a function of one 8-bit value, which becomes a table or nothing.
fn extreme(
    graph: &Editor,
    patch: &mut Patch,
    op: &Binary,
    node: &Node,
    narrowing: &Narrowing,
) -> Option<TensorId> {
    let rescale = Op::Integer(Integer::Rescale(Rescale {
        output: narrowing.explicit_stage(graph),
        ..Default::default()
    }));
    let [a, b] = [node.inputs[0], node.inputs[1]].map(|wide| {
        Widening::of(graph, wide).filter(|widening| graph[widening.source].ty.dtype() == I8)?;
        patch.apply(rescale.clone(), &[&[wide], narrowing.factors].concat()).ok()
    });
    patch.apply(Op::Binary(Binary { kind: op.kind, out: None }), &[a?, b?]).ok()
}

fn fuse_sum(graph: &Editor, index: usize) -> Option<Patch<'_>> {
    let summed_axis = |node: &Node| match node.op {
        Op::Reduce(Reduce { kind: ReduceKind::Sum, axis, .. }) => Some(axis),
        _ => None,
    };
    let (mut axes, mut wide) = (vec![summed_axis(&graph[index])?], graph[index].inputs[0]);
    let narrowing = Narrowing::after(graph, graph[index].outputs[0])?;
    while let Some(earlier) = graph.private_writer(wide)
        && let Some(axis) = summed_axis(earlier)
    {
        axes.push(axis);
        wide = earlier.inputs[0];
    }
    let widening = Widening::of(graph, wide).filter(|widening| is_one(widening.factor))?;
    // Axes of extent 1 between the summed ones may as well be summed.
    let (shape, span) = (&graph[wide].ty.shape, *axes.iter().min()?..=*axes.iter().max()?);
    if span.clone().any(|axis| shape[axis] > 1 && !axes.contains(&axis)) {
        return None;
    }
    let mut patch = Patch::new(graph);
    let input = patch.reshaped(widening.source, shape).ok()?;
    let output = narrowing.explicit_stage(graph);
    let op = IntegerSum { axes: span.collect(), input_zero_point: widening.zero_point, output };
    let sum =
        patch.apply(Op::Integer(Integer::Sum(op)), &[&[input], narrowing.factors].concat()).ok()?;
    patch.replace(narrowing.result, sum);
    Some(patch)
}

fn sum_narrow_values(graph: &Editor, index: usize) -> Option<Patch<'_>> {
    let Op::Reduce(Reduce { kind: ReduceKind::Sum, axis, .. }) = graph[index].op else {
        return None;
    };
    let (wide, mut patch) = (graph[index].inputs[0], Patch::new(graph));
    let widening = Widening::of(graph, wide).filter(|widening| is_one(widening.factor))?;
    let input = patch.reshaped(widening.source, &graph[wide].ty.shape).ok()?;
    let op = IntegerSum {
        axes: vec![axis],
        input_zero_point: widening.zero_point,
        output: OutputStage::default(),
    };
    patch.rewrite(index, Op::Integer(Integer::Sum(op)), &[input]).ok()?;
    Some(patch)
}
