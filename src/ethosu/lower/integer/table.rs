//! TOSA's TABLE.

use std::sync::Arc;

use crate::ethosu::lower::{Builder, Pointwise};
use crate::ethosu::program::{Element, Elementwise, Function, OperandScaling, Table};
use crate::graph::TensorId;
use crate::ops::{Integer, Layer, Op};
use crate::tensor::{DType, Operand};

/// The inputs from one entry of a 16-bit table to the next.
const INTERVAL: i64 = 128;

/// Zeros for a placeholder.
fn entries(table: &Operand) -> Vec<i64> {
    let known = table.contents.data().into_iter().flat_map(|data| table.ty.dtype().integers(data));
    known.chain(std::iter::repeat(0)).take(table.ty.shape[0]).collect()
}

fn interpolated(base_and_slope: &dyn Fn(usize) -> [i64; 2]) -> Table {
    let word = |[base, slope]: [i64; 2]| u32::from(slope as u16) << 16 | u32::from(base as u16);
    Table::Interpolated(Arc::new(std::array::from_fn(|at| word(base_and_slope(at)))))
}

/// If `layer` is a table from `i16` to `i16`, tries to give it to the operations that write its
/// input. Returns whether that worked. `is_needed` says whether a later node reads a tensor.
pub fn append_wide_table(
    builder: &mut Builder,
    layer: &Layer,
    is_needed: impl Fn(TensorId) -> bool,
) -> bool {
    if !matches!(layer.op, Op::Integer(Integer::Table { .. }))
        || layer.output().dtype() != DType::I16
    {
        return false;
    }
    let (entries, input) = (entries(&layer.operands[1]), builder.input(0));
    let step = |index: usize| entries[index + 1] - entries[index];
    let is_gentle = (0..entries.len() - 1).all(|index| i16::try_from(step(index)).is_ok());
    let writers = builder.sole_writers(&input, is_needed).filter(|writers| {
        is_gentle && writers.iter().all(|writer| writer.activation.function.is_none())
    });
    let Some(writers) = writers else { return false };
    let table = Function::Table(interpolated(&|index| [entries[index], step(index)]));
    writers.into_iter().for_each(|writer| writer.activation.function = Some(table.clone()));
    builder.define(0, &input);
    true
}

pub fn lower(builder: &mut Builder, table: &Operand) {
    let entries = entries(table);
    let (input, output) = (builder.input(0).raw(), builder.output(0).raw());
    let through = |table| Pointwise::identity(&input).function(Function::Table(table));
    if input.element == Element::I8 {
        let bytes = Arc::new(std::array::from_fn(|index| entries[index] as u8));
        return builder.write(&output, through(Table::Bytes(bytes)));
    }
    let lines = |base_and_slope: &dyn Fn(usize) -> [i64; 2]| through(interpolated(base_and_slope));
    // The hardware's slopes have 16 bits. A steeper one is split into a rest and a multiple of two
    // intervals. A second table gives half of the latter's share, which needs no rounding.
    let step = |index: usize| entries[index + 1] - entries[index];
    let leap =
        |index| if i16::try_from(step(index)).is_ok() { 0 } else { step(index) / (2 * INTERVAL) };
    let slope = |index| step(index) - 2 * INTERVAL * leap(index);
    let leaps = (0..entries.len() - 1).any(|index| leap(index) != 0);
    let leaps = leaps.then(|| builder.compute(Element::I16, lines(&|at| [0, INTERVAL * leap(at)])));

    if output.element == Element::I16 {
        let rounded = lines(&|index| [entries[index], slope(index)]);
        let Some(leaps) = leaps else { return builder.write(&output, rounded) };
        let (rest, add) =
            (builder.compute(Element::I16, rounded), OperandScaling::Factors { a: 1, b: 2 });
        return builder.write(&output, Pointwise::binary(Elementwise::Add(add), &rest, &leaps));
    }
    // The hardware rounds the fraction bits away, so each term takes a table of its own.
    let base = builder.compute(Element::I16, lines(&|index| [entries[index], 0]));
    let slope = builder.compute(Element::I16, lines(&|index| [slope(index), 0]));
    let fraction = builder.compute(Element::I16, lines(&|_| [0, INTERVAL]));
    let mut whole = builder.compute(Element::I32, Pointwise::multiply(&base, INTERVAL as i32));
    if let Some(leaps) = leaps {
        let share = builder.compute(Element::I32, Pointwise::multiply(&leaps, 2 * INTERVAL as i32));
        whole = builder.compute(Element::I32, Pointwise::add(&whole, &share));
    }
    let part = builder.compute(Element::I32, Pointwise::multiply(&slope, &fraction));
    builder.write(&output, Pointwise::add(&whole, &part));
}
