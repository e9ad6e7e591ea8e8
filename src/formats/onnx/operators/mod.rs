//! Maps ONNX's operators to the graph's, each by itself and in ONNX's own layout: a convolution
//! is wrapped in transpositions, which [`crate::passes`] cancel afterwards.

mod activation;
mod arithmetic;
mod attention;
mod constants;
mod convolution;
mod fused;
mod indexing;
mod logic;
mod movement;
mod norm;
mod pool;
mod product;
mod quantized;
mod recurrent;
mod reduce;
mod resize;
mod shape;
mod spectrum;

use super::call::Call;
use super::emit::Emitter;
use super::order;
use super::schema::Node;
use crate::formats::error::{Error, Result};
use crate::graph::TensorId;

type One = fn(&mut Emitter, &Call) -> Result<TensorId>;
type Several = fn(&mut Emitter, &Call) -> Result<Vec<TensorId>>;

pub enum Support {
    Full,
    /// Only where every input is a constant, as in arithmetic on shapes.
    Constants,
    None,
}

fn one(node: &Node) -> Option<One> {
    if !node.is_standard() {
        let mapping = quantized::contributed(&node.op).or_else(|| fused::mapping(&node.op));
        return mapping.filter(|_| node.domain == "com.microsoft");
    }
    let families = [
        activation::mapping,
        arithmetic::mapping,
        convolution::mapping,
        indexing::mapping,
        logic::mapping,
        movement::mapping,
        norm::mapping,
        pool::mapping,
        product::mapping,
        quantized::mapping,
        reduce::mapping,
        resize::mapping,
        shape::mapping,
        spectrum::mapping,
    ];
    families.into_iter().find_map(|mapping| mapping(&node.op))
}

fn several(node: &Node) -> Option<Several> {
    match &*node.op {
        _ if !node.is_standard() => None,
        "GRU" | "LSTM" | "RNN" => Some(recurrent::unroll),
        "Split" => Some(movement::split),
        _ => None,
    }
}

pub fn support(node: &Node) -> Support {
    match one(node).is_some() || several(node).is_some() {
        true => Support::Full,
        false if node.is_standard() && node.op == "If" => Support::Full,
        false if node.is_standard() && constants::function(&node.op).is_some() => {
            Support::Constants
        }
        false => Support::None,
    }
}

/// The results of a node. Those that only training uses, which come last, are left out.
pub fn translate(out: &mut Emitter, call: &Call) -> Result<Vec<TensorId>> {
    if let Some(value) = constants::evaluate(out, call)? {
        return Ok(vec![value]);
    }
    match (one(call.node), several(call.node)) {
        (Some(mapping), _) => Ok(vec![mapping(out, call)?]),
        (_, Some(mapping)) => mapping(out, call),
        _ => Err(Error::new("Avior lacks this operator").help(order::CUT)),
    }
}

/// The result of a node whose attribute `value` is the constant `value`.
pub fn with_value(out: &mut Emitter, call: &Call, value: TensorId) -> Result<TensorId> {
    match call.op() {
        "Constant" => Ok(value),
        "ConstantOfShape" => shape::filled(out, call, value),
        _ => Err(call.lacks("value")),
    }
}
