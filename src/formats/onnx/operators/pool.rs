//! Pooling over one or two axes.

use super::One;
use super::convolution::{padded, pair, window};
use crate::formats::error::Result;
use crate::formats::onnx::call::Call;
use crate::formats::onnx::emit::Emitter;
use crate::graph::TensorId;
use crate::ops::{Activation, Border, Fold, Op, Pad, Pool, PoolKind, Window};

pub fn mapping(op: &str) -> Option<One> {
    Some(match op {
        "AveragePool" => |out, call| pool(out, call, call.input(0)?, PoolKind::Average),
        "MaxPool" => |out, call| pool(out, call, call.input(0)?, PoolKind::Max),
        "GlobalAveragePool" => |out, call| global(out, call.input(0)?, Fold::Mean),
        "GlobalMaxPool" => |out, call| global(out, call.input(0)?, Fold::Max),
        _ => return None,
    })
}

pub fn global(out: &mut Emitter, x: TensorId, fold: Fold) -> Result<TensorId> {
    out.reduce(fold, x, &(2..out.rank(x)).collect::<Vec<_>>(), true)
}

pub fn pool(out: &mut Emitter, call: &Call, x: TensorId, kind: PoolKind) -> Result<TensorId> {
    let rank = out.rank(x);
    let mut x = out.channels_last(x)?;
    call.required("kernel_shape")?;
    let mut window = window(call, rank, &out.shape(x), pair(call, "kernel_shape", rank, 1)?)?;
    if window.dilation != [1, 1] {
        return Err(call.lacks("dilations"));
    }
    let mut sides = window.sides();
    let overhang =
        [0, 1].map(|axis| if call.flag("ceil_mode") { overhang(&window, axis) } else { 0 });
    if call.flag("count_include_pad") && sides != [0; 4] {
        // The graph's average never counts padding, so the zeros become part of its input.
        let [top, left, bottom, right] = std::mem::take(&mut sides);
        let (before, after) = (vec![0, top, left, 0], vec![0, bottom, right, 0]);
        x = out.apply(Op::Pad(Pad { before, after, border: Border::Zero }), &[x])?;
        window.input = [1, 2].map(|axis| out.shape(x)[axis]);
    }
    let sides = [sides[0], sides[1], sides[2] + overhang[0], sides[3] + overhang[1]];
    let Window { size, stride, padding, .. } = padded(window, sides);
    let op = Pool { kind, size, stride, padding, activation: Activation::None, out: None };
    let result = out.apply(Op::Pool(op), &[x])?;
    out.channels_first(result, rank)
}

/// How far beyond the padding the window that `ceil_mode` adds reaches. There is none if it would
/// start outside the input.
fn overhang(window: &Window, axis: usize) -> usize {
    let (sides, start) = (window.sides(), window.output()[axis] * window.stride[axis]);
    let (end, padding) = (sides[axis] + window.input[axis], sides[axis + 2]);
    let beyond = (start + window.size[axis]).saturating_sub(end + padding);
    if start < end && beyond < window.stride[axis] { beyond } else { 0 }
}
