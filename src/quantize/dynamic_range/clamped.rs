//! Computes a sum of squares again with a clamp at each layer, which keeps the small values that
//! the largest would round away.

use super::Steps;
use crate::graph::{Builder, TensorId};
use crate::ops::{Activation, ArithmeticKind, Bound, Fold, Op, Real, UnaryKind};
use crate::quantize::prepare::arithmetic;
use crate::quantize::rule::{activation, fused, is_filter_bank};
use crate::quantize::values::constant;

/// A clamped bin still fills a band through a weight that is this many times below its filter's peak.
const SLACK: f32 = 8.0;
/// The most layers between the squares and their function.
pub const MOST_LAYERS: usize = 8;

fn clamp(limit: f32) -> Activation {
    Activation::Clip(Bound::Real(Real(0.0)), Bound::Real(Real(limit)))
}

impl Steps<'_> {
    /// Whether `id` is a sum of squares and of constants, none with a negative weight.
    pub(super) fn is_power(&self, id: TensorId, layers: usize) -> bool {
        let Some((op, inputs)) = self.source(id).filter(|_| layers > 0) else {
            let values = constant(&self.graph[id].contents);
            return !values.is_empty() && values.iter().all(|&value| value >= 0.0);
        };
        let is_power = |&id: &TensorId| self.is_power(id, layers - 1);
        match op {
            _ if !matches!(activation(op), Activation::None | Activation::Relu) => false,
            _ if self.squared(id).is_some() => true,
            Op::Arithmetic(op) if op.kind == ArithmeticKind::Add => inputs.iter().all(is_power),
            Op::Arithmetic(op) if op.kind == ArithmeticKind::Multiply => self
                .with_number([inputs[0], inputs[1]])
                .is_some_and(|(x, factor)| factor > 0.0 && is_power(&x)),
            Op::Aggregate(op) => op.fold.adds() && is_power(&inputs[0]),
            Op::Unary(op) => op.kind == UnaryKind::Relu && is_power(&inputs[0]),
            Op::Rearrange(_) | Op::Reshape(_) => {
                self.graph.writer(id).is_some_and(|node| self.graph[node].outputs.len() == 1)
                    && inputs.iter().all(is_power)
            }
            _ => is_filter_bank(&self.patch, op, inputs) && is_power(&inputs[0]),
        }
    }

    /// The smaller of `id` and `limit`, computed without any value far above that.
    pub(super) fn clamped(&mut self, id: TensorId, limit: f32, layers: usize) -> Option<TensorId> {
        if self.graph[id].contents.is_constant() {
            let values = constant(&self.graph[id].contents);
            let values = values.iter().map(|value| value.min(limit));
            return Some(self.patch.floats(&self.graph[id].ty.shape, values));
        }
        let Some((op, inputs)) = self.source(id).filter(|_| self.is_power(id, layers)) else {
            return self.times(id, 1.0, clamp(limit));
        };
        if let Some(root) = self.squared(id) {
            if let Some((Op::Unary(op), &[power])) = self.source(root)
                && op.kind == UnaryKind::Sqrt
                && self.is_power(power, layers - 1)
            {
                return self.clamped(power, limit, layers - 1);
            }
            return self.apply(arithmetic(ArithmeticKind::Multiply, clamp(limit)), &[root; 2]);
        }
        let (mut op, mut inputs) = (op.clone(), inputs.to_vec());
        match &op {
            Op::Arithmetic(op) if op.kind == ArithmeticKind::Multiply => {
                let (x, factor) = self.with_number([inputs[0], inputs[1]])?;
                inputs = vec![self.clamped(x, limit / factor, layers - 1)?, self.number(factor)];
            }
            // An average is finer than what it averages, of which one may be far above the limit.
            Op::Aggregate(op) if op.fold == Fold::Mean => {}
            Op::Convolution(_) | Op::Dense(_) | Op::TransposeConv(_) => {
                let peak = self.least_peak(inputs[1], self.graph[id].ty.shape.depth())?;
                inputs[0] = self.clamped(inputs[0], SLACK * limit / peak, layers - 1)?;
            }
            _ => {
                for input in &mut inputs {
                    *input = self.clamped(*input, limit, layers - 1)?;
                }
            }
        }
        fused(&mut op).into_iter().for_each(|own| *own = clamp(limit));
        self.apply(op, &inputs)
    }

    /// The least of the largest weights of a bank's `count` filters, but for empty ones.
    fn least_peak(&self, filter: TensorId, count: usize) -> Option<f32> {
        let weights = constant(&self.graph[filter].contents);
        let rows = weights.chunks_exact(weights.len() / count);
        let peaks = rows.map(|row| row.iter().copied().fold(0.0, f32::max));
        peaks.filter(|&peak| peak > 0.0).reduce(f32::min)
    }
}
