//! From a layer to the kernel call that computes it.
//!
//! Each family's `Call` holds all that is worked out ahead of time, as the plain parameters that
//! `avior-rt` takes, so it can be executed here or written out as firmware's constants.

use super::{
    Error, arithmetic, bricks, convert, correlation, pad, pool, rearrange, reduce, resize, softmax,
    weighted,
};
use crate::graph::{Graph, Layer, Node, TensorType};
use crate::ops::Op;

/// No microcontroller comes near this, so a larger tensor is a mistake.
const MAX_TENSOR_BYTES: usize = 1 << 30;

#[derive(Clone, Debug)]
pub enum Call {
    Arithmetic(arithmetic::Call),
    Bricks(bricks::Call),
    Concat(rearrange::ConcatCall),
    Convert(convert::Call),
    /// The result is the first operand's bytes.
    Copy,
    Correlation(correlation::Call),
    Pad(pad::Call),
    Pool(pool::Call),
    Rearrange(rearrange::Call),
    Reduce(reduce::Call),
    Resize(resize::Call),
    Softmax(softmax::Call),
    Weighted(weighted::Call),
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub layer: Layer,
    pub call: Call,
}

impl Kernel {
    pub fn prepare(layer: Layer) -> Result<Self, Error> {
        layer.results.iter().try_for_each(require_modest)?;
        let call = match &layer.op {
            Op::Aggregate(_) | Op::Reduce(_) => Call::Reduce(reduce::prepare(&layer)?),
            Op::ArgExtreme(op) => Call::Reduce(reduce::prepare_position(op, &layer)?),
            Op::Arithmetic(op) => Call::Arithmetic(arithmetic::prepare(op, &layer)?),
            Op::Bricks(op) => Call::Bricks(bricks::prepare(*op, &layer)),
            Op::Concat(op) => Call::Concat(rearrange::prepare_concat(op, &layer)),
            Op::Convolution(op) => Call::Weighted(weighted::prepare_convolution(op, &layer)?),
            Op::Correlation(op) => Call::Correlation(correlation::prepare(op, &layer)?),
            Op::Dense(op) => Call::Weighted(weighted::prepare_dense(op, &layer)?),
            Op::Dequantize(_) | Op::Quantize(_) => Call::Convert(convert::prepare(&layer)),
            Op::Pad(op) => Call::Pad(pad::prepare(op, &layer)?),
            Op::Pool(op) => Call::Pool(pool::prepare(op, &layer)),
            Op::Rearrange(op) => Call::Rearrange(rearrange::prepare(op, &layer)),
            Op::Reshape(_) => Call::Copy,
            Op::Resize(op) => Call::Resize(resize::prepare(op, &layer)),
            Op::Softmax(op) => Call::Softmax(softmax::prepare(op, &layer)),
            Op::EthosU(_) => {
                return Err(Error::new("it is compiled, so it needs the `npu` engine".into()));
            }
            Op::Foreign(op) => {
                let kind = if op.custom { "custom" } else { "TFLite" };
                let types: Vec<_> = layer.operands.iter().map(|x| x.ty.dtype().name()).collect();
                let (name, types) = (&op.name, types.join(", "));
                let message =
                    format!("Avior has no kernel for the {kind} operator {name:?}({types})");
                return Err(Error::new(message));
            }
        };
        Ok(Self { layer, call })
    }

    pub fn for_node(graph: &Graph, node: &Node) -> Result<Self, Error> {
        Self::prepare(graph.layer(node)).map_err(|error| error.at(node))
    }

    /// The layer's results, given the values of all its operands, constants too.
    pub fn execute(&self, operands: &[&[u8]]) -> Result<Vec<Vec<u8>>, Error> {
        let layer = &self.layer;
        let sizes = || layer.operands.iter().map(|operand| operand.ty.bytes());
        if !operands.iter().map(|bytes| bytes.len()).eq(sizes()) {
            let sizes: Vec<_> = sizes().collect();
            return Err(Error::new(format!("its operands must have {sizes:?} bytes")));
        }
        let result = match &self.call {
            Call::Arithmetic(call) => call.execute(layer, operands),
            Call::Concat(call) => Some(call.execute(layer, operands)),
            Call::Bricks(call) => Some(call.execute(layer, operands[0])),
            Call::Correlation(call) => call.execute(layer, operands),
            Call::Convert(call) => call.execute(layer, operands[0]),
            Call::Copy => Some(operands[0].to_vec()),
            Call::Pad(call) => Some(call.execute(layer, operands[0])),
            Call::Pool(call) => call.execute(layer, operands[0]),
            Call::Rearrange(call) => return Ok(call.execute(layer, operands[0])),
            Call::Reduce(call) => call.execute(layer, operands[0])?,
            Call::Resize(call) => call.execute(layer, operands[0]),
            Call::Softmax(call) => call.execute(layer, operands[0]),
            Call::Weighted(call) => call.execute(layer, operands),
        };
        Ok(vec![result.ok_or_else(|| Error::unsupported(layer))?])
    }
}

pub(super) fn require_modest(ty: &TensorType) -> Result<(), Error> {
    if ty.bytes() <= MAX_TENSOR_BYTES {
        return Ok(());
    }
    Err(Error::new(format!("`{ty}` takes {} bytes, and the limit is 1 GiB", ty.bytes())))
}
