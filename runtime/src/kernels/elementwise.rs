//! Addition, subtraction and multiplication, with broadcasting.

use super::broadcast::Broadcast;
use super::fixed_point::Rescale;
use super::integer::{Clamp, Integer, OutputStage};

/// Brings one operand of a sum to the scale that both share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Addend {
    pub zero_point: i32,
    pub rescale: Rescale,
}

/// A quantized sum or difference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sum {
    pub left: Addend,
    pub right: Addend,
    /// The bits of precision that each operand gains before it is rescaled.
    pub headroom: u32,
    /// From the shared scale to the output's.
    pub rescale: Rescale,
    pub output: OutputStage,
}

impl Sum {
    /// `left + right`.
    pub fn add<T: Integer>(&self, shapes: &Broadcast, left: &[T], right: &[T], output: &mut [T]) {
        shapes.zip(left, right, output, |a, b| self.combine(a, b, i32::wrapping_add));
    }

    /// `left - right`.
    pub fn subtract<T: Integer>(
        &self,
        shapes: &Broadcast,
        left: &[T],
        right: &[T],
        output: &mut [T],
    ) {
        shapes.zip(left, right, output, |a, b| self.combine(a, b, i32::wrapping_sub));
    }

    #[inline]
    pub(super) fn combine<T: Integer>(&self, a: T, b: T, operation: impl Fn(i32, i32) -> i32) -> T {
        let align = |addend: &Addend, x: T| {
            addend.rescale.apply(x.into().wrapping_sub(addend.zero_point) << self.headroom)
        };
        let result = operation(align(&self.left, a), align(&self.right, b));
        self.output.apply_saturating(self.rescale.apply_saturating(result))
    }
}

/// A quantized product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Product {
    pub left_zero_point: i32,
    pub right_zero_point: i32,
    pub rescale: Rescale,
    pub output: OutputStage,
}

impl Product {
    /// `left * right`.
    pub fn multiply<T: Integer>(
        &self,
        shapes: &Broadcast,
        left: &[T],
        right: &[T],
        output: &mut [T],
    ) {
        shapes.zip(left, right, output, |a, b| self.combine(a, b));
    }

    #[inline]
    pub(super) fn combine<T: Integer>(&self, a: T, b: T) -> T {
        let a = a.into().wrapping_sub(self.left_zero_point);
        let b = b.into().wrapping_sub(self.right_zero_point);
        self.output.apply_saturating(self.rescale.apply_saturating(a.wrapping_mul(b)))
    }
}

/// Arithmetic on elements that are not quantized.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plain {
    Add,
    Subtract,
    Multiply,
}

impl Plain {
    /// Wraps at 32 bits, then clamps.
    pub fn integers<T: Integer>(
        self,
        shapes: &Broadcast,
        clamp: Clamp<i32>,
        left: &[T],
        right: &[T],
        output: &mut [T],
    ) {
        shapes.zip(left, right, output, |a, b| {
            let (a, b): (i32, i32) = (a.into(), b.into());
            T::saturate(clamp.apply(match self {
                Self::Add => a.wrapping_add(b),
                Self::Subtract => a.wrapping_sub(b),
                Self::Multiply => a.wrapping_mul(b),
            }))
        });
    }

    /// IEEE arithmetic, then a clamp.
    pub fn floats(
        self,
        shapes: &Broadcast,
        clamp: Clamp<f32>,
        left: &[f32],
        right: &[f32],
        output: &mut [f32],
    ) {
        shapes.zip(left, right, output, |a, b| {
            clamp.apply(match self {
                Self::Add => a + b,
                Self::Subtract => a - b,
                Self::Multiply => a * b,
            })
        });
    }
}
