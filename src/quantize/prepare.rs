//! Passes that leave a float graph's values as they are, and lose less once it is quantized.

use super::masks;
use super::matrix::{add_to, transpose};
use super::rule::{self, has_weights};
use super::values::constant;
use crate::graph::{Builder, Editor, Graph, Node, Patch, TensorId};
use crate::ops::{
    Activation, Aggregate, Arithmetic, ArithmeticKind, BinaryKind, Convolution, ConvolutionKind,
    Dense, Fold, Matmul, Op, Padding, PoolKind, Reshape,
};
use crate::passes::{self, pass};
use crate::tensor::{DType, Element};

pass!(DENSE_TO_MATMUL, "dense-to-matmul", Rule(dense_to_matmul));
pass!(MATMUL_TO_DENSE, "matmul-to-dense", Rule(matmul_to_dense));
pass!(POOL_TO_MEAN, "pool-to-mean", Rule(pool_to_mean));
pass!(SPELL_SQUARES, "spell-squares", Rule(spell_squares));
pass!(GAIN_TO_DEPTHWISE, "gain-to-depthwise", Rule(gain_to_depthwise));
pass!(DROP_IDLE_BOUNDS, "drop-idle-bounds", Rule(drop_idle_bound));
pass!(OFFSET_TO_BIAS, "offset-to-bias", Rule(offset_to_bias));

/// Afterwards each layer with weights has a bias of its own, and each result a name.
pub fn prepare(source: &Graph, options: &super::Options) -> Graph {
    let mut graph = source.clone();
    let mut live = source.live_nodes().into_iter();
    graph.nodes.retain(|_| live.next() == Some(true));
    take_real_inputs(&mut graph);
    let all = [
        &DROP_IDLE_BOUNDS,
        &DENSE_TO_MATMUL,
        &MATMUL_TO_DENSE,
        &POOL_TO_MEAN,
        &SPELL_SQUARES,
        &GAIN_TO_DEPTHWISE,
        &masks::DROP_NAN_GUARDS,
        &masks::SOFTEN_MASKS,
        &OFFSET_TO_BIAS,
    ];
    let mut graph = passes::run(graph, if options.keeps_layers { &[] } else { &all });
    for index in 0..graph.nodes.len() {
        let node = graph.nodes[index].clone();
        if is_float(&graph, &node) && has_weights(&graph, &node) {
            let bias = bias_of(&graph, &node);
            let bias = graph.floats(&[bias.len()], bias);
            graph.nodes[index].inputs = vec![node.inputs[0], node.inputs[1], bias];
        }
        for id in node.outputs {
            if graph[id].name.is_empty() {
                let stem = node.op.signature().stem;
                graph[id].name = match node.name.is_empty() {
                    true => format!("{stem}_{index}"),
                    false => format!("{}_{stem}", node.name),
                };
            }
        }
    }
    graph
}

/// An input that is only converted to floats, as an image's bytes are, is calibrated as those.
fn take_real_inputs(graph: &mut Graph) {
    for id in graph.inputs.clone() {
        let mut readers: Vec<_> =
            graph.nodes.iter_mut().filter(|node| node.inputs.contains(&id)).collect();
        if !readers.is_empty() && readers.iter().all(|node| matches!(node.op, Op::Dequantize(_))) {
            let ty = &mut graph.tensors[id.0].ty;
            ty.element = Element::plain(DType::F32);
            readers.iter_mut().for_each(|node| node.op = Op::Reshape(Reshape::to(&ty.shape)));
        }
    }
}

fn is_float(graph: &impl Builder, node: &Node) -> bool {
    node.inputs.iter().all(|&id| graph.ty(id).dtype() == DType::F32)
}

fn bias_of(graph: &impl Builder, node: &Node) -> Vec<f32> {
    let own = node.inputs.get(2).map(|&id| constant(&graph.tensor(id).contents).into_owned());
    own.unwrap_or_else(|| vec![0.0; graph.ty(node.outputs[0]).shape.depth()])
}

fn start(graph: &Editor, node: usize) -> Option<(&Node, Patch<'_>)> {
    let (node, patch) = (&graph[node], Patch::new(graph));
    is_float(&patch, node).then_some((node, patch))
}

pub fn finish<'g>(mut patch: Patch<'g>, node: &Node, result: TensorId) -> Option<Patch<'g>> {
    let shape = patch.ty(node.outputs[0]).shape.clone();
    let result = patch.reshaped(result, &shape).ok()?;
    patch.replace(node.outputs[0], result);
    Some(patch)
}

pub fn arithmetic(kind: ArithmeticKind, activation: Activation) -> Op {
    Op::Arithmetic(Arithmetic { kind, activation, out: None })
}

pub fn per_channel_filter(activation: Activation) -> Op {
    let (kind, padding) = (ConvolutionKind::Depthwise, Padding::Valid);
    Op::Convolution(Convolution {
        kind,
        stride: [1; 2],
        dilation: [1; 2],
        padding,
        activation,
        out: None,
    })
}

/// A clamp on one side is often written with infinity for the other.
fn drop_idle_bound(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let (node, patch) = start(graph, node)?;
    let (Op::Binary(op), &[a, b]) = (&node.op, &node.inputs[..]) else { return None };
    let (input, bound) = if graph[a].contents.is_constant() { (b, a) } else { (a, b) };
    let is_idle = match (op.kind, &constant(&graph[bound].contents)[..]) {
        (BinaryKind::Maximum, &[least]) => least <= f32::MIN,
        (BinaryKind::Minimum, &[most]) => most >= f32::MAX,
        _ => false,
    };
    is_idle.then(|| finish(patch, node, input))?
}

/// `dense` needs symmetric weights, which a computed operand is not.
fn dense_to_matmul(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let (node, mut patch) = start(graph, node)?;
    let Op::Dense(dense) = &node.op else { return None };
    let (input, filter) = (node.inputs[0], node.inputs[1]);
    (!graph[filter].contents.is_constant()).then_some(())?;
    let features = graph[filter].ty.shape.depth();
    let left =
        patch.reshaped(input, &[graph[input].ty.shape.elements() / features, features]).ok()?;
    let matmul = Op::Matmul(Matmul { transposed: [false, true], out: None });
    let mut result = patch.apply(matmul, &[left, filter]).ok()?;
    if node.inputs.len() > 2 || dense.activation != Activation::None {
        let bias = node.inputs.get(2).copied().unwrap_or_else(|| patch.floats(&[1], [0.0]));
        result =
            patch.apply(arithmetic(ArithmeticKind::Add, dense.activation), &[result, bias]).ok()?;
    }
    finish(patch, node, result)
}

/// Only `dense` has a scale for each column, and a bias to correct.
fn matmul_to_dense(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let (node, mut patch) = start(graph, node)?;
    let Op::Matmul(matmul @ Matmul { transposed: [false, is_by_rows], .. }) = &node.op else {
        return None;
    };
    let right = &graph[node.inputs[1]];
    let [units, features] = matmul.axes(1, &right.ty.shape).map(|axis| right.ty.shape[axis]);
    let values = constant(&right.contents);
    (values.len() == units * features && graph.uses().count(node.inputs[1]) == 1).then_some(())?;
    let values = if *is_by_rows { values.into() } else { transpose(&values, units) };
    let filter = patch.floats(&[units, features], values);
    let dense = Dense { keep_dims: true, activation: Activation::None, out: None };
    let result = patch.apply(Op::Dense(dense), &[node.inputs[0], filter]).ok()?;
    finish(patch, node, result)
}

/// A mean has a scale of its own, and averages span far less than what they average.
fn pool_to_mean(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let (node, mut patch) = start(graph, node)?;
    let Op::Pool(pool) = &node.op else { return None };
    let window = pool.window(&graph[node.inputs[0]].ty.shape);
    let is_whole = window.size == window.input && window.sides() == [0; 4];
    (pool.kind == PoolKind::Average && is_whole).then_some(())?;
    let (fold, axes, activation) = (Fold::Mean, vec![1, 2], pool.activation);
    let mean = Aggregate { fold, axes, keep_dims: true, exclude: false, activation, out: None };
    let result = patch.apply(Op::Aggregate(mean), &node.inputs).ok()?;
    finish(patch, node, result)
}

/// LiteRT has no 16-bit `squared_difference`.
fn spell_squares(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let (node, mut patch) = start(graph, node)?;
    matches!(&node.op, Op::Binary(op) if op.kind == BinaryKind::SquaredDifference).then_some(())?;
    let [subtract, multiply] = [ArithmeticKind::Subtract, ArithmeticKind::Multiply]
        .map(|kind| arithmetic(kind, Activation::None));
    let difference = patch.apply(subtract, &node.inputs).ok()?;
    let result = patch.apply(multiply, &[difference; 2]).ok()?;
    finish(patch, node, result)
}

/// The computed operand of a node of this `kind`, and the other's value for each of its channels.
fn per_channel(graph: &Editor, node: &Node, kind: ArithmeticKind) -> Option<(TensorId, Vec<f32>)> {
    let (Op::Arithmetic(op), &[a, b]) = (&node.op, &node.inputs[..]) else { return None };
    let (input, other) = if graph[a].contents.is_constant() { (b, a) } else { (a, b) };
    let (shape, values) = (&graph[input].ty.shape, constant(&graph[other].contents));
    let fits = *shape == graph[node.outputs[0]].ty.shape
        && [values.len(), graph[other].ty.shape.depth()] == [shape.depth(); 2];
    (op.kind == kind && fits && !graph[input].contents.is_constant())
        .then(|| (input, values.into()))
}

/// A factor for each channel is exact as a 1x1 depthwise filter, and has 8 bits otherwise.
fn gain_to_depthwise(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let (node, mut patch) = start(graph, node)?;
    let (input, factors) = per_channel(graph, node, ArithmeticKind::Multiply)?;
    factors.iter().any(|&factor| factor != factors[0]).then_some(())?;
    let filter = patch.floats(&[1, 1, 1, factors.len()], factors);
    let input = patch.reshaped(input, &graph[input].ty.shape.nhwc()).ok()?;
    let result =
        patch.apply(per_channel_filter(rule::activation(&node.op)), &[input, filter]).ok()?;
    finish(patch, node, result)
}

/// Moves an addend for each channel into the bias of the layer before it.
fn offset_to_bias(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let (node, mut patch) = start(graph, node)?;
    let (input, addends) = per_channel(graph, node, ArithmeticKind::Add)?;
    let mut layer = graph.private_writer(input)?;
    if let Op::Reshape(_) = layer.op {
        layer = graph.private_writer(layer.inputs[0])?;
    }
    (has_weights(&patch, layer) && rule::activation(&layer.op) == Activation::None).then_some(())?;
    let mut bias = Some(bias_of(&patch, layer)).filter(|bias| bias.len() == addends.len())?;
    add_to(&mut bias, &addends);
    let (bias, mut op) = (patch.floats(&[bias.len()], bias), layer.op.clone());
    *rule::fused(&mut op)? = rule::activation(&node.op);
    let result = patch.apply(op, &[layer.inputs[0], layer.inputs[1], bias]).ok()?;
    finish(patch, node, result)
}
