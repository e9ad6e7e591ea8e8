//! Picking, reordering and joining elements, by addressing wherever that can do it.

use std::sync::Arc;

use super::{Axis, Builder, Map, Pointwise};
use crate::ethosu::program::{Element, Function, Table};
use crate::graph::Layer;
use crate::ops::{Concat, Rearrange, Selection};
use crate::quant;

pub(super) fn lower(builder: &mut Builder, op: &Rearrange, layer: &Layer) {
    let input = builder.input(0);
    for (index, selection) in op.selections(&layer.input().shape).iter().enumerate() {
        builder.define(index, &selected(&input, selection));
    }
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
        let table = quant::concat::table(&operand.ty.element, &result.element);
        match table.filter(|_| output.element == Element::U8) {
            Some(table) => {
                let rescale = Function::Table(Table::Bytes(Arc::new(table)));
                builder.write(&part.raw(), Pointwise::identity(&input.raw()).function(rescale));
            }
            None => {
                builder.relocate(&input, &part, rows).unwrap_or_else(|| builder.copy(&input, &part))
            }
        }
    }
}
