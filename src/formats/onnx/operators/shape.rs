//! Operators that make, read or change shapes, and move no element.

use super::One;
use crate::formats::error::{Error, Result};
use crate::formats::onnx::call::{Call, axes};
use crate::formats::onnx::emit::{Emitter, signed};
use crate::formats::onnx::tensors;
use crate::graph::TensorId;
use crate::tensor::Shape;

pub fn mapping(op: &str) -> Option<One> {
    Some(match op {
        "Constant" => constant,
        "ConstantOfShape" => |out, call| out.scalar(0.0).and_then(|zero| filled(out, call, zero)),
        "Dropout" => |out, call| match call.number(out, "training_mode", 2)? {
            None | Some(0.0) => call.input(0),
            _ => Err(Error::new("it is in training mode").help("export after `model.eval()`")),
        },
        "Flatten" => flatten,
        "Identity" => |_, call| call.input(0),
        "Range" => range,
        "Reshape" => reshape,
        "Shape" => shape,
        "Size" => |out, call| {
            let count = out.ty(call.input(0)?).shape.elements();
            out.integer_constant(&[], &[count as i64])
        },
        "Squeeze" => squeeze,
        "Unsqueeze" => unsqueeze,
        _ => return None,
    })
}

/// The forms whose value is no tensor.
fn constant(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    match call.attributes[..] {
        [("value_float", own)] => out.scalar(own.float),
        [("value_floats", own)] => out.float_constant(&[own.floats.len()], |at| own.floats[at]),
        [("value_int", own)] => out.integer_constant(&[], &[own.int]),
        [("value_ints", own)] => out.integer_constant(&[own.ints.len()], &own.ints),
        _ => Err(Error::new("Avior takes only dense constants of numbers")),
    }
}

pub fn filled(out: &mut Emitter, call: &Call, value: TensorId) -> Result<TensorId> {
    let shape = tensors::shape(&out.integers(call.input(0)?)?)?;
    out.number(value)?;
    let one = out.data(value).map(|data| data.to_vec()).unwrap_or_default();
    out.generate(out.ty(value).dtype(), &shape, |_, bytes| bytes.extend_from_slice(&one))
}

fn range(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let number = |index| {
        let id = call.input(index)?;
        out.number(id).and_then(|_| Ok(out.floats(id)?[0]))
    };
    let (start, limit, step) = (number(0)?, number(1)?, number(2)?);
    let dtype = out.ty(call.input(0)?).dtype();
    let count = ((limit - start) / step).ceil() as usize;
    out.generate(dtype, &[count], |at, bytes| dtype.push_float(start + at as f64 * step, bytes))
}

fn shape(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let extents = signed(&out.shape(call.input(0)?));
    let rank = extents.len() as i64;
    let bound = |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
    let part = extents.get(bound(call.int("start", 0))..bound(call.int("end", rank)));
    let part = part.unwrap_or_default();
    out.integer_constant(&[part.len()], part)
}

fn flatten(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let x = call.input(0)?;
    let shape = out.shape(x);
    let is_end = call.int("axis", 1) == shape.len() as i64;
    let (rows, columns) =
        shape.split_at(if is_end { shape.len() } else { call.axis(1, shape.len())? });
    out.reshape(x, &[rows.iter().product(), columns.iter().product()])
}

fn reshape(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let x = call.input(0)?;
    let (from, written) = (out.shape(x), call.list(out, "shape", 1)?.unwrap_or_default());
    let extent = |(axis, &extent): (usize, &i64)| match extent {
        0 if !call.flag("allowzero") => from.get(axis).map_or(-1, |&own| own as i64),
        -1 => 1,
        _ => extent,
    };
    let mut shape = tensors::shape(&written.iter().enumerate().map(extent).collect::<Vec<_>>())?;
    let elements = Shape::from(&from[..]).elements();
    if let Some(open) = written.iter().position(|&extent| extent == -1) {
        shape.0[open] = elements.checked_div(shape.elements()).unwrap_or(0);
    }
    if shape.elements() != elements {
        return Err(Error::new(format!("cannot reshape {from:?} to {written:?}"))
            .help("give the inputs the shapes that the model was exported for"));
    }
    out.reshape(x, &shape)
}

fn squeeze(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let x = call.input(0)?;
    let from = out.shape(x);
    let dropped = match call.list(out, "axes", 1)? {
        Some(listed) if !listed.is_empty() => axes(&listed, from.len())?,
        _ => (0..from.len()).filter(|&axis| from[axis] == 1).collect(),
    };
    let kept = (0..from.len()).filter(|axis| !dropped.contains(axis)).map(|axis| from[axis]);
    out.reshape(x, &kept.collect::<Vec<_>>())
}

fn unsqueeze(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let x = call.input(0)?;
    let (mut shape, listed) = (out.shape(x), call.list(out, "axes", 1)?.unwrap_or_default());
    if listed.len() > Shape::MAX_RANK {
        return Err(Error::new(format!("it adds {} axes, which is too many", listed.len())));
    }
    let mut added = axes(&listed, shape.len() + listed.len())?;
    added.sort_unstable();
    added.into_iter().for_each(|axis| shape.insert(axis, 1));
    out.reshape(x, &shape)
}
