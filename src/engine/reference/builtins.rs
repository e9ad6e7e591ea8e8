//! Elementwise TensorFlow Lite operators that are `foreign` in the graph. Only the host computes
//! them: `avior-rt` has no kernels for them.

use super::Error;
use super::call::Call;
use crate::ops::{Foreign, Layer};
use crate::tensor::DType;

/// `None` unless [`elementwise`] computes the layer.
pub(super) fn prepare(op: &Foreign, layer: &Layer) -> Option<Call> {
    let count = layer.results.first()?.shape.elements();
    let types: Vec<_> = layer.operands.iter().map(|operand| &operand.ty).collect();
    let suits = types
        .iter()
        .all(|ty| !ty.element.is_quantized() && [1, count].contains(&ty.shape.elements()));
    let is_plain = layer.results.len() == 1 && !layer.output().element.is_quantized();
    function(&op.name, &vec![1.0; types.len()]).filter(|_| suits && is_plain && !op.custom)?;
    let (op, dtypes): (_, Vec<_>) = (op.clone(), types.iter().map(|ty| ty.dtype()).collect());
    Some(Call::on_the_host(layer, move |operands| {
        let operands: Vec<_> = dtypes.iter().copied().zip(operands.iter().copied()).collect();
        let undefined =
            || Error::new(format!("Avior has no result of {:?} for these values", op.name));
        Ok(vec![elementwise(&op, &operands, count).ok_or_else(undefined)?])
    }))
}

/// The bytes of `count` results of an elementwise builtin on values without a scale. An operand
/// holds as many values, or one.
pub fn elementwise(op: &Foreign, operands: &[(DType, &[u8])], count: usize) -> Option<Vec<u8>> {
    let [result] = &op.results[..] else { return None };
    // The options are a table's tag and then its fields; DIV's one field is an activation.
    let is_clamped = op.name == "DIV" && op.options.len() > 2 && !op.options.ends_with("00");
    if op.custom || is_clamped || result.element.is_quantized() {
        return None;
    }
    let columns = operands.iter().map(|&(dtype, bytes)| {
        let values: Vec<_> = dtype.floats(bytes).collect();
        let is_exact = dtype.is_float() || values.iter().all(|value| value.abs() < 2_f64.powi(53));
        (is_exact && [1, count].contains(&values.len())).then_some(values)
    });
    let columns: Vec<_> = columns.collect::<Option<_>>()?;
    let (dtype, mut bytes) = (result.dtype(), Vec::new());
    for index in 0..count {
        let arguments: Vec<_> = columns.iter().map(|column| column[index % column.len()]).collect();
        let value = function(&op.name, &arguments)?;
        match dtype {
            DType::Bool => bytes.push((value != 0.0).into()),
            _ if dtype.is_float() => dtype.push_float(value, &mut bytes),
            _ if value.is_finite() && dtype.range().contains(&(value as i64)) => {
                dtype.push_integer(value as i64, &mut bytes);
            }
            _ => return None,
        }
    }
    Some(bytes)
}

fn function(name: &str, arguments: &[f64]) -> Option<f64> {
    let truth = |holds: bool| f64::from(u8::from(holds));
    Some(match (name, arguments) {
        ("CAST", &[x]) => x,
        ("CEIL", &[x]) => x.ceil(),
        ("COS", &[x]) => x.cos(),
        ("FLOOR", &[x]) => x.floor(),
        ("LOGICAL_NOT", &[x]) => truth(x == 0.0),
        ("ROUND", &[x]) => x.round_ties_even(),
        ("SIGN", &[x]) => truth(x > 0.0) - truth(x < 0.0),
        ("SIN", &[x]) => x.sin(),
        ("ATAN2", &[y, x]) => y.atan2(x),
        ("DIV", &[a, b]) => a / b,
        ("EQUAL", &[a, b]) => truth(a == b),
        ("FLOOR_DIV", &[a, b]) => (a / b).floor(),
        ("FLOOR_MOD", &[a, b]) => a % b + if a % b * b < 0.0 { b } else { 0.0 },
        ("GREATER", &[a, b]) => truth(a > b),
        ("GREATER_EQUAL", &[a, b]) => truth(a >= b),
        ("LESS", &[a, b]) => truth(a < b),
        ("LESS_EQUAL", &[a, b]) => truth(a <= b),
        ("LOGICAL_AND", &[a, b]) => truth(a != 0.0 && b != 0.0),
        ("LOGICAL_OR", &[a, b]) => truth(a != 0.0 || b != 0.0),
        ("NOT_EQUAL", &[a, b]) => truth(a != b),
        ("POW", &[a, b]) => a.powf(b),
        ("SELECT" | "SELECT_V2", &[condition, a, b]) => {
            if condition != 0.0 {
                a
            } else {
                b
            }
        }
        _ => return None,
    })
}
