//! Pools and reductions.

use super::compose::NAN_MODE;
use super::weighted::fitted;
use super::{Export, Rescaling, in_block, lacking, require_integers, signed};
use crate::fixed_point::{Multiplier, scaling};
use crate::formats::error::Result;
use crate::formats::tosa::schema::{IGNORE, type_code};
use crate::formats::tosa::write::{Field, Id};
use crate::ops::integer::IntegerAverage;
use crate::ops::{ArgExtreme, Extreme, Fold, Layer, NanMode, Pool, PoolKind, Reduction};
use crate::tensor::DType;

pub fn fold(out: &mut Export, layer: &Layer, mut value: Id) -> Result<Id> {
    let reduction = Reduction::of(layer).expect("it is well typed");
    let (from, to) = (&layer.input().element, &layer.output().element);
    // TensorFlow Lite's reductions of floats treat NaN in a way of their own.
    if from.dtype.is_float() && reduction.nan_mode.is_none() {
        return Err(lacking(layer));
    }
    let name = match reduction.fold {
        Fold::All => "REDUCE_ALL",
        Fold::Any => "REDUCE_ANY",
        Fold::Max => "REDUCE_MAX",
        Fold::Min => "REDUCE_MIN",
        Fold::Product => "REDUCE_PRODUCT",
        Fold::Mean | Fold::Sum => "REDUCE_SUM",
    };
    let rescales = reduction.fold.adds() && from.dtype.is_integer();
    if rescales {
        value = out.centred(value, from)?;
    }
    for axis in reduction.axes() {
        let ignores = reduction.nan_mode == Some(NanMode::Ignore);
        value = out.reduce(name, value, axis, if ignores { Field::Int(IGNORE) } else { NAN_MODE });
    }
    if rescales {
        let multiplier = scaling::total(&reduction, from, to);
        if multiplier != Multiplier::from_real(1.0)
            || (to.dtype, to.zero_point()) != (DType::I32, 0)
        {
            value = out.rescale(value, &Rescaling::quantized(&[multiplier], to))?;
        }
        value = out.activate(value, reduction.activation, to);
    }
    Ok(out.reshape(value, &layer.output().shape))
}

pub fn position(out: &mut Export, op: &ArgExtreme, layer: &Layer, mut input: Id) -> Result<Id> {
    let (ty, result) = (layer.input(), layer.output());
    if !matches!(signed(ty.dtype()), DType::I8 | DType::I16) || result.dtype() != DType::I32 {
        return Err(lacking(layer));
    }
    if op.extreme == Extreme::Smallest {
        input = out.like("BITWISE_NOT", &[], &[input]);
    }
    let axis = Field::Int(op.axis.rem_euclid(ty.shape.rank() as i64) as i32);
    Ok(out.apply("ARGMAX", &[axis, NAN_MODE], &[input], DType::I32, &result.shape))
}

pub fn pool(out: &mut Export, op: &Pool, layer: &Layer, input: Id) -> Result<Id> {
    require_integers(layer)?;
    let (result, dtype) = (layer.output(), out.dtype(input));
    let (input, padding) = fitted(out, input, &op.window(&layer.input().shape))?;
    let with = |last| [Field::Sizes(op.size.into()), Field::Sizes(op.stride.into()), padding, last];
    let value = match op.kind {
        PoolKind::Max => out.shaped("MAX_POOL2D", &with(NAN_MODE), &[input], &result.shape),
        PoolKind::Average if op.size[0] * op.size[1] > IntegerAverage::most_taps(dtype) => {
            return Err(lacking(layer));
        }
        PoolKind::Average => {
            // TOSA rounds halves away from the zero point, and we do from a stored zero.
            let zero = out.vector(dtype, [in_block(0, result.dtype())]);
            let sums = Field::Int(type_code(DType::I32).expect("TOSA has it"));
            out.shaped("AVG_POOL2D", &with(sums), &[input, zero, zero], &result.shape)
        }
    };
    Ok(out.activate(value, op.activation, &result.element))
}
