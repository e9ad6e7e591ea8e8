//! Operators that pick, repeat, join and reorder elements.

use super::One;
use crate::formats::error::{Error, Result};
use crate::formats::onnx::call::{Call, MAX_SIZE, axes};
use crate::formats::onnx::emit::Emitter;
use crate::formats::onnx::tensors;
use crate::graph::TensorId;
use crate::ops::{Border, Op, Pad, Rearrange};

pub fn mapping(op: &str) -> Option<One> {
    Some(match op {
        "Concat" => |out, call| {
            let parts = call.all_inputs()?;
            out.concat(&parts, call.axis(0, out.rank(parts[0]))?)
        },
        "DepthToSpace" | "SpaceToDepth" => blocks,
        "Expand" => |out, call| {
            let shape = tensors::shape(&call.list(out, "shape", 1)?.unwrap_or_default())?;
            out.expand(call.input(0)?, &shape)
        },
        "Pad" => pad,
        "Slice" => slice,
        "Tile" => |out, call| {
            let repeats = tensors::shape(&call.list(out, "repeats", 1)?.unwrap_or_default())?;
            out.tile(call.input(0)?, repeats.0)
        },
        "Transpose" => |out, call| {
            let rank = out.rank(call.input(0)?);
            let order = call.ints("perm").unwrap_or_else(|| (0..rank as i64).rev().collect());
            out.transpose(call.input(0)?, &axes(&order, rank)?)
        },
        "Trilu" => triangle,
        _ => return None,
    })
}

fn blocks(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let x = call.input(0)?;
    let block = call.int("blocksize", 0);
    let (&[batch, depth, height, width], 1..=MAX_SIZE) = (&out.shape(x)[..], block) else {
        return Err(Error::new("it needs a tensor of rank 4 and a `blocksize` of at least 1"));
    };
    let (side, is_channel_first) = (block as usize, call.text("mode", "DCR") == "CRD");
    let (apart, order, result) = match call.op() {
        "DepthToSpace" => {
            let depth = depth / (side * side);
            let result = [batch, depth, height * side, width * side];
            match is_channel_first {
                true => ([batch, depth, side, side, height, width], [0, 1, 4, 2, 5, 3], result),
                false => ([batch, side, side, depth, height, width], [0, 3, 4, 1, 5, 2], result),
            }
        }
        _ => {
            let (height, width) = (height / side, width / side);
            let order = if is_channel_first { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] };
            let result = [batch, depth.saturating_mul(side * side), height, width];
            ([batch, depth, height, side, width, side], order, result)
        }
    };
    let apart = out.reshape(x, &apart)?;
    let moved = out.transpose(apart, &order)?;
    out.reshape(moved, &result)
}

fn slice(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let x = call.input(0)?;
    let shape = out.shape(x);
    let starts = call.list(out, "starts", 1)?.unwrap_or_default();
    let ends = call.list(out, "ends", 2)?.unwrap_or_default();
    let listed = call.list(out, "axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = call.list(out, "steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    if [ends.len(), listed.len(), steps.len()] != [starts.len(); 3] || steps.contains(&0) {
        return Err(Error::new("its lists differ in length, or a step is 0"));
    }
    let mut ranges: Vec<_> = shape.iter().map(|&extent| (0, extent, 1)).collect();
    for (index, axis) in axes(&listed, shape.len())?.into_iter().enumerate() {
        let (extent, step) = (shape[axis] as i64, steps[index]);
        let bound = |at: i64, low: i64, high: i64| {
            (if at < 0 { at + extent } else { at }).min(high).max(low)
        };
        let (start, end) = match step > 0 {
            true => (bound(starts[index], 0, extent), bound(ends[index], 0, extent)),
            false => (bound(starts[index], 0, extent - 1), bound(ends[index], -1, extent - 1)),
        };
        let span = ((end - start) * step.signum()).clamp(0, extent).unsigned_abs();
        ranges[axis] = (start as usize, span.div_ceil(step.unsigned_abs()) as usize, step);
    }
    out.slice_all(x, &ranges)
}

pub fn split(out: &mut Emitter, call: &Call) -> Result<Vec<TensorId>> {
    let x = call.input(0)?;
    let axis = call.axis(0, out.rank(x))?;
    let (extent, count) = (out.shape(x)[axis], call.node.outputs.len().max(1));
    let sizes = call.list(out, "split", 1)?.unwrap_or_else(|| {
        let each = extent.div_ceil(count);
        (0..count).map(|part| extent.saturating_sub(part * each).min(each) as i64).collect()
    });
    if sizes.len() != count || sizes.iter().any(|size| !(0..=extent as i64).contains(size)) {
        return Err(Error::new(format!(
            "cannot cut an extent of {extent} into {count} such parts"
        )));
    }
    let filled = sizes.iter().copied().filter(|&size| size > 0).collect();
    let op = Rearrange::Split { axis: axis as i64, parts: None, sizes: Some(filled) };
    let mut parts = out.apply_all(Op::Rearrange(op), &[x])?.into_iter();
    let part = |&size: &i64| match (size > 0).then(|| parts.next()).flatten() {
        Some(part) => Ok(part),
        None => out.slice(x, axis, 0, 0, 1),
    };
    sizes.iter().map(part).collect()
}

fn pad(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let x = call.input(0)?;
    let shape = out.shape(x);
    let amounts = call.list(out, "pads", 1)?.unwrap_or_default();
    let listed = call.list(out, "axes", 3)?.unwrap_or_else(|| (0..shape.len() as i64).collect());
    if amounts.len() != 2 * listed.len()
        || amounts.iter().any(|n| n.unsigned_abs() > MAX_SIZE as u64)
    {
        return Err(Error::new("`pads` must hold two modest numbers for each axis"));
    }
    let (mut before, mut after) = (vec![0; shape.len()], vec![0; shape.len()]);
    let mut kept: Vec<_> = shape.iter().map(|&extent| (0, extent, 1)).collect();
    for (index, axis) in axes(&listed, shape.len())?.into_iter().enumerate() {
        let sides = [amounts[index], amounts[listed.len() + index]];
        [before[axis], after[axis]] = sides.map(|side| side.max(0) as usize);
        let [first, last] = sides.map(|side| (-side).max(0) as usize);
        kept[axis] = (first, shape[axis].saturating_sub(first + last), 1);
    }
    let x = out.slice_all(x, &kept)?;
    if before.iter().chain(&after).all(|&amount| amount == 0) {
        return Ok(x);
    }
    let border = match call.text("mode", "constant") {
        "constant" => Border::Zero,
        "reflect" => Border::Mirror { repeats_edge: false },
        "edge" => return extended(out, x, &before, &after, |at, extent| at.clamp(0, extent - 1)),
        "wrap" => return extended(out, x, &before, &after, i64::rem_euclid),
        _ => return Err(call.lacks("mode")),
    };
    let has_value = call.optional(2).is_none_or(|id| out.ty(id).shape.elements() > 0);
    let value = if has_value { call.number(out, "value", 2)? } else { None };
    let op = Op::Pad(Pad { before, after, border });
    let padded = out.apply(op.clone(), &[x])?;
    let Some(value) = value.filter(|&value| value != 0.0 && border == Border::Zero) else {
        return Ok(padded);
    };
    // The graph pads with whole numbers only, so another border is added as a constant frame.
    let inside = out.float_constant(&out.shape(x), |_| 1.0)?;
    let inside = out.apply(op, &[inside]).and_then(|inside| out.floats(inside))?;
    let frame = |at: usize| if inside[at] == 0.0 { value } else { 0.0 };
    let frame = out.float_constant(&out.shape(padded), frame)?;
    out.add(padded, frame)
}

/// Pads `x` with its own elements: `source` maps a position outside an extent to one inside.
fn extended(
    out: &mut Emitter,
    mut x: TensorId,
    before: &[usize],
    after: &[usize],
    source: fn(i64, i64) -> i64,
) -> Result<TensorId> {
    for (axis, extent) in out.shape(x).into_iter().enumerate() {
        if extent == 0 {
            return Err(Error::new("it has no elements to pad with"));
        }
        if before[axis] + after[axis] > 0 {
            out.spend((before[axis] + extent + after[axis]) * size_of::<usize>())?;
            let all = -(before[axis] as i64)..(extent + after[axis]) as i64;
            let positions: Vec<_> = all.map(|at| source(at, extent as i64) as usize).collect();
            x = out.take(x, axis, &positions)?;
        }
    }
    Ok(x)
}

fn triangle(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let x = call.input(0)?;
    let shape = out.shape(x);
    let [.., rows, columns] = shape[..] else { return Err(Error::new("it needs a matrix")) };
    let diagonal = call.number(out, "k", 1)?.unwrap_or(0.0) as i64;
    let is_kept = |at: usize| {
        let distance = (at % columns) as i64 - (at / columns % rows) as i64;
        if call.int("upper", 1) != 0 { distance >= diagonal } else { distance <= diagonal }
    };
    let Some(data) = out.data(x).cloned() else {
        let mask = out.float_constant(&[rows, columns], |at| f32::from(is_kept(at)))?;
        return out.multiply(x, mask);
    };
    let dtype = out.ty(x).dtype();
    out.generate(dtype, &shape, |at, bytes| match is_kept(at) {
        true => bytes.extend_from_slice(&data[at * dtype.bytes()..][..dtype.bytes()]),
        false => dtype.push_integer(0, bytes),
    })
}
