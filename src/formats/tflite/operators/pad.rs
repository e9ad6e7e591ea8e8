//! PAD, MIRROR_PAD, and PADV2 where its value is a whole number.

use super::{Export, Imported, Operator, Source};
use crate::graph::{Node, TensorId};
use crate::ops::{Border, Op, Pad};
use crate::tensor::{DType, Element, TensorType};

pub fn import(source: &Source) -> Imported {
    let Some(id) = source.input(2) else { return import_with(source, Border::Zero) };
    let (tensor, input) = (&source.graph[id], source.input_type(0)?);
    let [value] = tensor.ty.dtype().floats(source.constant(2)?).collect::<Vec<_>>()[..] else {
        return None;
    };
    let stored = Some(value as i32).filter(|&stored| f64::from(stored) == value)?.into();
    let is_zero = stored == input.element.zero_point();
    import_with(source, if is_zero { Border::Zero } else { Border::Stored(stored) })
}

pub fn import_mirror(source: &Source) -> Imported {
    import_with(source, Border::Mirror { repeats_edge: source.options("MirrorPad")?.flag(0) })
}

fn import_with(source: &Source, border: Border) -> Imported {
    let amounts = source.integers(1)?;
    let side = |first| {
        let amounts = amounts.iter().skip(first).step_by(2);
        amounts.map(|&amount| Some(u32::try_from(amount).ok()? as usize)).collect::<Option<_>>()
    };
    source.on_first(Op::Pad(Pad { before: side(0)?, after: side(1)?, border }))
}

pub fn export(op: &Pad, node: &Node, out: &mut Export) {
    let value = if let Border::Stored(value) = op.border { Some(value as f64) } else { None };
    push(op, node.inputs[0], value, node.outputs[0], out);
}

/// Pads a feature map by `[top, left, bottom, right]`, with a stored `value` or real zeros.
pub fn surround(
    input: TensorId,
    [top, left, bottom, right]: [usize; 4],
    value: Option<f64>,
    out: &mut Export,
) -> TensorId {
    let [batch, height, width, depth] = out.ty(input).shape.nhwc();
    let output = out.temporary(input, [batch, top + height + bottom, left + width + right, depth]);
    let op = Pad {
        before: vec![0, top, left, 0],
        after: vec![0, bottom, right, 0],
        border: Border::Zero,
    };
    push(&op, input, value, output, out);
    output
}

pub fn push(op: &Pad, input: TensorId, value: Option<f64>, output: TensorId, out: &mut Export) {
    let rank = op.before.len();
    let amounts = op.before.iter().zip(&op.after).flat_map(|(&a, &b)| [a as f64, b as f64]);
    let amounts = out.constant(TensorType::new(Element::plain(DType::I32), [rank, 2]), amounts);
    let mut inputs = vec![input, amounts];
    if let Border::Mirror { repeats_edge } = op.border {
        let operator =
            Operator::builtin("MIRROR_PAD", out.version(input, 2, 3), &inputs, &[output]);
        return out.push(operator.with_options("MirrorPad", &[repeats_edge.into()]));
    }
    inputs.extend(value.map(|value| out.scalar(input, value)));
    let version = if rank > 4 { 4 } else { out.version(input, 2, 3) };
    let name = if value.is_some() { "PADV2" } else { "PAD" };
    out.push(Operator::builtin(name, version, &inputs, &[output]));
}
