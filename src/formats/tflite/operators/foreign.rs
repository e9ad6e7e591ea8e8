//! Operators that pass through unchanged.
//!
//! A custom operator's `options` are its own bytes. A builtin's are the tag of its table, then a
//! slot and a little-endian value for each field; vectors and strings start with their length in
//! four bytes. An intermediate tensor follows as [`INTERMEDIATE`], a type code, and 0, or else 1, a
//! scale and a zero point. Users' files hold this encoding, so it must not change.

use super::{Export, Operator, Options, Result};
use crate::formats::tflite::flatbuffer::Scalar;
use crate::formats::tflite::operator::Code;
use crate::formats::tflite::options::{Field, FieldKind, field_kind};
use crate::formats::tflite::{Error, schema};
use crate::graph::{Graph, Node, TensorId};
use crate::ops::{Foreign, Op};
use crate::tensor::Element;

const INTERMEDIATE: u8 = 0xff;

pub fn import(operator: &Operator, graph: &Graph) -> (Op, Vec<TensorId>) {
    let Operator { code, inputs, outputs, custom_options, .. } = operator;
    let options = if code.custom { custom_options.clone() } else { encode(operator) };
    let op = Foreign {
        name: code.name.clone(),
        custom: code.custom,
        version: code.version,
        options: Foreign::hexadecimal(&options),
        absent: (0..inputs.len()).filter(|&index| inputs[index].is_none()).collect(),
        results: outputs.iter().map(|&id| graph[id].ty.clone()).collect(),
    };
    (Op::Foreign(op), inputs.iter().flatten().copied().collect())
}

pub fn export(op: &Foreign, node: &Node, out: &mut Export) -> Result<()> {
    out.push(operator(op, node)?);
    Ok(())
}

pub fn operator(op: &Foreign, node: &Node) -> Result<Operator> {
    let mut operator = Operator::builtin(&op.name, op.version, &node.inputs, &node.outputs);
    operator.code = Code { custom: op.custom, ..operator.code };
    for &position in &op.absent {
        operator.inputs.insert(position.min(operator.inputs.len()), None);
    }
    decode(&op.options, &mut operator).ok_or_else(|| {
        Error::new(format!("the options of {:?} are malformed", op.name))
            .help("import the model again to restore them")
    })?;
    Ok(operator)
}

fn encode(operator: &Operator) -> Vec<u8> {
    let mut bytes = vec![operator.options.tag];
    for field in &operator.options.fields {
        bytes.push(field.slot as u8);
        if !matches!(field.kind, FieldKind::Scalar(_)) {
            bytes.extend((field.bytes.len() as u32).to_le_bytes());
        }
        bytes.extend(&field.bytes);
    }
    for element in &operator.intermediates {
        bytes.extend([
            INTERMEDIATE,
            schema::type_code(element.dtype),
            element.is_quantized().into(),
        ]);
        if element.is_quantized() {
            bytes.extend((element.scale() as f32).to_le_bytes());
            bytes.extend((element.zero_point() as i32).to_le_bytes());
        }
    }
    if bytes == [0] { Vec::new() } else { bytes }
}

fn decode(hexadecimal: &str, operator: &mut Operator) -> Option<()> {
    let pairs = (0..hexadecimal.len()).step_by(2).map(|at| hexadecimal.get(at..at + 2));
    let bytes: Vec<u8> =
        pairs.map(|pair| u8::from_str_radix(pair?, 16).ok()).collect::<Option<_>>()?;
    if operator.code.custom {
        operator.custom_options = bytes;
        return Some(());
    }
    let rest = &mut &bytes[..];
    let mut options = Options { tag: take(rest).unwrap_or(0), fields: Vec::new() };
    while let Some(slot) = take::<u8>(rest) {
        if slot == INTERMEDIATE {
            operator.intermediates.push(take_element(rest)?);
            continue;
        }
        let kind = field_kind(options.tag, slot.into())?;
        let length = match kind {
            FieldKind::Scalar(width) => width,
            FieldKind::Vector => take::<u32>(rest).filter(|bytes| bytes % 4 == 0)? as usize,
            FieldKind::Text => take::<u32>(rest)? as usize,
        };
        let bytes = rest.split_off(..length)?.to_vec();
        options.fields.push(Field { slot: slot.into(), kind, bytes });
    }
    let is_ordered = options.fields.is_sorted_by(|a, b| a.slot < b.slot);
    operator.options = options;
    is_ordered.then_some(())
}

fn take<T: Scalar>(rest: &mut &[u8]) -> Option<T> {
    rest.split_off(..size_of::<T>()).map(T::decode)
}

fn take_element(rest: &mut &[u8]) -> Option<Element> {
    let dtype = schema::dtype(take(rest)?).ok()?;
    Some(match take::<u8>(rest)? {
        0 => Element::plain(dtype),
        _ => Element::quantized(dtype, take(rest)?, take::<i32>(rest)?.into()),
    })
}
