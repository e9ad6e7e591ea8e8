//! TOSA's integer operators, where builtins compute the same.

use super::{Export, Operator, Result, activation};
use crate::formats::tflite::Error;
use crate::graph::{Node, TensorId};
use crate::ops::{Activation, Bound, Integer};
use crate::tensor::{Contents, DType, Element, TensorType};

pub fn export(op: &Integer, node: &Node, out: &mut Export) -> Result<()> {
    let (input, output) = (node.inputs[0], node.outputs[0]);
    let dtype = out.ty(input).dtype();
    match op {
        &Integer::Clamp { low, high } => {
            let clip = Activation::Clip(Bound::Stored(low), Bound::Stored(high));
            activation::export_unfused(clip, output, out, |out, copy| {
                let shape = out.sizes(&out.ty(input).shape.clone());
                out.push(Operator::builtin("RESHAPE", 1, &[input, shape], &[copy]));
            });
        }
        // A product of `i32` values would wrap, where ours saturates.
        Integer::Multiply { .. } if dtype != DType::I32 => {
            let factors = [input, node.inputs[1]].map(|factor| widened(factor, out));
            out.push(Operator::builtin("MUL", 1, &factors, &[output]).with_options("Mul", &[0]));
        }
        Integer::Table { .. } if dtype == DType::I8 => export_lookup(node, out),
        _ => {
            let message = format!("no TFLite builtin computes what this `{}` does", node.op.name());
            return Err(Error::new(message)
                .help("leave it on the NPU with `avior build`, or export the model as `.tosa`"));
        }
    }
    Ok(())
}

/// The second operand has an entry for each stored value of the first, which has 8 bits.
pub fn export_lookup(node: &Node, out: &mut Export) {
    let least = *out.ty(node.inputs[0]).dtype().range().start();
    let values = widened(node.inputs[0], out);
    let terms = [values, out.scalar(values, -least as f64)];
    let indices = out.temporary(values, out.ty(values).shape.clone());
    out.push(Operator::builtin("ADD", 1, &terms, &[indices]).with_options("Add", &[0]));
    let gather = Operator::builtin("GATHER", 2, &[node.inputs[1], indices], &node.outputs);
    out.push(gather.with_options("Gather", &[0]));
}

pub(super) fn widened(input: TensorId, out: &mut Export) -> TensorId {
    let name = format!("{}/{}", out.tensors[input.0].name, out.tensors.len());
    let ty = TensorType::new(Element::plain(DType::I32), out.ty(input).shape.clone());
    let output = out.add(name, ty, Contents::Runtime);
    out.push(Operator::builtin("CAST", 1, &[input], &[output]));
    output
}
