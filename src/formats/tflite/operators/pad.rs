//! PAD, and PADV2 where its value is a real zero.

use super::{Export, Imported, Operator, Source};
use crate::graph::{DType, Element, Node, TensorId, TensorType};
use crate::ops::{Op, Pad};

pub fn import(source: &Source) -> Imported {
    let zero_point = source.input_type(0)?.element.zero_point();
    if source.input(2).is_some() && source.integers(2)? != [zero_point] {
        return None;
    }
    let amounts = source.integers(1)?;
    let side = |first| {
        let amounts = amounts.iter().skip(first).step_by(2);
        amounts.map(|&amount| Some(u32::try_from(amount).ok()? as usize)).collect::<Option<_>>()
    };
    source.on_first(Op::Pad(Pad { before: side(0)?, after: side(1)? }))
}

pub fn export(op: &Pad, node: &Node, out: &mut Export) {
    push(op, node.inputs[0], None, node.outputs[0], out);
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
    let op = Pad { before: vec![0, top, left, 0], after: vec![0, bottom, right, 0] };
    push(&op, input, value, output, out);
    output
}

fn push(op: &Pad, input: TensorId, value: Option<f64>, output: TensorId, out: &mut Export) {
    let rank = op.before.len();
    let amounts = op.before.iter().zip(&op.after).flat_map(|(&a, &b)| [a as f64, b as f64]);
    let amounts = out.constant(TensorType::new(Element::plain(DType::I32), [rank, 2]), amounts);
    let mut inputs = vec![input, amounts];
    inputs.extend(value.map(|value| out.scalar(input, value)));
    let version = if rank > 4 { 4 } else { out.version(input, 2, 3) };
    let name = if value.is_some() { "PADV2" } else { "PAD" };
    out.push(Operator::builtin(name, version, &inputs, &[output]));
}
