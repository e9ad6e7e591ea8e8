//! SUM, MEAN, the REDUCE operators, ARG_MAX and ARG_MIN.

use super::{Export, Imported, Operator, Result, Source, activation};
use crate::formats::tflite::{Error, schema};
use crate::graph::{Node, TensorId};
use crate::ops::{Activation, Aggregate, ArgExtreme, Extreme, Fold, NanMode, Op, Reduction};
use crate::tensor::{DType, Element, TensorType};

pub fn import(source: &Source, fold: Fold) -> Imported {
    let rank = source.input_type(0)?.shape.rank() as i64;
    let mut axes: Vec<_> = source.integers(1)?;
    axes.iter_mut().filter(|axis| (-rank..0).contains(axis)).for_each(|axis| *axis += rank);
    axes.sort_unstable();
    axes.dedup();
    // To TFLite, no axes means none and not all.
    let exclude = axes.is_empty();
    // LiteRT adds the stored values of an `i32` tensor, whatever its quantization.
    let is_wide = source.input_type(0)?.dtype() == DType::I32;
    let (input, output) = (&source.input_type(0)?.element, &source.output()?.element);
    if is_wide && (input != output || input.zero_point() != 0) {
        return source.refuse("its kernel ignores the scales of `i32` values");
    }
    source.on_first(Op::Aggregate(Aggregate {
        fold,
        axes: if exclude { (0..rank).collect() } else { axes },
        keep_dims: source.options("Reducer")?.flag(0),
        exclude,
        activation: Activation::None,
        out: source.out().filter(|_| fold.adds()),
    }))
}

pub fn import_position(source: &Source, extreme: Extreme) -> Imported {
    let [axis] = source.integers(1)?[..] else { return None };
    let out = source.out_unless(&Element::plain(DType::I32));
    source.on_first(Op::ArgExtreme(ArgExtreme { extreme, axis, out }))
}

pub fn export_position(op: &ArgExtreme, node: &Node, out: &mut Export) {
    let (name, table) = match op.extreme {
        Extreme::Largest => ("ARG_MAX", "ArgMax"),
        Extreme::Smallest => ("ARG_MIN", "ArgMin"),
    };
    let (input, output) = (node.inputs[0], node.outputs[0]);
    let axis = op.axis.rem_euclid(out.ty(input).shape.rank() as i64) as usize;
    let inputs = [input, out.sizes(&[axis])];
    let index_type = schema::type_code(out.ty(output).dtype()).into();
    let operator = Operator::builtin(name, out.version(input, 2, 2), &inputs, &[output]);
    out.push(operator.with_options(table, &[index_type]));
}

pub fn export(node: &Node, out: &mut Export) -> Result<()> {
    let (input, output) = (node.inputs[0], node.outputs[0]);
    let layer = out.layer(node);
    let reduction = Reduction::of(&layer).expect("a well-typed reduction");
    let (from, to) = (&layer.input().element, &layer.output().element);
    let rescales_to_i32 = to.dtype == DType::I32 && from != to;
    let centres_i32 = from.dtype == DType::I32 && from.zero_point() != 0 && reduction.fold.adds();
    if from.dtype == DType::F16 || rescales_to_i32 || centres_i32 {
        let message = format!("TFLite has no `{}` from `{from}` to `{to}`", node.op.name());
        return Err(Error::new(message).help(
            "`avior run` and Avior's Rust runtime execute it; for a file, change the types",
        ));
    }
    let write = |out: &mut Export, output| match reduction.fold {
        _ if from.dtype != to.dtype => change_type(&reduction, input, output, out),
        Fold::Max | Fold::Min
            if from.dtype.is_float() && reduction.nan_mode == Some(NanMode::Propagate) =>
        {
            propagate_nan(&reduction, input, output, out);
        }
        fold => push(fold, &reduction, input, output, out),
    };
    activation::export_unfused(reduction.activation, output, out, write);
    Ok(())
}

fn push(fold: Fold, reduction: &Reduction, input: TensorId, output: TensorId, out: &mut Export) {
    let (name, version) = match fold {
        Fold::All => ("REDUCE_ALL", 1),
        Fold::Any => ("REDUCE_ANY", 1),
        Fold::Max => ("REDUCE_MAX", out.version(input, 2, 3)),
        Fold::Mean => ("MEAN", out.version(input, 2, 3)),
        Fold::Min => ("REDUCE_MIN", out.version(input, 2, 3)),
        Fold::Product => ("REDUCE_PROD", 1),
        Fold::Sum => ("SUM", out.version(input, 2, 2)),
    };
    let keep_dims = out.ty(input).shape.rank() == out.ty(output).shape.rank();
    let inputs = [input, out.sizes(&reduction.axes())];
    let operator = Operator::builtin(name, version, &inputs, &[output]);
    out.push(operator.with_options("Reducer", &[keep_dims.into()]));
}

/// TFLite's sums keep their type. So narrow values are added as `i16`, which holds any of them at
/// the same scale, and `i32` values are added first and rescaled afterwards.
fn change_type(reduction: &Reduction, input: TensorId, output: TensorId, out: &mut Export) {
    let is_wide = out.ty(input).dtype() == DType::I32;
    let input = if is_wide { input } else { widened(input, out) };
    let (dtype, like) = if is_wide { (DType::I32, input) } else { (DType::I16, output) };
    let scale = out.ty(like).element.scale() as f32;
    let mut total = retyped(output, Element::quantized(dtype, scale, 0), out);
    push(reduction.fold, reduction, input, total, out);
    if let Some(signed) = signed_twin(output, out) {
        total = quantize(total, signed, out);
    }
    quantize(total, output, out);
}

fn widened(mut input: TensorId, out: &mut Export) -> TensorId {
    let wide = Element::quantized(DType::I16, out.ty(input).element.scale() as f32, 0);
    if out.ty(input).dtype() == DType::I16 {
        return input;
    }
    if let Some(signed) = signed_twin(input, out) {
        input = quantize(input, signed, out);
    }
    quantize(input, retyped(input, wide, out), out)
}

/// For a `u8` tensor, a new `i8` one of the same meaning: TFLM converts `u8` to nothing else.
fn signed_twin(id: TensorId, out: &mut Export) -> Option<TensorId> {
    let element = &out.ty(id).element;
    let signed = Element::quantized(DType::I8, element.scale() as f32, element.zero_point() - 128);
    (element.dtype == DType::U8).then(|| retyped(id, signed, out))
}

fn retyped(like: TensorId, element: Element, out: &mut Export) -> TensorId {
    let id = out.temporary(like, out.ty(like).shape.clone());
    out.tensors[id.0].ty.element = element;
    id
}

fn quantize(input: TensorId, output: TensorId, out: &mut Export) -> TensorId {
    out.push(Operator::builtin("QUANTIZE", out.version(output, 1, 2), &[input], &[output]));
    output
}

/// TFLite's extremes skip a NaN, but MAXIMUM and MINIMUM pass one on from their second operand. So
/// every number becomes the infinity that never wins, and the sum of those joins the result.
fn propagate_nan(reduction: &Reduction, input: TensorId, output: TensorId, out: &mut Export) {
    let (winner, loser, never) = match reduction.fold {
        Fold::Max => ("MAXIMUM", "MINIMUM", f64::NEG_INFINITY),
        _ => ("MINIMUM", "MAXIMUM", f64::INFINITY),
    };
    let never = out.constant(TensorType::new(Element::plain(DType::F32), []), [never]);
    let [marks, mark, extreme] =
        [input, output, output].map(|like| out.temporary(like, out.ty(like).shape.clone()));
    out.push(Operator::builtin(loser, 1, &[never, input], &[marks]));
    push(Fold::Sum, reduction, marks, mark, out);
    push(reduction.fold, reduction, input, extreme, out);
    out.push(Operator::builtin(winner, 1, &[extreme, mark], &[output]));
}
