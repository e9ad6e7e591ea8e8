//! Picking, reordering and joining elements, by addressing wherever that can do it.

use std::sync::Arc;

use super::{Axis, Builder, Map, Pointwise, tiling};
use crate::ethosu::limits::LIVE_TENSORS;
use crate::ethosu::program::{Element, Function, Table};
use crate::fixed_point;
use crate::ops::{Concat, Layer, Rearrange, Selection};

/// A transpose that needs more operations than this is done in several passes, to save flash.
const PIECES_IN_ONE_PASS: usize = 1024;

pub(super) fn lower(builder: &mut Builder, op: &Rearrange, layer: &Layer) {
    let input = builder.input(0);
    for (index, selection) in op.selections(&layer.input().shape).iter().enumerate() {
        let mut result = selected(&input, selection);
        let dense = Map::dense(result.buffer, &result.shape(), result.element, 0);
        if matches!(op, Rearrange::Transpose { .. })
            && tiling::outer_count(&[dense, result.clone()]) > PIECES_IN_ONE_PASS
        {
            result = transpose_in_passes(builder, &input, selection);
        }
        builder.define(index, &result);
    }
}

/// Brings one axis forward in each pass, which takes few operations at any rank.
fn transpose_in_passes(builder: &mut Builder, input: &Map, selection: &Selection) -> Map {
    let (mut map, mut held) = (input.clone(), Vec::from_iter(0..input.rank()));
    for (place, stride) in selection.walk.iter().enumerate() {
        let at = held.iter().position(|&axis| axis == stride.axis).expect("it is a permutation");
        if at > place {
            held[place..=at].rotate_right(1);
            map.axes[place..=at].rotate_right(1);
            map = builder.packed(&map);
        }
    }
    map
}

fn selected(input: &Map, selection: &Selection) -> Map {
    let source = input.reshaped(&selection.source).expect("a selection only splits axes");
    let strides: Vec<_> = source.axes.iter().map(|axis| axis.stride).collect();
    let (start, loops) = selection.addressed(&strides);
    let axes = loops.map(|(extent, stride)| Axis { extent, stride }).collect();
    Map { offset: source.offset + start, axes, ..source }
}

pub(super) fn lower_concat(builder: &mut Builder, op: &Concat, layer: &Layer) {
    let result = layer.output();
    if layer.operands.len() == 1 && layer.input().element == result.element {
        let input = builder.input(0);
        return builder.define(0, &input);
    }
    let (axis, output) = (op.axis_in(result), builder.output(0));
    let (rows, mut start) = (result.shape[..axis].iter().product(), 0);
    for (index, operand) in layer.operands.iter().enumerate() {
        let shape = &operand.ty.shape;
        let extent = if op.new_axis { 1 } else { shape[axis] };
        let part = output.slice(axis, start, extent).reshaped(shape).expect("only a 1 is dropped");
        start += extent;
        let input = builder.input(index);
        let table = fixed_point::concat::table(&operand.ty.element, &result.element);
        match table.filter(|_| output.element == Element::U8) {
            Some(table) => {
                let rescale = Function::Table(Table::Bytes(Arc::new(table)));
                builder.write(&part.raw(), Pointwise::identity(&input.raw()).function(rescale));
            }
            // Relocation takes time quadratic in the number of operands.
            None if layer.operands.len() > LIVE_TENSORS => builder.copy(&input, &part),
            None => {
                builder.relocate(&input, &part, rows).unwrap_or_else(|| builder.copy(&input, &part))
            }
        }
    }
}
