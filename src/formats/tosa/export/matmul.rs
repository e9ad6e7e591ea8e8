//! Products of matrices.

use super::{Export, Rescaling, lacking, zero_point};
use crate::fixed_point::scaling;
use crate::formats::error::Result;
use crate::formats::tosa::write::{Field, Id};
use crate::ops::{Layer, Matmul};
use crate::tensor::{DType, Shape};

pub fn export(out: &mut Export, op: &Matmul, layer: &Layer, inputs: &[Id]) -> Result<Id> {
    let ([left, right], result) = ([0, 1].map(|i| &layer.operands[i].ty.element), layer.output());
    if left.dtype != DType::I8 {
        return Err(lacking(layer));
    }
    let (stack, size) = result.shape.split_at(result.shape.rank() - 2);
    let [a, b] = [0, 1].map(|side| stacked(out, inputs[side], stack, op.transposed[side]));
    let [a_zero, b_zero] = [left, right].map(|side| out.vector(DType::I8, [zero_point(side)]));
    let shape = [stack.iter().product(), size[0], size[1]];
    let sums = out.apply("MATMUL", &[], &[a, b, a_zero, b_zero], DType::I32, &shape);
    let multiplier = scaling::matrix_product(left, right, &result.element);
    let product = out.rescale(sums, &Rescaling::quantized(&[multiplier], &result.element))?;
    Ok(out.reshape(product, &result.shape))
}

/// `[matrices, rows, columns]`, with a matrix for each position of `stack`: TOSA broadcasts none.
fn stacked(out: &mut Export, input: Id, stack: &[usize], is_transposed: bool) -> Id {
    let own = out.shape(input);
    let [rows, columns] = [2, 1].map(|from_end| own[own.rank() - from_end]);
    let whole = Shape([stack, &[rows, columns]].concat());
    let mut value = input;
    if own.elements() != whole.elements() {
        let ranked = [&vec![1; whole.rank() - own.rank()], &own[..]].concat();
        let repeats: Vec<_> = whole.iter().zip(&ranked).map(|(all, own)| all / own).collect();
        let inputs = [out.reshape(input, &ranked), out.sizes(&repeats)];
        value = out.shaped("TILE", &[], &inputs, &whole);
    }
    let count = stack.iter().product();
    value = out.reshape(value, &[count, rows, columns]);
    if !is_transposed {
        return value;
    }
    out.shaped("TRANSPOSE", &[Field::Sizes(vec![0, 2, 1])], &[value], &[count, columns, rows])
}
