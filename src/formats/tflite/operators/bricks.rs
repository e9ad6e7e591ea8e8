//! The brick layout, as padding and a transposition.

use super::compose::{block, deliver, reshaped};
use super::{Export, Operator, pad};
use crate::graph::{Node, TensorId};
use crate::ops::{Border, Bricks, LANES, Pad};

pub fn export(op: Bricks, node: &Node, out: &mut Export) {
    let mut value = node.inputs[0];
    let [batch, height, width, channels] = op.nhwc(&out.ty(value).shape);
    let bricks = channels.div_ceil(LANES);
    let (padded, spare) = ([batch, height, width, bricks * LANES], bricks * LANES - channels);
    if op == Bricks::Pack {
        if spare > 0 {
            let output = out.temporary(value, padded);
            let amounts =
                Pad { before: vec![0; 4], after: vec![0, 0, 0, spare], border: Border::Stored(0) };
            pad::push(&amounts, value, Some(0.0), output, out);
            value = output;
        }
        value = exchanged(value, [batch * height, width, bricks], out);
        reshaped(value, &[batch, height, bricks, width, LANES], out);
    } else {
        value = exchanged(value, [batch * height, bricks, width], out);
        value = reshaped(value, &padded, out);
        if spare > 0 {
            block(value, &[0; 4], &[batch, height, width, channels], out);
        }
    }
    deliver(node.outputs[0], out);
}

/// `input` as `[rows, outer, inner, lanes]`, with the middle axes exchanged.
fn exchanged(input: TensorId, [rows, outer, inner]: [usize; 3], out: &mut Export) -> TensorId {
    let inputs = [reshaped(input, &[rows, outer, inner, LANES], out), out.sizes(&[0, 2, 1, 3])];
    let output = out.temporary(input, [rows, inner, outer, LANES]);
    out.push(Operator::builtin("TRANSPOSE", out.version(input, 2, 5), &inputs, &[output]));
    output
}
