//! Picking, reordering and joining elements.

use avior_rt::kernels::rearrange::{Gather, Loop, Part};

use super::values::{produce, produce_result, view, with_width};
use crate::graph::{DType, Layer};
use crate::ops::{Concat, Rearrange, Selection};
use crate::quant;

/// The start and loops of a [`Gather`] for each result.
#[derive(Clone, Debug)]
pub struct Call(pub Vec<(usize, Vec<Loop>)>);

pub fn prepare(op: &Rearrange, layer: &Layer) -> Call {
    Call(op.selections(&layer.input().shape).iter().map(walk).collect())
}

fn walk(selection: &Selection) -> (usize, Vec<Loop>) {
    let source = &selection.source;
    let stride = |axis: usize| source[axis + 1..].iter().product::<usize>() as i64;
    let strides: Vec<_> = (0..source.len()).map(stride).collect();
    let (start, steps) = selection.addressed(&strides);
    // Fewer and longer loops copy faster.
    let mut loops: Vec<Loop> = Vec::new();
    for (count, stride) in steps.filter(|&(count, _)| count != 1) {
        let stride = stride as isize;
        let outer = loops.pop_if(|outer| outer.stride == stride * count as isize);
        loops.push(Loop { count: count * outer.map_or(1, |outer| outer.count), stride });
    }
    (start as usize, loops)
}

impl Call {
    pub fn execute(&self, layer: &Layer, input: &[u8]) -> Vec<Vec<u8>> {
        with_width!(layer.input().dtype(), T => {
            let input = view::<T>(input);
            let results = self.0.iter().zip(&layer.results).map(|((start, loops), ty)| {
                produce_result(ty, |out| Gather { start: *start, loops }.apply(&input, out))
            });
            results.collect()
        })
    }
}

/// For each operand its place, and the table that rescales it if it is `u8` and needs one.
#[derive(Clone, Debug)]
pub struct ConcatCall(pub Vec<(Part, Option<[u8; 256]>)>);

pub fn prepare_concat(op: &Concat, layer: &Layer) -> ConcatCall {
    let result = layer.output();
    let (outer, row) = result.shape.split_at(op.axis_in(result));
    let (rows, row_length) = (outer.iter().product::<usize>().max(1), row.iter().product());
    let mut end = 0;
    let parts = layer.operands.iter().map(|operand| {
        let length = operand.ty.shape.elements() / rows;
        end += length;
        let table = quant::concat::table(&operand.ty.element, &result.element);
        let table = table.filter(|_| result.dtype() == DType::U8);
        (Part { start: end - length, length, row_length }, table)
    });
    ConcatCall(parts.collect())
}

impl ConcatCall {
    pub fn execute(&self, layer: &Layer, operands: &[&[u8]]) -> Vec<u8> {
        with_width!(layer.output().dtype(), T => produce::<T>(layer, |out| {
            for ((part, table), input) in self.0.iter().zip(operands) {
                match table {
                    Some(table) => {
                        let out: &mut [u8] = bytemuck::cast_slice_mut(out);
                        part.apply(input, out, |stored| table[usize::from(stored)]);
                    }
                    None => part.apply(&view(input), out, |stored| stored),
                }
            }
        }))
    }
}
