//! Chooses each state's form, and writes the operators around the graph's own.

use std::collections::VecDeque;

use super::GUARD;
use crate::formats::tflite::error::{Error, Result};
use crate::formats::tflite::export::Export;
use crate::formats::tflite::operator::Operator;
use crate::formats::tflite::operators;
use crate::formats::tflite::options::Options;
use crate::graph::{Graph, Node, TensorId};
use crate::ops::{Op, Variable};
use crate::tensor::{Blob, Contents, DType, Element, TensorType};

/// `graph` and then all its subgraphs, level by level, each with its operators. In the file, the
/// first one's set-up comes between it and the others.
pub fn export(graph: &Graph) -> Result<Vec<(&Graph, Export)>> {
    let (mut waiting, mut done) = (VecDeque::from([graph]), Vec::new());
    let mut numbered = 1;
    while let Some(graph) = waiting.pop_front() {
        let export = export_one(graph, numbered).map_err(|error| match done.is_empty() {
            true => error,
            false => error
                .at("in a branch or a loop that stays on the CPU")
                .help("move that layer out, or give the loop a constant count"),
        })?;
        numbered = export.first_subgraph + graph.subgraphs.len();
        waiting.extend(&graph.subgraphs);
        done.push((graph, export));
    }
    Ok(done)
}

/// `numbered` subgraphs of the file have their numbers already.
fn export_one(graph: &Graph, numbered: usize) -> Result<Export> {
    let mut out = Export::new(graph);
    for id in graph.states() {
        declare(graph, id, &mut out)?;
    }
    if !out.setup.is_empty() {
        let call = Operator::builtin("CALL_ONCE", 1, &[], &[]).with_options("CallOnce", &[1]);
        out.operators.insert(0, call);
    }
    out.first_subgraph = numbered + usize::from(!out.setup.is_empty());
    for node in &graph.nodes {
        let node = with_resources_read(node, &mut out);
        operators::export(&node, &mut out).map_err(|e| e.at(format_args!("{:?}", node.name)))?;
    }
    for (state, handle) in out.handles.clone() {
        if graph.outputs.contains(&state) {
            out.tensors[state.0].contents = Contents::Runtime;
            out.push(Operator::builtin("READ_VARIABLE", 1, &[handle], &[state]));
        }
    }
    guard(graph, &mut out);
    Ok(out)
}

fn declare(graph: &Graph, id: TensorId, out: &mut Export) -> Result<()> {
    let state = &graph[id];
    let is_used_by = |test: fn(&Op) -> bool| {
        graph.nodes.iter().any(|node| test(&node.op) && node.inputs.contains(&id))
    };
    let is_assigned = graph
        .nodes
        .iter()
        .any(|node| node.op == Op::Variable(Variable::Assign) && node.inputs[0] == id);
    let is_updated_in_place = is_used_by(|op| matches!(op, Op::Lstm(_)))
        || !is_assigned && is_used_by(|op| matches!(op, Op::Foreign(_)));
    if state.arena_offset.is_some() {
        if !state.is_reset_by_interpreter() {
            // The second subgraph has a tensor of its own at the same place.
            let twin = out.add(String::new(), state.ty.clone(), Contents::Runtime);
            out.tensors[twin.0].arena_offset = state.arena_offset;
            let values = first_values(id, out);
            let copy = out.copy(values, twin);
            out.setup.push(copy);
        }
    } else if !is_updated_in_place && (is_assigned || !state.is_reset_by_interpreter()) {
        let ty = TensorType::new(Element::plain(DType::I32), []);
        let handle = out.add(String::new(), ty, Contents::Runtime);
        let options = Options::texts("VarHandle", &["", &state.name]);
        let open = Operator { options, ..Operator::builtin("VAR_HANDLE", 1, &[], &[handle]) };
        let assign = Operator::builtin("ASSIGN_VARIABLE", 1, &[handle, first_values(id, out)], &[]);
        out.setup.extend([open.clone(), assign]);
        out.push(open);
        out.handles.insert(id, handle);
    } else if state.initial.is_some() {
        let message = format!("TFLite cannot give first values to the state {:?}", state.name);
        return Err(Error::new(message)
            .help("a CPU operator updates it in place, so it must start at real zero"));
    }
    Ok(())
}

fn first_values(state: TensorId, out: &mut Export) -> TensorId {
    let state = &out.tensors[state.0];
    let (ty, values) = (state.ty.clone(), Blob::new(state.first_values()));
    out.add(String::new(), ty, Contents::Constant(values))
}

/// `node` on copies of the resource variables that it computes with.
fn with_resources_read(node: &Node, out: &mut Export) -> Node {
    let mut node = node.clone();
    let takes_handle = matches!(node.op, Op::Variable(_));
    for id in node.inputs.iter_mut().skip(takes_handle.into()) {
        if let Some(&handle) = out.handles.get(id) {
            *id = out.temporary(*id, out.ty(*id).shape.clone());
            out.push(Operator::builtin("READ_VARIABLE", 1, &[handle], &[*id]));
        }
    }
    node
}

/// TensorFlow Lite Micro takes a tensor in the arena, even a variable one, to be free after its
/// last reader, and may lend it to a later kernel as working memory. A last RESHAPE from the state
/// onto itself prevents that, and copies nothing. Conversions borrow no memory.
fn guard(graph: &Graph, out: &mut Export) {
    let mut tail = graph.nodes.iter().rev().take_while(|node| !matches!(node.op, Op::EthosU(_)));
    let may_borrow = tail.any(|node| !matches!(node.op, Op::Dequantize(_) | Op::Quantize(_)));
    let places = graph.states().filter_map(|id| {
        graph[id].arena_offset.map(|offset| (offset, offset + graph[id].ty.bytes()))
    });
    let span = places.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let Some((start, end)) = span.filter(|_| may_borrow) else { return };
    let [from, to] = [GUARD, ""].map(|name| {
        let ty = TensorType::new(Element::plain(DType::U8), [end - start]);
        let id = out.add(name.to_owned(), ty, Contents::Runtime);
        out.tensors[id.0].arena_offset = Some(start);
        id
    });
    let copy = out.copy(from, to);
    out.push(copy);
}
