//! TRANSPOSE_CONV, whose inputs are the result's shape, the filter, the input and the bias.

use super::convolution::narrow_bias;
use super::window::{import_padding, width_first};
use super::{Export, Imported, Operator, Source, activation};
use crate::graph::Node;
use crate::ops::{Op, Padding, TransposeConv};

pub fn import(source: &Source) -> Imported {
    let options = source.options("TransposeConv")?;
    let (input, filter) = (&source.input_type(2)?.shape, &source.input_type(1)?.shape);
    let given =
        source.parameters(0).map(|all| all.into_iter().map(|n| n.max(1) as usize).collect());
    let shape: Vec<_> =
        given.or_else(|| (!source.is_stale).then_some(source.output()?.shape.to_vec()))?;
    let [_, height, width, _] = shape[..] else { return None };
    let mut op = TransposeConv {
        crops: import_padding(options.int(0, 0))? == Padding::Same,
        stride: options.pair(1, 0)?,
        size: None,
        activation: source.activation(options.int(3, 0))?,
        out: source.out(),
    };
    if input.rank() != 4 || filter.rank() != 4 {
        return None;
    }
    op.size = Some([height, width]).filter(|&size| size != op.window(input, filter).input);
    let operands = [2, 1, 3].into_iter().filter_map(|index| source.input(index));
    Some((Op::TransposeConv(op), operands.collect()))
}

pub fn export(op: &TransposeConv, node: &Node, out: &mut Export) {
    let shape = out.ty(node.outputs[0]).shape.clone();
    let mut inputs = vec![out.sizes(&shape), node.inputs[1], node.inputs[0]];
    inputs.extend(node.inputs.get(2));
    let [stride_x, stride_y] = width_first(op.stride);
    activation::export(op.activation, node.outputs[0], out, |out, output, fused| {
        let version = if fused == 0 { 3 } else { 4 };
        let mut values = vec![(!op.crops).into(), stride_x, stride_y, fused];
        values.extend(narrow_bias(&node.inputs, out));
        let operator = Operator::builtin("TRANSPOSE_CONV", version, &inputs, &[output]);
        out.push(operator.with_options("TransposeConv", &values));
    });
}
