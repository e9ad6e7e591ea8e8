//! Small builtins from which operators that TFLite lacks are put together.

use super::{Export, Operator};
use crate::graph::TensorId;

/// TensorFlow Lite Micro's limit for one CONCATENATION.
const MAX_JOINED: usize = 10;

/// The block of `shape` that starts at `origin`.
pub fn block(input: TensorId, origin: &[usize], shape: &[usize], out: &mut Export) -> TensorId {
    let inputs = [input, out.sizes(origin), out.sizes(shape)];
    let output = out.temporary(input, shape);
    let version = if shape.len() > 4 { 5 } else { out.version(input, 2, 4) };
    out.push(Operator::builtin("SLICE", version, &inputs, &[output]));
    output
}

pub fn reshaped(input: TensorId, shape: &[usize], out: &mut Export) -> TensorId {
    let (inputs, output) = ([input, out.sizes(shape)], out.temporary(input, shape));
    out.push(Operator::builtin("RESHAPE", 1, &inputs, &[output]));
    output
}

pub fn join(pieces: &[TensorId], axis: usize, out: &mut Export) -> TensorId {
    if let [only] = pieces {
        return *only;
    }
    let concatenate = |inputs: &[TensorId]| {
        if let [only] = inputs {
            return *only;
        }
        let mut shape = out.ty(inputs[0]).shape.clone();
        shape.0[axis] = inputs.iter().map(|&id| out.ty(id).shape[axis]).sum();
        let joined = out.temporary(inputs[0], shape);
        let operator =
            Operator::builtin("CONCATENATION", out.version(joined, 2, 3), inputs, &[joined]);
        out.push(operator.with_options("Concatenation", &[axis as i64]));
        joined
    };
    let groups: Vec<_> = pieces.chunks(MAX_JOINED).map(concatenate).collect();
    join(&groups, axis, out)
}

/// Makes the last operator write `output` instead of its temporary.
pub fn deliver(output: TensorId, out: &mut Export) {
    out.operators.last_mut().expect("an operator has been written").outputs = vec![output];
}
