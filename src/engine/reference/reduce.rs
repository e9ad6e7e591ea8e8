//! Reductions, and the position of an extreme.

use avior_rt::kernels::MAX_RANK;
use avior_rt::kernels::integer::Clamp;
use avior_rt::kernels::reduce::{Axes, Extreme, FloatFold, Nan, Overflow, Total};

use super::Error;
use super::call::{Call, call};
use super::parameter::literal;
use super::values::{full_rank, output_stage, with_integer};
use crate::fixed_point::scaling;
use crate::ops::{self, ArgExtreme, Fold, Layer, NanMode, Reduction};

literal!(struct Axes { shape, reduced });
literal!(
    enum Extreme {
        Largest,
        Smallest,
    }
);
literal!(
    enum FloatFold {
        Extreme(extreme, nan),
        Mean(clamp),
        Product,
        Sum(clamp),
    }
);
literal!(
    enum Nan {
        Propagate,
        Ignore,
        Skip,
    }
);
literal!(struct Total { zero_point, rescale, output });

pub fn prepare(layer: &Layer) -> Result<Option<Call>, Error> {
    let Some(reduction) = Reduction::of(layer) else { return Ok(None) };
    let (input, output) = (&layer.input().element, &layer.output().element);
    let axes = axes(&layer.input().shape, &reduction.reduced)?;
    let extreme = |extreme: Extreme| {
        with_integer!(input.dtype, T => call!((extreme, axes) reads(input: T) writes(out: T) {
            extreme.integers(&axes, input, out)
        }), Bool u8, I8 i8, U8 u8, I16 i16, I32 i32)
    };
    Ok(match reduction.fold {
        _ if input.dtype.is_float() => {
            let fold = float_fold(&reduction);
            with_integer!(input.dtype, T => call!((fold, axes) reads(input: T) writes(out: T) {
                fold.floats(&axes, input, out)
            }), F16 u16, F32 f32)
        }
        Fold::Any | Fold::Max => extreme(Extreme::Largest),
        Fold::All | Fold::Min => extreme(Extreme::Smallest),
        Fold::Mean | Fold::Sum => {
            let total = Total {
                zero_point: input.zero_point() as i32,
                rescale: scaling::total(&reduction, input, output).into(),
                output: output_stage(reduction.activation, output),
            };
            with_integer!(input.dtype, T => with_integer!(output.dtype, U => {
                call!((total, axes) reads(input: T) writes(out: U) { total.integers(&axes, input, out) })
            }))
            .flatten()
        }
        Fold::Product => None,
    })
}

pub fn prepare_position(op: &ArgExtreme, layer: &Layer) -> Result<Option<Call>, Error> {
    let extreme = match op.extreme {
        ops::Extreme::Largest => Extreme::Largest,
        ops::Extreme::Smallest => Extreme::Smallest,
    };
    let axes = axes(&op.split(&layer.input().shape), &[false, true, false])?;
    let call = with_integer!(layer.input().dtype(), T => with_integer!(layer.output().dtype(), I => {
        call!((extreme, axes) reads(input: T) writes(out: I) { extreme.positions(&axes, input, out) })
    }, I32 i32, I64 i64), I8 i8, U8 u8, I16 i16, I32 i32, F32 f32);
    Ok(call.flatten())
}

fn float_fold(reduction: &Reduction) -> FloatFold {
    let nan = match reduction.nan_mode {
        Some(NanMode::Propagate) => Nan::Propagate,
        Some(NanMode::Ignore) => Nan::Ignore,
        None => Nan::Skip,
    };
    let [min, max] = reduction.activation.float_range();
    match reduction.fold {
        Fold::Any | Fold::Max => FloatFold::Extreme(Extreme::Largest, nan),
        Fold::All | Fold::Min => FloatFold::Extreme(Extreme::Smallest, nan),
        Fold::Mean => FloatFold::Mean(Clamp { min, max }),
        Fold::Product => FloatFold::Product,
        Fold::Sum => FloatFold::Sum(Clamp { min, max }),
    }
}

fn axes(shape: &[usize], reduced: &[bool]) -> Result<Axes, Error> {
    let (shape, reduced) = ops::merge_axes(shape, reduced);
    let mut axes = Axes { shape: full_rank(&shape, 1)?, reduced: [false; MAX_RANK] };
    axes.reduced[MAX_RANK - reduced.len()..].copy_from_slice(&reduced);
    Ok(axes)
}

impl From<Overflow> for Error {
    fn from(Overflow { result }: Overflow) -> Self {
        Self::new(format!("overflow: a partial sum for element {result} leaves the range of `i32`"))
    }
}
