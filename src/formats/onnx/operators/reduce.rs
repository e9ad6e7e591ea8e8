//! Reductions along axes.

use super::One;
use crate::formats::error::{Error, Result};
use crate::formats::onnx::call::{Call, axes};
use crate::formats::onnx::emit::Emitter;
use crate::graph::TensorId;
use crate::ops::{ArgExtreme, Extreme, Fold, Op, UnaryKind, remaining};
use crate::tensor::{DType, Element};

pub fn mapping(op: &str) -> Option<One> {
    Some(match op {
        "ArgMax" => |out, call| position(out, call, Extreme::Largest),
        "ArgMin" => |out, call| position(out, call, Extreme::Smallest),
        "ReduceL1" => |out, call| {
            let magnitudes = out.unary(UnaryKind::Abs, call.input(0)?)?;
            reduce(out, call, Fold::Sum, magnitudes)
        },
        "ReduceL2" => {
            |out, call| sum_of_squares(out, call).and_then(|x| out.unary(UnaryKind::Sqrt, x))
        }
        "ReduceLogSum" => |out, call| {
            let sum = reduce(out, call, Fold::Sum, call.input(0)?)?;
            out.unary(UnaryKind::Log, sum)
        },
        "ReduceLogSumExp" => log_sum_exp,
        "ReduceMax" => |out, call| reduce(out, call, Fold::Max, call.input(0)?),
        "ReduceMean" => |out, call| reduce(out, call, Fold::Mean, call.input(0)?),
        "ReduceMin" => |out, call| reduce(out, call, Fold::Min, call.input(0)?),
        "ReduceProd" => |out, call| reduce(out, call, Fold::Product, call.input(0)?),
        "ReduceSum" => |out, call| reduce(out, call, Fold::Sum, call.input(0)?),
        "ReduceSumSquare" => sum_of_squares,
        _ => return None,
    })
}

fn sum_of_squares(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let squares = out.multiply(call.input(0)?, call.input(0)?)?;
    reduce(out, call, Fold::Sum, squares)
}

/// Relative to the largest value, so that nothing overflows.
fn log_sum_exp(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let x = call.input(0)?;
    let largest = out.reduce(Fold::Max, x, &reduced_axes(out, call, x)?, true)?;
    let centred = out.subtract(x, largest)?;
    let powers = out.unary(UnaryKind::Exp, centred)?;
    let sum = reduce(out, call, Fold::Sum, powers)?;
    let (logarithm, largest) =
        (out.unary(UnaryKind::Log, sum)?, out.reshape(largest, &out.shape(sum))?);
    out.add(logarithm, largest)
}

fn reduced_axes(out: &Emitter, call: &Call, x: TensorId) -> Result<Vec<usize>> {
    let mut axes = axes(&call.list(out, "axes", 1)?.unwrap_or_default(), out.rank(x))?;
    if axes.is_empty() && !call.flag("noop_with_empty_axes") {
        axes = (0..out.rank(x)).collect();
    }
    axes.sort_unstable();
    Ok(axes)
}

fn reduce(out: &mut Emitter, call: &Call, fold: Fold, x: TensorId) -> Result<TensorId> {
    let (axes, keep) = (reduced_axes(out, call, x)?, call.int("keepdims", 1) != 0);
    let dtype = out.ty(x).dtype();
    if !(dtype.is_integer() && out.data(x).is_some() && out.rank(x) == 1 && axes == [0]) {
        return out.reduce(fold, x, &axes, keep);
    }
    // A shape's extents, for which there is no kernel.
    let mut values = out.integers(x)?.into_iter();
    let value = match fold {
        Fold::Max => values.max(),
        Fold::Min => values.min(),
        Fold::Product => values.try_fold(1, i64::checked_mul),
        Fold::Sum => values.try_fold(0, i64::checked_add),
        _ => None,
    };
    let value = value.ok_or_else(|| Error::new("these integers have no such result"))?;
    out.generate(dtype, &vec![1; keep.into()], |_, bytes| dtype.push_integer(value, bytes))
}

fn position(out: &mut Emitter, call: &Call, extreme: Extreme) -> Result<TensorId> {
    if call.flag("select_last_index") {
        return Err(call.lacks("select_last_index"));
    }
    let x = call.input(0)?;
    let axis = call.axis(0, out.rank(x))?;
    let op = ArgExtreme { extreme, axis: axis as i64, out: Some(Element::plain(DType::I64)) };
    let result = out.apply(Op::ArgExtreme(op), &[x])?;
    let searched: Vec<_> = (0..out.rank(x)).map(|each| each == axis).collect();
    let shape = remaining(&out.ty(x).shape, &searched, call.int("keepdims", 1) != 0);
    out.reshape(result, &shape)
}
