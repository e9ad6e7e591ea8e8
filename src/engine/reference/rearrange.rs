//! Picking, reordering and joining elements.

use avior_rt::kernels::rearrange::{Loop, Part};

use super::call::{Call, call};
use super::parameter::{List, Table, literal};
use super::values::with_width;
use crate::fixed_point;
use crate::ops::{Concat, Layer, Rearrange, Selection};
use crate::tensor::DType;

literal!(struct Loop { count, stride });
literal!(struct Part { start, length, row_length });

/// The result is the first operand's bytes.
pub fn copy() -> Call {
    call!(() reads(input: u8) writes(out: u8) { out.copy_from_slice(input) })
}

/// One call for each result.
pub fn prepare(op: &Rearrange, layer: &Layer) -> Vec<Call> {
    let gather = |(index, selection)| {
        let (start, loops) = walk(selection);
        let loops = List(loops);
        with_width!(layer.input().dtype(), T => {
            call!((start, loops) reads(input: T) writes(out: T = Slot::Result(index)) {
                rearrange::Gather { start, loops }.apply(input, out)
            })
        })
    };
    op.selections(&layer.input().shape).iter().enumerate().map(gather).collect()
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

/// One call for each operand.
pub fn prepare_concat(op: &Concat, layer: &Layer) -> Vec<Call> {
    let result = layer.output();
    let (outer, row) = result.shape.split_at(op.axis_in(result));
    let (rows, row_length) = (outer.iter().product::<usize>().max(1), row.iter().product());
    let mut end = 0;
    let parts = layer.operands.iter().enumerate().map(|(index, operand)| {
        let length = operand.ty.shape.elements() / rows;
        end += length;
        let table = fixed_point::concat::table(&operand.ty.element, &result.element);
        let part = Part { start: end - length, length, row_length };
        match table.filter(|_| result.dtype() == DType::U8).map(|table| Table(table.into())) {
            Some(table) => {
                call!((part, table) reads(input: u8 = Slot::Operand(index)) writes(out: u8) {
                    part.apply(input, out, |stored| table[usize::from(stored)])
                })
            }
            None => with_width!(result.dtype(), T => {
                call!((part) reads(input: T = Slot::Operand(index)) writes(out: T) {
                    part.apply(input, out, |stored| stored)
                })
            }),
        }
    });
    parts.collect()
}
