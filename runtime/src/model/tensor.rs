//! A model's inputs and outputs, as views of its arena.

use core::ops::{Deref, DerefMut};

use crate::kernels::convert::Affine;
use crate::kernels::integer::Integer;

/// What is known about an input or output when the model is compiled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Description {
    /// The name in the model.
    pub name: &'static str,
    /// Values are stored row-major.
    pub shape: &'static [usize],
    /// One for the whole tensor, one for each index along `axis`, or none if it is not quantized.
    pub quantization: &'static [Affine],
    pub axis: Option<usize>,
}

impl Description {
    /// The quantization of each value in turn, without end.
    fn affines(&self) -> impl Iterator<Item = Affine> + use<> {
        let run = self.axis.map_or(usize::MAX, |axis| self.shape[axis + 1..].iter().product());
        let all: &[Affine] = match self.quantization {
            [] => &[Affine { scale: 1.0, zero_point: 0 }],
            some => some,
        };
        all.iter().cycle().flat_map(move |&affine| core::iter::repeat_n(affine, run))
    }
}

/// An input of `N` values, to be filled. It dereferences to the array of stored values.
#[derive(Debug)]
pub struct Input<'a, T, const N: usize> {
    pub(super) values: &'a mut [T; N],
    pub(super) description: &'static Description,
}

impl<T, const N: usize> Input<'_, T, N> {
    pub fn description(&self) -> &'static Description {
        self.description
    }
}

impl<T: Integer, const N: usize> Input<'_, T, N> {
    /// Stores the nearest values to the real numbers `reals`.
    pub fn quantize(&mut self, reals: &[f32; N]) {
        self.quantize_with(|index| reals[index]);
    }

    /// As [`Self::quantize`], asking for each real number by its index, so they need no buffer.
    pub fn quantize_with(&mut self, mut real: impl FnMut(usize) -> f32) {
        let pairs = self.values.iter_mut().zip(self.description.affines());
        for (index, (value, affine)) in pairs.enumerate() {
            affine.quantize(&[real(index)], core::slice::from_mut(value));
        }
    }
}

impl<T, const N: usize> Deref for Input<'_, T, N> {
    type Target = [T; N];

    fn deref(&self) -> &[T; N] {
        self.values
    }
}

impl<T, const N: usize> DerefMut for Input<'_, T, N> {
    fn deref_mut(&mut self) -> &mut [T; N] {
        self.values
    }
}

/// An output of `N` values. It dereferences to the array of stored values.
#[derive(Clone, Copy, Debug)]
pub struct Output<'a, T, const N: usize> {
    pub(super) values: &'a [T; N],
    pub(super) description: &'static Description,
}

impl<T, const N: usize> Output<'_, T, N> {
    pub fn description(&self) -> &'static Description {
        self.description
    }
}

impl<T: PartialOrd, const N: usize> Output<'_, T, N> {
    /// The index of the first of the largest stored values: a classifier's answer.
    pub fn argmax(&self) -> usize {
        (0..N).fold(0, |best, at| if self.values[at] > self.values[best] { at } else { best })
    }
}

impl<'a, T: Integer, const N: usize> Output<'a, T, N> {
    /// The real numbers that the stored values stand for.
    pub fn dequantize(&self) -> impl Iterator<Item = f32> + use<'a, T, N> {
        self.values.iter().zip(self.description.affines()).map(|(&value, affine)| {
            let mut real = [0.0];
            affine.dequantize(&[value], &mut real);
            real[0]
        })
    }
}

impl<T, const N: usize> Deref for Output<'_, T, N> {
    type Target = [T; N];

    fn deref(&self) -> &[T; N] {
        self.values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_index_along_the_axis_has_its_own_scale() {
        static ROWS: Description = Description {
            name: "rows",
            shape: &[2, 2, 2],
            quantization: &[
                Affine { scale: 0.5, zero_point: 1 },
                Affine { scale: 2.0, zero_point: 0 },
            ],
            axis: Some(1),
        };
        let mut values = [0_i8; 8];
        let reals = [1.0, -1.0, 4.0, 3.0, 900.0, 0.0, 2.0, -900.0];
        Input { values: &mut values, description: &ROWS }.quantize(&reals);
        assert_eq!(values, [3, -1, 2, 2, 127, 1, 1, -128]);
        let output = Output { values: &values, description: &ROWS };
        assert!(output.dequantize().eq([1.0, -1.0, 4.0, 4.0, 63.0, 0.0, 2.0, -256.0]));
        assert_eq!(output.argmax(), 4);
    }
}
