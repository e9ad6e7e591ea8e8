//! Removes floats between a `dequantize` and a `quantize`, exactly. Converters leave them round
//! operators that they cannot quantize, and in the variables of a loop.

use std::collections::{HashMap, HashSet};

use super::pass;
use super::tables::{is_byte, looked_up, run_on_cases, uniform};
use crate::engine::reference::builtins;
use crate::graph::{Builder, Editor, Node, Patch, TensorId};
use crate::ops::{Border, Concat, Lookup, Op, Pad, qnn};
use crate::tensor::{Contents, DType};

pass!(
    /// Has the layers of an island that only move values move the quantized ones.
    pub NARROW_MOVES, "narrow-moves", Whole(narrow_moves)
);
pass!(
    /// Makes one table of the functions of one element in an island.
    pub TABULATE_FLOATS, "tabulate-floats", Whole(tabulate)
);

const CASES: usize = Lookup::ENTRIES;

fn only_moves(op: &Op) -> bool {
    matches!(
        op,
        Op::Rearrange(_)
            | Op::Reshape(_)
            | Op::Pad(Pad { border: Border::Zero | Border::Mirror { .. }, .. })
    )
}

/// The tensors that come from `dequantize` and constants alone, and end only in `quantize`.
fn islands(graph: &Editor) -> HashSet<TensorId> {
    let passes_on = |node: &Node| {
        only_moves(&node.op)
            || matches!(
                node.op,
                Op::Arithmetic(_)
                    | Op::Binary(_)
                    | Op::Cast(_)
                    | Op::Concat(_)
                    | Op::Foreign(_)
                    | Op::Unary(_)
            )
    };
    let mut found = HashSet::new();
    for node in graph.nodes().map(|node| &graph[node]) {
        let is_inside = |id: &TensorId| found.contains(id);
        let is_fed = node.inputs.iter().any(is_inside)
            && node.inputs.iter().all(|id| is_inside(id) || graph[*id].contents.is_constant());
        if matches!(node.op, Op::Dequantize(_)) || passes_on(node) && is_fed {
            found.extend(&node.outputs);
        }
    }
    for id in graph.nodes().rev().flat_map(|node| &graph[node].outputs) {
        let stays_inside = |reader: usize| {
            matches!(graph[reader].op, Op::Quantize(_))
                || graph[reader].outputs.iter().all(|id| found.contains(id))
        };
        if graph.uses().is_output(*id) || !graph.uses().readers(*id).all(stays_inside) {
            found.remove(id);
        }
    }
    found
}

fn narrow_moves(graph: &mut Editor) {
    let inside = islands(graph);
    for index in graph.nodes().collect::<Vec<_>>() {
        let is_inside =
            graph.is_open(index) && graph[index].outputs.iter().all(|id| inside.contains(id));
        if let Some(patch) = is_inside.then(|| sink(graph, &graph[index])).flatten() {
            graph.commit(patch.finish());
        }
    }
    let mut waiting: Vec<_> = graph.nodes().collect();
    while let Some(index) = waiting.pop() {
        let is_inside =
            graph.is_open(index) && graph[index].inputs.iter().all(|id| inside.contains(id));
        if let Some(patch) = is_inside.then(|| hoist(graph, &graph[index])).flatten() {
            waiting.extend(graph.commit(patch.finish()));
        }
    }
}

/// Moves first, and dequantizes after.
fn sink<'g>(graph: &'g Editor, node: &Node) -> Option<Patch<'g>> {
    let maker = &graph[graph.writer(*node.inputs.first()?)?];
    if !only_moves(&node.op) || !matches!(maker.op, Op::Dequantize(_)) {
        return None;
    }
    let mut patch = Patch::new(graph);
    for (&old, moved) in
        node.outputs.iter().zip(patch.apply_all(node.op.clone(), &maker.inputs).ok()?)
    {
        let new = patch.apply(maker.op.clone(), &[moved]).ok()?;
        patch.replace(old, new);
    }
    Some(patch)
}

/// Quantizes first, and moves or joins after.
fn hoist<'g>(graph: &'g Editor, node: &Node) -> Option<Patch<'g>> {
    let maker = graph.private_writer(*node.inputs.first()?)?;
    let moves = only_moves(&maker.op) || matches!(maker.op, Op::Concat(Concat { out: None, .. }));
    if !matches!(node.op, Op::Quantize(_)) || !moves || maker.outputs.len() > 1 {
        return None;
    }
    let mut patch = Patch::new(graph);
    let parts = maker.inputs.iter().map(|&id| patch.apply(node.op.clone(), &[id]).ok());
    let parts: Vec<_> = parts.collect::<Option<_>>()?;
    let result = patch.apply(maker.op.clone(), &parts).ok()?;
    patch.replace(node.outputs[0], result);
    Some(patch)
}

/// A tensor's bytes for each of the 256 values of its source; one that has no source is uniform.
struct Function {
    source: Option<TensorId>,
    cases: Vec<u8>,
}

fn tabulate(graph: &mut Editor) {
    let mut functions = HashMap::new();
    for index in graph.nodes().collect::<Vec<_>>() {
        let node = &graph[index];
        let (true, &[output]) = (graph.is_open(index), &node.outputs[..]) else { continue };
        let patch = match (round_trip(graph, node), &node.op) {
            (Some(original), _) => {
                let mut patch = Patch::new(graph);
                patch.replace(output, original);
                Some(patch)
            }
            (None, Op::Quantize(_))
                if is_byte(&graph[output]) && functions.contains_key(&node.inputs[0]) =>
            {
                let found = function(graph, index, &functions);
                found.and_then(|found| looked_up(graph, found.source?, found.cases, output))
            }
            (None, Op::Quantize(_)) => None,
            _ => {
                let found = function(graph, index, &functions);
                functions.extend(found.map(|found| (output, found)));
                None
            }
        };
        if let Some(patch) = patch {
            graph.commit(patch.finish());
        }
    }
}

/// The tensor whose dequantized values `node` quantizes as they were.
fn round_trip(graph: &Editor, node: &Node) -> Option<TensorId> {
    let maker = &graph[graph.writer(*node.inputs.first()?)?];
    let (Op::Dequantize(_), Op::Quantize(op)) = (&maker.op, &node.op) else { return None };
    let original = Some(maker.inputs[0]).filter(|&id| graph[id].contents != Contents::State)?;
    // At other scales the floats would overflow, or lose bits.
    (graph[original].ty.element == op.out && (1e-30..1e30).contains(&op.out.scale()))
        .then_some(original)
}

fn function(
    graph: &Editor,
    index: usize,
    functions: &HashMap<TensorId, Function>,
) -> Option<Function> {
    let node = &graph[index];
    let result = &graph[node.outputs[0]].ty;
    let starts = matches!(node.op, Op::Dequantize(_));
    if !starts && !node.inputs.iter().any(|id| functions.contains_key(id)) {
        return None;
    }
    let (mut source, mut values) = (None, Vec::new());
    for &id in &node.inputs {
        let tensor = &graph[id];
        let (own, cases) = match (functions.get(&id), uniform(tensor)) {
            (Some(known), _) => (known.source, known.cases.clone()),
            (_, Some(value)) if starts || !tensor.ty.element.is_quantized() => {
                (None, value.repeat(CASES))
            }
            _ if starts && is_byte(tensor) && tensor.contents == Contents::Runtime => {
                (Some(id), tensor.ty.dtype().range().map(|value| value as u8).collect())
            }
            _ => return None,
        };
        let is_one_to_one = own.is_none() || tensor.ty.shape.elements() == result.shape.elements();
        if !is_one_to_one || source.zip(own).is_some_and(|(first, own)| first != own) {
            return None;
        }
        source = source.or(own);
        values.push(cases);
    }
    let cases = match &node.op {
        Op::Foreign(op) => {
            let dtypes = node.inputs.iter().map(|&id| graph[id].ty.dtype());
            let operands: Vec<(DType, _)> = dtypes.zip(values.iter().map(Vec::as_slice)).collect();
            builtins::elementwise(op, &operands, CASES)?
        }
        Op::Reshape(_) => values.pop()?,
        Op::Arithmetic(_)
        | Op::Binary(_)
        | Op::Cast(_)
        | Op::Dequantize(_)
        | Op::Quantize(_)
        | Op::Unary(_) => {
            let problems = qnn::check(&graph.layer(index))?;
            problems.is_empty().then(|| run_on_cases(graph, node, &values))??
        }
        _ => return None,
    };
    Some(Function { source, cases })
}
