//! Operators that move stored values.

use avior_rt::kernels::resize::Sampling;
use avior_rt::kernels::tosa::Positions;

use super::{Export, in_block, lacking, require_integers, zero_point};
use crate::formats::error::Result;
use crate::formats::tosa::sampling::agree;
use crate::formats::tosa::schema::NEAREST;
use crate::formats::tosa::write::{Field, Id};
use crate::ops::{Border, Concat, Layer, Pad, Rearrange, Resize, ResizeKind, Selection};

pub fn concat(out: &mut Export, op: &Concat, layer: &Layer, inputs: &[Id]) -> Result<Id> {
    let result = layer.output();
    if layer.operands.iter().any(|operand| operand.ty.element != result.element) {
        return Err(lacking(layer));
    }
    let (axis, mut inputs) = (op.axis_in(result), inputs.to_vec());
    if op.new_axis {
        let mut shape = result.shape.clone();
        shape.0[axis] = 1;
        inputs.iter_mut().for_each(|id| *id = out.reshape(*id, &shape));
    }
    Ok(out.concat(&inputs, axis))
}

pub fn pad(out: &mut Export, op: &Pad, layer: &Layer, mut input: Id) -> Result<Id> {
    let element = &layer.input().element;
    let skipped = match op.border {
        Border::Zero => return Ok(out.pad(input, &op.before, &op.after, zero_point(element))),
        Border::Stored(value) => {
            return Ok(out.pad(input, &op.before, &op.after, in_block(value, element.dtype)));
        }
        Border::Mirror { repeats_edge } => usize::from(!repeats_edge),
    };
    for (axis, &extent) in layer.input().shape.iter().enumerate() {
        let (before, after) = (op.before[axis], op.after[axis]);
        let mut mirror =
            |start, count| (count > 0).then(|| stepped(out, input, axis, start, count, -1));
        let first = mirror((before + skipped).saturating_sub(1), before);
        let last = mirror((extent - 1).saturating_sub(skipped), after);
        input =
            out.concat(&[first, Some(input), last].into_iter().flatten().collect::<Vec<_>>(), axis);
    }
    Ok(input)
}

pub fn rearrange(out: &mut Export, op: &Rearrange, input: Id) -> Vec<Id> {
    let shape = out.shape(input);
    let selections = op.selections(&shape);
    if let Rearrange::Tile { repeats } = op {
        let inputs = [input, out.sizes(repeats)];
        return vec![out.shaped("TILE", &[], &inputs, &selections[0].shape)];
    }
    selections.iter().map(|selection| select(out, selection, input)).collect()
}

/// `selection` walks each axis of its source once.
fn select(out: &mut Export, selection: &Selection, input: Id) -> Id {
    let mut value = out.reshape(input, &selection.source);
    for each in &selection.walk {
        value = stepped(out, value, each.axis, selection.start[each.axis], each.count, each.step);
    }
    let (order, counts): (Vec<_>, Vec<_>) =
        selection.walk.iter().map(|each| (each.axis, each.count)).unzip();
    if !order.is_sorted() {
        value = out.shaped("TRANSPOSE", &[Field::Sizes(order)], &[value], &counts);
    }
    out.reshape(value, &selection.shape)
}

/// TOSA's SLICE has no step, so each position taken becomes the first of a row of `step`.
fn stepped(out: &mut Export, input: Id, axis: usize, start: usize, count: usize, step: i64) -> Id {
    let gap = if count > 1 { step.unsigned_abs() as usize } else { 1 };
    let reach = (count - 1) * gap;
    let mut value = out.slice(input, axis, if step < 0 { start - reach } else { start }, reach + 1);
    if gap > 1 {
        let mut shape = out.shape(value);
        let [outer, inner] = [&shape[..axis], &shape[axis + 1..]].map(|part| part.iter().product());
        value = out.reshape(value, &[outer, reach + 1, inner]);
        value = out.pad(value, &[0; 3], &[0, gap - 1, 0], 0);
        value = out.reshape(value, &[outer * count, gap, inner]);
        value = out.slice(value, 1, 0, 1);
        shape.0[axis] = count;
        value = out.reshape(value, &shape);
    }
    if step < 0 && count > 1 {
        out.like("REVERSE", &[Field::Int(axis as i32)], &[value])
    } else {
        value
    }
}

pub fn resize(out: &mut Export, op: &Resize, layer: &Layer, input: Id) -> Result<Id> {
    require_integers(layer)?;
    let axes = op.samplings(&layer.input().shape).map(positions);
    let (ResizeKind::Nearest, [Some((y, bottom)), Some((x, right))]) = (op.kind, axes) else {
        return Err(lacking(layer));
    };
    let inputs = [
        input,
        out.extents([y.unit, y.step, x.unit, x.step]),
        out.extents([y.offset, x.offset]),
        out.extents([bottom, right]),
    ];
    Ok(out.shaped("RESIZE", &[Field::Int(NEAREST)], &inputs, &layer.output().shape))
}

/// The positions of `sampling` and the border after them, if TOSA's bounds allow both.
fn positions(sampling: Sampling) -> Option<(Positions, i64)> {
    let [input, output] = sampling.spans().map(|span| span as i64);
    let common = (1..=output).rev().find(|n| input % n == 0 && output % n == 0)?;
    let (input, output) = (input / common, output / common);
    // TOSA takes the nearest pixel, so rounding down is starting half a pixel early.
    let offset =
        i64::from(sampling.half_pixel) * input - i64::from(!sampling.align_corners) * output;
    let positions @ Positions { unit, step, .. } =
        Positions { unit: 2 * output, step: 2 * input, offset };
    let border = step * (sampling.output as i64 - 1) + offset - unit * (sampling.input as i64 - 1);
    let is_allowed =
        unit <= 1 << 11 && (1..16 * unit).contains(&step) && (-16 * unit..unit).contains(&border);
    (is_allowed && agree(positions, sampling)).then_some((positions, border))
}
