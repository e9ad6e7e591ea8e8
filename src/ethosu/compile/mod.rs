//! From a graph with placements to a graph of `ethos-u` and CPU operators.

mod compiled;
mod container;
mod curve;
mod optimised;
#[cfg(test)]
mod tests;
mod variables;

pub use compiled::{Commands, CompileError, Compiled, NodeFacts, Peak};
pub use curve::{CurvePoint, sram_curve};

use self::container::Container;
use self::optimised::Optimised;
use super::binary::Binary;
use super::error::{BackendError, check_below, check_count};
use super::host::Host;
use super::limits::{FEATURE_MAP_BYTES, LIVE_TENSORS};
use super::lower::{self, Lowered};
use super::target::{Optimise, StateForm, TIMING_RECORD, Target};
use super::{partition, rewrite};
use crate::graph::{Graph, Placement};
use crate::tensor::{Blob, Contents};

/// `placements` has one entry for each node, and says `Npu` only where legality allows it.
///
/// The arena stays within the board's SRAM if it can. Unlike a limit, that is no error if it cannot.
pub fn compile(
    graph: &Graph,
    placements: &[Placement],
    target: &Target,
    host: &Host<'_>,
) -> Result<Compiled, CompileError> {
    let mut compiled = compile_within_limits(graph, placements, target, host)?;
    if let Some(sram) = target.board_sram().filter(|&sram| u64::from(compiled.arena_bytes) > sram) {
        let limited = Target { arena_budget: Some(sram), ..target.clone() };
        compiled = compile_within_limits(graph, placements, &limited, host).unwrap_or(compiled);
    }
    if target.state_form == Some(StateForm::Variables) {
        variables::move_state_out(&mut compiled.graph);
    }
    let record = Blob::new(target.timing_record.clone().into_bytes());
    compiled.graph.metadata.retain(|(name, _)| name != TIMING_RECORD);
    compiled.graph.metadata.push((TIMING_RECORD.to_owned(), record));
    Ok(compiled)
}

fn compile_within_limits(
    graph: &Graph,
    placements: &[Placement],
    target: &Target,
    host: &Host<'_>,
) -> Result<Compiled, CompileError> {
    let optimised = Optimised::new(graph, placements).with_outputs_for(target);
    let (graph, placements) = (&optimised.graph, &optimised.placements);
    let blame = |cause| optimised.blame(cause);
    let attempt = |frugal| {
        let prepared = Prepared::new(graph, placements, target, frugal, host)?;
        super::generate(&prepared.lowered.program, target, host).map(|binary| (prepared, binary))
    };
    let is_frugal = target.optimise == Optimise::Size;
    let (Prepared { segments, shared, lowered }, binary) = match attempt(is_frugal) {
        Err(BackendError::DoesNotFit(_)) if !is_frugal => attempt(true),
        outcome => outcome,
    }
    .map_err(blame)?;

    let nodes = segments.iter().flat_map(|segment| segment.nodes()).map(|&node| &graph.nodes[node]);
    let mut used = nodes.flat_map(|node| &node.inputs).chain(&graph.outputs);
    Ok(optimised.attribute(Compiled {
        graph: Container::new(graph, &lowered, &binary).build(&segments, &shared, target),
        arena_bytes: binary.arena_bytes,
        fast_scratch_bytes: binary.fast_scratch_bytes,
        estimated: used.any(|&id| graph[id].contents == Contents::Placeholder),
        nodes: node_facts(graph, &lowered, &binary),
        peak: peak(&lowered, &binary),
    }))
}

/// A graph as the back end takes it.
struct Prepared {
    segments: Vec<partition::Segment>,
    shared: Vec<bool>,
    lowered: Lowered,
}

impl Prepared {
    fn new(
        graph: &Graph,
        placements: &[Placement],
        target: &Target,
        frugal: bool,
        host: &Host<'_>,
    ) -> Result<Self, BackendError> {
        refuse_huge_feature_maps(graph, placements)?;
        let segments = partition::segments(graph, placements);
        check_count(
            LIVE_TENSORS,
            "tensors alive at once",
            partition::most_alive(graph, &segments),
        )?;
        let shared = partition::shared_tensors(graph, &segments);
        let mut lowered = lower::lower(graph, &segments, &shared, target, frugal, host)?;
        rewrite::run(rewrite::PASSES, &mut lowered.program, target, host.memo());
        Ok(Self { segments, shared, lowered })
    }
}

fn refuse_huge_feature_maps(graph: &Graph, placements: &[Placement]) -> Result<(), BackendError> {
    let on_npu = graph.nodes.iter().zip(placements).filter(|(_, place)| **place == Placement::Npu);
    let tensors = on_npu.flat_map(|(node, _)| node.inputs.iter().chain(&node.outputs));
    let maps = tensors.map(|&id| &graph[id]).filter(|tensor| !tensor.contents.is_constant());
    let largest = maps.map(|tensor| tensor.ty.bytes()).max().unwrap_or(0);
    check_below(FEATURE_MAP_BYTES, "a feature map on the NPU", largest as u64)
}

fn node_facts(graph: &Graph, lowered: &Lowered, binary: &Binary) -> Vec<NodeFacts> {
    let layout = |&id| lowered.placement(id, binary).map(|placement| placement.layout);
    let mut facts = vec![NodeFacts::default(); graph.nodes.len()];
    for (facts, node) in facts.iter_mut().zip(&graph.nodes) {
        facts.layouts = node.outputs.iter().map(layout).collect();
    }
    for (&node, cost) in &binary.nodes {
        (facts[node].weight_bytes, facts[node].cycles) = (cost.weight_bytes, cost.cycles);
    }
    for moment in &binary.timeline {
        let most = &mut facts[moment.node].live_bytes;
        *most = moment.bytes.max(*most);
    }
    for (run, stream) in binary.runs.iter().enumerate() {
        for span in &stream.spans {
            facts[span.node].commands.push(Commands { run, words: span.words.clone() });
        }
    }
    facts
}

fn peak(lowered: &Lowered, binary: &Binary) -> Option<Peak> {
    let (moment, buffers) = binary.peak.as_ref()?;
    let placed = buffers.iter().filter_map(|&id| {
        Some((lowered.program.buffer(id).name.clone(), binary.placements[id.0]?.bytes.into()))
    });
    let mut tensors: Vec<(String, u64)> = placed.collect();
    tensors.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
    Some(Peak {
        node: moment.node,
        bytes: moment.bytes,
        packed_bytes: binary.packed_bytes,
        tensors,
    })
}
