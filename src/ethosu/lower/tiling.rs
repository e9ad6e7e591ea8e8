//! Cuts maps of any rank and size into the three-axis pieces that one operation can walk.

use smallvec::{SmallVec, smallvec};

use super::map::Axis;
use super::{Builder, Map};
use crate::ethosu::limits::EXTENT;

/// One axis of several maps of the same shape.
type Joint = SmallVec<[Axis; 3]>;

/// Matching pieces of `maps`, which share a shape. The first is the output.
pub(super) fn pieces(builder: &mut Builder, maps: &[Map]) -> Vec<Vec<Map>> {
    cut(builder, maps, &arranged(maps))
}

/// As [`pieces`] of an output and an input, with the output's adjacent axis as the columns and the
/// input's as the channels. `None` unless each has one, and they differ.
pub(super) fn transposed_pieces(builder: &mut Builder, maps: &[Map; 2]) -> Option<Vec<Vec<Map>>> {
    let mut axes: Vec<Joint> =
        (0..maps[0].rank()).map(|axis| maps.iter().map(|map| map.axes[axis]).collect()).collect();
    axes.sort_by_key(|joint| std::cmp::Reverse(joint[0].stride));
    let mut axes = merged(&axes);
    let columns = axes.pop_if(|joint| joint[0].stride == 1 && joint[1].stride != 1)?;
    let channels = axes.remove(axes.iter().position(|joint| joint[1].stride == 1)?);
    axes.push(smallvec![Axis { extent: 1, stride: 0 }; 2]);
    axes.sort_by_key(|joint| joint[0].extent);
    axes.extend([columns, channels]);
    Some(cut(builder, maps, &axes))
}

/// `maps` with these `axes`, cut until only the last three are longer than 1.
fn cut(builder: &mut Builder, maps: &[Map], axes: &[Joint]) -> Vec<Vec<Map>> {
    let with_axes = |(index, map): (usize, &Map)| {
        map.with_axes(axes.iter().map(|joint| joint[index]).collect())
    };
    let mut pieces: Vec<Vec<Map>> = vec![maps.iter().enumerate().map(with_axes).collect()];
    for (axis, joint) in axes.iter().enumerate() {
        let most = if axis + 3 < axes.len() { 1 } else { EXTENT };
        if joint[0].extent <= most && joint[0].extent > 0 {
            continue;
        }
        for piece in std::mem::take(&mut pieces) {
            for (start, count) in builder.chunks(joint[0].extent, most) {
                pieces.push(piece.iter().map(|map| map.slice(axis, start, count)).collect());
            }
        }
    }
    pieces
}

/// How many pieces the axes beyond the three of one operation make.
pub(super) fn outer_count(maps: &[Map]) -> usize {
    arranged(maps).iter().rev().skip(3).map(|joint| joint[0].extent).product()
}

/// `input` and `output` as `[matrices, a, b]`, if the input has `b` adjacent and the output `a`.
pub(super) fn as_matrices(input: &Map, output: &Map) -> Option<[Map; 2]> {
    let mut axes: Vec<Joint> =
        (0..input.rank()).map(|at| smallvec![output.axes[at], input.axes[at]]).collect();
    axes.sort_by_key(|joint| std::cmp::Reverse(joint[0].stride));
    let mut axes = merged(&axes);
    let a = axes.pop_if(|joint| joint[0].stride == 1)?;
    let b = axes.remove(axes.iter().position(|joint| joint[1].stride == 1)?);
    let matrices = axes.pop().unwrap_or(smallvec![Axis { extent: 1, stride: 0 }; 2]);
    let with = |map: &Map, side: usize| map.with_axes(smallvec![matrices[side], a[side], b[side]]);
    axes.is_empty().then(|| [with(input, 1), with(output, 0)])
}

fn arranged(maps: &[Map]) -> Vec<Joint> {
    let unit: Joint = smallvec![Axis { extent: 1, stride: 0 }; maps.len()];
    let mut axes = Vec::with_capacity(3 + maps[0].rank());
    axes.resize(3, unit);
    axes.extend((0..maps[0].rank()).map(|axis| maps.iter().map(|map| map.axes[axis]).collect()));
    as_stored(&axes).unwrap_or_else(|| rearranged(axes))
}

/// The buffers' own rows, columns and channels, if one operation can use them. The scheduler can
/// then choose the brick layout.
fn as_stored(axes: &[Joint]) -> Option<Vec<Joint>> {
    let [leading @ .., columns, channels] = axes else { return None };
    let rows = match &merged(leading)[..] {
        [] => leading.last()?.clone(),
        [rows] => rows.clone(),
        _ => return None,
    };
    is_adjacent(channels).then(|| vec![rows, columns.clone(), channels.clone()])
}

/// The order that needs the fewest pieces: channels last, and the two longest axes before them.
fn rearranged(mut axes: Vec<Joint>) -> Vec<Joint> {
    let unit = axes[0].clone();
    axes.sort_by_key(|joint| std::cmp::Reverse(joint[0].stride.abs()));
    let mut axes = merged(&axes);
    let channels = axes.pop_if(|joint| is_adjacent(joint)).unwrap_or(unit.clone());
    axes.sort_by_key(|joint| joint[0].extent);
    let mut axes = [vec![unit; 2], axes].concat();
    let outer = axes.len() - 2;
    axes[outer..].sort_by_key(|joint| (joint[0].extent > 1, -joint[0].stride.abs()));
    axes.push(channels);
    axes
}

/// Without axes of extent 1, and with neighbours joined where every map allows it.
fn merged(axes: &[Joint]) -> Vec<Joint> {
    let mut merged: Vec<Joint> = Vec::new();
    for inner in axes.iter().filter(|joint| joint[0].extent > 1) {
        match merged.last_mut() {
            Some(outer)
                if outer.iter().zip(inner).all(|(outer, &inner)| outer.continues(inner)) =>
            {
                for (outer, inner) in outer.iter_mut().zip(inner) {
                    *outer = Axis { extent: outer.extent * inner.extent, ..*inner };
                }
            }
            _ => merged.push(inner.clone()),
        }
    }
    merged
}

fn is_adjacent(joint: &Joint) -> bool {
    joint.iter().all(|axis| axis.extent == 1 || matches!(axis.stride, 0 | 1))
}
