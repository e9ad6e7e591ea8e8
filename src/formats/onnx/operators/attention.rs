//! Attention as one operator, which is two products and a softmax.

use super::product::{flipped, matmul};
use super::{activation, logic};
use crate::formats::error::{Error, Result};
use crate::formats::onnx::call::Call;
use crate::formats::onnx::emit::Emitter;
use crate::graph::TensorId;
use crate::tensor::DType;

/// Scaled dot-product attention, without a cache.
pub fn attention(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    if call.inputs.iter().skip(4).any(Option::is_some) {
        return Err(Error::new("Avior does not take a cache of keys and values"));
    }
    let windows = ["left_window_size", "right_window_size"];
    if let Some(name) = windows.into_iter().find(|name| call.int(name, -1) != -1) {
        return Err(call.lacks(name));
    }
    if call.float("softcap", 0.0) != 0.0 {
        return Err(Error::new("Avior does not take `softcap`"));
    }
    let queries = heads(out, call.input(0)?, call.int("q_num_heads", 0), None)?;
    let [batch, count, rows, depth] = std::array::from_fn(|axis| out.shape(queries)[axis]);
    let keys = heads(out, call.input(1)?, call.int("kv_num_heads", 0), Some(count))?;
    let values = heads(out, call.input(2)?, call.int("kv_num_heads", 0), Some(count))?;
    let queries = out.affine(queries, call.float("scale", (depth as f32).sqrt().recip()), 0.0)?;
    let keys = flipped(out, keys)?;
    let mut scores = matmul(out, queries, keys)?;
    if let Some(mask) = mask(out, call, [rows, out.shape(keys)[3]])? {
        scores = out.add(scores, mask)?;
    }
    let weights = activation::probabilities(out, scores, out.rank(scores) - 1)?;
    let result = matmul(out, weights, values)?;
    if out.rank(call.input(0)?) == 4 {
        return Ok(result);
    }
    let result = out.transpose(result, &[0, 2, 1, 3])?;
    out.reshape(result, &[batch, rows, count * out.shape(values)[3]])
}

/// `x` as `[batch, heads, positions, depth]`, each head repeated until there are `wanted`.
fn heads(out: &mut Emitter, x: TensorId, count: i64, wanted: Option<usize>) -> Result<TensorId> {
    let x = match (&out.shape(x)[..], usize::try_from(count)) {
        (&[batch, positions, features], Ok(count @ 1..)) => {
            let apart = out.reshape(x, &[batch, positions, count, features / count])?;
            out.transpose(apart, &[0, 2, 1, 3])?
        }
        (&[_, count, _, _], _) if count > 0 => x,
        (other, _) => return Err(Error::new(format!("the shape {other:?} has no heads"))),
    };
    let [batch, count, positions, depth] = std::array::from_fn(|axis| out.shape(x)[axis]);
    let wanted = wanted.unwrap_or(count);
    let apart = out.reshape(x, &[batch, count, 1, positions * depth])?;
    let repeated = out.tile(apart, vec![1, 1, wanted.div_ceil(count).max(1), 1])?;
    out.reshape(repeated, &[batch, wanted, positions, depth])
}

/// What is added to the scores: minus infinity where a query may not see a key.
fn mask(out: &mut Emitter, call: &Call, [rows, columns]: [usize; 2]) -> Result<Option<TensorId>> {
    let penalty = |is_seen: bool| if is_seen { 0.0 } else { f32::NEG_INFINITY };
    let mut mask = call.optional(3);
    if let Some(flags) = mask.filter(|&mask| out.ty(mask).dtype() == DType::Bool) {
        mask = Some(logic::either(out, flags, penalty(true), penalty(false))?);
    }
    if call.flag("is_causal") {
        let causal =
            out.float_constant(&[rows, columns], |at| penalty(at % columns <= at / columns))?;
        mask = Some(mask.map_or(Ok(causal), |mask| out.add(mask, causal))?);
    }
    let values = mask.and_then(|mask| out.floats(mask).ok()).unwrap_or_default();
    match values.chunks(columns).any(|row| row.iter().all(|&value| value <= f32::MIN.into())) {
        true => Err(Error::new("Avior does not take a mask that hides every key from a query")),
        false => Ok(mask),
    }
}
