//! Addition, subtraction and multiplication whose scales vary along one or two axes, and of
//! quantized `i32` values.

use super::broadcast::Broadcast;
use super::elementwise::{Addend, Product, Sum};
use super::integer::{Integer, OutputStage};

/// A sum or difference of `i32` values, which have no room for more bits: each operand is rounded
/// to the output's scale first, as in TVM.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WideSum {
    pub left: Addend,
    pub right: Addend,
    pub subtracts: bool,
    pub output: OutputStage,
}

/// The arithmetic for one pair of scales. Every step of a wide one saturates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Formula {
    Add(Sum),
    Subtract(Sum),
    Multiply(Product),
    WideSum(WideSum),
    WideProduct(Product),
}

impl Formula {
    fn combine<T: Integer>(&self, a: T, b: T) -> T {
        match self {
            Self::Add(sum) => sum.combine(a, b, i32::wrapping_add),
            Self::Subtract(sum) => sum.combine(a, b, i32::wrapping_sub),
            Self::Multiply(product) => product.combine(a, b),
            Self::WideSum(sum) => {
                let [a, b] = [(sum.left, a), (sum.right, b)].map(|(addend, x)| {
                    addend.rescale.apply_once_saturating(x.into().saturating_sub(addend.zero_point))
                });
                let result = if sum.subtracts { a.saturating_sub(b) } else { a.saturating_add(b) };
                sum.output.apply_saturating(result)
            }
            Self::WideProduct(product) => {
                let a = a.into().saturating_sub(product.left_zero_point);
                let b = b.into().saturating_sub(product.right_zero_point);
                let result = product.rescale.apply_once_saturating(a.saturating_mul(b));
                product.output.apply_saturating(result)
            }
        }
    }
}

/// The two axes of the output that choose a formula, outermost first. A missing one has extent 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channels {
    pub extents: [usize; 2],
    /// In elements.
    pub strides: [usize; 2],
}

impl Channels {
    /// `formulas` is row-major over the two axes.
    pub fn apply<T: Integer>(
        &self,
        formulas: &[Formula],
        shapes: &Broadcast,
        inputs: [&[T]; 2],
        output: &mut [T],
    ) {
        let mut index = 0;
        shapes.zip(inputs[0], inputs[1], output, |a, b| {
            let [outer, inner] = [0, 1].map(|axis| index / self.strides[axis] % self.extents[axis]);
            index += 1;
            formulas[outer * self.extents[1] + inner].combine(a, b)
        });
    }
}
