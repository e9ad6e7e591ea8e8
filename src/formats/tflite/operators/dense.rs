//! FULLY_CONNECTED.

use super::convolution::{narrow_bias, require_usual_sum};
use super::{Export, Imported, Operator, Source, activation};
use crate::graph::Node;
use crate::ops::{Dense, Op};

pub fn import(source: &Source) -> Imported {
    let options = source.options("FullyConnected")?;
    require_usual_sum(source, options.int(4, 0))?;
    let weights_are_shuffled = options.flag(1);
    if weights_are_shuffled {
        return source.refuse("its weights are shuffled for another kernel");
    }
    let activation = source.activation(options.int(0, 0))?;
    source.on_all(Op::Dense(Dense { keep_dims: options.flag(2), activation, out: source.out() }))
}

pub fn export(op: &Dense, node: &Node, out: &mut Export) {
    activation::export(op.activation, node.outputs[0], out, |out, output, fused| {
        let mut values = vec![fused, 0, op.keep_dims.into(), 0];
        values.extend(narrow_bias(&node.inputs, out));
        let version = out.version(output, 4, 7).max(if op.keep_dims { 5 } else { 1 });
        let mut operator = Operator::builtin("FULLY_CONNECTED", version, &node.inputs, &[output]);
        operator.inputs.resize(3, None);
        out.push(operator.with_options("FullyConnected", &values));
    });
}
