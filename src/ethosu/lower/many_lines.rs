//! The position of an extreme in each of many short lines, such as the classes of each pixel.
//!
//! A pool over one line fills one of the MAC array's lanes. Convolutions interleave several lines
//! first, so that each has a lane, and later spread the indices to 64 bits.

use super::{Builder, Convolve, Map, Pointwise, Walk};
use crate::ethosu::limits::EXTENT;
use crate::ethosu::program::{ChannelScale, Element, Elementwise, Scale, Weights};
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
/// For a shorter line, joining two ways takes longer than they save.
const LEAST_TWO_WAYS: usize = 10;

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
        let groups = count / group;
        let values =
            builder.reshape(&lines.slice(0, start, count), &[1, 1, groups, group * length]);
        let maxima = builder.reshape(&best.slice(0, start, count), &[1, 1, groups, group]);
        // The pool has lanes for two groups, so it can take the even and the odd keys side by side.
        let ways = if length >= LEAST_TWO_WAYS { 2 } else { 1 };
        let taps = length.div_ceil(ways);
        let keys = keys(builder, &values, [length, ways * taps], weight);
        let columns = builder.reshape(&keys, &[1, groups, taps, ways * group]);
        let pooled = match ways {
            1 => maxima.clone(),
            _ => builder.temporary(Element::I16, &[1, 1, groups, ways * group]),
        };
        let walks = [Walk { size: taps, ..Walk::POINT }, Walk::POINT];
        builder.pool(PoolKind::Max, walks, &columns.permuted(&[0, 2, 1, 3]), &pooled, None);
        if ways == 2 {
            let [even, odd] = [0, group].map(|start| pooled.slice(3, start, group));
            builder.write(&maxima, Pointwise::binary(Elementwise::Max, &even, &odd));
        }
    }
    best
}

/// `weight * value - index` for pixels that each hold several lines of `length`, with those lines
/// interleaved. Each gets `count` keys: its last one again, if that is more than it has.
fn keys(builder: &mut Builder, pixels: &Map, [length, count]: [usize; 2], weight: i16) -> Map {
    let mut shape = pixels.shape();
    let (depth, group) = (shape[3], shape[3] / length);
    shape[3] = count * group;
    let index = |at: usize| (at / group).min(length - 1);
    let weights = picking(shape[3], depth, weight, |at| Some(at % group * length + index(at)));
    let channel = |at| ChannelScale { bias: -(index(at) as i64), scale: Scale::ONE };
    let channels = (0..shape[3]).map(channel).collect();
    let keys = builder.temporary(Element::I16, &shape);
    builder.convolve(&Convolve { channels, ..Convolve::unscaled(weights) }, pixels, &keys);
    keys
}

/// `lines` as an image of rows of `width` lines, with as many in each pixel as divide a row.
pub fn as_rows(lines: &Map, width: usize) -> Option<Map> {
    let (height, group) =
        (lines.extent(0) / width, (1..=GROUP).rfind(|&n| width.is_multiple_of(n))?);
    let suits = height * width == lines.extent(0) && height >= PARTS && height.max(width) <= EXTENT;
    suits.then(|| lines.reshaped(&[1, height, width / group, group * lines.extent(1)]))?
}

/// As [`greatest_keys`] for [`as_rows`]. It is slower, but every step keeps to the rows of the
/// image, so that all can be cascaded with the layer that computes it.
pub fn greatest_keys_by_rows(
    builder: &mut Builder,
    image: &Map,
    length: usize,
    weight: i16,
) -> Map {
    let (mut best, group) = (keys(builder, image, [length; 2], weight), image.extent(3) / length);
    while best.extent(3) > group {
        // The halves of an odd count share the middle key.
        let half = (best.extent(3) / group).div_ceil(2) * group;
        let [first, last] = [0, best.extent(3) - half].map(|start| best.slice(3, start, half));
        best = builder.compute(Element::I16, Pointwise::binary(Elementwise::Max, &first, &last));
    }
    best
}

/// Stores `indices`, which are not negative, in `[count, low and high word]`. An image keeps its rows.
pub fn store_words(builder: &mut Builder, indices: &Map, words: &Map) {
    let spread = |builder: &mut Builder, pixels: &Map, words: &Map| {
        let mut shape = pixels.shape();
        let weights =
            picking(2 * shape[3], shape[3], 1, |at| at.is_multiple_of(2).then_some(at / 2));
        shape[3] *= 2;
        let output = builder.reshape(words, &shape);
        builder.convolve(&Convolve::unscaled(weights), pixels, &output);
    };
    if indices.rank() == 4 {
        return spread(builder, indices, words);
    }
    let total = indices.elements();
    let indices = builder.reshape(indices, &[total]);
    for (start, count, group) in parts(builder, total, total) {
        let input = builder.reshape(&indices.slice(0, start, count), &[1, 1, count / group, group]);
        spread(builder, &input, &words.slice(0, start, count));
    }
}
