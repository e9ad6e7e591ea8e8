//! A cost volume of products on the MAC array.
//!
//! Some pixels of a row of `b` become weights. They are convolved with the rows of `a` that meet
//! that row, and the displacements are a diagonal band of the result.

use std::ops::Range;

use crate::ethosu::generation::WrittenWeights;
use crate::ethosu::limits::EXTENT;
use crate::ethosu::lower::matmul::array::{LONGEST_SUM, most_columns};
use crate::ethosu::lower::matmul::effort::Effort;
use crate::ethosu::lower::matmul::written::{self, widened_depth};
use crate::ethosu::lower::slide::gcd;
use crate::ethosu::lower::total::Finish;
use crate::ethosu::lower::{Axis, Builder, Map};
use crate::ops::Correlation;

/// The results are taken in phases, so that all displacements of a phase read one grid of `b`:
/// result `i` of the phase, displaced `d` times, reads position `i * pace + d` of that grid.
#[derive(Clone, Copy)]
pub struct Bands {
    format: WrittenWeights,
    /// The displacements along each axis, and the pixels between them.
    side: usize,
    gap: usize,
    /// The pixels between results.
    step: usize,
    phases: usize,
    pace: usize,
    /// The most columns of a phase that share a stream.
    tile: usize,
    /// The pixels of `a` are widened anew for each stream, not once and kept.
    is_frugal: bool,
}

impl Bands {
    /// The quickest cut for `sums` of `depth` products, if any beats elementwise passes.
    pub fn choose(
        builder: &Builder,
        op: &Correlation,
        step: usize,
        depth: usize,
        sums: &Map,
    ) -> Option<Self> {
        let (format, side, gap) = (builder.written_weights?, 2 * op.radius() + 1, op.stride2);
        let [phases, pace] = [gap, step].map(|each| each / gcd(gap, step));
        let width = sums.extent(2);
        // A band is stored with its rows further apart than its columns.
        if side == 1 || depth > LONGEST_SUM || width > EXTENT || pace > side * (width - 1) {
            return None;
        }
        let reaches = [8, 16, 24, 32, 48, 64].into_iter();
        let cuts =
            reaches.filter(|reach| (side..=most_columns(depth)).contains(reach)).map(|reach| {
                let (columns, most) = (width.div_ceil(phases), (reach - side) / pace + 1);
                let tile = columns.div_ceil(columns.div_ceil(most));
                Self { format, side, gap, step, phases, pace, tile, is_frugal: builder.frugal }
            });
        // To be as frugal, elementwise passes would be cut into rows.
        let passes = side * side * if builder.frugal { sums.extent(1) } else { 1 };
        let elementwise = Effort::elementwise(sums.elements(), depth, passes);
        let input_bytes = sums.elements() / (side * side) * depth;
        let priced = cuts
            .filter(|cut| !builder.frugal || cut.bytes(depth, sums) <= input_bytes / 2)
            .map(|cut| (cut, cut.effort(depth, sums)))
            .filter(|(_, effort)| effort.beats(elementwise));
        priced.min_by_key(|(_, effort)| effort.cycles as u64).map(|(cut, _)| cut)
    }

    /// The positions of the grid that `count` results read.
    fn reach(self, count: usize) -> usize {
        (count - 1) * self.pace + self.side
    }

    /// Of `count` results, those that read `position` of the grid.
    fn readers(self, position: usize, count: usize) -> Range<usize> {
        (position + 1).saturating_sub(self.side).div_ceil(self.pace)
            ..count.min(position / self.pace + 1)
    }

    fn effort(self, depth: usize, sums: &Map) -> Effort {
        let [rows, columns] = [1, 2].map(|axis| sums.extent(axis).div_ceil(self.phases));
        let (lines, reach) = (self.reach(rows).min(rows * self.side), self.reach(self.tile));
        let pixels = (rows * self.side).div_ceil(lines) * self.tile;
        let one = Effort::writing(self.format, reach, depth)
            + Effort::convolving(pixels, reach, depth)
            + Effort::moving(pixels * self.side, 1);
        let streams = lines * columns.div_ceil(self.tile);
        let phase = match self.is_frugal {
            true => (one + Effort::widening(pixels, depth)) * streams,
            false => one * streams + Effort::widening(rows * columns, depth),
        };
        let phases = self.phases.min(sums.extent(1)) * self.phases.min(sums.extent(2));
        phase * phases * sums.extent(0) + Effort::constants(reach)
    }

    /// The working memory, if it is frugal.
    fn bytes(self, depth: usize, sums: &Map) -> usize {
        let (depth, reach) = (widened_depth(depth), self.reach(self.tile));
        let for_each_pixel = 2 * depth + reach * sums.element.bytes() as usize;
        self.side * self.tile * for_each_pixel + self.format.bytes(reach, depth)
    }

    /// `inputs` are padded, and `b` starts at its first displacement.
    pub fn multiply(self, builder: &mut Builder, [a, b]: &[Map; 2], finish: Finish, sums: &Map) {
        for batch in builder.repeat(sums.extent(0)) {
            let [a, b, sums] = [a, b, sums].map(|map| without_first(&map.slice(0, batch, 1)));
            for y in builder.repeat(self.phases.min(sums.extent(0))) {
                for x in builder.repeat(self.phases.min(sums.extent(1))) {
                    let (mut a, mut b, mut sums) = (a.clone(), b.clone(), sums.clone());
                    for (axis, first) in [y, x].into_iter().enumerate() {
                        let count = (sums.extent(axis) - first).div_ceil(self.phases);
                        let start = first * self.step;
                        a = a.stepped(axis, start, count, (self.phases * self.step) as i64);
                        b = b.stepped(axis, start, self.reach(count), self.gap as i64);
                        sums = sums.stepped(axis, first, count, self.phases as i64);
                    }
                    self.multiply_phase(builder, &a, &b, finish, &sums);
                }
            }
        }
    }

    fn multiply_phase(self, builder: &mut Builder, a: &Map, b: &Map, finish: Finish, sums: &Map) {
        let whole = (!self.is_frugal).then(|| written::widen(builder, a));
        for line in builder.repeat(b.extent(0)) {
            let rows = self.readers(line, a.extent(0));
            if rows.is_empty() {
                continue;
            }
            for (column, columns) in builder.chunks(a.extent(1), self.tile) {
                let reach = self.reach(columns);
                let pixels =
                    without_first(&b.slice(0, line, 1)).slice(0, column * self.pace, reach);
                let streams = written::write_streams(builder, self.format, &pixels);
                let mut all = builder.temporary(sums.element, &[rows.len(), columns, reach]);
                all.zero_point = sums.zero_point;
                let part =
                    |map: &Map| map.slice(0, rows.start, rows.len()).slice(1, column, columns);
                let wide = whole.as_ref().map_or_else(|| written::widen(builder, &part(a)), part);
                written::convolve(builder, &wide, &streams, finish, &all);

                // Each further column starts later in the grid, and each further row is displaced less.
                let mut band = all.slice(2, 0, self.side);
                band.axes[1].stride += self.pace as i64;
                let mut places =
                    part(sums).slice(2, (line - rows.start * self.pace) * self.side, self.side);
                if rows.len() > 1 {
                    let stride = places.axes[0].stride - (self.pace * self.side) as i64;
                    places.axes[0] = Axis { stride, ..places.axes[0] };
                }
                builder.copy(&band, &places);
            }
        }
    }
}

/// `map` without its first axis, which has one position.
fn without_first(map: &Map) -> Map {
    map.with_axes(map.axes[1..].into())
}
