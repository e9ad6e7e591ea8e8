//! Cutting a tensor into several along an axis.

use super::{ANY_TENSOR, Rearrange, Selection};
use crate::ops::relation::{Checked, bad_attribute, resolve_axis};
use crate::ops::{AttributeSpec, Kind, Op, Signature};
use crate::tensor::Shape;

/// Each result is a tensor of the graph, so a slip in an axis must not make millions.
const MOST_RESULTS: usize = 1 << 14;

const AXIS: AttributeSpec =
    AttributeSpec::required("axis", Kind::AXIS, "The axis to cut; -1 is the last.");

pub static SPLIT: Signature = Signature {
    name: "split",
    doc: "Cuts a tensor along an axis, into equal `parts` or into the given `sizes`.\n\n\
          Name the results with `let (a, b) = split(…)`. On the NPU, later layers read them where \
          they lie.",
    stem: "part",
    operands: ANY_TENSOR,
    attributes: &[
        AXIS,
        AttributeSpec::optional("parts", Kind::Int { min: 1 }, "The number of equal results."),
        AttributeSpec::optional(
            "sizes",
            Kind::Ints { min: -1 },
            "The extent of each result. One may be -1, for whatever remains.",
        ),
    ],
    build: |attributes| {
        Op::Rearrange(Rearrange::Split {
            axis: attributes.int("axis"),
            parts: attributes.get("parts").map(|_| attributes.int("parts") as usize),
            sizes: attributes.some_ints("sizes"),
        })
    },
};

pub static UNPACK: Signature = Signature {
    name: "unpack",
    doc: "Gives one result for each position along an axis, without that axis.",
    stem: "item",
    operands: ANY_TENSOR,
    attributes: &[AXIS],
    build: |attributes| Op::Rearrange(Rearrange::Unpack { axis: attributes.int("axis") }),
};

pub(super) fn split(
    input: &Shape,
    axis: i64,
    parts: Option<usize>,
    sizes: Option<&[i64]>,
) -> Checked<Vec<Selection>> {
    let axis = resolve_axis("axis", axis, input.rank())?;
    let sizes = match (parts, sizes) {
        (Some(parts), None) => equal_sizes(input[axis], parts)?,
        (None, Some(sizes)) => resolved_sizes(input[axis], sizes)?,
        _ => {
            let message = "`split` takes either `parts:` or `sizes:`".to_owned();
            return Err(bad_attribute("parts", message, "give one of the two"));
        }
    };
    let mut end = 0;
    let part = |size| {
        end += size;
        Selection::all(input).narrowed(axis, end - size, size, 1)
    };
    Ok(sizes.into_iter().map(part).collect())
}

pub(super) fn unpack(input: &Shape, axis: i64) -> Checked<Vec<Selection>> {
    let axis = resolve_axis("axis", axis, input.rank())?;
    require_few("axis", input[axis])?;
    let mut shape = input.clone();
    shape.0.remove(axis);
    let item = |at| Selection::all(input).narrowed(axis, at, 1, 1).shaped(shape.clone());
    Ok((0..input[axis]).map(item).collect())
}

fn equal_sizes(extent: usize, parts: usize) -> Checked<Vec<usize>> {
    require_few("parts", parts)?;
    if !extent.is_multiple_of(parts) {
        let message = format!("an extent of {extent} does not divide into {parts} equal parts");
        return Err(bad_attribute("parts", message, "give the extent of each with `sizes:`"));
    }
    Ok(vec![extent / parts; parts])
}

fn resolved_sizes(extent: usize, sizes: &[i64]) -> Checked<Vec<usize>> {
    require_few("sizes", sizes.len())?;
    let given = sizes.iter().filter_map(|&size| usize::try_from(size).ok());
    let rest = extent.saturating_sub(given.fold(0, usize::saturating_add));
    let resolved: Vec<_> = sizes.iter().map(|&size| size.try_into().unwrap_or(rest)).collect();
    if resolved.contains(&0) || resolved.iter().copied().fold(0, usize::saturating_add) != extent {
        let message = format!("cannot cut an extent of {extent} into {sizes:?}");
        let help = format!("give sizes above 0 that add up to {extent}; one may be -1");
        return Err(bad_attribute("sizes", message, help));
    }
    Ok(resolved)
}

fn require_few(name: &'static str, results: usize) -> Checked {
    if (1..=MOST_RESULTS).contains(&results) {
        return Ok(());
    }
    let message = format!("this makes {results} results, and a layer has 1 to {MOST_RESULTS}");
    Err(bad_attribute(name, message, "take what you need with `slice`"))
}
