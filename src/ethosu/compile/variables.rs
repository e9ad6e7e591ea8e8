//! State that the runtime keeps, for runtimes that do not keep the arena from one inference to the
//! next. The NPU still updates it in place, between a copy in and a copy out.

use crate::graph::{Graph, Node, Tensor, TensorId};
use crate::ops::{Op, Variable};
use crate::tensor::Contents;

/// Moves each state of the compiled `graph` out of the arena. Each NPU run that uses one gets it as
/// an input at its old place, and gives it back as an output there.
pub fn move_state_out(graph: &mut Graph) {
    let states = Vec::from_iter(graph.states());
    let places = states.iter().filter_map(|&id| Some((id, graph[id].arena_offset.take()?)));
    let places: Vec<(TensorId, usize)> = places.collect();
    for mut node in std::mem::take(&mut graph.nodes) {
        let mut assignments = Vec::new();
        for &(state, offset) in &places {
            let (Op::EthosU(run), Some(input)) =
                (&mut node.op, node.inputs.iter_mut().find(|id| **id == state))
            else {
                continue;
            };
            let [before, after] = ["before", "after"].map(|moment| {
                let name = format!("{} {moment} {}", graph[state].name, node.name);
                let tensor = Tensor::new(name, graph[state].ty.clone(), Contents::Runtime);
                graph.add_tensor(Tensor { arena_offset: Some(offset), ..tensor })
            });
            *input = before;
            node.outputs.push(after);
            run.results.push(graph[state].ty.clone());
            let copy = |id: TensorId, op, inputs, outputs| Node {
                name: graph[id].name.clone(),
                op: Op::Variable(op),
                inputs,
                outputs,
            };
            let read = copy(before, Variable::Read, vec![state], vec![before]);
            assignments.push(copy(after, Variable::Assign, vec![state, after], Vec::new()));
            graph.nodes.push(read);
        }
        graph.nodes.push(node);
        graph.nodes.extend(assignments);
    }
}
