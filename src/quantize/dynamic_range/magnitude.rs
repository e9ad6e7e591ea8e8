//! `sqrt(a * a + b * b)` without the squares, which need twice the bits of `a` and `b`.

use std::f32::consts::FRAC_PI_4;

use super::Steps;
use crate::graph::{Builder, TensorId};
use crate::ops::{Activation, ArithmeticKind, BinaryKind, Fold, Op, UnaryKind};
use crate::quantize::observe::Extent;

/// The circle becomes a polygon with 8 times this many sides, which is within 0.44% of it.
const SIDES: usize = 3;
/// A constant under the root may give at most this share of the largest magnitude.
const GUARD: f32 = 1e-3;

impl Steps<'_> {
    /// The square root of `power`, as the largest projection of the two parts onto some directions.
    pub(super) fn magnitude(&mut self, power: TensorId, result: &Extent) -> Option<TensorId> {
        let guarded = self.operands(power, ArithmeticKind::Add);
        let (sum, guard) = guarded.and_then(|own| self.with_number(own)).unwrap_or((power, 0.0));
        (guard.sqrt() <= GUARD * result.bounds()[1]).then_some(())?;
        let [a, b] = self.parts(sum)?;
        let (a, b) = (self.unary(UnaryKind::Abs, a)?, self.unary(UnaryKind::Abs, b)?);
        let larger = self.binary(BinaryKind::Maximum, a, b)?;
        let smaller = self.binary(BinaryKind::Minimum, a, b)?;
        let sector = FRAC_PI_4 / SIDES as f32;
        // The corners lie as far outside the circle as the sides' middles do inside.
        let gain = 2.0 / (1.0 + (sector / 2.0).cos());
        let mut best = None;
        for side in 0..SIDES {
            let (sine, cosine) = ((side as f32 + 0.5) * sector).sin_cos();
            let along = self.times(larger, gain * cosine, Activation::None)?;
            let across = self.times(smaller, gain * sine, Activation::None)?;
            let own = self.add(along, across)?;
            best = best.map_or(Some(own), |best| self.binary(BinaryKind::Maximum, best, own));
        }
        let best = if guard > 0.0 { self.at_least(best?, guard.sqrt())? } else { best? };
        self.patch.reshaped(best, &self.graph[power].ty.shape).ok()
    }

    /// The two tensors whose squares `sum` adds.
    fn parts(&mut self, sum: TensorId) -> Option<[TensorId; 2]> {
        if let Some([a, b]) = self.operands(sum, ArithmeticKind::Add) {
            return Some([self.squared(a)?, self.squared(b)?]);
        }
        let (Op::Aggregate(op), &[squares]) = self.source(sum)? else { return None };
        let unshaped = match self.source(squares)? {
            (Op::Reshape(_), &[earlier]) => earlier,
            _ => squares,
        };
        let (pairs, &[axis]) = (self.squared(unshaped)?, &op.axes[..]) else { return None };
        let mut size = self.graph[squares].ty.shape.to_vec();
        let pairs = self.patch.reshaped(pairs, &size).ok()?;
        let axis = axis.rem_euclid(size.len() as i64) as usize;
        let is_plain = op.fold == Fold::Sum && !op.exclude && op.activation == Activation::None;
        (is_plain && size[axis] == 2).then_some(())?;
        let mut begin = vec![0; size.len()];
        size[axis] = 1;
        let first = self.patch.sliced(pairs, &begin, &size).ok()?;
        begin[axis] = 1;
        Some([first, self.patch.sliced(pairs, &begin, &size).ok()?])
    }
}
