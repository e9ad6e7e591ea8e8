//! From a layer to the kernel calls that compute it.

use super::call::{Call, Slot};
use super::{
    Error, arithmetic, binary, bricks, builtins, control, convert, correlation, integer, logic,
    matmul, pad, pool, rearrange, reduce, resize, softmax, state, unary, weighted,
};
use crate::graph::{Graph, Node};
use crate::ops::{Layer, Op, Variable};
use crate::tensor::TensorType;

/// No microcontroller comes near this, so a larger tensor is a mistake.
pub const MAX_TENSOR_BYTES: usize = 1 << 30;
/// What a result holds at first: in firmware it is not zero either.
const POISON: u8 = 0xa5;

#[derive(Clone, Debug)]
pub struct Kernel {
    pub layer: Layer,
    /// In order. Between them they write all of every result.
    pub calls: Vec<Call>,
}

impl Kernel {
    pub fn prepare(layer: Layer) -> Result<Self, Error> {
        layer.results.iter().try_for_each(require_modest)?;
        // A family gives `None` for element types that it has no kernel for.
        let one = |call: Option<Call>| {
            call.map(|call| vec![call]).ok_or_else(|| Error::unsupported(&layer))
        };
        let calls = match &layer.op {
            Op::Aggregate(_) | Op::Reduce(_) => one(reduce::prepare(&layer)?)?,
            Op::ArgExtreme(op) => one(reduce::prepare_position(op, &layer)?)?,
            Op::Arithmetic(op) => one(arithmetic::prepare(op, &layer)?)?,
            Op::Binary(op) => one(binary::prepare(op, &layer)?)?,
            Op::Bits(op) => one(logic::prepare_bits(*op, &layer)?)?,
            Op::Cast(_) => one(logic::prepare_cast(&layer))?,
            Op::Compare(op) => one(logic::prepare_comparison(op.0, &layer)?)?,
            Op::Gather(op) => one(logic::prepare_gather(op, &layer))?,
            Op::Select(_) => vec![logic::prepare_select(&layer)?],
            Op::Bricks(op) => vec![bricks::prepare(*op, &layer)],
            Op::Concat(op) => rearrange::prepare_concat(op, &layer),
            Op::Convolution(op) => one(weighted::prepare_convolution(op, &layer)?)?,
            Op::Correlation(op) => one(correlation::prepare(op, &layer))?,
            Op::Dense(op) => one(weighted::prepare_dense(op, &layer)?)?,
            Op::Dequantize(_) | Op::Quantize(_) => one(convert::prepare(&layer))?,
            Op::Integer(op) => one(integer::prepare(op, &layer)?)?,
            Op::Lookup(_) => one(unary::prepare_lookup(&layer))?,
            Op::Lstm(op) => vec![state::prepare_lstm(op, &layer)],
            Op::Matmul(op) => one(matmul::prepare(op, &layer))?,
            Op::Pad(op) => vec![pad::prepare(op, &layer)?],
            Op::Pool(op) => one(pool::prepare(op, &layer))?,
            Op::Rearrange(op) => rearrange::prepare(op, &layer),
            Op::Reinterpret(_) | Op::Reshape(_) | Op::Variable(Variable::Read) => {
                vec![rearrange::copy()]
            }
            Op::Resize(op) => one(resize::prepare(op, &layer))?,
            Op::Softmax(op) => one(softmax::prepare(op, &layer))?,
            Op::Unary(op) => one(unary::prepare(op, &layer))?,
            Op::TransposeConv(op) => one(weighted::prepare_transposed(op, &layer)?)?,
            Op::Variable(Variable::Assign) => vec![state::assign()],
            Op::Control(_) => {
                let name = layer.op.name();
                return Err(Error::new(format!("`avior-rt` has no kernel for `{name}`")));
            }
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
        Ok(Self { layer, calls })
    }

    pub fn for_node(graph: &Graph, node: &Node) -> Result<Self, Error> {
        let layer = graph.layer(node);
        let on_the_host = match &node.op {
            Op::Control(op) => Some(control::prepare(op, &layer, graph)),
            Op::Foreign(op) => builtins::prepare(op, &layer),
            _ => None,
        };
        if let Some(call) = on_the_host {
            layer.results.iter().try_for_each(require_modest)?;
            return Ok(Self { calls: vec![call], layer });
        }
        Self::prepare(layer).map_err(|error| error.at(node))
    }

    /// The layer's results and then the states that it changes, given the values of all its
    /// operands, constants too.
    pub fn execute(&self, operands: &[&[u8]]) -> Result<Vec<Vec<u8>>, Error> {
        let layer = &self.layer;
        let sizes = || layer.operands.iter().map(|operand| operand.ty.bytes());
        if !operands.iter().map(|bytes| bytes.len()).eq(sizes()) {
            let sizes: Vec<_> = sizes().collect();
            return Err(Error::new(format!("its operands must have {sizes:?} bytes")));
        }
        let mut results: Vec<_> = layer.results.iter().map(|ty| vec![POISON; ty.bytes()]).collect();
        let updates = layer.op.updates();
        results.extend(updates.iter().map(|&index| operands[index].to_vec()));
        let position = |slot| match slot {
            Slot::Result(index) => index,
            Slot::Operand(index) => {
                let state = updates.iter().position(|&state| state == index);
                layer.results.len() + state.expect("only state changes")
            }
        };
        for call in &self.calls {
            let taken =
                call.writes.iter().map(|slice| std::mem::take(&mut results[position(slice.slot)]));
            let mut writes: Vec<_> = taken.collect();
            let reads = call.reads.iter().map(|slice| match slice.slot {
                Slot::Operand(index) => operands.get(index).copied().unwrap_or_default(),
                Slot::Result(index) => &results[index],
            });
            call.body.run(&reads.collect::<Vec<_>>(), &mut writes)?;
            for (slice, bytes) in call.writes.iter().zip(writes) {
                results[position(slice.slot)] = bytes;
            }
        }
        Ok(results)
    }
}

pub(super) fn require_modest(ty: &TensorType) -> Result<(), Error> {
    if ty.bytes() <= MAX_TENSOR_BYTES {
        return Ok(());
    }
    Err(Error::new(format!("`{ty}` takes {} bytes, and the limit is 1 GiB", ty.bytes())))
}
