//! Functions of values that span many decades, put together from *bands* with a scale each.
//!
//! `log(x)` is the sum of `log(clamp(x, low, high))` over adjoining bands, less a constant, and
//! `rsqrt(x)` is such a product.

use super::Steps;
use super::clamped::MOST_LAYERS;
use crate::graph::TensorId;
use crate::ops::{Activation, ArithmeticKind, BinaryKind, Op, UnaryKind};
use crate::quantize::observe::Extent;
use crate::quantize::prepare::arithmetic;

/// Of a band's ends. The 16-bit table has an entry every 128 steps, and is poor below the second.
const RATIO: f32 = 100.0;
/// The square of 16 bits reaches as far as this many bands, and 16 bits alone half as far.
const MOST_BANDS: usize = 4;
/// The bands reach this many standard deviations below the mean logarithm.
const DEVIATIONS: f64 = 3.0;
/// The ratio of the largest value to the least, up to which one table serves `rsqrt`.
const ROOT_RATIO: f32 = 64.0;

impl Steps<'_> {
    /// `None` if one band would do.
    pub(super) fn logarithm(
        &mut self,
        x: TensorId,
        input: &Extent,
        result: &Extent,
    ) -> Option<TensorId> {
        let (x, floor) = self.floored(x).unwrap_or((x, 0.0));
        let (peak, mean) = (input.bounds()[1], result.mean());
        let usual = mean - DEVIATIONS * (result.power() - mean * mean).max(0.0).sqrt();
        let least = (usual as f32).max(result.bounds()[0]).exp().max(floor);
        let most = MOST_BANDS / if self.is_power(x, MOST_LAYERS) { 1 } else { 2 };
        let count = ((peak / least).log(RATIO).ceil() as usize).min(most);
        (count > 1).then_some(())?;
        let (mut sum, mut offset, mut limit) = (None, 0.0, None);
        for band in 1..=count {
            // The last band has no band below it, so it takes all that its steps can tell apart.
            let share = if band == count { 1.0 / 64.0 } else { 1.0 };
            let low = (share * limit.unwrap_or(peak) / RATIO).max(floor);
            let part = limit.map_or(Some(x), |limit| self.clamped(x, limit, MOST_LAYERS))?;
            let part = self.at_least(part, low)?;
            let part = self.unary(UnaryKind::Log, part)?;
            sum = sum.map_or(Some(part), |sum| self.add(sum, part));
            offset -= limit.replace(low).map_or(0.0, f32::ln);
        }
        let offset = self.number(offset);
        self.add(sum?, offset)
    }

    /// `None` if one band would do. LiteRT's 16-bit kernel is a table, as that of `log` is.
    pub(super) fn inverse_root(
        &mut self,
        x: TensorId,
        input: &Extent,
        result: &Extent,
    ) -> Option<TensorId> {
        let (peak, least) = (input.bounds()[1], result.bounds()[1].powi(-2));
        (peak > ROOT_RATIO * least).then_some(())?;
        let limit = (peak * least).sqrt().max(peak / ROOT_RATIO);
        let (upper, lower) = (self.at_least(x, limit)?, self.clamped(x, limit, MOST_LAYERS)?);
        let (upper, lower) =
            (self.unary(UnaryKind::Rsqrt, upper)?, self.unary(UnaryKind::Rsqrt, lower)?);
        let share = self.times(upper, limit.sqrt(), Activation::None)?;
        self.apply(arithmetic(ArithmeticKind::Multiply, Activation::None), &[share, lower])
    }

    /// What `id` is the larger of, with a constant.
    fn floored(&self, id: TensorId) -> Option<(TensorId, f32)> {
        let (Op::Binary(op), &[a, b]) = self.source(id)? else { return None };
        self.with_number([a, b]).filter(|&(x, floor)| {
            op.kind == BinaryKind::Maximum && floor >= 0.0 && self.graph[x].ty == self.graph[id].ty
        })
    }
}
