//! The position of an extreme in each of many short lines, such as the classes of each pixel.
//!
//! A pool over one line fills one of the MAC array's lanes. Convolutions interleave several lines
//! first, so that each has a lane, and later spread the indices to 64 bits.

use super::{Builder, Convolve, Map, Walk};
use crate::ethosu::program::{ChannelScale, Element, Scale, Weights};
use crate::ops::PoolKind;
use crate::tensor::Blob;

/// With fewer lines, the weights do not repay their flash.
pub const LEAST_LINES: usize = 4096;
/// Interleaving takes time as the square of a line's length, and pooling as the length.
const LONGEST_LINE: usize = 32;
/// How many lines are interleaved. More would slow the convolution by more than they speed the pool.
const GROUP: usize = 4;
/// The lines are searched in this many parts, so that the 16-bit keys of one stay small.
const PARTS: usize = 8;

/// Whether `lines` are many, short, and dense as `[count, length]`.
pub fn suits(lines: &Map) -> bool {
    lines.rank() == 2
        && lines.extent(0) >= LEAST_LINES
        && lines.extent(1) <= LONGEST_LINE
        && lines.is_dense()
}

/// `(start, count, group)` of parts of `0..total`, each whole groups of [`GROUP`] or of one.
fn parts(builder: &mut Builder, total: usize, most: usize) -> Vec<(usize, usize, usize)> {
    let whole = total - total % GROUP;
    let grouped = builder.chunks(whole, most.next_multiple_of(GROUP));
    let rest = (whole < total).then_some((whole, total - whole, 1));
    grouped.map(|(start, count)| (start, count, GROUP)).chain(rest).collect()
}

/// 1x1 weights that give each of `outputs` channels `weight` times the input channel `source(it)`.
fn picking(
    outputs: usize,
    inputs: usize,
    weight: i16,
    source: impl Fn(usize) -> Option<usize>,
) -> Weights {
    let entry = |at: usize| if source(at / inputs) == Some(at % inputs) { weight } else { 0 };
    let bytes: Vec<_> = (0..outputs * inputs).flat_map(|at| entry(at).to_le_bytes()).collect();
    Weights::ohwi(Some(Blob::new(bytes)), Element::I16, 0, [outputs as u32, 1, 1, inputs as u32])
}

/// The greatest `weight * value - index` of each line, as `i16`.
pub fn greatest_keys(builder: &mut Builder, lines: &Map, weight: i16) -> Map {
    let [total, length] = [lines.extent(0), lines.extent(1)];
    let best = builder.temporary(Element::I16, &[total]);
    for (start, count, group) in parts(builder, total, total.div_ceil(PARTS)) {
        let (groups, depth) = (count / group, group * length);
        let weights = picking(depth, depth, weight, |at| Some(at % group * length + at / group));
        let channel = |at: usize| ChannelScale { bias: -((at / group) as i64), scale: Scale::ONE };
        let convolve =
            Convolve { channels: (0..depth).map(channel).collect(), ..Convolve::unscaled(weights) };
        let values = builder.reshape(&lines.slice(0, start, count), &[1, 1, groups, depth]);
        let keys = builder.temporary(Element::I16, &values.shape());
        builder.convolve(&convolve, &values, &keys);

        let columns = builder.reshape(&keys, &[1, groups, length, group]).permuted(&[0, 2, 1, 3]);
        let maxima = builder.reshape(&best.slice(0, start, count), &[1, 1, groups, group]);
        let walks = [Walk { size: length, ..Walk::POINT }, Walk::POINT];
        builder.pool(PoolKind::Max, walks, &columns, &maxima, None);
    }
    best
}

/// Stores `indices`, which are not negative, in `[count, low and high word]`.
pub fn store_words(builder: &mut Builder, indices: &Map, words: &Map) {
    let total = indices.elements();
    let indices = builder.reshape(indices, &[total]);
    for (start, count, group) in parts(builder, total, total) {
        let weights = picking(2 * group, group, 1, |at| at.is_multiple_of(2).then_some(at / 2));
        let input = builder.reshape(&indices.slice(0, start, count), &[1, 1, count / group, group]);
        let output =
            builder.reshape(&words.slice(0, start, count), &[1, 1, count / group, 2 * group]);
        builder.convolve(&Convolve::unscaled(weights), &input, &output);
    }
}
