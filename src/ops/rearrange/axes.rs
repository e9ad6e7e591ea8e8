//! Reordering, reversing, adding and removing whole axes.

use super::{ANY_TENSOR, Rearrange, Selection};
use crate::ops::relation::{Checked, bad_attribute, one_per_axis, resolve_axis};
use crate::ops::{AttributeSpec, Kind, Op, Signature};
use crate::tensor::Shape;

pub static TRANSPOSE: Signature = Signature {
    name: "transpose",
    doc: "Reorders the axes.\n\n\
          While the last axis stays last this is usually free on the NPU. Moving the last axis \
          copies one element at a time, which is slow.",
    stem: "transposed",
    operands: ANY_TENSOR,
    attributes: &[AttributeSpec::required(
        "order",
        Kind::AXES,
        "For each axis of the result, the input's axis that it is.",
    )],
    build: |attributes| Op::Rearrange(Rearrange::Transpose { order: attributes.ints("order") }),
};

pub static REVERSE: Signature = Signature {
    name: "reverse",
    doc: "Reverses the order of the elements along some axes.",
    stem: "reversed",
    operands: ANY_TENSOR,
    attributes: &[AttributeSpec::required("axes", Kind::AXES, "The axes; -1 is the last.")],
    build: |attributes| Op::Rearrange(Rearrange::Reverse { axes: attributes.ints("axes") }),
};

pub static SQUEEZE: Signature = Signature {
    name: "squeeze",
    doc: "Removes axes of extent 1.",
    stem: "squeezed",
    operands: ANY_TENSOR,
    attributes: &[AttributeSpec::optional("axes", Kind::AXES, "The axes; all such if left out.")],
    build: |attributes| Op::Rearrange(Rearrange::Squeeze { axes: attributes.some_ints("axes") }),
};

pub static EXPAND_DIMS: Signature = Signature {
    name: "expand_dims",
    doc: "Inserts an axis of extent 1.",
    stem: "expanded",
    operands: ANY_TENSOR,
    attributes: &[AttributeSpec::required("axis", Kind::AXIS, "The new axis; -1 is the last.")],
    build: |attributes| Op::Rearrange(Rearrange::ExpandDims { axis: attributes.int("axis") }),
};

pub(super) fn transpose(input: &Shape, order: &[i64]) -> Checked<Selection> {
    one_per_axis("order", order.len(), input)?;
    Ok(Selection::permuted(input, &distinct_axes("order", order, input)?))
}

pub(super) fn reverse(input: &Shape, axes: &[i64]) -> Checked<Selection> {
    let axes = distinct_axes("axes", axes, input)?.into_iter();
    Ok(axes.fold(Selection::all(input), |selection, axis| {
        selection.narrowed(axis, input[axis].saturating_sub(1), input[axis], -1)
    }))
}

pub(super) fn squeeze(input: &Shape, axes: Option<&[i64]>) -> Checked<Selection> {
    let axes = match axes {
        Some(axes) => distinct_axes("axes", axes, input)?,
        None => (0..input.rank()).filter(|&axis| input[axis] == 1).collect(),
    };
    if let Some(&axis) = axes.iter().find(|&&axis| input[axis] != 1) {
        let message = format!("axis {axis} of {input} has extent {}, not 1", input[axis]);
        return Err(bad_attribute("axes", message, "`slice` it down to one position first"));
    }
    let kept = (0..input.rank()).filter(|axis| !axes.contains(axis)).map(|axis| input[axis]);
    Ok(Selection::all(input).shaped(kept.collect::<Vec<_>>()))
}

pub(super) fn expand_dims(input: &Shape, axis: i64) -> Checked<Selection> {
    let mut shape = input.to_vec();
    shape.insert(resolve_axis("axis", axis, input.rank() + 1)?, 1);
    Ok(Selection::all(input).shaped(shape))
}

fn distinct_axes(name: &'static str, axes: &[i64], input: &Shape) -> Checked<Vec<usize>> {
    let mut resolved = Vec::new();
    for &axis in axes {
        let axis = resolve_axis(name, axis, input.rank())?;
        if resolved.contains(&axis) {
            let message = format!("axis {axis} is listed twice");
            return Err(bad_attribute(name, message, "list each axis once"));
        }
        resolved.push(axis);
    }
    Ok(resolved)
}
