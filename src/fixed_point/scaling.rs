//! The multipliers of layers with weights, sums, products and requantization.

use avior_rt::kernels::fixed_point::Rescale;

use super::Multiplier;
use crate::ops::{Fold, Layer, Op, Reduction};
use crate::tensor::{DType, Element};

impl From<Multiplier> for Rescale {
    fn from(Multiplier { fraction, exponent }: Multiplier) -> Self {
        Self { multiplier: fraction, shift: exponent.min(31) }
    }
}

/// From a sum of products to the output: one for each of the filter's scales.
pub fn weighted(input: &Element, filter: &Element, output: &Element) -> Vec<Multiplier> {
    let channels = filter.quantization.as_ref().map_or(1, |q| q.scales().len());
    let (from, to) = (input.scale(), output.scale());
    let real = |channel| from * filter.scale_at(channel) / to;
    (0..channels).map(|channel| Multiplier::from_real(real(channel))).collect()
}

/// The multiplier of a `u8` dense layer, which LiteRT's kernel rounds once, ties away from zero.
/// It errs upwards by a hair, so that arithmetic whose ties go up never meets one.
pub fn rounded_once(layer: &Layer) -> Option<Multiplier> {
    let [input, filter] = [0, 1].map(|index| &layer.operands[index].ty.element);
    let real = input.scale() * filter.scale() / layer.output().element.scale();
    let applies = matches!(layer.op, Op::Dense(_)) && input.dtype == DType::U8;
    (applies && !filter.is_per_axis())
        .then(|| Multiplier::from_real(real + real / f64::from(1 << 30)))
}

pub fn product(left: &Element, right: &Element, output: &Element) -> Multiplier {
    Multiplier::from_real(left.scale() * right.scale() / output.scale())
}

/// For a product of matrices the reference multiplies the two scales in `f32`.
pub fn matrix_product(left: &Element, right: &Element, output: &Element) -> Multiplier {
    Multiplier::from_real(f64::from(left.scale() as f32 * right.scale() as f32) / output.scale())
}

pub fn requantize(input: &Element, output: &Element) -> Multiplier {
    Multiplier::from_real(input.scale() / output.scale())
}

/// From a reduction's sum to its result. For a mean, TensorFlow Lite Micro divides the rounded
/// multiplier, with as many more bits as fit, and drops the remainder.
pub fn total(reduction: &Reduction, input: &Element, output: &Element) -> Multiplier {
    let Multiplier { fraction, exponent } = requantize(input, output);
    let count = if reduction.fold == Fold::Mean { reduction.count.max(1) as i64 } else { 1 };
    let gained = (count.ilog2() as i32).min(31 + exponent);
    let fraction = ((i64::from(fraction) << gained) / count) as i32;
    Multiplier { fraction, exponent: exponent - gained }
}

/// A sum or difference: both operands are shifted left by `headroom` and brought to twice the
/// larger of their scales, and the result is brought from there to the output's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SumScaling {
    pub headroom: u32,
    pub left: Multiplier,
    pub right: Multiplier,
    pub output: Multiplier,
}

impl SumScaling {
    pub fn new(left: &Element, right: &Element, output: &Element) -> Self {
        let headroom = if output.dtype == DType::I16 { 15 } else { 20 };
        let shared = 2.0 * left.scale().max(right.scale());
        Self {
            headroom,
            left: Multiplier::from_real(left.scale() / shared),
            right: Multiplier::from_real(right.scale() / shared),
            output: Multiplier::from_real(shared / (f64::from(1 << headroom) * output.scale())),
        }
    }
}
