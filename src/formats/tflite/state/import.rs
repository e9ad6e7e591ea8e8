//! Turns resource variables into states, and the subgraphs of CALL_ONCE into their first values.

use std::collections::HashMap;

use super::GUARD;
use crate::formats::tflite::error::{Error, Result};
use crate::formats::tflite::operator::Operator;
use crate::graph::{Graph, Tensor, TensorId};
use crate::tensor::Contents;

/// A subgraph as the file has it. Its `graph` has no nodes yet.
pub struct Subgraph {
    pub graph: Graph,
    pub operators: Vec<Operator>,
    /// By tensor: whether it is a handle, for which its type only stands in.
    pub is_handle: Vec<bool>,
}

/// A resource variable's container and name.
type Key = [String; 2];

fn builtin(operator: &Operator) -> &str {
    if operator.code.custom { "" } else { &operator.code.name }
}

impl Subgraph {
    fn keys(&self) -> HashMap<TensorId, Key> {
        let opens = self.operators.iter().filter(|operator| builtin(operator) == "VAR_HANDLE");
        let key = |open: &Operator| [0, 1].map(|slot| open.options.text(slot));
        opens.filter_map(|open| Some((*open.outputs.first()?, key(open)))).collect()
    }
}

pub fn too_many_subgraphs(count: usize) -> Error {
    Error::new(format!("it has {count} subgraphs, and Avior takes one besides CALL_ONCE's"))
        .help("convert it with one signature, and with loops unrolled")
}

/// Leaves `main` with no handles and no calls. `others` are the subgraphs after it.
pub fn resolve(main: &mut Subgraph, others: &[Subgraph]) -> Result<()> {
    let states = replace_handles(main)?;
    let calls = main.operators.iter().filter(|operator| builtin(operator) == "CALL_ONCE");
    let called: Vec<_> = calls.map(|call| call.options.int(0, 0)).collect();
    if !called.iter().copied().eq(1..=others.len() as i64) {
        return Err(too_many_subgraphs(others.len() + 1));
    }
    for setup in others {
        set_first_values(setup, &states, &mut main.graph)?;
    }
    let Subgraph { graph, operators, is_handle } = main;
    operators.retain(|operator| match (builtin(operator), operator.inputs.first()) {
        ("RESHAPE", Some(&Some(input))) => graph[input].name != GUARD,
        (name, _) => !matches!(name, "CALL_ONCE" | "VAR_HANDLE"),
    });
    operators.iter_mut().for_each(|operator| copy_as_assignment(operator, graph));
    let used = operators.iter().flat_map(|each| each.inputs.iter().flatten().chain(&each.outputs));
    let mut used = used.chain(&graph.inputs).chain(&graph.outputs);
    match used.find(|id| is_handle.get(id.0) == Some(&true)) {
        Some(&id) => Err(Error::new(format!(
            "Avior supports `resource` tensors only as variables, and {:?} is used otherwise",
            graph[id].name
        ))),
        None => Ok(()),
    }
}

/// Makes a state for each resource variable, and hands it to the operators that read or assign it.
fn replace_handles(main: &mut Subgraph) -> Result<HashMap<Key, TensorId>> {
    let (keys, graph) = (main.keys(), &mut main.graph);
    let mut states = HashMap::new();
    for operator in &mut main.operators {
        let (handle, value) = match (builtin(operator), &operator.inputs[..], &operator.outputs[..])
        {
            ("ASSIGN_VARIABLE", &[Some(handle), Some(value)], []) => (handle, value),
            ("READ_VARIABLE", &[Some(handle)], &[value]) => (handle, value),
            _ => continue,
        };
        let Some(key @ [_, name]) = keys.get(&handle) else { continue };
        let ty = graph[value].ty.clone();
        let new = || graph.add_tensor(Tensor::new(name, ty.clone(), Contents::State));
        let state = *states.entry(key.clone()).or_insert_with(new);
        if graph[state].ty != ty || ty.bytes() == 0 {
            let first = &graph[state].ty;
            return Err(Error::new(format!("the variable {name:?} holds `{first}` and `{ty}`"))
                .help("Avior needs one type with at least one element for each variable"));
        }
        operator.inputs[0] = Some(state);
    }
    Ok(states)
}

fn set_first_values(
    setup: &Subgraph,
    states: &HashMap<Key, TensorId>,
    graph: &mut Graph,
) -> Result<()> {
    let keys = setup.keys();
    for operator in &setup.operators {
        let refusal = || {
            let name = &operator.code.name;
            Error::new(format!("it computes the first values of its state, with {name:?}"))
                .help("convert it with a constant of the variable's own type for each variable")
        };
        let (state, value) = match (builtin(operator), &operator.inputs[..], &operator.outputs[..])
        {
            ("VAR_HANDLE", ..) => continue,
            ("ASSIGN_VARIABLE", &[Some(handle), Some(value)], []) => {
                let key = keys.get(&handle).ok_or_else(refusal)?;
                let Some(&state) = states.get(key) else { continue };
                (state, value)
            }
            // A compiled model writes straight to the state's place in the arena.
            ("RESHAPE", &[Some(value), ..], &[twin]) => {
                let place = setup.graph[twin].arena_offset.ok_or_else(refusal)?;
                let state = graph.states().find(|&id| graph[id].arena_offset == Some(place));
                (state.ok_or_else(refusal)?, value)
            }
            _ => return Err(refusal()),
        };
        let (state, value) = (&mut graph[state], &setup.graph[value]);
        let fits = value.ty.dtype() == state.ty.dtype() && value.ty.bytes() == state.ty.bytes();
        state.start_at(value.contents.data().filter(|_| fits).ok_or_else(refusal)?.clone());
    }
    Ok(())
}

/// A RESHAPE onto a variable tensor assigns it.
fn copy_as_assignment(operator: &mut Operator, graph: &Graph) {
    if let ("RESHAPE", &[Some(value), ..], &[state]) =
        (builtin(operator), &operator.inputs[..], &operator.outputs[..])
        && graph[state].contents == Contents::State
        && graph[state].ty == graph[value].ty
    {
        *operator = Operator::builtin("ASSIGN_VARIABLE", 1, &[state, value], &[]);
    }
}
