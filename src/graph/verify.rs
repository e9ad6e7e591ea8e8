//! The invariants of an uncompiled graph.

use super::{Graph, Node, TensorId};
use crate::ops::{Op, relation};
use crate::tensor::Contents;

/// The first invariant that `graph` breaks, in words for a developer:
///
/// - every id is a tensor, and a constant has as many bytes as its type;
/// - a run-time tensor is an input or the result of one node, and is read only afterwards;
/// - a node's results have the types that its operator infers;
/// - a signature has a key for each input and output.
pub fn verify(graph: &Graph) -> Result<(), String> {
    let of_nodes = graph.nodes.iter().flat_map(|node| node.inputs.iter().chain(&node.outputs));
    let mut ids = of_nodes.chain(&graph.inputs).chain(&graph.outputs);
    if let Some(id) = ids.find(|id| id.0 >= graph.tensors.len()) {
        return Err(format!("there is no tensor {}", id.0));
    }
    for tensor in &graph.tensors {
        if let Some(data) = tensor.contents.data().filter(|data| data.len() != tensor.ty.bytes()) {
            return Err(format!("`{}: {}` holds {} bytes", tensor.name, tensor.ty, data.len()));
        }
    }
    let mut has_value: Vec<_> =
        graph.tensors.iter().map(|tensor| tensor.contents != Contents::Runtime).collect();
    graph.inputs.iter().for_each(|id| has_value[id.0] = true);
    for (index, node) in graph.nodes.iter().enumerate() {
        verify_node(graph, node, &mut has_value).map_err(|fault| {
            format!("node {index} (`{}`, {}) {fault}", node.name, node.op.name())
        })?;
    }
    if let Some(&id) = graph.outputs.iter().find(|id| !has_value[id.0]) {
        return Err(format!("nothing computes the output `{}`", graph[id].name));
    }
    let keys = graph.signature.as_ref().map(|keys| (keys.inputs.len(), keys.outputs.len()));
    match keys.is_none_or(|keys| keys == (graph.inputs.len(), graph.outputs.len())) {
        true => Ok(()),
        false => Err("the signature does not have one key for each input and output".to_owned()),
    }
}

fn verify_node(graph: &Graph, node: &Node, has_value: &mut [bool]) -> Result<(), String> {
    let name = |id: &TensorId| &graph[*id].name;
    if let Some(id) = node.inputs.iter().find(|id| !has_value[id.0]) {
        return Err(format!("reads `{}`, which has no value yet", name(id)));
    }
    for id in &node.outputs {
        let may_write_state =
            matches!(node.op, Op::Foreign(_)) && graph[*id].contents == Contents::State;
        if std::mem::replace(&mut has_value[id.0], true) && !may_write_state {
            return Err(format!("writes `{}`, which has a value already", name(id)));
        }
    }
    if !relation::arity_fits(&node.op, node.inputs.len()) {
        return Err(format!("has {} operands", node.inputs.len()));
    }
    let layer = graph.layer(node);
    let inferred = node
        .op
        .infer(&layer.operands)
        .map_err(|problem| format!("is ill typed: {}", problem.message))?;
    if inferred != layer.results {
        let [inferred, held] = [inferred, layer.results]
            .map(|types| types.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
        return Err(format!("gives `{inferred}`, but its results are `{held}`"));
    }
    Ok(())
}
