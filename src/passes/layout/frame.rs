//! An operator restated for operands whose axes are in another order.

use super::view::{View, inverse, permuted};
use crate::graph::TensorId;
use crate::ops::{
    Aggregate, ArgExtreme, Concat, Integer, Layer, Op, Pad, Rearrange, Reduce, Slice, remaining,
};
use crate::tensor::Operand;

/// How many of a layer's first operands may be rearranged with its results; `None` if it depends
/// on its layout.
pub fn movable_operands(layer: &Layer) -> Option<usize> {
    let mut types = layer.operands.iter().map(|operand| &operand.ty).chain(&layer.results);
    if types.any(|ty| ty.element.is_per_axis()) {
        return None;
    }
    match &layer.op {
        Op::Concat(concat) if !concat.new_axis => Some(layer.operands.len()),
        Op::Aggregate(_) | Op::ArgExtreme(_) | Op::Pad(_) | Op::Reduce(_) => Some(1),
        Op::Rearrange(
            Rearrange::Reverse { .. }
            | Rearrange::Slice(Slice { shape: None, .. })
            | Rearrange::Split { .. }
            | Rearrange::Tile { .. },
        ) => Some(1),
        _ => elementwise_operands(layer),
    }
}

/// As [`movable_operands`], for a layer that treats every position alike.
pub fn elementwise_operands(layer: &Layer) -> Option<usize> {
    let is_single = |operand: &Operand| operand.ty.shape.elements() == 1;
    match &layer.op {
        Op::Arithmetic(_) | Op::Binary(_) => Some(2),
        Op::Dequantize(_) | Op::Lookup(_) | Op::Quantize(_) | Op::Unary(_) => Some(1),
        Op::Bits(_) | Op::Cast(_) | Op::Compare(_) | Op::Select(_) => Some(layer.operands.len()),
        // Factors for each channel follow the last axis.
        Op::Integer(Integer::Rescale(_)) if !layer.operands[1..].iter().all(is_single) => None,
        Op::Integer(op) => op.elementwise_operands(),
        _ => None,
    }
}

/// A layout for a layer of some rank: axes of extent 1 are added or dropped in front until there
/// are as many as `order` has, which then reorders them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub order: Vec<usize>,
}

impl Frame {
    /// The one in which `view`, an operand of `layer`, is its source as it lies.
    pub fn resting(view: &View, source: &[usize], layer: &Layer) -> Option<Self> {
        let rank = match elementwise_operands(layer) {
            Some(_) => layer.output().shape.iter().skip_while(|&&extent| extent == 1).count(),
            None => layer.input().shape.rank(),
        };
        let shape = with_rank(&view.shape, rank.max(source.len()));
        Some(Self { order: view.reshaped(&shape).resting_order(source)? })
    }

    /// The operand that `view` is in the layer's own layout.
    pub fn enter(&self, view: &View) -> Option<View> {
        view.reshaped(&with_rank(&view.shape, self.order.len())).transposed(&self.order)
    }

    /// Result `index` of `layer`, from the tensor `made` that holds it in this frame.
    pub fn leave(&self, made: TensorId, layer: &Layer, index: usize) -> Option<View> {
        let whole = match reduced(layer) {
            Some(reduced) => remaining(&layer.input().shape, &reduced, true),
            None => layer.results[index].shape.clone(),
        };
        let inside = permuted(&with_rank(&whole, self.order.len()), &self.order);
        let view = View::of(made, &inside).transposed(&inverse(&self.order))?;
        Some(view.reshaped(&layer.results[index].shape))
    }

    pub fn restate(&self, layer: &Layer) -> Op {
        let (rank, places) = (layer.input().shape.rank(), inverse(&self.order));
        let added = self.order.len().saturating_sub(rank);
        let axis = |axis: i64| places[axis.rem_euclid(rank as i64) as usize + added] as i64;
        match layer.op.clone() {
            Op::Aggregate(op) => {
                let reduced = reduced(layer).unwrap_or_default();
                let listed = (0..rank).filter(|&at| reduced[at]).map(|at| axis(at as i64));
                let mut axes: Vec<_> = listed.collect();
                axes.sort_unstable();
                Op::Aggregate(Aggregate { axes, exclude: false, ..op })
            }
            Op::ArgExtreme(op) => Op::ArgExtreme(ArgExtreme { axis: axis(op.axis), ..op }),
            Op::Concat(op) => Op::Concat(Concat { axis: axis(op.axis), ..op }),
            Op::Reduce(op) => Op::Reduce(Reduce { axis: axis(op.axis as i64) as _, ..op }),
            Op::Pad(op) => {
                let (before, after) = (self.list(&op.before, 0), self.list(&op.after, 0));
                Op::Pad(Pad { before, after, ..op })
            }
            Op::Rearrange(op) => Op::Rearrange(match op {
                Rearrange::Reverse { axes } => {
                    Rearrange::Reverse { axes: axes.into_iter().map(axis).collect() }
                }
                Rearrange::Slice(Slice { begin, size, step, shape }) => {
                    let (begin, size) = (self.list(&begin, 0), self.list(&size, 1));
                    let step = step.map(|step| self.list(&step, 1));
                    Rearrange::Slice(Slice { begin, size, step, shape })
                }
                Rearrange::Split { axis: along, parts, sizes } => {
                    Rearrange::Split { axis: axis(along), parts, sizes }
                }
                Rearrange::Tile { repeats } => Rearrange::Tile { repeats: self.list(&repeats, 1) },
                other => other,
            }),
            elementwise => elementwise,
        }
    }

    /// An attribute with a value for each axis; `neutral` is that of an added axis.
    fn list<T: Copy>(&self, values: &[T], neutral: T) -> Vec<T> {
        let added = vec![neutral; self.order.len() - values.len()];
        permuted(&[&added, values].concat(), &self.order)
    }
}

/// For a layer whose result may lack axes: whether it reduces each axis of its input.
pub fn reduced(layer: &Layer) -> Option<Vec<bool>> {
    let rank = layer.input().shape.rank();
    match &layer.op {
        Op::Aggregate(op) => op.reduced(rank).ok(),
        Op::ArgExtreme(op) => {
            Some((0..rank as i64).map(|axis| axis == op.axis.rem_euclid(rank as i64)).collect())
        }
        _ => None,
    }
}

fn with_rank(shape: &[usize], rank: usize) -> Vec<usize> {
    let added = vec![1; rank.saturating_sub(shape.len())];
    [&added, &shape[shape.len().saturating_sub(rank)..]].concat()
}
