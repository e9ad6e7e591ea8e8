//! A bilinear resize whose sums need 32 bits, with only a few rows of them in memory.
//!
//! Each output column's two neighbours are first copied side by side, in the input's type. One
//! operation can then weigh a whole row, however many distinct weights its columns have.

use super::{Blend, COLUMNS, ROWS, wide_sum};
use crate::ethosu::lower::{Builder, Map, Pointwise};
use crate::ethosu::program::Element;

/// With fewer input rows, whole 32-bit maps are as small.
const LEAST_ROWS: usize = 8;
/// With fewer phases, a cascade keeps the maps small and takes fewer commands.
const LEAST_PHASES: usize = 12;

pub fn spares_memory(rows: &Blend, columns: &Blend, input: &Map) -> bool {
    input.element != Element::I32
        && input.extent(ROWS) >= LEAST_ROWS
        && rows.phases().len().max(columns.phases().len()) >= LEAST_PHASES
}

pub fn resize(builder: &mut Builder, [rows, columns]: [&Blend; 2], input: &Map, output: &Map) {
    let (height, width) = (input.extent(ROWS), output.extent(COLUMNS));
    let room = room_for_neighbours(builder, rows, height, output);
    let neighbours = [0, 1].map(|side| {
        let (copies, phases) = (room.stepped(ROWS, side, height, 2), columns.side(side).phases());
        for phase in &phases[builder.repeat(phases.len())] {
            builder.copy(&phase.sources(input, COLUMNS)[0], &phase.target(&copies, COLUMNS));
        }
        let weights = (0..width).map(|at| columns.weights(at)[side].into());
        (copies, builder.constant(Element::I16, &[width, 1], weights))
    });
    let widened = |builder: &mut Builder, row: usize| {
        let [low, high] = neighbours.each_ref().map(|(copies, weights)| {
            let mut values = copies.slice(ROWS, row, 1);
            if values.element != Element::I16 {
                values = builder.compute(Element::I16, Pointwise::identity(&values));
            }
            builder.compute(Element::I32, Pointwise::multiply(&values, weights))
        });
        builder.compute(Element::I32, Pointwise::add(&low, &high))
    };
    let mut known = vec![None; height];
    for at in builder.repeat(output.extent(ROWS)) {
        let sources = rows
            .sources(at)
            .map(|row| known[row].get_or_insert_with(|| widened(builder, row)).clone());
        let shift = rows.bits() + columns.bits();
        let pass = wide_sum(builder, sources, rows.weights(at), shift);
        builder.write(&output.slice(ROWS, at, 1), pass.natural());
    }
}

/// Two rows like `output`'s for each of `height` input rows: the last of `output` itself, if each
/// pair has been read before a result takes its place.
fn room_for_neighbours(builder: &mut Builder, rows: &Blend, height: usize, output: &Map) -> Map {
    let is_safe = |start: &usize| {
        (0..output.extent(ROWS)).all(|at| at < start + 2 * (rows.sources(at)[1] + 1))
    };
    match output.extent(ROWS).checked_sub(2 * height).filter(is_safe) {
        Some(start) => output.slice(ROWS, start, 2 * height),
        None => {
            let mut shape = output.shape();
            shape[ROWS] = 2 * height;
            builder.temporary(output.element, &shape)
        }
    }
}
