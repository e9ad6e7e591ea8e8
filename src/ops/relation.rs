//! Building blocks of type relations.

use super::Op;
use crate::diagnostics::{LIMIT_EXCEEDED, Place, Problem, alternatives, counted, rule};
use crate::tensor::{DType, Element, Operand, Shape, TensorType};

rule!(pub ELEMENT_TYPE, "element-type", Error);
rule!(pub SHAPE_MISMATCH, "shape-mismatch", Error);
rule!(pub MISSING_QUANTIZATION, "missing-quantization", Error);
rule!(pub ATTRIBUTE_VALUE, "attribute-value", Error);

pub type Checked<T = ()> = Result<T, Box<Problem>>;

/// The types in which a network's activations can be computed.
pub const FEATURE_TYPES: &[DType] = &[DType::I8, DType::U8, DType::I16, DType::F32];

const NHWC: [&str; 4] = ["batch", "height", "width", "channels"];

pub fn shape_mismatch(place: Place, message: String, label: String, help: &str) -> Box<Problem> {
    Problem::new(&SHAPE_MISMATCH, place, message).label(label).help(help).into()
}

pub fn bad_attribute(name: &'static str, message: String, help: impl Into<String>) -> Box<Problem> {
    Problem::new(&ATTRIBUTE_VALUE, Place::Attribute(name), message).help(help).into()
}

/// The extents of operand `index`, whose axes are called `axes`.
pub fn extents<const RANK: usize>(
    operands: &[Operand],
    index: usize,
    axes: [&str; RANK],
) -> Checked<[usize; RANK]> {
    ranked(&operands[index].ty.shape, index, axes)
}

fn ranked<const RANK: usize>(
    shape: &Shape,
    index: usize,
    axes: [&str; RANK],
) -> Checked<[usize; RANK]> {
    shape[..].try_into().map_err(|_| {
        shape_mismatch(
            Place::Operand(index),
            format!("expected a tensor of rank {RANK}, found shape {shape}"),
            format!("the operator takes [{}]", axes.join(", ")),
            "`reshape` it first",
        )
    })
}

/// The extents of a feature map in operand `index`.
pub fn feature_map(operands: &[Operand], index: usize) -> Checked<[usize; 4]> {
    extents(operands, index, NHWC)
}

/// The extents of a feature map in the first operand, which has this `shape`.
pub fn nhwc(shape: &Shape) -> Checked<[usize; 4]> {
    ranked(shape, 0, NHWC)
}

/// Requires that the list in the attribute `name`, of this `length`, matches the rank of `shape`.
pub fn one_per_axis(name: &'static str, length: usize, shape: &Shape) -> Checked {
    if length == shape.rank() {
        return Ok(());
    }
    let message = format!("`{name}` has {} for the shape {shape}", counted(length, "number"));
    Err(bad_attribute(name, message, format!("give {}, one for each axis", shape.rank())))
}

/// Requires that `found`, written at `place`, is one of `allowed`.
pub fn dtype_among(place: Place, found: DType, allowed: &[DType]) -> Checked {
    if allowed.contains(&found) {
        return Ok(());
    }
    let expected = alternatives(allowed);
    let help = match place {
        Place::Operand(_) => "convert it with `quantize` or `dequantize`, or change its type",
        _ => "change the type",
    };
    Err(Problem::new(
        &ELEMENT_TYPE,
        place,
        format!("expected {expected} elements, found `{found}`"),
    )
    .label(format!("the operator takes {expected} here"))
    .help(help)
    .into())
}

/// Requires a scale and zero point on an 8- or 16-bit element written at `place`.
pub fn quantized_if_narrow(place: Place, element: &Element) -> Checked {
    let dtype = element.dtype;
    if element.is_quantized() || !dtype.is_integer() || dtype.bytes() > 2 {
        return Ok(());
    }
    Err(Problem::new(&MISSING_QUANTIZATION, place, format!("`{dtype}` has no scale or zero point"))
        .label("the operator computes with real values, so it needs both")
        .help(format!("write the type as `{dtype}(scale, zero_point)`"))
        .into())
}

/// The element of operand `index`, which the operator computes with: one of `allowed`, and
/// quantized if it is narrow.
pub fn computed<'a>(
    operands: &'a [Operand],
    index: usize,
    allowed: &[DType],
) -> Checked<&'a Element> {
    let element = &operands[index].ty.element;
    dtype_among(Place::Operand(index), element.dtype, allowed)?;
    quantized_if_narrow(Place::Operand(index), element)?;
    Ok(element)
}

/// The element of a rescaled result: `out`, of one of the `allowed` types. It may be left out
/// only when `input` is not quantized.
pub fn rescaled(input: &Element, out: &Option<Element>, allowed: &[DType]) -> Checked<Element> {
    let place = Place::Attribute("out");
    match out {
        Some(out) => {
            dtype_among(place, out.dtype, allowed)?;
            quantized_if_narrow(place, out)?;
            Ok(out.clone())
        }
        None if !input.is_quantized() => Ok(input.clone()),
        None => Err(Problem::new(&MISSING_QUANTIZATION, place, "the result's scale is not given")
            .label("a quantized result needs `out:`")
            .help(format!("add `out: {}(scale, zero_point)`", input.dtype))
            .into()),
    }
}

/// `axis`, counted from the end if negative, as given in the attribute `name`.
pub fn resolve_axis(name: &'static str, axis: i64, rank: usize) -> Checked<usize> {
    let resolved = if axis < 0 { axis + rank as i64 } else { axis };
    usize::try_from(resolved).ok().filter(|&axis| axis < rank).ok_or_else(|| {
        let message = format!("axis {axis} does not exist in a tensor of rank {rank}");
        match rank {
            0 => bad_attribute(name, message, "`reshape` the scalar to `[1]` first"),
            _ => bad_attribute(name, message, format!("choose an axis from 0 to {}", rank - 1)),
        }
    })
}

/// Whether `operands` are as many as `op`'s signature takes. Graphs read from files need this
/// before [`super::Operator::infer`].
pub fn arity_fits(op: &Op, operands: usize) -> bool {
    let signature = op.signature();
    let required = signature.operands.iter().filter(|spec| spec.arity == super::Arity::One).count();
    operands >= required && (operands == 0 || signature.operand(operands - 1).is_some())
}

/// The error for a tensor that no model file could hold.
pub fn check_size<P>(place: P, ty: &TensorType) -> Option<Problem<P>> {
    let shape = &ty.shape;
    let label = if shape.rank() > Shape::MAX_RANK {
        format!("Avior's limit is rank {}", Shape::MAX_RANK)
    } else if ty.bytes() > Shape::MAX_ELEMENTS || shape.iter().any(|&e| e > Shape::MAX_ELEMENTS) {
        "a TensorFlow Lite tensor stays below 2 GiB".to_owned()
    } else {
        return None;
    };
    let problem =
        Problem::new(&LIMIT_EXCEEDED, place, format!("a tensor of shape {shape} is too large"));
    Some(problem.label(label).help("use a smaller shape"))
}
