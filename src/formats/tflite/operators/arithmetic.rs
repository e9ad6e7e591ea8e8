//! ADD, SUB and MUL.

use super::compose::{block, deliver, join};
use super::{Export, Imported, Operator, Result, Source, activation};
use crate::formats::tflite::Error;
use crate::graph::{Node, TensorId};
use crate::ops::{Arithmetic, ArithmeticKind, Op, per_axis};

/// The operator, its table of options, and its version for `i16`.
fn builtin(kind: ArithmeticKind) -> (&'static str, &'static str, i32) {
    match kind {
        ArithmeticKind::Add => ("ADD", "Add", 3),
        ArithmeticKind::Subtract => ("SUB", "Sub", 5),
        ArithmeticKind::Multiply => ("MUL", "Mul", 4),
    }
}

pub fn import(source: &Source, kind: ArithmeticKind) -> Imported {
    let activation = source.activation(source.options(builtin(kind).1)?.int(0, 0))?;
    let op = Arithmetic { kind, activation, out: source.out() };
    // TFLite's kernels ignore per-axis scales, and any quantization of `i32` values.
    let elements =
        [source.input_type(0)?, source.input_type(1)?, source.output()?].map(|ty| &ty.element);
    if op.rescales_i32(elements) || elements.iter().any(|element| element.is_per_axis()) {
        return source
            .refuse("its kernels ignore scales for each channel, and those of `i32` values");
    }
    source.on_all(Op::Arithmetic(op))
}

pub fn export(op: &Arithmetic, node: &Node, out: &mut Export) -> Result<()> {
    let layer = out.layer(node);
    if op.is_wide(&layer) {
        return Err(Error::new(format!("TFLite's `{}` cannot rescale `i32`", builtin(op.kind).0))
            .help("leave it on the NPU with `avior build`, or `quantize` to one scale first"));
    }
    activation::export(op.activation, node.outputs[0], out, |out, output, fused| {
        match per_axis::part_count(&layer) {
            1 => push(op, fused, [node.inputs[0], node.inputs[1]], output, out),
            _ => in_parts(op, fused, node, output, out),
        }
    });
    Ok(())
}

fn push(op: &Arithmetic, fused: i64, inputs: [TensorId; 2], output: TensorId, out: &mut Export) {
    let (name, table, version_for_i16) = builtin(op.kind);
    // A sum's second field turns off LiteRT's own rounding of `i16` at power-of-two scales.
    let values: &[i64] = if op.kind == ArithmeticKind::Multiply { &[fused] } else { &[fused, 0] };
    let version = out.version(output, 2, version_for_i16);
    out.push(Operator::builtin(name, version, &inputs, &[output]).with_options(table, values));
}

/// SLICE moves stored values, so a channel cut from a per-axis tensor can take its own scale.
fn in_parts(op: &Arithmetic, fused: i64, node: &Node, output: TensorId, out: &mut Export) {
    let layer = out.layer(node);
    let (axes, whole) = (per_axis::varying_axes(&layer), &layer.output().shape);
    let mut piece_shape = whole.clone();
    axes.iter().for_each(|&axis| piece_shape.0[axis] = 1);
    let mut pieces = Vec::new();
    for part in per_axis::parts(&layer) {
        let inputs = [0, 1].map(|side| {
            let mut shape = layer.operands[side].ty.shape.clone();
            let mut origin = vec![0; shape.rank()];
            for (axis, index) in part.axes_within(&axes, whole.rank(), &shape) {
                (origin[axis], shape.0[axis]) = (index, 1);
            }
            if shape == layer.operands[side].ty.shape {
                return node.inputs[side];
            }
            let channel = block(node.inputs[side], &origin, &shape, out);
            out.tensors[channel.0].ty.element = part.operands[side].clone();
            channel
        });
        pieces.push(out.temporary(output, piece_shape.clone()));
        push(op, fused, inputs, pieces[pieces.len() - 1], out);
    }
    for &axis in axes.iter().rev() {
        pieces = pieces.chunks(whole[axis]).map(|row| join(row, axis, out)).collect();
    }
    deliver(output, out);
}
