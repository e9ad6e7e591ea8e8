//! How each operator is quantized.

use super::values::constant;
use crate::graph::{Builder, Graph, Node, TensorId};
use crate::ops::{
    Activation, Border, Bound, Fold, Op, PoolKind, Quantize, Real, ResizeKind, Softmax, UnaryKind,
};
use crate::tensor::{DType, Element};

/// What an operator demands of the elements of its float operands and results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// An input, `i8` weights with a scale for each output channel, and a bias. Any result scale.
    Weighted,
    /// Operands and result have scales of their own.
    Rescales,
    /// As `Rescales`, but the kernel fixes the result's element.
    Fixed,
    /// The results have the first operand's element.
    Keeps,
    /// The float operands and the result share one element.
    Joins,
    /// It takes any element, and gives no real values.
    Inspects,
    /// It has no float operand or result.
    Untouched,
}

impl Rule {
    /// `None` if the node has no quantized form.
    pub fn of(graph: &Graph, node: &Node) -> Option<Self> {
        let dtype = |&id: &TensorId| graph[id].ty.dtype();
        let dtypes = || node.inputs.iter().chain(&node.outputs).map(dtype);
        if !dtypes().any(DType::is_float) {
            return Some(Self::Untouched);
        }
        if dtypes().any(|dtype| dtype == DType::F16) {
            return None;
        }
        Some(match &node.op {
            _ if has_weights(graph, node) => Self::Weighted,
            op if fixed_element(op, DType::I8).is_some() => Self::Fixed,
            Op::Aggregate(op) if op.fold.adds() => Self::Rescales,
            Op::Aggregate(op) if matches!(op.fold, Fold::Max | Fold::Min) => Self::Keeps,
            Op::Binary(op) if op.kind.selects() => Self::Joins,
            Op::Concat(_) | Op::Select(_) => Self::Joins,
            Op::Dequantize(_) if is_cast(graph, node.inputs[0]) => Self::Rescales,
            Op::Arithmetic(_) | Op::Binary(_) | Op::Matmul(_) | Op::Unary(_) => Self::Rescales,
            Op::Bricks(_) | Op::Gather(_) | Op::Pad(_) | Op::Pool(_) => Self::Keeps,
            Op::Rearrange(_) | Op::Reshape(_) | Op::Resize(_) => Self::Keeps,
            Op::ArgExtreme(_) | Op::Compare(_) => Self::Inspects,
            _ => return None,
        })
    }
}

/// Whether `id` holds whole numbers that become floats, and is no quantized layer's result.
fn is_cast(graph: &Graph, id: TensorId) -> bool {
    graph.nodes.iter().any(|node| matches!(node.op, Op::Cast(_)) && node.outputs == [id])
}

pub fn is_known(graph: &impl Builder, id: TensorId) -> bool {
    graph.tensor(id).contents.data().is_some()
}

/// Whether it is a convolution or a dense layer, and all but its input is known.
pub fn has_weights(graph: &impl Builder, node: &Node) -> bool {
    matches!(node.op, Op::Convolution(_) | Op::Dense(_) | Op::TransposeConv(_))
        && node.inputs[1..].iter().all(|&id| is_known(graph, id))
}

/// Whether a layer has no negative weight or bias, as a mel filter bank does. Its smallest results
/// then matter as much as its largest, and a correction of the bias would swamp them.
pub fn is_filter_bank(graph: &impl Builder, op: &Op, inputs: &[TensorId]) -> bool {
    let is_positive = |&id: &TensorId| {
        is_known(graph, id) && constant(&graph.tensor(id).contents).iter().all(|&own| own >= 0.0)
    };
    matches!(op, Op::Convolution(_) | Op::Dense(_)) && inputs[1..].iter().all(is_positive)
}

pub fn fixed_element(op: &Op, dtype: DType) -> Option<Element> {
    match op {
        Op::Softmax(_) => Some(Softmax::probabilities(dtype)),
        Op::Unary(op) if matches!(op.kind, UnaryKind::Logistic | UnaryKind::Tanh) => {
            op.kind.usual_result(&Element::plain(dtype))
        }
        _ => None,
    }
}

/// Whether an operator that keeps its operand's element also rounds new values to it.
pub fn blends(op: &Op) -> bool {
    match op {
        Op::Pool(pool) => pool.kind == PoolKind::Average,
        Op::Resize(resize) => resize.kind == ResizeKind::Bilinear,
        _ => false,
    }
}

/// The clamp that is fused into `op`.
pub fn activation(op: &Op) -> Activation {
    fused(&mut op.clone()).map_or(Activation::None, |activation| *activation)
}

pub fn fused(op: &mut Op) -> Option<&mut Activation> {
    match op {
        Op::Aggregate(op) if op.fold.adds() => Some(&mut op.activation),
        Op::Arithmetic(op) => Some(&mut op.activation),
        Op::Convolution(op) => Some(&mut op.activation),
        Op::Dense(op) => Some(&mut op.activation),
        Op::Pool(op) => Some(&mut op.activation),
        Op::TransposeConv(op) => Some(&mut op.activation),
        _ => None,
    }
}

/// The float operator `op` with results of `element`.
pub fn quantized(op: &Op, element: &Element) -> Op {
    let mut op = op.clone();
    if let Some(activation @ Activation::Clip(..)) = fused(&mut op) {
        *activation = clamp(*activation, element);
    }
    let own = fixed_element(&op, element.dtype).is_none().then(|| element.clone());
    match &mut op {
        Op::Aggregate(op) => op.out = own.filter(|_| op.fold.adds()),
        Op::Arithmetic(op) => op.out = own,
        Op::Binary(op) => op.out = own.filter(|_| !op.kind.selects()),
        Op::Concat(op) => op.out = None,
        Op::Convolution(op) => op.out = own,
        Op::Dense(op) => op.out = own,
        Op::Dequantize(_) => return Op::Quantize(Quantize { out: element.clone() }),
        Op::Matmul(op) => op.out = own,
        Op::Pad(op) => {
            if let Border::Stored(real) = &mut op.border {
                let steps = (*real as f64 / element.scale()).round() as i64;
                *real = element.dtype.saturate(steps.saturating_add(element.zero_point()));
            }
        }
        Op::Pool(op) => op.out = None,
        Op::Softmax(op) => op.out = None,
        Op::TransposeConv(op) => op.out = own,
        Op::Unary(op) => op.out = own,
        _ => {}
    }
    op
}

/// A float result's `clip` for `element`, by name where it can be: TFLite fuses no other.
fn clamp(activation: Activation, element: &Element) -> Activation {
    let [low, high] = activation.float_range().map(|bound| Bound::Real(Real(bound)));
    let real = Activation::Clip(low, high);
    let mut named = Activation::WORDS.into_iter().map(|(_, named)| named);
    named.find(|named| named.stored_range(element) == real.stored_range(element)).unwrap_or(real)
}
