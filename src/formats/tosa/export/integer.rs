//! The language's integer operators, each as the TOSA operators that define it.

use super::{Export, NAN_MODE, Rescaling, rescale, weighted};
use crate::formats::error::Result;
use crate::formats::tosa::schema::{BILINEAR, NEAREST, type_code};
use crate::formats::tosa::write::{Field, Id};
use crate::ops::integer::{
    IntegerAverage, IntegerResize, IntegerTransposeConv, OutputStage, Rescaled,
};
use crate::ops::{ArithmeticKind, Integer, Layer};
use crate::tensor::DType::{self, I8, I16, I32, I64};
use avior_rt::kernels::tosa::Factor;

pub fn export(out: &mut Export, op: &Integer, layer: &Layer, inputs: &[Id]) -> Result<Id> {
    let (input, result) = (inputs[0], layer.output());
    let wide = if layer.input().dtype() == I16 { I64 } else { I32 };
    let sums = match op {
        Integer::Average(op) => return average(out, op, layer, input),
        &Integer::Clamp { low, high } => return Ok(out.clamp(input, [low, high])),
        &Integer::Multiply { shift } => return Ok(out.multiply(input, inputs[1], shift)),
        Integer::Rescale(op) => return rescale::export(out, op, layer, input),
        Integer::Rescaled(op) => return rescaled(out, op, layer, inputs),
        Integer::Table { .. } => return table(out, input, inputs[1], result.dtype()),
        Integer::Convolution(op) => {
            let zero_points = [op.input_zero_point, op.filter_zero_point];
            weighted::sums(out, &op.geometry(), [input, inputs[1], inputs[2]], zero_points)?
        }
        Integer::Matmul(op) => {
            let [a, b] = op.zero_points.map(|zero| out.vector(layer.input().dtype(), [zero]));
            out.apply("MATMUL", &[], &[input, inputs[1], a, b], wide, &result.shape)
        }
        Integer::Resize(op) => resize(out, op, layer, input, wide),
        Integer::Sum(op) => {
            let centred =
                out.rescale(input, &Rescaling::recentre([op.input_zero_point, 0], I32))?;
            op.axes
                .iter()
                .fold(centred, |sums, &axis| out.reduce("REDUCE_SUM", sums, axis, NAN_MODE))
        }
        Integer::TransposeConv(op) => transposed(out, op, layer, inputs, wide),
    };
    match op.clone().summing_stage() {
        Some((stage, first)) if inputs.len() > first => {
            let rescaling = Rescaling::explicit(stage, &layer.operands[first..], result.dtype());
            narrowed(out, sums, &rescaling, stage)
        }
        _ => Ok(sums),
    }
}

fn narrowed(out: &mut Export, sums: Id, rescaling: &Rescaling, stage: &OutputStage) -> Result<Id> {
    let result = out.rescale(sums, rescaling)?;
    Ok(out.clamp(result, stage.bounds(rescaling.dtype.range())))
}

fn table(out: &mut Export, input: Id, table: Id, dtype: DType) -> Result<Id> {
    /// 2^-7, which drops the fraction bits of an interpolated entry.
    const ROUND: Factor = Factor { multiplier: 1 << 14, shift: 21 };
    let entries = out.table(input, table);
    match dtype {
        I16 => out.rescale(
            entries,
            &Rescaling { factors: vec![ROUND], ..Rescaling::recentre([0, 0], I16) },
        ),
        _ => Ok(entries),
    }
}

fn rescaled(out: &mut Export, op: &Rescaled, layer: &Layer, inputs: &[Id]) -> Result<Id> {
    let all = Rescaling::explicit(
        &op.output,
        &layer.operands[Rescaled::FACTORS..],
        layer.output().dtype(),
    );
    let nth = |index: usize| Rescaling { factors: vec![all.factors[index]], ..all.clone() };
    let [a, b] = [0, 1].map(|side| {
        let zero_points = [op.zero_points[side], 0];
        out.rescale(inputs[side], &Rescaling { zero_points, dtype: I32, ..nth(side) })
    });
    let combined = match op.kind {
        ArithmeticKind::Add => out.binary("ADD", a?, b?),
        ArithmeticKind::Subtract => out.binary("SUB", a?, b?),
        ArithmeticKind::Multiply => out.multiply(a?, b?, 0),
    };
    narrowed(out, combined, &nth(2), &op.output)
}

fn average(out: &mut Export, op: &IntegerAverage, layer: &Layer, input: Id) -> Result<Id> {
    let window = op.geometry().window(&layer.input().shape);
    let (input, padding) = weighted::fitted(out, input, &window)?;
    let attributes =
        [Field::Sizes(op.size.into()), Field::Sizes(op.stride.into()), padding, accumulator(I32)];
    let [from, to] = op.zero_points.map(|zero| out.vector(layer.input().dtype(), [zero]));
    Ok(out.shaped("AVG_POOL2D", &attributes, &[input, from, to], &layer.output().shape))
}

fn transposed(
    out: &mut Export,
    op: &IntegerTransposeConv,
    layer: &Layer,
    inputs: &[Id],
    sums: DType,
) -> Id {
    let margin = [0, 2, 1, 3].map(|side| op.margin[side] as i32);
    let attributes = [
        Field::Ints(margin.into()),
        Field::Sizes(op.stride.into()),
        Field::Flag(false),
        accumulator(sums),
    ];
    let input_zero = out.vector(layer.input().dtype(), [op.input_zero_point]);
    let inputs =
        [inputs[0], inputs[1], inputs[2], input_zero, out.vector(I8, [op.filter_zero_point])];
    out.apply("TRANSPOSE_CONV2D", &attributes, &inputs, sums, &layer.output().shape)
}

fn resize(out: &mut Export, op: &IntegerResize, layer: &Layer, input: Id, sums: DType) -> Id {
    let positions @ [y, x] = op.positions();
    // TOSA derives the result's size from how far its last pixel lies beyond the input's.
    let border = [0, 1].map(|axis| {
        let (own, extent) = (positions[axis], layer.input().shape[axis + 1] as i64);
        own.step * (op.size[axis] as i64 - 1) + own.offset - own.unit * (extent - 1)
    });
    let scale = out.extents([y.unit, y.step, x.unit, x.step]);
    let inputs = [input, scale, out.extents([y.offset, x.offset]), out.extents(border)];
    let (mode, dtype) =
        if op.is_bilinear { (BILINEAR, sums) } else { (NEAREST, layer.input().dtype()) };
    out.apply("RESIZE", &[Field::Int(mode)], &inputs, dtype, &layer.output().shape)
}

fn accumulator(dtype: DType) -> Field {
    Field::Int(type_code(dtype).expect("sums are integers"))
}
