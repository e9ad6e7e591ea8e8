//! Fuses the pointwise operators whose results depend on one 8-bit tensor alone.
//!
//! Such a chain has only 256 cases, so the reference kernels are run on them all and the answers
//! become one `lookup`. That is exact whatever the operators are.

use std::collections::HashMap;

use super::pass;
use crate::engine::reference::Kernel;
use crate::graph::{Builder, Editor, Node, Patch, Tensor, TensorId};
use crate::ops::{Integer, Layer, Lookup, Op};
use crate::tensor::{Contents, Operand, TensorType};

const CASES: usize = Lookup::ENTRIES;

pass!(pub FUSE_TABLES, "fuse-tables", Whole(fuse));

/// The graph, before or during a pass.
pub trait Tensors: std::ops::Index<TensorId, Output = Tensor> {}

impl<T: std::ops::Index<TensorId, Output = Tensor>> Tensors for T {}

/// By tensor: the bytes of its values in the 256 cases.
pub(super) type Cases = HashMap<TensorId, Vec<u8>>;

fn fuse(graph: &mut Editor) {
    let nodes: Vec<_> = graph.nodes().collect();
    let (sources, stored) = settle(graph, &nodes);
    let ends_chain =
        |node: &Node| node.inputs.iter().any(|id| !stored[id.0] && sources.contains_key(id));
    let mut links = Cases::new();
    for index in nodes {
        let node = &graph[index];
        let Some((&output, &source)) =
            node.outputs.first().and_then(|id| sources.get_key_value(id))
        else {
            continue;
        };
        if !stored[output.0] {
            links.insert(output, evaluate(graph, node, &links));
        } else if ends_chain(node) {
            let table = evaluate(graph, node, &links);
            let patch = looked_up(graph, source, table, output).expect("both ends have 8 bits");
            graph.commit(patch.finish());
        }
    }
}

/// Computes `output` from `source` by the bytes of a `table`.
pub(super) fn looked_up(
    graph: &Editor,
    source: TensorId,
    table: Vec<u8>,
    output: TensorId,
) -> Option<Patch<'_>> {
    let (mut patch, ty) = (Patch::new(graph), &graph[output].ty);
    let table = patch.constant(TensorType::new(ty.element.clone(), [CASES]), table);
    let input = patch.reshaped(source, &ty.shape).ok()?;
    let result = patch.apply(Op::Lookup(Lookup), &[input, table]).ok()?;
    patch.replace(output, result);
    Some(patch)
}

/// The one 8-bit operand that the 8-bit result of `node` depends on, and the stored result for
/// each of its stored values from the least up.
pub fn tabulate(graph: &impl Tensors, node: &Node) -> Option<(TensorId, [i32; CASES])> {
    let source = source_of(graph, node, &HashMap::new())?;
    let output = Some(&graph[node.outputs[0]]).filter(|output| is_byte(output))?;
    let cases = evaluate(graph, node, &Cases::new());
    let mut results = output.ty.dtype().integers(&cases);
    Some((source, std::array::from_fn(|_| results.next().unwrap_or_default() as i32)))
}

/// The source of each result that is in a chain, and which tensors must be stored. A stored tensor
/// is the source of what follows it, which may split a chain and so need further tensors stored.
fn settle(graph: &Editor, nodes: &[usize]) -> (HashMap<TensorId, TensorId>, Vec<bool>) {
    let is_seen_outside = |id: TensorId| {
        graph.uses().is_output(id) || graph.uses().readers(id).any(|node| !graph.is_open(node))
    };
    let mut stored: Vec<_> = (0..graph.tensor_count()).map(TensorId).map(is_seen_outside).collect();
    loop {
        let (mut links, mut sources) = (HashMap::new(), HashMap::new());
        for node in nodes.iter().map(|&node| &graph[node]) {
            let found = source_of(graph, node, &links).map(|source| (node.outputs[0], source));
            links.extend(found.filter(|(output, _)| !stored[output.0]));
            sources.extend(found);
        }
        for node in nodes.iter().rev().map(|&node| &graph[node]) {
            let output = node.outputs.first().filter(|id| sources.contains_key(id));
            if output.is_none_or(|&id| stored[id.0] && !is_byte(&graph[id])) {
                output.and_then(|id| sources.remove(id));
                node.inputs.iter().for_each(|id| stored[id.0] = true);
            }
        }
        if links.keys().all(|link| !stored[link.0]) {
            return (sources, stored);
        }
    }
}

/// `links` has the source of each unstored result so far.
pub(super) fn source_of(
    graph: &impl Tensors,
    node: &Node,
    links: &HashMap<TensorId, TensorId>,
) -> Option<TensorId> {
    let is_known = |id: &TensorId| graph[*id].contents.data().is_some();
    let is_pointwise = match &node.op {
        Op::Arithmetic(_) | Op::Binary(_) | Op::Lookup(_) | Op::Quantize(_) | Op::Unary(_) => true,
        Op::Bits(_) | Op::Cast(_) | Op::Compare(_) | Op::Select(_) => true,
        // A factor for each channel makes each channel another function.
        Op::Integer(Integer::Rescale(_)) => {
            node.inputs[1..].iter().all(|id| is_known(id) && graph[*id].ty.shape.elements() == 1)
        }
        Op::Integer(op) => {
            op.elementwise_operands().is_some_and(|count| node.inputs[count..].iter().all(is_known))
        }
        _ => false,
    };
    let mut tensors = node.inputs.iter().chain(&node.outputs);
    if !is_pointwise || tensors.any(|&id| graph[id].ty.element.is_per_axis()) {
        return None;
    }
    let varying = elementwise_operands(node).iter().filter(|&&id| uniform(&graph[id]).is_none());
    let mut sources = varying.map(|id| *links.get(id).unwrap_or(id));
    let source = sources.next()?;
    let tensor = &graph[source];
    let is_one_to_one = tensor.ty.shape.elements() == graph[node.outputs[0]].ty.shape.elements();
    let suits = is_one_to_one && is_byte(tensor) && tensor.contents == Contents::Runtime;
    (suits && sources.all(|other| other == source)).then_some(source)
}

/// All but a table or factors.
fn elementwise_operands(node: &Node) -> &[TensorId] {
    let count = match &node.op {
        Op::Integer(op) => op.elementwise_operands(),
        Op::Lookup(_) => Some(1),
        _ => None,
    };
    &node.inputs[..count.unwrap_or(node.inputs.len())]
}

pub(super) fn is_byte(tensor: &Tensor) -> bool {
    Lookup::TYPES.contains(&tensor.ty.dtype())
}

/// The bytes of the one value that fills a constant.
pub(super) fn uniform(tensor: &Tensor) -> Option<&[u8]> {
    let mut values = tensor.contents.data()?.bytes().chunks_exact(tensor.ty.dtype().bytes());
    values.next().filter(|&first| values.all(|value| value == first))
}

/// The bytes of an 8-bit tensor in each case.
pub(super) fn every_value(source: &Tensor) -> Vec<u8> {
    source.ty.dtype().range().map(|value| value as u8).collect()
}

fn evaluate(graph: &impl Tensors, node: &Node, links: &Cases) -> Vec<u8> {
    cases_of(graph, node, links).expect("a pointwise operator that the NPU takes has a kernel")
}

/// The bytes of `node`'s result in each case, given those of the `links`.
pub(super) fn cases_of(graph: &impl Tensors, node: &Node, links: &Cases) -> Option<Vec<u8>> {
    let cases = |&id: &TensorId| match (links.get(&id), uniform(&graph[id])) {
        (Some(cases), _) => cases.clone(),
        (None, Some(value)) => value.repeat(CASES),
        (None, None) => every_value(&graph[id]),
    };
    let values: Vec<_> = elementwise_operands(node).iter().map(cases).collect();
    run_on_cases(graph, node, &values)
}

/// Runs the kernel of a pointwise `node` on 256 `values` of each operand but a table.
pub(super) fn run_on_cases(
    graph: &impl Tensors,
    node: &Node,
    values: &[Vec<u8>],
) -> Option<Vec<u8>> {
    let ty = |&id: &TensorId| TensorType::new(graph[id].ty.element.clone(), [CASES]);
    let (varying, tables) = node.inputs.split_at(values.len());
    let operands = varying.iter().map(|id| Operand { ty: ty(id), contents: Contents::Runtime });
    let operands = operands.chain(tables.iter().map(|&id| graph[id].operand())).collect();
    let layer =
        Layer { op: node.op.clone(), operands, results: node.outputs.iter().map(ty).collect() };
    let tables = tables.iter().filter_map(|&id| Some(&graph[id].contents.data()?[..]));
    let values: Vec<_> = values.iter().map(Vec::as_slice).chain(tables).collect();
    Kernel::prepare(layer).and_then(|kernel| kernel.execute(&values)).ok()?.pop()
}
