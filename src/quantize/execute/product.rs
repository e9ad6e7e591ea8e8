//! Products of stacks of matrices.

use super::broadcast_indices;
use crate::ops::{Layer, Matmul};
use crate::quantize::matrix::{Matrix, multiply_add};

pub struct Product {
    sides: [Side; 2],
    /// The rows and columns of one matrix of the result.
    shape: [usize; 2],
}

struct Side {
    /// As stored.
    shape: [usize; 2],
    is_transposed: bool,
    /// For each matrix of the result, the index of this side's.
    matrices: Vec<u32>,
}

impl Side {
    fn start(&self, index: usize) -> usize {
        self.matrices[index] as usize * self.shape[0] * self.shape[1]
    }

    fn matrix<'a>(&self, values: &'a [f32], index: usize) -> Matrix<'a> {
        let stored =
            Matrix::new(&values[self.start(index)..], self.shape[1]).rows(0..self.shape[0]);
        if self.is_transposed { stored.transposed() } else { stored }
    }
}

impl Product {
    pub fn new(op: &Matmul, layer: &Layer) -> Self {
        let (stack, &shape) = layer.output().shape.split_last_chunk().expect("it holds matrices");
        let sides = [0, 1].map(|side| {
            let operand = &layer.operands[side].ty.shape;
            let (own, &shape) = operand.split_last_chunk().expect("it holds matrices");
            Side {
                shape,
                is_transposed: op.transposed[side],
                matrices: broadcast_indices(own, stack),
            }
        });
        Self { sides, shape }
    }

    pub fn forward(&self, operands: [&[f32]; 2]) -> Vec<f32> {
        let length = self.shape[0] * self.shape[1];
        let mut result = vec![0.0; self.sides[0].matrices.len() * length];
        for (index, out) in result.chunks_exact_mut(length).enumerate() {
            let [left, right] = [0, 1].map(|side| self.sides[side].matrix(operands[side], index));
            multiply_add(1.0, left, right, out, self.shape[1]);
        }
        result
    }

    /// Adds to the gradient of the operand `side`, given the `other` operand.
    pub fn backward(&self, side: usize, other: &[f32], gradient: &[f32], sums: &mut [f32]) {
        let own = &self.sides[side];
        for (index, gradient) in gradient.chunks_exact(self.shape[0] * self.shape[1]).enumerate() {
            let gradient = Matrix::new(gradient, self.shape[1]);
            let other = self.sides[1 - side].matrix(other, index).transposed();
            let (left, right) = if side == 0 { (gradient, other) } else { (other, gradient) };
            let (left, right) = if own.is_transposed {
                (right.transposed(), left.transposed())
            } else {
                (left, right)
            };
            multiply_add(1.0, left, right, &mut sums[own.start(index)..], own.shape[1]);
        }
    }
}
