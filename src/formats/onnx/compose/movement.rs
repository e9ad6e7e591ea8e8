//! Steps that only move values.

use crate::formats::error::{Error, Result};
use crate::formats::onnx::emit::{Emitter, signed};
use crate::graph::TensorId;
use crate::ops::{Concat, Dequantize, Op, Rearrange, Reshape, Slice};
use crate::tensor::{Quantization, Shape};

/// The most slices that picking positions along an axis may take.
const MAX_RUNS: usize = 1024;

impl Emitter {
    pub fn reshape(&mut self, x: TensorId, shape: &[usize]) -> Result<TensorId> {
        let from = self.shape(x);
        if from == shape {
            return Ok(x);
        }
        if from.contains(&0) && shape.contains(&0) {
            return self.empty(x, shape);
        }
        let before = |shape: &[usize], axis| Shape::from(&shape[..axis]).elements();
        let op = Op::Reshape(Reshape { shape: signed(shape) });
        self.moved(op, x, |old| {
            let is_same =
                |&new: &usize| shape[new] == from[old] && before(shape, new) == before(&from, old);
            (0..shape.len()).find(is_same)
        })
    }

    /// Axis `i` of the result is axis `order[i]` of `x`.
    pub fn transpose(&mut self, x: TensorId, order: &[usize]) -> Result<TensorId> {
        if order.iter().copied().eq(0..self.rank(x)) {
            return Ok(x);
        }
        let op = Op::Rearrange(Rearrange::Transpose { order: signed(order) });
        self.moved(op, x, |old| order.iter().position(|&axis| axis == old))
    }

    /// Applies `op`, which keeps every element. Quantized weights are moved in their stored form
    /// if `new_axis` finds the axis that their scales follow.
    fn moved(
        &mut self,
        op: Op,
        x: TensorId,
        new_axis: impl Fn(usize) -> Option<usize>,
    ) -> Result<TensorId> {
        let stored = self.stored_weights.get(&x).and_then(|&stored| {
            let scales = self.ty(stored).element.quantization.as_ref()?;
            let axis = scales.axis().map_or(Some(0), new_axis)?;
            let moved =
                Quantization::per_axis(scales.scales().into(), scales.zero_points().into(), axis);
            Some((stored, moved))
        });
        let Some((stored, quantization)) = stored else {
            let result = self.apply(op, &[x])?;
            return Ok(self.note_sign(result, self.never_negative.contains(&x)));
        };
        let moved = self.apply(op, &[stored])?;
        self.graph[moved].ty.element.quantization = quantization;
        self.dequantized_weights(moved)
    }

    /// The real values of a quantized constant.
    pub fn dequantized_weights(&mut self, stored: TensorId) -> Result<TensorId> {
        let real = self.defer(Op::Dequantize(Dequantize), &[stored])?;
        self.stored_weights.insert(real, stored);
        Ok(real)
    }

    /// A tensor of `x`'s element type without elements. Only shapes and joins can use one.
    pub fn empty(&mut self, x: TensorId, shape: &[usize]) -> Result<TensorId> {
        self.generate(self.ty(x).dtype(), shape, |_, _| {})
    }

    /// `count` positions along `axis`, `step` apart.
    pub fn slice(
        &mut self,
        x: TensorId,
        axis: usize,
        start: usize,
        count: usize,
        step: i64,
    ) -> Result<TensorId> {
        let mut ranges: Vec<_> = self.shape(x).into_iter().map(|extent| (0, extent, 1)).collect();
        ranges[axis] = (start, count, step);
        self.slice_all(x, &ranges)
    }

    /// A start, a count and a step for each axis.
    pub fn slice_all(&mut self, x: TensorId, ranges: &[(usize, usize, i64)]) -> Result<TensorId> {
        let counts: Vec<_> = ranges.iter().map(|range| range.1).collect();
        let steps = ranges.iter().map(|&(_, count, step)| if count > 1 { step } else { 1 });
        let step = Some(steps.collect::<Vec<_>>()).filter(|steps| steps.iter().any(|&s| s != 1));
        if counts.contains(&0) {
            return self.empty(x, &counts);
        }
        if counts == self.shape(x) && step.is_none() {
            return Ok(x);
        }
        let begin = ranges.iter().map(|range| range.0 as i64).collect();
        let slice = Slice { begin, size: signed(&counts), step, shape: None };
        self.apply(Op::Rearrange(Rearrange::Slice(slice)), &[x])
    }

    pub fn concat(&mut self, parts: &[TensorId], axis: usize) -> Result<TensorId> {
        let is_filled = |id: &TensorId| self.ty(*id).shape.elements() > 0;
        let op = Op::Concat(Concat { axis: axis as i64, new_axis: false, out: None });
        match parts.iter().copied().filter(is_filled).collect::<Vec<_>>()[..] {
            [] => Ok(parts[0]),
            [only] => Ok(only),
            ref several => self.apply(op, several),
        }
    }

    /// The `positions` along `axis`, as one slice for each run of evenly spaced ones.
    pub fn take(&mut self, x: TensorId, axis: usize, positions: &[usize]) -> Result<TensorId> {
        let mut shape = self.shape(x);
        if let Some(data) = self.data(x).cloned() {
            let (dtype, extent) = (self.ty(x).dtype(), shape[axis]);
            let (inner, width) = (shape[axis + 1..].iter().product::<usize>(), dtype.bytes());
            shape[axis] = positions.len();
            return self.generate(dtype, &shape, |at, bytes| {
                let (outer, row) = (at / inner / positions.len(), at / inner % positions.len());
                let from = (outer * extent + positions[row]) * inner + at % inner;
                bytes.extend_from_slice(&data[from * width..][..width]);
            });
        }
        let mut runs: Vec<(usize, usize, i64)> = Vec::new();
        for (index, &position) in positions.iter().enumerate() {
            let gap = position as i64 - positions[index.saturating_sub(1)] as i64;
            match runs.last_mut() {
                Some((_, count, step)) if gap != 0 && (*count == 1 || *step == gap) => {
                    (*count, *step) = (*count + 1, gap);
                }
                _ => runs.push((position, 1, 1)),
            }
        }
        if !(1..=MAX_RUNS).contains(&runs.len()) {
            let message =
                format!("it takes {} slices, and Avior makes 1 to {MAX_RUNS}", runs.len());
            return Err(Error::new(message));
        }
        let slices =
            runs.into_iter().map(|(start, count, step)| self.slice(x, axis, start, count, step));
        let slices = slices.collect::<Result<Vec<_>>>()?;
        self.concat(&slices, axis)
    }

    /// Repeats `x` until it broadcasts no further against `shape`.
    pub fn expand(&mut self, x: TensorId, shape: &Shape) -> Result<TensorId> {
        let own = &self.ty(x).shape;
        let whole = own.broadcast(shape);
        let whole =
            whole.ok_or_else(|| Error::new(format!("{own} and {shape} do not broadcast")))?;
        let padded = [&vec![1; whole.rank() - own.rank()], &own[..]].concat();
        let repeats = whole.iter().zip(&padded).map(|(whole, &own)| whole / own.max(1));
        let x = self.reshape(x, &padded)?;
        self.tile(x, repeats.collect())
    }

    pub fn tile(&mut self, x: TensorId, repeats: Vec<usize>) -> Result<TensorId> {
        match repeats == vec![1; self.rank(x)] {
            true => Ok(x),
            false => self.apply(Op::Rearrange(Rearrange::Tile { repeats }), &[x]),
        }
    }

    /// A tensor of `[batch, channels, width]` or `[batch, channels, height, width]`, as NHWC.
    pub fn channels_last(&mut self, x: TensorId) -> Result<TensorId> {
        let x = match self.shape(x)[..] {
            [batch, channels, width] => self.reshape(x, &[batch, channels, 1, width])?,
            [_, _, _, _] => x,
            ref other => {
                let message =
                    format!("Avior takes one or two spatial axes, not the shape {other:?}");
                return Err(Error::new(message));
            }
        };
        self.transpose(x, &[0, 2, 3, 1])
    }

    /// The inverse of [`Self::channels_last`], for a tensor that had `rank`.
    pub fn channels_first(&mut self, x: TensorId, rank: usize) -> Result<TensorId> {
        let x = self.transpose(x, &[0, 3, 1, 2])?;
        match self.shape(x)[..] {
            [batch, channels, _, width] if rank == 3 => self.reshape(x, &[batch, channels, width]),
            _ => Ok(x),
        }
    }
}
