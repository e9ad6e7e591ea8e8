//! Steps that compute, and what is known of their results' signs.

use crate::formats::error::{Error, Result};
use crate::formats::onnx::emit::{Emitter, signed};
use crate::graph::TensorId;
use crate::ops::{
    Activation, Aggregate, Arithmetic, ArithmeticKind, Binary, BinaryKind, Dense, Fold, Op, Unary,
    UnaryKind,
};

impl Emitter {
    pub fn unary(&mut self, kind: UnaryKind, x: TensorId) -> Result<TensorId> {
        use UnaryKind::*;
        let result = self.apply(Op::Unary(Unary { kind, out: None }), &[x])?;
        let is_positive = matches!(kind, Abs | Exp | Logistic | Relu | Relu6 | Rsqrt | Sqrt);
        Ok(self.note_sign(result, is_positive))
    }

    pub fn arithmetic(
        &mut self,
        kind: ArithmeticKind,
        a: TensorId,
        b: TensorId,
    ) -> Result<TensorId> {
        let op = Arithmetic { kind, activation: Activation::None, out: None };
        let result = self.apply(Op::Arithmetic(op), &[a, b])?;
        let is_square = kind == ArithmeticKind::Multiply && a == b;
        let keeps_sign = kind != ArithmeticKind::Subtract && self.is_never_negative(a);
        Ok(self.note_sign(result, is_square || keeps_sign && self.is_never_negative(b)))
    }

    pub fn add(&mut self, a: TensorId, b: TensorId) -> Result<TensorId> {
        self.arithmetic(ArithmeticKind::Add, a, b)
    }

    pub fn subtract(&mut self, a: TensorId, b: TensorId) -> Result<TensorId> {
        self.arithmetic(ArithmeticKind::Subtract, a, b)
    }

    pub fn multiply(&mut self, a: TensorId, b: TensorId) -> Result<TensorId> {
        self.arithmetic(ArithmeticKind::Multiply, a, b)
    }

    pub fn binary(&mut self, kind: BinaryKind, a: TensorId, b: TensorId) -> Result<TensorId> {
        let result = self.apply(Op::Binary(Binary { kind, out: None }), &[a, b])?;
        let signs = [a, b].map(|id| self.is_never_negative(id));
        let is_positive =
            signs == [true; 2] || kind == BinaryKind::Maximum && signs.contains(&true);
        Ok(self.note_sign(result, is_positive))
    }

    pub fn scalar(&mut self, value: f32) -> Result<TensorId> {
        self.float_constant(&[], |_| value)
    }

    /// `x * factor + offset`.
    pub fn affine(&mut self, mut x: TensorId, factor: f32, offset: f32) -> Result<TensorId> {
        if factor != 1.0 {
            let factor = self.scalar(factor)?;
            x = self.multiply(x, factor)?;
        }
        if offset != 0.0 {
            let offset = self.scalar(offset)?;
            x = self.add(x, offset)?;
        }
        Ok(x)
    }

    pub fn clip(&mut self, mut x: TensorId, low: f32, high: f32) -> Result<TensorId> {
        let kind = match (low, high) {
            (0.0, f32::MAX..) => UnaryKind::Relu,
            (0.0, 6.0) => UnaryKind::Relu6,
            (0.0, 1.0) => UnaryKind::Relu0To1,
            (-1.0, 1.0) => UnaryKind::ReluN1To1,
            _ => {
                let steps = [
                    (BinaryKind::Maximum, low, low > f32::MIN),
                    (BinaryKind::Minimum, high, high < f32::MAX),
                ];
                for (kind, bound, _) in steps.into_iter().filter(|step| step.2) {
                    let bound = self.scalar(bound)?;
                    x = self.binary(kind, x, bound)?;
                }
                return Ok(x);
            }
        };
        self.unary(kind, x)
    }

    /// The language has no division, so this is made of `rsqrt`, for which the NPU has a table.
    pub fn reciprocal(&mut self, x: TensorId) -> Result<TensorId> {
        if self.data(x).is_some() {
            let values = self.floats(x)?;
            return self.float_constant(&self.shape(x), |at| values[at].recip() as f32);
        }
        if let Some(node) = self.writer(x)
            && matches!(node.op, Op::Unary(Unary { kind: UnaryKind::Sqrt, .. }))
        {
            return self.unary(UnaryKind::Rsqrt, node.inputs[0]);
        }
        if self.is_never_negative(x) {
            let root = self.unary(UnaryKind::Rsqrt, x)?;
            return self.multiply(root, root);
        }
        let square = self.multiply(x, x)?;
        let magnitude = self.unary(UnaryKind::Rsqrt, square)?;
        let sign = self.multiply(x, magnitude)?;
        self.multiply(sign, magnitude)
    }

    pub fn reduce(
        &mut self,
        fold: Fold,
        x: TensorId,
        axes: &[usize],
        keep: bool,
    ) -> Result<TensorId> {
        if axes.is_empty() {
            return Ok(x);
        }
        let (axes, activation) = (signed(axes), Activation::None);
        let op = Aggregate { fold, axes, keep_dims: keep, exclude: false, activation, out: None };
        let result = self.apply(Op::Aggregate(op), &[x])?;
        Ok(self.note_sign(result, self.is_never_negative(x)))
    }

    /// The last axis of `x` times a `filter` of `[units, features]`.
    pub fn dense(
        &mut self,
        x: TensorId,
        filter: TensorId,
        bias: Option<TensorId>,
    ) -> Result<TensorId> {
        if self.ty(x).shape.last() != self.ty(filter).shape.last() {
            let [x, filter] = [x, filter].map(|id| &self.ty(id).shape);
            return Err(Error::new(format!(
                "weights of shape {filter} do not suit an input of {x}"
            )));
        }
        let op = Dense { keep_dims: self.rank(x) != 2, activation: Activation::None, out: None };
        self.apply(Op::Dense(op), &[x, filter].into_iter().chain(bias).collect::<Vec<_>>())
    }

    pub(super) fn is_never_negative(&self, id: TensorId) -> bool {
        let is_scalar_above_zero = || self.number(id).is_ok_and(|value| value >= 0.0);
        self.never_negative.contains(&id) || self.data(id).is_some() && is_scalar_above_zero()
    }

    pub(super) fn note_sign(&mut self, id: TensorId, is_never_negative: bool) -> TensorId {
        self.never_negative.extend(is_never_negative.then_some(id));
        id
    }
}
