//! State as Vela keeps it for Ethos-U85: in tensors of the arena that no operator has written when
//! the first NPU run reads them. An NPU run in the subgraph of CALL_ONCE fills them.

use avior_sim::{MemorySystem, Port};

use crate::engine::arena::npu_calls;
use crate::engine::npu::Engine;
use crate::formats::tflite::error::{Error, Result};
use crate::formats::tflite::subgraph::Subgraph;
use crate::formats::tflite::translate::{Mode, Translation};
use crate::graph::{Graph, Tensor, TensorId};
use crate::tensor::{Blob, Contents};

/// Reading a file must not take long. This is some hundred times what filling any real state takes.
const MOST_CYCLES: u64 = 1 << 20;

/// Whether the subgraph of a CALL_ONCE is nothing but NPU runs.
pub fn runs_on_npu(setup: &Subgraph) -> bool {
    !setup.operators.is_empty() && setup.operators.iter().all(|each| each.code.name == "ethos-u")
}

/// Makes a state of each tensor of `main` that `setup` names among its results.
///
/// Its first values are what `setup` leaves at its place in the arena. With `Shared_Sram`, Vela 5.2
/// fills other places than `main` reads, so a state starts as wrongly as it would on a board.
pub fn adopt_states(setup: &Subgraph, main: &mut Subgraph) -> Result<()> {
    let filled = setup.operators.iter().flat_map(|run| &run.outputs).map(|&id| &setup.graph[id]);
    let states: Vec<_> = filled.filter_map(|filled| merge_twins(filled, main)).collect();
    let mut setup = setup.clone();
    setup.graph.outputs.clear();
    let mut graph = Translation::new(&[], Mode::AsStored).graph(&setup, &[])?;
    graph.outputs = states.iter().map(|&id| graph.add_tensor(main.graph[id].clone())).collect();
    for (&state, values) in states.iter().zip(execute(&graph)?) {
        main.graph[state].contents = Contents::State;
        main.graph[state].start_at(Blob::new(values));
    }
    Ok(())
}

/// Each run that updates a state lists it among its results, as a new tensor of the same name and
/// place. Leaves only the first of those tensors in use.
fn merge_twins(filled: &Tensor, main: &mut Subgraph) -> Option<TensorId> {
    let is_twin = |&id: &TensorId| {
        let tensor = &main.graph[id];
        tensor.contents == Contents::Runtime
            && (&tensor.name, &tensor.ty) == (&filled.name, &filled.ty)
    };
    let twins: Vec<_> = (0..main.graph.tensors.len()).map(TensorId).filter(is_twin).collect();
    let (state, place) = (*twins.first()?, main.graph[twins[0]].arena_offset?);
    if twins.iter().any(|&id| main.graph[id].arena_offset != Some(place)) {
        return None;
    }
    for operator in &mut main.operators {
        operator.outputs.retain(|id| !twins.contains(id));
        let reads = operator.inputs.iter_mut().flatten().filter(|id| twins.contains(id));
        reads.for_each(|id| *id = state);
    }
    Some(state)
}

fn execute(graph: &Graph) -> Result<Vec<Vec<u8>>> {
    let failure = |cause: String| Error::new(format!("the NPU run that fills its state {cause}"));
    let fails = |error: crate::engine::Error| failure(format!("fails: {error}"));
    let port = Port { bytes_per_cycle: 16.0, read_latency: 1, write_latency: 1, burst_bytes: 1 };
    let memory = MemorySystem { ports: [port; 2], region_ports: [0; 8] };
    let calls = npu_calls(graph).map_err(fails)?;
    let cycles = calls.iter().flatten().map(|call| avior_sim::estimate(&call.program, &memory));
    if cycles.fold(0, |sum, timing| timing.cycles.saturating_add(sum)) > MOST_CYCLES {
        return Err(failure(format!("takes over {MOST_CYCLES} cycles")));
    }
    Engine::new(graph).and_then(|mut engine| engine.run(&[[0; 0]; 0])).map_err(fails)
}
