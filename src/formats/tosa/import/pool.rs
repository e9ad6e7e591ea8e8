//! Pools and reductions.

use super::elementwise::recentred;
use super::movement::axis;
use super::weighted::{padding, require_whole_steps};
use super::{Source, source};
use crate::formats::error::{Error, Result};
use crate::formats::tosa::schema::{IGNORE, exact_average_taps};
use crate::graph::TensorId;
use crate::ops::integer::{IntegerConvolution, OutputStage};
use crate::ops::{
    Activation, ArgExtreme, ConvolutionKind, Extreme, Integer, NanMode, Op, Padding, Pool,
    PoolKind, Reduce, ReduceKind,
};
use crate::tensor::DType::{I8, I16, I32};

pub fn reduce(source: &mut Source, kind: ReduceKind) -> Result<TensorId> {
    let ignores = matches!(kind, ReduceKind::Max | ReduceKind::Min) && source.int(1)? == IGNORE;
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
    let (size, stride) = (source.sizes(0, "kernel", 1)?, source.sizes(1, "stride", 1)?);
    let padding = padding(source.sizes(2, "padding", 0)?);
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
    let (pool, input) = read_pool(source, PoolKind::Average)?;
    let (ty, taps) = (source.ty(input).clone(), pool.size[0] * pool.size[1]);
    if taps > exact_average_taps(ty.dtype()) {
        return Err(Error::new(format!(
            "Avior cannot round an average of {taps} values as TOSA does"
        ))
        .help("pool in two steps"));
    }
    let (from, to) = (source.number(1)?, source.number(2)?);
    if (from, to) == (0, 0) {
        return source.apply(Op::Pool(pool), &[input]);
    }
    if pool.padding == Padding::Valid && taps * ty.shape.depth() <= source::MOST_FILLED {
        return convolved_average(source, &pool, input, [from, to]);
    }
    let centred = recentred(source, input, [from, 0], I16)?;
    let averages = source.apply(Op::Pool(pool), &[centred])?;
    recentred(source, averages, [0, to], ty.dtype())
}

/// One operation: a filter of ones, and TOSA's own reciprocal.
fn convolved_average(
    source: &mut Source,
    pool: &Pool,
    input: TensorId,
    [input_zero_point, zero_point]: [i64; 2],
) -> Result<TensorId> {
    let ([height, width], depth) = (pool.size, source.ty(input).shape.depth());
    let bits = (height * width).next_power_of_two().ilog2();
    let inputs = [
        input,
        source.filled(I8, &[1, height, width, depth], 1)?,
        source.filled(I32, &[depth], 0)?,
        source.filled(I32, &[1], (((1 << 30) + 1) << bits) / (height * width) as i64)?,
        source.filled(I8, &[1], (30 + bits).into())?,
    ];
    let op = IntegerConvolution {
        kind: ConvolutionKind::Depthwise,
        stride: pool.stride,
        dilation: [1, 1],
        padding: Padding::Valid,
        input_zero_point,
        filter_zero_point: 0,
        output: OutputStage { zero_point, ..Default::default() },
    };
    source.apply(Op::Integer(Integer::Convolution(op)), &inputs)
}
