//! Repeating a tensor, and trading channels for rows and columns.

use super::{ANY_TENSOR, Rearrange, Selection, Stride};
use crate::ops::relation::{Checked, bad_attribute, nhwc, one_per_axis};
use crate::ops::{AttributeSpec, Kind, Op, OperandSpec, Signature};
use crate::tensor::Shape;

const FEATURE_MAP: &[OperandSpec] =
    &[OperandSpec::one("input", "`[batch, height, width, channels]`.")];
const BLOCK: &[AttributeSpec] =
    &[AttributeSpec::required("block", Kind::Int { min: 1 }, "The side of a square of pixels.")];

pub static TILE: Signature = Signature {
    name: "tile",
    doc: "Repeats the whole tensor along each axis.",
    stem: "tiled",
    operands: ANY_TENSOR,
    attributes: &[AttributeSpec::required("repeats", Kind::Ints { min: 1 }, "Copies, per axis.")],
    build: |attributes| Op::Rearrange(Rearrange::Tile { repeats: attributes.sizes("repeats") }),
};

pub static DEPTH_TO_SPACE: Signature = Signature {
    name: "depth_to_space",
    doc: "Spreads each pixel's channels over a square of pixels, row by row.",
    stem: "spread",
    operands: FEATURE_MAP,
    attributes: BLOCK,
    build: |attributes| {
        Op::Rearrange(Rearrange::DepthToSpace { block: attributes.int("block") as usize })
    },
};

pub static SPACE_TO_DEPTH: Signature = Signature {
    name: "space_to_depth",
    doc: "Gathers each square of pixels, row by row, into the channels of one pixel.",
    stem: "gathered",
    operands: FEATURE_MAP,
    attributes: BLOCK,
    build: |attributes| {
        Op::Rearrange(Rearrange::SpaceToDepth { block: attributes.int("block") as usize })
    },
};

/// Both directions exchange the same two of six axes.
const EXCHANGE: [usize; 6] = [0, 1, 3, 2, 4, 5];

pub(super) fn tile(input: &Shape, repeats: &[usize]) -> Checked<Selection> {
    one_per_axis("repeats", repeats.len(), input)?;
    let all = Selection::all(input);
    let repeated = |&once: &Stride| [Stride { count: repeats[once.axis], step: 0, ..once }, once];
    let walk = all.walk.iter().flat_map(repeated).collect();
    let shape = input.iter().zip(repeats).map(|(extent, &count)| extent.saturating_mul(count));
    Ok(Selection { walk, shape: Shape(shape.collect()), ..all })
}

pub(super) fn depth_to_space(input: &Shape, block: usize) -> Checked<Selection> {
    let [batch, height, width, channels] = nhwc(input)?;
    let pixels = block.saturating_mul(block);
    if !channels.is_multiple_of(pixels) {
        let message = format!("{channels} channels do not divide among {block}x{block} pixels");
        return Err(bad_attribute(
            "block",
            message,
            format!("use a multiple of {pixels} channels"),
        ));
    }
    let depth = channels / pixels;
    let selection = Selection::permuted(&[batch, height, width, block, block, depth], &EXCHANGE);
    Ok(selection.shaped([batch, height * block, width * block, depth]))
}

pub(super) fn space_to_depth(input: &Shape, block: usize) -> Checked<Selection> {
    let [batch, height, width, channels] = nhwc(input)?;
    if !height.is_multiple_of(block) || !width.is_multiple_of(block) {
        let message = format!("{height}x{width} pixels do not divide into squares of {block}");
        return Err(bad_attribute("block", message, format!("`pad` to multiples of {block}")));
    }
    let (rows, columns) = (height / block, width / block);
    let selection = Selection::permuted(&[batch, rows, block, columns, block, channels], &EXCHANGE);
    Ok(selection.shaped([batch, rows, columns, channels.saturating_mul(block * block)]))
}
