//! Pools and reductions.

use super::Source;
use super::movement::axis;
use super::weighted::{padding, require_whole_steps};
use crate::formats::error::{Error, Result};
use crate::formats::tosa::schema::{IGNORE, along_axis, pool};
use crate::graph::TensorId;
use crate::ops::integer::IntegerAverage;
use crate::ops::{
    Activation, ArgExtreme, Extreme, Integer, NanMode, Op, Pool, PoolKind, Reduce, ReduceKind,
};
use crate::tensor::DType::{I8, I16};

pub fn reduce(source: &mut Source, kind: ReduceKind) -> Result<TensorId> {
    let ignores = matches!(kind, ReduceKind::Max | ReduceKind::Min)
        && source.int(along_axis::NAN_MODE)? == IGNORE;
    let nan_mode = if ignores { NanMode::Ignore } else { NanMode::Propagate };
    let (input, axis) = (source.input(0)?, axis(source)? as usize);
    source.apply(Op::Reduce(Reduce { kind, axis, nan_mode }), &[input])
}

pub fn arg_max(source: &mut Source) -> Result<TensorId> {
    let (input, axis) = (source.input_of(0, &[I8, I16])?, axis(source)?);
    source
        .apply(Op::ArgExtreme(ArgExtreme { extreme: Extreme::Largest, axis, out: None }), &[input])
}

fn read_pool(source: &mut Source, kind: PoolKind) -> Result<(Pool, TensorId)> {
    let input = source.input_of(0, &[I8, I16])?;
    let (size, stride) =
        (source.sizes(pool::KERNEL, "kernel", 1)?, source.sizes(pool::STRIDE, "stride", 1)?);
    let padding = padding(source.sizes(pool::PAD, "padding", 0)?);
    let pool = Pool { kind, size, stride, padding, activation: Activation::None, out: None };
    if let shape @ [_, _, _, _] = &source.ty(input).shape[..] {
        require_whole_steps(&pool.window(&shape.into()))?;
    }
    Ok((pool, input))
}

pub fn max(source: &mut Source) -> Result<TensorId> {
    let (pool, input) = read_pool(source, PoolKind::Max)?;
    source.apply(Op::Pool(pool), &[input])
}

/// TOSA rounds halves away from the zero point, and `avg_pool2d` away from a stored zero.
pub fn average(source: &mut Source) -> Result<TensorId> {
    const INPUT_ZERO_POINT: usize = 1;
    const OUTPUT_ZERO_POINT: usize = 2;
    let (pool, input) = read_pool(source, PoolKind::Average)?;
    let (ty, taps) = (source.ty(input).clone(), pool.size[0] * pool.size[1]);
    if taps > IntegerAverage::most_taps(ty.dtype()) {
        return Err(Error::new(format!(
            "Avior cannot round an average of {taps} values as TOSA does"
        ))
        .help("pool in two steps"));
    }
    let zero_points = [source.number(INPUT_ZERO_POINT)?, source.number(OUTPUT_ZERO_POINT)?];
    let Pool { size, stride, padding, .. } = pool;
    let op = match zero_points {
        [0, 0] => Op::Pool(pool),
        _ => Op::Integer(Integer::Average(IntegerAverage { size, stride, padding, zero_points })),
    };
    source.apply(op, &[input])
}
