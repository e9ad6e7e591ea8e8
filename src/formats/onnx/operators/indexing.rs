//! Reading and writing by indices. With constant ones, these are slices and joins.

use super::{One, logic};
use crate::formats::error::{Error, Result};
use crate::formats::onnx::call::Call;
use crate::formats::onnx::emit::Emitter;
use crate::graph::TensorId;
use crate::ops::{Gather, Op};

pub fn mapping(op: &str) -> Option<One> {
    Some(match op {
        "Gather" => gather,
        "ScatterND" => scatter,
        _ => return None,
    })
}

fn position(index: i64, extent: usize) -> Result<usize> {
    match (-(extent as i64)..extent as i64).contains(&index) {
        true => Ok(index.rem_euclid(extent as i64) as usize),
        false => Err(Error::new(format!("index {index} is outside an axis of extent {extent}"))),
    }
}

fn gather(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let (x, indices) = (call.input(0)?, call.input(1)?);
    let mut shape = out.shape(x);
    let axis = call.axis(0, shape.len())?;
    let Ok(listed) = out.integers(indices) else {
        let indices = logic::as_indices(out, indices)?;
        let op = Gather { axis: axis as i64, batch_dims: 0, scatters: false };
        return out.apply(Op::Gather(op), &[x, indices]);
    };
    let positions = listed.into_iter().map(|index| position(index, shape[axis]));
    let taken = out.take(x, axis, &positions.collect::<Result<Vec<_>>>()?)?;
    shape.splice(axis..=axis, out.shape(indices));
    out.reshape(taken, &shape)
}

/// An assignment to a slice along one axis, such as `cache[:, 2:] = new`, as PyTorch exports it:
/// the indices are a grid that covers the other axes.
fn scatter(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let (x, indices, updates) = (call.input(0)?, call.input(1)?, call.input(2)?);
    if call.text("reduction", "none") != "none" {
        return Err(call.lacks("reduction"));
    }
    let refusal = || Error::new("Avior takes only an assignment to a slice along one axis");
    let listed = out.integers(indices).map_err(|error| error.at("its indices"))?;
    let (shape, depth) = (out.shape(x), out.ty(indices).shape.depth());
    if listed.is_empty() || depth > shape.len() {
        return Err(refusal());
    }
    let points = listed.iter().enumerate().map(|(at, &index)| position(index, shape[at % depth]));
    let points = points.collect::<Result<Vec<_>>>()?;
    let count = points.len() / depth;
    // The positions along `axis`, if the points run through all of the other axes in order.
    let along = |axis: usize| {
        let inner: usize = shape[axis + 1..depth].iter().product();
        let mut grid = shape[..depth].to_vec();
        grid[axis] = count / (shape[..axis].iter().product::<usize>() * inner);
        let written: Vec<_> = (0..grid[axis]).map(|at| points[at * inner * depth + axis]).collect();
        let is_in_place = |(at, &found): (usize, &usize)| {
            let own =
                at / depth / grid[at % depth + 1..].iter().product::<usize>() % grid[at % depth];
            found == if at % depth == axis { written[own] } else { own }
        };
        let is_grid =
            grid.iter().product::<usize>() == count && points.iter().enumerate().all(is_in_place);
        is_grid.then_some((axis, written))
    };
    let (axis, written) = (0..depth).find_map(along).ok_or_else(refusal)?;

    let mut part = shape.clone();
    part[axis] = written.len();
    let updates = out.reshape(updates, &part)?;
    out.spend(shape[axis] * size_of::<(TensorId, usize)>())?;
    let mut sources: Vec<_> = (0..shape[axis]).map(|at| (x, at)).collect();
    written.into_iter().enumerate().for_each(|(from, to)| sources[to] = (updates, from));
    let runs = sources.chunk_by(|a, b| a.0 == b.0);
    let parts =
        runs.map(|run| out.take(run[0].0, axis, &Vec::from_iter(run.iter().map(|own| own.1))));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    out.concat(&parts, axis)
}
