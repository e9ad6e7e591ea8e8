//! The float graph that a sketch stands for.

use crate::formats::error::{Error, Result};
use crate::graph::{Builder, Graph, Node, TensorId};
use crate::ops::{Border, Op, Pad, Reshape};
use crate::passes::float::real_values;
use crate::tensor::{Contents, DType, Element, TensorType};

/// Larger constants than this many values are trained, and not written into the module.
const LONGEST_LITERAL: usize = 64;

pub fn has_weights(graph: &Graph, node: &Node) -> bool {
    matches!(node.op, Op::Convolution(_) | Op::Dense(_) | Op::TransposeConv(_))
        && node.inputs[1..].iter().all(|&id| graph[id].contents.is_constant())
}

/// `sketch` with the same tensors and nodes, computing in `f32`. All that training gives values to
/// is a placeholder.
pub fn graph(sketch: &Graph) -> Result<Graph> {
    let mut graph = sketch.clone();
    let float = |ty: &TensorType| TensorType::new(Element::plain(DType::F32), ty.shape.clone());
    for &id in &sketch.inputs {
        graph[id].ty = float(&sketch[id].ty);
    }
    for (index, node) in sketch.nodes.iter().enumerate() {
        let at = |error: Error| error.at(format!("layer `{}`", node.name));
        let is_state = |id: &TensorId| sketch[*id].contents == Contents::State;
        if node.inputs.iter().any(is_state) {
            return Err(at(Error::new("PyTorch's modules keep no state between calls")
                .help("make the state an input and an output of the model")));
        }
        for &id in node.inputs.iter().filter(|&&id| sketch[id].contents.is_constant()) {
            let is_trained = has_weights(sketch, node) && id != node.inputs[0]
                || sketch[id].ty.shape.elements() > LONGEST_LITERAL;
            graph[id].ty = float(&sketch[id].ty);
            graph[id].contents = match real_values(&sketch[id]).filter(|_| !is_trained) {
                Some(values) => {
                    let constant = graph.floats(&sketch[id].ty.shape, values.map(|v| v as f32));
                    graph[constant].contents.clone()
                }
                None => Contents::Placeholder,
            };
        }
        let op = operator(sketch, node).map_err(at)?;
        let operands: Vec<_> = node.inputs.iter().map(|&id| graph[id].operand()).collect();
        let results = op.infer(&operands).map_err(|_| at(lacking(&op)))?;
        node.outputs.iter().zip(results).for_each(|(&id, ty)| graph[id].ty = ty);
        graph.nodes[index].op = op;
    }
    Ok(graph)
}

fn operator(sketch: &Graph, node: &Node) -> Result<Op> {
    let result = &sketch[*node.outputs.first().ok_or_else(|| lacking(&node.op))?].ty;
    Ok(match &node.op {
        Op::Dequantize(_) | Op::Quantize(_) => Op::Reshape(Reshape::to(&result.shape)),
        Op::Pad(pad @ Pad { border: Border::Stored(value), .. }) => match *value {
            zero if zero == result.element.zero_point() => {
                Op::Pad(Pad { border: Border::Zero, ..pad.clone() })
            }
            _ => return Err(Error::new("its `value` is a stored one, whose meaning would change")),
        },
        Op::ArgExtreme(_) => node.op.clone(),
        op => op.with_result(&result.element, None),
    })
}

pub fn lacking(op: &Op) -> Error {
    Error::new(format!("Avior has no PyTorch form for this `{}`", op.name()))
}
