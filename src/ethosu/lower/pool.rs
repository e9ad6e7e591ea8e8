//! Maximum and average pooling.

use super::{Builder, Map, Outside, Pointwise, Slide, Walk, clamp};
use crate::ethosu::limits::EXTENT;
use crate::ethosu::program::{Activation, Elementwise, Kernel, Padding, Pooling, Rounding, Scale};
use crate::ops::{Layer, Pool, PoolKind};

/// A smaller window takes as long as one of this many taps.
const LEAST_TAPS: usize = 4;
/// Fewer taps take less time than another operation.
const LEAST_SAVED_TAPS: usize = 4096;

pub(super) fn lower(builder: &mut Builder, pool: &Pool, layer: &Layer) {
    let mut walks = Walk::of(&pool.window(&layer.input().shape));
    let clamp = clamp(pool.activation, layer);
    let output = builder.output(0);

    // A border changes no maximum if the result is never below it and no window sees only it.
    let lowest = clamp.unwrap_or(output.element.range()).0;
    let (inner, sides) = builder.input_within(0, |border| border <= lowest);
    let folds = pool.kind == PoolKind::Max
        && [0, 1].into_iter().all(|axis| {
            let walk = Walk { start: walks[axis].start - sides[axis] as i64, ..walks[axis] };
            let overhang = walk.overhang(output.extent(axis + 1), inner.extent(axis + 1));
            overhang.iter().all(|&reach| reach < walk.size)
        });
    let input = if folds {
        walks.iter_mut().zip(sides).for_each(|(walk, side)| walk.start -= side as i64);
        inner
    } else {
        builder.input(0)
    };
    let input = shrink_window(builder, input, &mut walks, &output);
    let input = match pool.kind {
        PoolKind::Max => pool_columns_first(builder, input, &mut walks, &output),
        PoolKind::Average => input,
    };
    builder.pool(pool.kind, walks, &input.raw(), &output.raw(), clamp);
}

impl From<PoolKind> for Outside {
    fn from(kind: PoolKind) -> Self {
        match kind {
            PoolKind::Max => Self::Skipped,
            PoolKind::Average => Self::Counted,
        }
    }
}

/// Halves the window of a maximum until the hardware takes it: each value becomes the larger of
/// itself and the one half a window further on.
fn shrink_window(
    builder: &mut Builder,
    mut input: Map,
    walks: &mut [Walk; 2],
    output: &Map,
) -> Map {
    while !builder.limits.pool_kernel.admits_either_way(walks.map(|walk| walk.size)) {
        let never_wins = input.with_zero_point(input.element.range().0);
        let padded = builder.write_padding(&never_wins, output, walks).raw();
        let side = usize::from(walks[1].size > walks[0].size);
        let (axis, half) = (side + 1, walks[side].size / 2);
        let [near, far] =
            [0, half].map(|start| padded.slice(axis, start, padded.extent(axis) - half));
        input = builder.compute(input.element, Pointwise::binary(Elementwise::Max, &near, &far));
        walks[side].size -= half;
    }
    input
}

/// A maximum over a window is one down the rows of those along each row. Returns the latter, and
/// leaves the former in `walks`, if the two take a third less time than one pool.
fn pool_columns_first(
    builder: &mut Builder,
    input: Map,
    walks: &mut [Walk; 2],
    output: &Map,
) -> Map {
    let [rows, columns] = walks.map(|walk| walk.size);
    let (height, results) = (input.extent(1), output.extent(1));
    let apart = height * columns.max(LEAST_TAPS) + results * rows.max(LEAST_TAPS);
    let together = results * rows * columns;
    let saving = together.saturating_sub(apart) * output.elements() / results;
    if builder.frugal || 3 * apart > 2 * together || saving < LEAST_SAVED_TAPS {
        return input;
    }
    let mut shape = output.shape();
    shape[1] = height;
    let maxima = builder.temporary(input.element, &shape);
    let across = [Walk::POINT, std::mem::replace(&mut walks[1], Walk::POINT)];
    builder.pool(PoolKind::Max, across, &input.raw(), &maxima, None);
    maxima
}

impl Builder<'_> {
    /// Pools NHWC `input`, less its zero point. The limits must admit the window either way.
    pub fn pool(
        &mut self,
        kind: PoolKind,
        walks: [Walk; 2],
        input: &Map,
        output: &Map,
        clamp: Option<(i32, i32)>,
    ) {
        let mode = match kind {
            PoolKind::Max => Pooling::Max,
            PoolKind::Average => Pooling::Average,
        };
        self.pool_as(mode, walks, input, output, clamp);
    }

    /// As [`Self::pool`], for an average, a maximum or a minimum.
    pub fn pool_as(
        &mut self,
        mode: Pooling,
        walks: [Walk; 2],
        input: &Map,
        output: &Map,
        clamp: Option<(i32, i32)>,
    ) {
        let outside = if mode == Pooling::Average { Outside::Counted } else { Outside::Skipped };
        let slide = Slide { walks, outside, limit: self.limits.pool_kernel };
        let activation = Activation { clamp, function: None };
        for (start, count) in self.chunks(input.extent(3), EXTENT) {
            let [input, output] = [input, output].map(|map| map.slice(3, start, count));
            self.slide(slide, &input, &output, &mut |builder, piece| {
                let window = piece.window;
                let divides = mode == Pooling::Average && window.padding == Padding::default();
                let scale = divides.then(|| {
                    reciprocal(window.size[0] * window.size[1], builder.limits.multiplier_bits)
                });
                let kernel = Kernel::Pool { mode, window, scale };
                builder.emit(kernel, &piece.input, &piece.output, Rounding::Natural, &activation);
            });
        }
    }
}

/// A little more than `1 / taps`, so that halves move away from zero.
fn reciprocal(taps: u32, multiplier_bits: u32) -> Scale {
    let bits = taps.next_power_of_two().ilog2();
    let shift = multiplier_bits - 1 + bits;
    let multiplier = ((1_u64 << shift) + (1 << bits)) / u64::from(taps);
    Scale { multiplier: multiplier as u32, shift: shift as u8 }
}

/// The most taps for which [`reciprocal`] rounds every sum of `bits`-bit values correctly.
///
/// It errs by at most `2^(bits - multiplier_bits)` steps, and a quotient that is no half stays
/// `1 / (2 * taps)` away from one.
pub const fn exact_average_taps(bits: u32, multiplier_bits: u32) -> usize {
    1 << (multiplier_bits - 1 - bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reciprocal_rounds_halves_away_from_zero() {
        let counts = |bits| {
            let most = exact_average_taps(16, bits) as i64;
            (1..=600).chain([most - 1, most]).map(move |taps| (taps, bits))
        };
        for (taps, bits) in [31, 32].into_iter().flat_map(counts) {
            let Scale { multiplier, shift } = reciprocal(taps as u32, bits);
            for quotient in [-32_767, -1, 0, 1, 32_766] {
                for sum in (-1..=1).map(|step| quotient * taps + taps / 2 + step) {
                    let product = i128::from(sum) * i128::from(multiplier);
                    let scaled = (product + (1 << (shift - 1))) >> shift;
                    let expected = (sum + sum.signum() * (taps / 2)) / taps;
                    assert_eq!(scaled, expected.into(), "{sum} / {taps}");
                }
            }
        }
    }
}
