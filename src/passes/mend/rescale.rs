//! Results whose scale the operator's own arithmetic cannot give.

use super::Mender;
use crate::fixed_point::unary::curve;
use crate::graph::{Builder, TensorId};
use crate::ops::{
    Activation, ArithmeticKind, Attribute, Layer, Lookup, Op, Pool, PoolKind, Quantize, Softmax,
    Unary, qnn,
};
use crate::tensor::{DType, Element, TensorType};

/// From this factor on, one step of the input saturates any 16-bit result.
const SATURATING_FACTOR: f64 = 65536.0;
/// The bits by which an 8-bit average is refined before it is rescaled.
const AVERAGE_BITS: i32 = 7;

impl Mender {
    /// For an operator that cannot rescale.
    pub(super) fn with_rescaling(
        &mut self,
        layer: &Layer,
        inputs: &[TensorId],
    ) -> Option<TensorId> {
        let (from, to) = (&layer.input().element, &layer.output().element);
        let is_byte = Lookup::TYPES.contains(&from.dtype);
        let (op, input) = match &layer.op {
            Op::Unary(op) if is_byte => {
                return self.tabulated(inputs[0], to, |real| curve(op.kind).at(real));
            }
            Op::Unary(op) => (Op::Unary(Unary { out: None, ..op.clone() }), inputs[0]),
            Op::Softmax(op) => (Op::Softmax(Softmax { out: None, ..op.clone() }), inputs[0]),
            Op::Pool(op) if !matches!(op.activation, Activation::Clip(..)) => {
                // Rounded at the input's scale, an average would be too coarse for a finer one.
                let is_refined =
                    is_byte && op.kind == PoolKind::Average && to.scale() < 0.99 * from.scale();
                let fine = Element::quantized(
                    DType::I16,
                    from.scale() as f32 / 2_f32.powi(AVERAGE_BITS),
                    0,
                );
                let input = self.requantized(inputs[0], if is_refined { &fine } else { from })?;
                (Op::Pool(Pool { out: None, ..op.clone() }), input)
            }
            _ => return None,
        };
        let usual = self.apply(op, &[input])?;
        self.requantized(usual, to)
    }

    /// For a result so fine that the multiplier overflows: computes it at the finest scale that the
    /// operator can give, and scales that up. Nearly every value saturates either way.
    pub(super) fn at_a_coarser_scale(
        &mut self,
        layer: &Layer,
        inputs: &[TensorId],
    ) -> Option<TensorId> {
        let (from, to) = (&layer.input().element, &layer.output().element);
        if matches!(layer.op, Op::Quantize(_))
            && Lookup::TYPES.contains(&from.dtype)
            && to.dtype.bytes() == 1
        {
            return self.tabulated(inputs[0], to, |real| real);
        }
        let attributes = layer.op.attributes();
        layer.op.signature().attribute("out")?;
        if matches!(attributes.get("activation"), Some(Attribute::Activation(Activation::Clip(..))))
        {
            return None;
        }
        // At the scale of the integer product, no runtime's arithmetic overflows.
        let finest = match &layer.op {
            Op::Arithmetic(op) if op.kind == ArithmeticKind::Multiply => {
                to.scale().max(from.scale() * layer.operands[1].ty.element.scale())
            }
            _ => to.scale(),
        };
        let scales = std::iter::successors(Some(finest as f32), |scale| Some(scale * 2.0));
        let coarse = scales.take_while(|scale| scale.is_finite()).find_map(|scale| {
            let out = Element::quantized(to.dtype, scale, to.zero_point());
            let op = (layer.op.signature().build)(
                &attributes.clone().replaced("out", Attribute::Element(out)),
            );
            let layer = Layer::infer(op, layer.operands.clone()).ok()?;
            let fits = qnn::check(&layer)?.iter().all(|found| *found.rule != qnn::MULTIPLIER_RANGE);
            fits.then_some(layer.op)
        })?;
        let coarse = self.apply(coarse, inputs)?;
        let finest = self.graph.ty(coarse).element.scale() / SATURATING_FACTOR;
        if to.scale() >= finest || to.dtype.bytes() != 2 {
            return self.requantized(coarse, to);
        }
        let saturated = Element::quantized(to.dtype, finest as f32, to.zero_point());
        let saturated = self.requantized(coarse, &saturated)?;
        self.graph.reinterpreted(saturated, to).ok()
    }

    /// The real values of `input`, stored as `to`.
    fn requantized(&mut self, input: TensorId, to: &Element) -> Option<TensorId> {
        if self.graph.ty(input).element == *to {
            return Some(input);
        }
        self.apply(Op::Quantize(Quantize { out: to.clone() }), &[input])
    }

    /// `function` of the real values of an 8-bit `input`.
    fn tabulated(
        &mut self,
        input: TensorId,
        to: &Element,
        function: impl Fn(f32) -> f32,
    ) -> Option<TensorId> {
        let from = self.graph.ty(input).element.clone();
        let entries =
            from.dtype.range().map(|value| to.stored(function(from.real(value) as f32).into()));
        let table = self.graph.integers(TensorType::new(to.clone(), [Lookup::ENTRIES]), entries);
        self.apply(Op::Lookup(Lookup), &[input, table])
    }
}
