//! Sums that are too long for one command. They are made a block at a time, by commands that leave
//! their part of the sum in the accumulators for the next.

use std::ops::Range;

use super::limits::LIMITS;
use crate::ethosu::command::{Area, FeatureMap, KernelCommand};
use crate::ethosu::limits::EXTENT;
use crate::ethosu::program::{Kernel, Operation, Padding, Pooling};

/// What a command does with the accumulators. The default starts from zero and stores the result.
#[derive(Clone, Copy, Default)]
pub struct Carry {
    pub continues: bool,
    pub keeps: bool,
}

/// The length of the sum, and the most that one command takes of it: input channels for a matrix
/// product, and rows for a window. `None` if one command does it all.
fn long_sum(operation: &Operation) -> Option<(u32, u32)> {
    let (length, most) = match operation.kernel {
        Kernel::Matmul { .. } => (operation.input.shape.c, EXTENT as u32),
        Kernel::Pool { mode: Pooling::Average, window, scale: Some(_) }
            if [operation.input.shape.h, operation.input.shape.w] == window.size
                && window.dilation == [1, 1]
                && window.padding == Padding::default() =>
        {
            let limit = LIMITS.pool_kernel;
            (window.size[0], limit.height.min(limit.area / window.size[1] as usize) as u32)
        }
        _ => return None,
    };
    (1..length).contains(&most).then_some((length, most))
}

pub fn is_needed(operation: &Operation) -> bool {
    long_sum(operation).is_some()
}

/// `operation` with as much of its window as one command takes.
pub fn first_part(operation: &Operation) -> Operation {
    part(operation, long_sum(operation).map(|(_, most)| most))
}

fn part(operation: &Operation, rows: Option<u32>) -> Operation {
    let mut part = operation.clone();
    if let (Kernel::Pool { window, .. }, Some(rows)) = (&mut part.kernel, rows) {
        window.size[0] = rows;
    }
    part
}

/// Calls `emit` with each of the commands that make up `whole`.
pub fn for_each_command<E>(
    whole: &KernelCommand<'_>,
    mut emit: impl FnMut(KernelCommand<'_>, Carry) -> Result<(), E>,
) -> Result<(), E> {
    let (length, most) = long_sum(whole.operation).expect("the sum is long");
    let (shape, block) = (whole.output.shape, whole.block.shape);
    // Both kinds of result are one row.
    for columns in cuts(shape.w, block.w) {
        for channels in cuts(shape.c, block.c) {
            let result = Area { rows: 0..1, columns: columns.clone(), channels };
            for terms in cuts(length, most) {
                let carry = Carry { continues: terms.start > 0, keeps: terms.end < length };
                let operation = &part(whole.operation, Some(terms.len() as u32));
                let (input, second) = operands(whole, &result, terms);
                let output = window(&whole.output, &result);
                let streams = Vec::new();
                emit(KernelCommand { operation, input, second, output, streams, ..*whole }, carry)?;
            }
        }
    }
    Ok(())
}

/// What the `terms` of the sums of `result` are read from.
fn operands(
    whole: &KernelCommand<'_>,
    result: &Area,
    terms: Range<u32>,
) -> (FeatureMap, Option<FeatureMap>) {
    let Area { columns, channels, .. } = result.clone();
    let Some(second) = &whole.second else {
        let area = Area { rows: terms, channels, ..Area::all(whole.input.shape) };
        return (window(&whole.input, &area), None);
    };
    let pixels = |columns| Area { rows: 0..1, columns, channels: terms.clone() };
    (window(&whole.input, &pixels(columns)), Some(window(second, &pixels(channels))))
}

fn cuts(length: u32, most: u32) -> impl Iterator<Item = Range<u32>> {
    (0..length).step_by(most as usize).map(move |start| start..length.min(start + most))
}

/// `area` of `map`. It starts at a whole brick.
fn window(map: &FeatureMap, area: &Area) -> FeatureMap {
    let mut starts = map.spans(area).map(|span| span.start);
    let first = starts.next().expect("a long sum is in no chain");
    let shape = area.shape();
    let (second, upper_rows) = match starts.next() {
        Some(second) => (second, map.upper_rows - area.rows.start),
        None => (first, shape.h),
    };
    FeatureMap { shape, bases: [first, second], upper_rows, ..*map }
}
