//! Reductions, and the position of an extreme.

use avior_rt::kernels::MAX_RANK;
use avior_rt::kernels::integer::Clamp;
use avior_rt::kernels::reduce::{Axes, Extreme, FloatFold, Nan, Overflow, Total};

use super::Error;
use super::values::{full_rank, output_stage, produce, view, with_integer};
use crate::graph::{DType, Layer};
use crate::ops::{self, ArgExtreme, Fold, NanMode, Reduction};
use crate::quant::scaling;

#[derive(Clone, Debug)]
pub struct Call {
    pub axes: Axes,
    pub operation: Operation,
}

#[derive(Clone, Debug)]
pub enum Operation {
    /// Of integers, or of `bool` values as `u8`.
    Extreme(Extreme),
    Floats(FloatFold),
    Position(Extreme),
    Total(Total),
}

pub fn prepare(layer: &Layer) -> Result<Call, Error> {
    let reduction = Reduction::of(layer).ok_or_else(|| Error::unsupported(layer))?;
    let (input, output) = (&layer.input().element, &layer.output().element);
    let operation = match reduction.fold {
        _ if input.dtype.is_float() => Operation::Floats(float_fold(&reduction)),
        Fold::Any | Fold::Max => Operation::Extreme(Extreme::Largest),
        Fold::All | Fold::Min => Operation::Extreme(Extreme::Smallest),
        Fold::Mean | Fold::Sum => Operation::Total(Total {
            zero_point: input.zero_point() as i32,
            rescale: scaling::total(&reduction, input, output).into(),
            output: output_stage(reduction.activation, output),
        }),
        Fold::Product => return Err(Error::unsupported(layer)),
    };
    Ok(Call { axes: axes(&layer.input().shape, &reduction.reduced)?, operation })
}

pub fn prepare_position(op: &ArgExtreme, layer: &Layer) -> Result<Call, Error> {
    let extreme = match op.extreme {
        ops::Extreme::Largest => Extreme::Largest,
        ops::Extreme::Smallest => Extreme::Smallest,
    };
    let axes = axes(&op.split(&layer.input().shape), &[false, true, false])?;
    Ok(Call { axes, operation: Operation::Position(extreme) })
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

impl Call {
    pub fn execute(&self, layer: &Layer, input: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        let (axes, dtype) = (&self.axes, layer.input().dtype());
        Ok(match self.operation {
            Operation::Extreme(extreme) => with_integer!(dtype, T => {
                produce::<T>(layer, |out| extreme.integers(axes, &view(input), out))
            }, Bool u8, I8 i8, U8 u8, I16 i16, I32 i32),
            Operation::Floats(fold) => with_integer!(dtype, T => {
                produce::<T>(layer, |out| fold.floats(axes, &view(input), out))
            }, F16 u16, F32 f32),
            Operation::Position(extreme) => with_integer!(dtype, T => {
                let input = view::<T>(input);
                match layer.output().dtype() {
                    DType::I64 => produce::<i64>(layer, |out| extreme.positions(axes, &input, out)),
                    _ => produce::<i32>(layer, |out| extreme.positions(axes, &input, out)),
                }
            }, I8 i8, U8 u8, I16 i16, I32 i32, F32 f32),
            Operation::Total(total) => {
                let mut verdict = Ok(());
                let bytes = with_integer!(dtype, T => with_integer!(layer.output().dtype(), U => {
                    produce(layer, |out| verdict = total.integers::<T, U>(axes, &view(input), out))
                }));
                verdict.map_err(overflow)?;
                bytes.flatten()
            }
        })
    }
}

fn overflow(Overflow { result }: Overflow) -> Error {
    Error::new(format!("overflow: a partial sum for element {result} leaves the range of `i32`"))
}
