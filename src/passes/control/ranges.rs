//! Bounds on the stored values of integer tensors, which hold on every inference.

use std::collections::HashMap;

use crate::graph::{Graph, Tensor, TensorId};
use crate::ops::integer::{IntegerConvolution, IntegerMatmul, Rescale, factors};
use crate::ops::logic::Bitwise;
use crate::ops::{
    Activation, ArithmeticKind, BinaryKind, Bits, Border, Integer, Layer, Op, Pad, ReduceKind,
};
use crate::tensor::{DType, Element};

/// The least and the greatest value.
pub type Range = [i128; 2];

#[derive(Default)]
pub struct Ranges(HashMap<TensorId, Range>);

impl Ranges {
    pub fn of(&mut self, graph: &Graph, ids: &[TensorId]) -> Vec<Range> {
        ids.iter().map(|&id| *self.0.entry(id).or_insert_with(|| span(&graph[id]))).collect()
    }

    /// Looks at the last node of `graph`.
    pub fn learn(&mut self, graph: &Graph) {
        let Some(node) = graph.nodes.last() else { return };
        let [result] = node.outputs[..] else { return };
        if graph[result].contents.data().is_none() {
            let found = exact(&graph.layer(node), &self.of(graph, &node.inputs));
            let found = found.filter(|&range| fits(range, whole(graph[result].ty.dtype())));
            self.0.extend(found.map(|range| (result, range)));
        }
    }
}

/// Nothing reads the range of a float.
pub fn whole(dtype: DType) -> Range {
    match dtype.is_integer() {
        true => [*dtype.range().start(), *dtype.range().end()].map(i128::from),
        false => [0, 1],
    }
}

pub fn signed(bits: u32) -> Range {
    [-1 << (bits - 1), (1 << (bits - 1)) - 1]
}

pub fn fits([low, high]: Range, [least, greatest]: Range) -> bool {
    least <= low && high <= greatest
}

/// The greatest distance from `zero_point`.
pub fn reach([low, high]: Range, zero_point: i64) -> i128 {
    (i128::from(zero_point) - low).max(high - i128::from(zero_point))
}

fn hull(values: impl IntoIterator<Item = i128>) -> Option<Range> {
    values.into_iter().map(|value| [value; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

fn span(tensor: &Tensor) -> Range {
    let dtype = tensor.ty.dtype();
    let data = tensor.contents.data().filter(|_| dtype.is_integer());
    data.and_then(|data| hull(dtype.integers(data).map(i128::from))).unwrap_or(whole(dtype))
}

/// The result's range if nothing overflowed, or `None` if it is not known.
pub fn exact(layer: &Layer, operands: &[Range]) -> Option<Range> {
    let mut types = layer.operands.iter().map(|operand| &operand.ty).chain(&layer.results);
    if types.any(|ty| ty.dtype().is_float() || ty.element != Element::plain(ty.dtype())) {
        return None;
    }
    let &first = operands.first()?;
    match &layer.op {
        Op::Integer(op) => integer(op, layer, operands),
        Op::Arithmetic(op) if op.activation == Activation::None => {
            hull(op.kind.corners(first, operands[1]))
        }
        Op::Binary(op) if op.kind == BinaryKind::Maximum => {
            Some([0, 1].map(|end| first[end].max(operands[1][end])))
        }
        Op::Binary(op) if op.kind == BinaryKind::Minimum => {
            Some([0, 1].map(|end| first[end].min(operands[1][end])))
        }
        Op::Bits(Bits::Binary(Bitwise::ShiftRight | Bitwise::ShiftRightRounding)) => {
            hull([first[0], first[1], 0])
        }
        Op::Reduce(op) if op.kind == ReduceKind::Sum => {
            Some(first.map(|end| end * layer.input().shape[op.axis] as i128))
        }
        Op::Reduce(op) if matches!(op.kind, ReduceKind::Max | ReduceKind::Min) => Some(first),
        Op::ArgExtreme(_) => Some([0, layer.input().shape.elements() as i128 - 1]),
        Op::Cast(_) | Op::Rearrange(_) | Op::Reshape(_) => Some(first),
        Op::Gather(op) if !op.scatters => Some(first),
        &Op::Pad(Pad { border: Border::Stored(value), .. }) => {
            hull([first[0], first[1], value.into()])
        }
        Op::Pad(Pad { border: Border::Zero, .. }) => hull([first[0], first[1], 0]),
        Op::Concat(_) => hull(operands.concat()),
        Op::Select(_) => hull(operands[1..].concat()),
        _ => None,
    }
}

fn integer(op: &Integer, layer: &Layer, operands: &[Range]) -> Option<Range> {
    let (first, dtype) = (operands[0], layer.output().dtype());
    let weighted = |zero_points: [i64; 2]| {
        let terms = layer.operands[1].ty.shape.elements() / layer.output().shape.depth().max(1);
        let bias = operands.get(2).map_or(0, |&bias| reach(bias, 0));
        let most = products(terms, operands, zero_points) + bias;
        (operands.len() <= IntegerConvolution::FACTORS).then_some([-most, most])
    };
    match op {
        &Integer::Clamp { low, high } => Some(first.map(|x| x.max(low.into()).min(high.into()))),
        Integer::Convolution(op) => weighted([op.input_zero_point, op.filter_zero_point]),
        Integer::TransposeConv(op) => weighted([op.input_zero_point, op.filter_zero_point]),
        Integer::Matmul(op) if operands.len() == IntegerMatmul::FACTORS => {
            let most = products(layer.input().shape.depth(), operands, op.zero_points);
            Some([-most, most])
        }
        &Integer::Multiply { shift } => {
            let products = hull(ArithmeticKind::Multiply.corners(first, operands[1]))?;
            Some(products.map(|end| (end + (1 << shift >> 1)) >> shift))
        }
        Integer::Rescale(op) if !op.output_unsigned => {
            let [low, high] = op.bounds(dtype).map(i128::from);
            Some(rescaled(op, layer, first)?.map(|end| end.max(low).min(high)))
        }
        Integer::Resize(op) if op.is_bilinear && operands.len() == 1 => {
            Some(first.map(|end| end * op.unit[0] as i128 * op.unit[1] as i128))
        }
        // A result of 32 bits keeps seven fraction bits.
        Integer::Table { .. } if dtype == DType::I32 => Some(operands[1].map(|entry| entry << 7)),
        Integer::Table { out: None } => Some(operands[1]),
        _ => None,
    }
}

/// The greatest magnitude of a sum of `terms` products of the first two `operands`.
fn products(terms: usize, operands: &[Range], [a, b]: [i64; 2]) -> i128 {
    terms as i128 * reach(operands[0], a) * reach(operands[1], b)
}

/// What `op` multiplies, given its `stored` input.
pub fn centred(op: &Rescale, layer: &Layer, stored: Range) -> Range {
    let [least, greatest] = whole(layer.input().dtype());
    let values = if op.input_unsigned { [0, greatest - least] } else { stored };
    values.map(|end| end - i128::from(op.input_zero_point))
}

/// The result of `op` before it saturates.
pub fn rescaled(op: &Rescale, layer: &Layer, stored: Range) -> Option<Range> {
    let ends = centred(op, layer, stored);
    let scaled = factors(&layer.operands[1..])
        .into_iter()
        .flat_map(|factor| ends.map(|end| factor.apply(end as i64, op.output.rounds_twice)));
    hull(scaled.map(|end| i128::from(end) + i128::from(op.output.zero_point)))
}
