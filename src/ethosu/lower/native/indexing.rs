//! `gather` and `scatter` as transfers that take their addresses from a list of positions.
//!
//! It is not known what the hardware does with a position outside the values, so the indices are
//! brought inside first.

use crate::ethosu::limits::INDEXED_SLICES;
use crate::ethosu::lower::{Builder, Map, Pointwise};
use crate::ethosu::program::{Activation, Element, Elementwise, Kernel, Rounding};

/// A shorter slice wastes most of a burst.
const SHORT_SLICE_BYTES: usize = 16;

impl Builder<'_> {
    /// The position that each of the 32-bit `indices` names: a negative one counts from the end, and
    /// one outside means the nearest inside.
    pub fn positions(&mut self, indices: &Map, extent: usize) -> Map {
        let extent = extent as i32;
        let near = self.bounded(indices, -extent, extent - 1);
        let signs = self.bounded(&near, -1, 0);
        let wraps = self.compute(Element::I32, Pointwise::multiply(&signs, extent));
        self.compute(Element::I32, Pointwise::subtract(&near, &wraps))
    }

    /// 32-bit indices that name the same positions as the 64-bit ones in `words`.
    pub fn narrow_indices(&mut self, words: &Map, extent: usize) -> Map {
        let extent = extent as i32;
        let [low, high] = [0, 1].map(|word| words.slice(1, word, 1));
        let (low, high) = (self.bounded(&low, -extent, extent), self.bounded(&high, -2, 1));
        // An index fits 32 bits if its high word only repeats the sign of its low word.
        let signs = self.bounded(&low, -1, 0);
        let excess = self.compute(Element::I32, Pointwise::subtract(&high, &signs));
        let push = self.compute(Element::I32, Pointwise::multiply(&excess, 2 * extent));
        self.compute(Element::I32, Pointwise::add(&low, &push))
    }

    /// From `[batches, outer, extent, inner]` to the dense `[batches, outer, count, inner]`, by
    /// `count` positions for each batch.
    pub fn gather(&mut self, values: &Map, positions: &Map, output: &Map) {
        let [batches, outer, count, inner] = [0, 1, 2, 3].map(|axis| output.extent(axis));
        if outer > 1 && inner * (values.element.bytes() as usize) < SHORT_SLICE_BYTES {
            // With the indexed axis outermost, all that one index picks is one slice.
            let turned = self.reshape(
                &values.permuted(&[0, 2, 1, 3]),
                &[batches, 1, values.extent(2), outer * inner],
            );
            let picked = self.temporary(values.element, &[batches, 1, count, outer * inner]);
            self.gather(&turned, positions, &picked);
            let picked = self.reshape(&picked, &[batches, count, outer, inner]);
            return self.copy(&picked.permuted(&[0, 2, 1, 3]), output);
        }
        let positions = self.reshape(positions, &[batches, 1, count]);
        let rows = self.among_all_slices(&positions, &[batches, outer, 1], values.extent(2));
        let [values, output] = [values, output].map(|map| self.slices_of(map));
        for (start, length) in self.chunks(rows.elements(), INDEXED_SLICES) {
            let [rows, output] = [&rows, &output].map(|map| map.slice(0, start, length));
            self.transfer(false, &values, &rows, &output);
        }
    }

    /// Stores `updates` in the dense `values`. One transfer may write its slices in any order, so
    /// each update has its own, and the later of two with one index wins.
    pub fn scatter(&mut self, updates: &Map, positions: &Map, values: &Map) {
        let [batches, outer, count] = [0, 1, 2].map(|axis| updates.extent(axis));
        let positions = self.reshape(positions, &[batches, count, 1]).permuted(&[1, 0, 2]);
        let rows = self.among_all_slices(&positions, &[batches, outer], values.extent(2));
        let (updates, values) =
            (self.slices_of(&updates.permuted(&[2, 0, 1, 3])), self.slices_of(values));
        self.repeat_alike(count, |builder, update| {
            for (start, length) in builder.chunks(batches * outer, INDEXED_SLICES) {
                let first = update * batches * outer + start;
                let [updates, rows] = [&updates, &rows].map(|map| map.slice(0, first, length));
                builder.transfer(true, &updates, &rows, &values);
            }
        });
    }

    fn bounded(&mut self, values: &Map, least: i32, greatest: i32) -> Map {
        let raised = self.compute(Element::I32, Pointwise::binary(Elementwise::Max, values, least));
        self.compute(Element::I32, Pointwise::binary(Elementwise::Min, &raised, greatest))
    }

    /// A dense list of `positions`, broadcast over `groups` of `extent` slices each, and counted
    /// from the first slice of the first group.
    fn among_all_slices(&mut self, positions: &Map, groups: &[usize], extent: usize) -> Map {
        let rows = match groups.iter().product::<usize>() {
            1 => positions.clone(),
            count => {
                let firsts = (0..count).map(|group| (group * extent) as i32);
                let firsts = self.constant(Element::I32, groups, firsts);
                self.compute(Element::I32, Pointwise::add(positions, &firsts))
            }
        };
        self.dense_as(&rows, &[rows.elements()])
    }

    /// The stored values as a dense `[slices, the last axis]`.
    fn slices_of(&mut self, map: &Map) -> Map {
        let inner = map.extent(map.rank() - 1);
        self.dense_as(&map.raw(), &[map.elements() / inner, inner])
    }

    fn dense_as(&mut self, map: &Map, shape: &[usize]) -> Map {
        let dense = if map.is_dense() { map.clone() } else { self.packed(map) };
        dense.reshaped(shape).expect("it is dense")
    }

    fn transfer(&mut self, scatters: bool, from: &Map, rows: &Map, to: &Map) {
        let kernel = Kernel::Indexed { positions: rows.view(), scatters };
        self.emit(kernel, from, to, Rounding::Double, &Activation::default());
    }
}
