//! Cuts a product of matrices into convolutions with [written](super::written) weights.

use super::effort::Effort;
use super::written::{self, widened_depth};
use crate::ethosu::generation::WrittenWeights;
use crate::ethosu::limits::EXTENT;
use crate::ethosu::lower::total::Finish;
use crate::ethosu::lower::{Builder, Map, Pointwise};
use crate::ethosu::program::Element;

/// Longer sums are added up from parts, so that a stream still holds 16 outputs.
pub const LONGEST_SUM: usize = 2000;

/// How one matrix product is cut.
#[derive(Clone, Copy)]
pub struct Plan {
    format: WrittenWeights,
    /// The left side becomes the weights, and the result is transposed.
    is_swapped: bool,
    /// The most pixels, output channels and terms of one convolution.
    rows: usize,
    columns: usize,
    depth: usize,
}

/// `(start, count)` of the fewest parts of `0..total` with at most `most` each, in multiples of
/// `unit`. The last has at least two, since each core needs an output.
pub fn column_parts(total: usize, most: usize, unit: usize) -> Vec<(usize, usize)> {
    let each = total.div_ceil(total.div_ceil(most)).next_multiple_of(unit).min(most);
    let mut starts = Vec::from_iter((0..total).step_by(each));
    if let [_, .., last] = &mut starts[..] {
        *last = (total - 2).min(*last);
    }
    let ends = starts.iter().skip(1).chain([&total]);
    starts.iter().zip(ends).map(|(&start, &end)| (start, end - start)).collect()
}

/// The most outputs of one convolution over `depth` terms.
pub fn most_columns(depth: usize) -> usize {
    (WrittenWeights::MOST_WEIGHTS / widened_depth(depth) / 16 * 16)
        .min(WrittenWeights::MOST_OUTPUTS)
}

impl Plan {
    /// The best plan for `[matrices, m, k]` and `[matrices, n, k]`, if any beats elementwise
    /// products even with some `extra` work.
    pub fn choose(builder: &Builder, left: &Map, right: &Map, extra: Effort) -> Option<Self> {
        let is_plain = left.is_feature_map() && right.is_feature_map();
        let format = builder.written_weights.filter(|_| is_plain)?;
        let [matrices, m, n, k] = [left.extent(0), left.extent(1), right.extent(1), left.extent(2)];
        // To be frugal is to need no more memory than the left side's products with one row.
        let together = super::matrices_at_once(matrices, m.max(n) * k, m.min(n)).min(matrices);
        let (passes, room) = match builder.frugal {
            true => (n, 4 * together * m * k),
            false => (m.min(n), usize::MAX),
        };
        let elementwise =
            Effort::elementwise(matrices * m * n, k, passes * matrices.div_ceil(together));
        let depth = k.div_ceil(k.div_ceil(LONGEST_SUM));
        let mut plans = Vec::new();
        let swapped = (left.element.bytes() == 1).then_some((true, [n, m]));
        for (is_swapped, [pixels, outputs]) in [(false, [m, n])].into_iter().chain(swapped) {
            let fits = |&columns: &usize| outputs > 1 && columns <= most_columns(depth);
            for columns in [64, 48, 32, 16, 8].into_iter().filter(fits) {
                let rows = [1, 2, 4, 8].map(|parts| pixels.div_ceil(parts).min(EXTENT));
                plans.extend(rows.map(|rows| Self { format, is_swapped, rows, columns, depth }));
            }
        }
        let fitting = plans.into_iter().filter(|plan| plan.bytes(m, n, k) <= room);
        let priced = fitting.map(|plan| (plan, plan.effort(matrices, m, n, k) + extra));
        let worthwhile = priced.filter(|(_, effort)| effort.beats(elementwise));
        // Needing no more than the shorter side's products is worth some of the flash that is saved.
        let excess = |plan: &Self, effort: &Effort| match builder.frugal
            && effort.halves_flash_of(elementwise)
        {
            true => plan.bytes(m, n, k).saturating_sub(4 * m.min(n) * k),
            false => usize::MAX,
        };
        worthwhile
            .min_by_key(|(plan, effort)| (excess(plan, effort), effort.cycles as u64))
            .map(|(plan, _)| plan)
    }

    /// The pixels and the output channels.
    fn sides(self, m: usize, n: usize) -> [usize; 2] {
        if self.is_swapped { [n, m] } else { [m, n] }
    }

    fn parts(self, outputs: usize) -> Vec<(usize, usize)> {
        column_parts(outputs, self.columns, self.format.micro_depth * self.format.cores)
    }

    fn effort(self, matrices: usize, m: usize, n: usize, k: usize) -> Effort {
        let [pixels, outputs] = self.sides(m, n);
        let (bands, parts) = (pixels.div_ceil(self.rows), outputs.div_ceil(self.columns));
        let (columns, sums) = (outputs.div_ceil(parts), k.div_ceil(self.depth));
        let widenings = if bands == 1 { 1 } else { bands * parts };
        let one = Effort::widening(self.rows, self.depth) * widenings
            + Effort::writing(self.format, columns, self.depth) * parts
            + Effort::convolving(self.rows, columns, self.depth) * (bands * parts);
        let adding = Effort::moving(m * n, 1) * (2 * (sums - 1));
        let turning = Effort::moving(m * n, pixels.div_ceil(16)) * self.is_swapped.into();
        (one * sums + adding + turning) * matrices + Effort::constants(outputs.min(2 * columns))
    }

    /// The working memory.
    fn bytes(self, m: usize, n: usize, k: usize) -> usize {
        let ([pixels, outputs], depth) = (self.sides(m, n), widened_depth(self.depth));
        let streams = self.format.bytes(outputs.div_ceil(outputs.div_ceil(self.columns)), depth);
        let wide = 2 * self.rows * depth;
        // Only a left side that is widened once is alive while later streams are written.
        let beside = if self.rows == pixels && outputs > self.columns {
            wide + streams
        } else {
            wide.max(streams)
        };
        streams + beside + m * n * (usize::from(self.is_swapped) + 8 * usize::from(k > self.depth))
    }

    /// From `[matrices, m, k]` and 8-bit `[matrices, n, k]` to `[matrices, m, n]`.
    pub fn multiply(
        self,
        builder: &mut Builder,
        left: &Map,
        right: &Map,
        finish: Finish,
        output: &Map,
    ) {
        for matrix in builder.repeat(left.extent(0)) {
            let [left, right, output] = [left, right, output].map(|map| map.slice(0, matrix, 1));
            self.multiply_one(builder, &left, &right, finish, &output);
        }
    }

    fn multiply_one(
        self,
        builder: &mut Builder,
        left: &Map,
        right: &Map,
        finish: Finish,
        output: &Map,
    ) {
        let (left, right, output) = match self.is_swapped {
            true => (right, left, &output.permuted(&[0, 2, 1])),
            false => (left, right, output),
        };
        if output.is_feature_map() {
            return self.sum_parts(builder, left, right, finish, output);
        }
        let result = builder.temporary(output.element, &output.shape());
        self.sum_parts(builder, left, right, finish, &result.with_zero_point(output.zero_point));
        builder.copy(&result, output);
    }

    fn sum_parts(
        self,
        builder: &mut Builder,
        left: &Map,
        right: &Map,
        finish: Finish,
        output: &Map,
    ) {
        if left.extent(2) <= self.depth && finish.is_direct(output) {
            return self.convolve(builder, left, right, finish, output);
        }
        let mut total: Option<Map> = None;
        for (start, count) in builder.chunks(left.extent(2), self.depth) {
            let [left, right] = [left, right].map(|map| map.slice(2, start, count));
            let sums = builder.temporary(Element::I32, &output.shape());
            self.convolve(builder, &left, &right, Finish::UNSCALED, &sums);
            total = Some(match total {
                Some(total) => builder.compute(Element::I32, Pointwise::add(&total, &sums)),
                None => sums,
            });
        }
        if let Some(total) = total {
            builder.finish_sums(&total, finish, output);
        }
    }

    fn convolve(
        self,
        builder: &mut Builder,
        left: &Map,
        right: &Map,
        finish: Finish,
        output: &Map,
    ) {
        let parts = self.parts(right.extent(1));
        let mut whole = None;
        for &(column, columns) in &parts[builder.repeat(parts.len())] {
            let rows = right.slice(1, column, columns).reshaped(&[columns, right.extent(2)]);
            let streams =
                written::write_streams(builder, self.format, &rows.expect("it is one matrix"));
            for (row, rows) in builder.chunks(left.extent(1), self.rows) {
                let wide = whole
                    .take()
                    .unwrap_or_else(|| written::widen(builder, &left.slice(1, row, rows)));
                let part = output.slice(1, row, rows).slice(2, column, columns);
                written::convolve(builder, &wide, &streams, finish, &part);
                whole = (rows == left.extent(1)).then_some(wide);
            }
        }
    }
}

impl Finish {
    /// Whether the output stage can do it: a 32-bit result gets no zero point and no clamp.
    pub fn is_direct(self, output: &Map) -> bool {
        output.element != Element::I32 || self.clamp.is_none() && output.zero_point == 0
    }
}
