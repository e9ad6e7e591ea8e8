//! The largest or smallest value over any axes, and its position along one.

use super::total::{as_window, whole_window};
use super::{Builder, Map, Pointwise, Walk, many_lines};
use crate::ethosu::program::{Element, Elementwise, OperandScaling, Pooling, Scale};
use crate::ops::{ArgExtreme, Extreme, Fold, Layer, PoolKind, Reduction, merge_axes, remaining};
use crate::tensor::DType;

/// A minimum of up to this many values is found by elementwise minima of halves. Longer ones take
/// fewer operations as a max pool of the negated values.
const HALVED_MINIMUM: usize = 8;
/// Pooling over channels reads one value a cycle. More than this many channels are first reduced by
/// elementwise maxima of halves, unless the tensor has at most `SMALL_TENSOR` elements.
const POOLED_DEPTH: usize = 16;
const SMALL_TENSOR: usize = 2048;
/// The same where the NPU transposes the lines, and pools 16 at once.
const SMALL_TRANSPOSED_TENSOR: usize = 4096;
/// How many indices fit below an 8-bit value in an `i16`, whichever its sign.
const PACKED_INDICES: usize = 128;
/// The longest axis whose indices fit an `i16`.
pub const SEARCHED_EXTENT: usize = 1 << 15;

pub(super) fn lower(builder: &mut Builder, reduction: &Reduction) {
    let input = builder.input(0).raw();
    let reduced = &reduction.reduced;
    let result = match reduction.fold {
        Fold::Any | Fold::Max => extreme(builder, Elementwise::Max, &input, reduced),
        _ if builder.native.reducing_pools
            || input.element == Element::I32
            || reduction.count <= HALVED_MINIMUM =>
        {
            extreme(builder, Elementwise::Min, &input, reduced)
        }
        // There is no minimum pool.
        _ => {
            let mirror = mirrored(builder, &input);
            let largest = extreme(builder, Elementwise::Max, &mirror, reduced);
            mirrored(builder, &largest)
        }
    };
    builder.define(0, &result);
}

/// The stored values in the opposite order: the least of the type becomes the greatest.
fn mirrored(builder: &mut Builder, map: &Map) -> Map {
    let (least, greatest) = map.element.range();
    builder.compute(map.element, Pointwise::subtract(least + greatest, map))
}

/// The maxima or minima over the `reduced` axes, in row-major order but of unspecified shape.
fn extreme(builder: &mut Builder, mode: Elementwise, input: &Map, reduced: &[bool]) -> Map {
    let pools = has_pool(builder, mode, input);
    // Arm's streams show minima, and maxima of 32 bits, only along one axis at a time.
    let takes_planes = mode == Elementwise::Max && input.element != Element::I32;
    let suits = |(_, axes): &(_, [bool; 4])| pools && (takes_planes || !(axes[1] && axes[2]));
    if let Some((shape, reduced)) =
        as_window(&input.shape(), reduced, builder.limits.pool_kernel).filter(suits)
    {
        let input = builder.reshape(input, &shape);
        let maxima = builder.temporary(input.element, &remaining(&shape, &reduced, true));
        builder.pool_as(pooling(mode), whole_window(&shape, &reduced), &input, &maxima, None);
        return maxima;
    }
    let (shape, reduced) = merge_axes(&input.shape(), reduced);
    let (mut map, mut outer) = (input.clone(), 1);
    for (axis, &length) in shape.iter().enumerate() {
        if reduced[axis] {
            map =
                builder.reshape(&map, &lines([outer, length, shape[axis + 1..].iter().product()]));
            map = along_lines(builder, mode, map);
        } else {
            outer *= length;
        }
    }
    map
}

fn has_pool(builder: &Builder, mode: Elementwise, input: &Map) -> bool {
    builder.native.reducing_pools || mode == Elementwise::Max && input.element != Element::I32
}

fn pooling(mode: Elementwise) -> Pooling {
    if mode == Elementwise::Max { Pooling::Max } else { Pooling::Min }
}

/// `[outer, length, inner]`, without a last extent of 1 so that the lines become channels.
fn lines(split: [usize; 3]) -> Vec<usize> {
    split[..if split[2] == 1 { 2 } else { 3 }].to_vec()
}

/// Reduces axis 1 of [`lines`] to extent 1.
fn along_lines(builder: &mut Builder, mode: Elementwise, mut map: Map) -> Map {
    let longest_window = builder.limits.pool_kernel.area;
    let has_pool = has_pool(builder, mode, &map);
    let small = if builder.native.reducing_pools { SMALL_TRANSPOSED_TENSOR } else { SMALL_TENSOR };
    let pools = |map: &Map| {
        let is_deep = map.rank() == 2 && map.extent(1) > POOLED_DEPTH;
        has_pool && map.extent(1) <= longest_window && (!is_deep || map.elements() <= small)
    };
    while map.extent(1) > 1 && !pools(&map) {
        // The halves of an odd length share the middle value.
        let (length, half) = (map.extent(1), map.extent(1).div_ceil(2));
        let [first, last] = [0, length - half].map(|start| map.slice(1, start, half));
        map = builder.compute(map.element, Pointwise::binary(mode, &first, &last));
    }
    let (mut shape, length) = (map.shape(), map.extent(1));
    if length == 1 {
        return map;
    }
    if builder.native.reducing_pools {
        return builder.pool_lines(pooling(mode), &map);
    }
    let inner = map.elements() / shape[0] / length;
    let pixels = builder.reshape(&map, &[1, shape[0], length, inner]);
    let maxima = builder.temporary(map.element, &[1, shape[0], 1, inner]);
    let walks = [Walk::POINT, Walk { size: length, ..Walk::POINT }];
    builder.pool(PoolKind::Max, walks, &pixels, &maxima, None);
    shape[1] = 1;
    builder.reshape(&maxima, &shape)
}

pub(super) fn lower_position(builder: &mut Builder, op: &ArgExtreme, layer: &Layer) {
    let input = builder.input(0).raw();
    let input = builder.reshape(&input, &lines(op.split(&layer.input().shape)));
    let indices = match input.element {
        _ if builder.native.reducing_pools => {
            let values =
                if op.extreme == Extreme::Largest { input } else { mirrored(builder, &input) };
            builder.pool_lines(Pooling::ArgMax, &values)
        }
        Element::I8 | Element::U8 if input.extent(1) <= PACKED_INDICES => {
            let width = layer.input().shape.nhwc()[2];
            packed_search(builder, op.extreme, &input, width)
        }
        _ => masked_search(builder, op.extreme, &input),
    };
    if indices.element == Element::I32 && layer.output().dtype() == DType::I32 {
        return builder.define(0, &indices);
    }
    let output = if layer.output().dtype() == DType::I64 {
        let words = builder.output_words(0);
        if indices.elements() >= many_lines::LEAST_LINES && indices.element == Element::I16 {
            return many_lines::store_words(builder, &indices, &words);
        }
        builder.fill(0, &words.slice(1, 1, 1));
        words.slice(1, 0, 1)
    } else {
        builder.output(0).raw()
    };
    let [indices, output] = match indices.rank() {
        4 => [indices.clone(), output.reshaped(&indices.shape()).expect("it is regular")],
        _ => [builder.reshape(&indices, &output.shape()), output],
    };
    builder.write(&output, Pointwise::add(&indices, 0));
}

/// One constant for each index along axis 1 of `map`, to broadcast against it.
fn ramp(builder: &mut Builder, map: &Map, first: i32) -> Map {
    let shape = [map.extent(1), 1];
    let values = (0..shape[0] as i32).map(|index| first - index);
    builder.constant(map.element, &shape[..map.rank() - 1], values)
}

/// The largest of `128 * value - index` holds both the best value and its first index. Where the
/// lines are the channels of an image, that is `width` pixels wide.
fn packed_search(builder: &mut Builder, extreme: Extreme, input: &Map, width: usize) -> Map {
    const STEP: u16 = PACKED_INDICES as u16;
    let middle = if input.element == Element::U8 { 128 } else { 0 };
    let values = input.with_zero_point(middle);
    let factors = |a, b| OperandScaling::Factors { a, b };
    let best = if many_lines::suits(input) {
        let weight = if extreme == Extreme::Largest { STEP as i16 } else { -(STEP as i16) };
        match many_lines::as_rows(&values, width).filter(|_| builder.frugal) {
            Some(image) => {
                many_lines::greatest_keys_by_rows(builder, &image, input.extent(1), weight)
            }
            None => many_lines::greatest_keys(builder, &values, weight),
        }
    } else {
        let ramp = ramp(builder, input, middle).with_zero_point(middle);
        let keys = match extreme {
            Extreme::Largest => {
                Pointwise::binary(Elementwise::Add(factors(STEP, 1)), &values, &ramp)
            }
            Extreme::Smallest => {
                Pointwise::binary(Elementwise::Subtract(factors(1, STEP)), &ramp, &values)
            }
        };
        let keys = builder.compute(Element::I16, keys);
        let best = along_lines(builder, Elementwise::Max, keys);
        builder.reshape(&best, &[best.elements()])
    };
    // Natural rounding adds another half of a step, so this rounds up.
    let value = Pointwise::add(&best, i32::from(STEP / 2 - 1)).shift(STEP.ilog2() as u8).natural();
    let value = builder.compute(Element::I16, value);
    let index = Pointwise::binary(Elementwise::Subtract(factors(STEP, 1)), &value, &best);
    builder.compute(Element::I16, index)
}

/// Finds the best value, masks the other positions with the least `i16`, and takes the maximum of
/// the reversed indices that remain.
fn masked_search(builder: &mut Builder, extreme: Extreme, input: &Map) -> Map {
    let values = match extreme {
        Extreme::Largest => input.clone(),
        Extreme::Smallest => mirrored(builder, input),
    };
    let best = along_lines(builder, Elementwise::Max, values.clone());
    let sink = Scale { multiplier: SEARCHED_EXTENT as u32, shift: 0 };
    let masks = builder.compute(Element::I16, Pointwise::subtract(&values, &best).scale(sink));
    let last = input.extent(1) as i32 - 1;
    let countdown = ramp(builder, &masks, last);
    let keys = builder.compute(Element::I16, Pointwise::add(&masks, &countdown));
    let first = along_lines(builder, Elementwise::Max, keys);
    let first = builder.reshape(&first, &[first.elements()]);
    builder.compute(Element::I16, Pointwise::subtract(last, &first))
}
