//! Turns resource variables into states, and the subgraphs of CALL_ONCE into their first values.

use std::collections::{BTreeSet, HashMap};

use super::{GUARD, npu_setup};
use crate::formats::tflite::error::{Error, Result};
use crate::formats::tflite::operator::Operator;
use crate::formats::tflite::subgraph::{Subgraph, subgraph_at};
use crate::graph::{Graph, Tensor, TensorId};
use crate::tensor::Contents;

/// A resource variable's container and name.
type Key = [String; 2];

impl Subgraph {
    fn keys(&self) -> HashMap<TensorId, Key> {
        let opens =
            self.operators.iter().filter(|operator| operator.builtin_name() == "VAR_HANDLE");
        let key = |open: &Operator| [0, 1].map(|slot| open.options.text(slot));
        opens.filter_map(|open| Some((*open.outputs.first()?, key(open)))).collect()
    }
}

/// Subgraph `index` with no handles and no calls.
pub fn resolve(index: usize, all: &[Subgraph]) -> Result<Subgraph> {
    let mut main = all[index].clone();
    let states = replace_handles(&mut main)?;
    let calls = main.operators.iter().filter(|operator| operator.builtin_name() == "CALL_ONCE");
    for index in calls.map(|call| call.options.int(0, 0)).collect::<BTreeSet<_>>() {
        match subgraph_at(all, index)? {
            setup if npu_setup::runs_on_npu(setup) => npu_setup::adopt_states(setup, &mut main)?,
            setup => set_first_values(setup, &states, &mut main.graph)?,
        }
    }
    let Subgraph { graph, operators, .. } = &mut main;
    operators.retain(|operator| match (operator.builtin_name(), operator.inputs.first()) {
        ("RESHAPE", Some(&Some(input))) => graph[input].name != GUARD,
        (name, _) => !matches!(name, "CALL_ONCE" | "VAR_HANDLE"),
    });
    operators.iter_mut().for_each(|operator| copy_as_assignment(operator, graph));
    Ok(main)
}

/// Makes a state for each resource variable, and hands it to the operators that read or assign it.
fn replace_handles(main: &mut Subgraph) -> Result<HashMap<Key, TensorId>> {
    let (keys, graph) = (main.keys(), &mut main.graph);
    let mut states = HashMap::new();
    for operator in &mut main.operators {
        let (handle, value) =
            match (operator.builtin_name(), &operator.inputs[..], &operator.outputs[..]) {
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
        let (state, value) =
            match (operator.builtin_name(), &operator.inputs[..], &operator.outputs[..]) {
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
        (operator.builtin_name(), &operator.inputs[..], &operator.outputs[..])
        && graph[state].contents == Contents::State
        && graph[state].ty == graph[value].ty
    {
        *operator = Operator::builtin("ASSIGN_VARIABLE", 1, &[state, value], &[]);
    }
}
