//! Finds the pointwise operators whose results depend on one 8-bit tensor alone.
//!
//! Such a chain has only 256 cases, so the reference kernels are run on them all and the NPU gets
//! the answers as one table. That is exact whatever the operators are.

use std::collections::BTreeMap;

use crate::engine::reference::Kernel;
use crate::graph::{Graph, Node, Tensor, TensorId};
use crate::ops::{Border, Layer, Op};
use crate::tensor::{Contents, DType, Operand, TensorType};

const CASES: usize = 256;

/// A node's result as a function of `source`.
pub struct Lookup {
    pub source: TensorId,
    /// The stored result for each stored value of `source`, from the least upwards.
    pub results: [i32; CASES],
    /// Whether the node reads `source` itself and no other link of a chain.
    pub is_single: bool,
    /// Whether all that reads the result subtracts its zero point first, and is in this run.
    pub is_read_centred: bool,
}

pub enum Role {
    /// Lowered by its own family.
    Own,
    /// Part of a later node's [`Lookup`], and never stored.
    Link,
    End(Box<Lookup>),
}

impl Role {
    pub fn reads<'a>(&'a self, node: &'a Node) -> &'a [TensorId] {
        match self {
            Self::Own => &node.inputs,
            Self::Link => &[],
            Self::End(lookup) => std::slice::from_ref(&lookup.source),
        }
    }
}

/// The role of each of `nodes`, which are one run in order.
pub fn roles(graph: &Graph, nodes: &[usize], shared: &[bool]) -> Vec<Role> {
    let nodes: Vec<_> = nodes.iter().map(|&node| &graph.nodes[node]).collect();
    let mut readers: BTreeMap<usize, Vec<&Node>> = BTreeMap::new();
    for &node in &nodes {
        node.inputs.iter().for_each(|id| readers.entry(id.0).or_default().push(node));
    }
    let (sources, stored) = settle(graph, &nodes, shared);
    let mut links = BTreeMap::new();
    let role = |(node, source): (&&Node, Option<TensorId>)| {
        let Some(source) = source else { return Role::Own };
        let (output, cases) = (node.outputs[0], evaluate(graph, node, &links));
        if !stored[output.0] {
            links.insert(output.0, cases);
            return Role::Link;
        }
        let mut results = graph[output].ty.dtype().integers(&cases);
        Role::End(Box::new(Lookup {
            source,
            results: std::array::from_fn(|_| results.next().unwrap_or_default() as i32),
            is_single: node.inputs.iter().all(|id| !links.contains_key(&id.0)),
            is_read_centred: is_read_centred(graph, output, &readers, shared),
        }))
    };
    nodes.iter().zip(sources).map(role).collect()
}

/// Each node's source if it is in a chain, and which tensors must be stored. A stored tensor is the
/// source of what follows it, which may split a chain and so need further tensors stored.
fn settle(graph: &Graph, nodes: &[&Node], shared: &[bool]) -> (Vec<Option<TensorId>>, Vec<bool>) {
    let mut stored = shared.to_vec();
    loop {
        let mut links = BTreeMap::new();
        let mut sources = Vec::with_capacity(nodes.len());
        for node in nodes {
            let source = source_of(graph, node, &links);
            links.extend(source.map(|id| (node.outputs[0].0, id)).filter(|link| !stored[link.0]));
            sources.push(source);
        }
        for (node, source) in nodes.iter().zip(&mut sources).rev() {
            source.take_if(|_| stored[node.outputs[0].0] && !is_byte(&graph[node.outputs[0]]));
            if source.is_none() {
                node.inputs.iter().for_each(|id| stored[id.0] = true);
            }
        }
        if links.keys().all(|&link| !stored[link]) {
            return (sources, stored);
        }
    }
}

/// `links` has the source of each link so far.
fn source_of(graph: &Graph, node: &Node, links: &BTreeMap<usize, TensorId>) -> Option<TensorId> {
    let is_pointwise =
        matches!(node.op, Op::Arithmetic(_) | Op::Binary(_) | Op::Quantize(_) | Op::Unary(_));
    let mut tensors = node.inputs.iter().chain(&node.outputs);
    if !is_pointwise || tensors.any(|&id| graph[id].ty.element.is_per_axis()) {
        return None;
    }
    let varying = node.inputs.iter().filter(|&&id| uniform(&graph[id]).is_none());
    let mut sources = varying.map(|id| *links.get(&id.0).unwrap_or(id));
    let source = sources.next()?;
    let tensor = &graph[source];
    let is_one_to_one = tensor.ty.shape.elements() == graph[node.outputs[0]].ty.shape.elements();
    let suits = is_one_to_one && is_byte(tensor) && tensor.contents == Contents::Runtime;
    (suits && sources.all(|other| other == source)).then_some(source)
}

fn is_byte(tensor: &Tensor) -> bool {
    matches!(tensor.ty.dtype(), DType::I8 | DType::U8)
}

/// The bytes of the one value that fills a constant.
fn uniform(tensor: &Tensor) -> Option<&[u8]> {
    let mut values = tensor.contents.data()?.bytes().chunks_exact(tensor.ty.dtype().bytes());
    values.next().filter(|&first| values.all(|value| value == first))
}

/// The bytes of `node`'s result in each case, given those of the `links`.
fn evaluate(graph: &Graph, node: &Node, links: &BTreeMap<usize, Vec<u8>>) -> Vec<u8> {
    let cases = |&id: &TensorId| match (links.get(&id.0), uniform(&graph[id])) {
        (Some(cases), _) => cases.clone(),
        (None, Some(value)) => value.repeat(CASES),
        (None, None) => graph[id].ty.dtype().range().map(|value| value as u8).collect(),
    };
    let ty = |&id: &TensorId| TensorType::new(graph[id].ty.element.clone(), [CASES]);
    let operands = node.inputs.iter().map(|id| Operand { ty: ty(id), contents: Contents::Runtime });
    let results = node.outputs.iter().map(ty).collect();
    let layer = Layer { op: node.op.clone(), operands: operands.collect(), results };
    let values: Vec<_> = node.inputs.iter().map(cases).collect();
    let values: Vec<_> = values.iter().map(Vec::as_slice).collect();
    let results = Kernel::prepare(layer).and_then(|kernel| kernel.execute(&values));
    results.expect("a pointwise operator that the NPU takes has a kernel").swap_remove(0)
}

fn is_read_centred(
    graph: &Graph,
    id: TensorId,
    readers: &BTreeMap<usize, Vec<&Node>>,
    shared: &[bool],
) -> bool {
    let all = |id: TensorId, suits: &dyn Fn(&Node) -> bool| {
        !shared[id.0] && readers.get(&id.0).into_iter().flatten().all(|node| suits(node))
    };
    let has_constant_weights =
        |node: &Node| node.inputs[1..].iter().all(|&id| graph[id].contents.is_constant());
    let convolves =
        |node: &Node| matches!(node.op, Op::Convolution(_)) && has_constant_weights(node);
    all(id, &|node| match &node.op {
        Op::Dense(_) => has_constant_weights(node),
        // The convolution pads by itself then.
        Op::Pad(pad) => {
            let is_spatial =
                [&pad.before, &pad.after].iter().all(|at| matches!(at[..], [0, _, _, 0]));
            pad.border == Border::Zero && is_spatial && all(node.outputs[0], &convolves)
        }
        _ => convolves(node),
    })
}
