//! From a graph with placements to a graph of `ethos-u` and CPU operators.

mod compiled;
mod container;
mod optimised;
#[cfg(test)]
mod tests;
mod variables;

use std::cell::OnceCell;

pub use compiled::{Commands, CompileError, Compiled, NodeFacts, Peak};

use self::container::Container;
use self::optimised::Optimised;
use super::binary::Binary;
use super::error::{BackendError, check_below, check_count};
use super::generate::{self, CurvePoint, Programs};
use super::host::Host;
use super::limits::{FEATURE_MAP_BYTES, LIVE_TENSORS};
use super::lower::{self, Lowered};
use super::program::Program;
use super::schedule::Style;
use super::target::{StateForm, TIMING_RECORD, Target};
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

/// The builds under `Performance` that no other beats in both SRAM and time, by rising SRAM, up to
/// `most` bytes of it. The goal and limits of `target` are ignored.
pub fn sram_curve(
    graph: &Graph,
    placements: &[Placement],
    target: &Target,
    most: u64,
    host: &Host<'_>,
) -> Result<Vec<CurvePoint>, CompileError> {
    let optimised = Optimised::new(graph, placements).with_outputs_for(target);
    let source = Source::new(&optimised, target, host);
    let curve = source.and_then(|source| generate::sram_curve(&source, target, most, host));
    curve.map_err(|cause| optimised.blame(cause))
}

fn compile_within_limits(
    graph: &Graph,
    placements: &[Placement],
    target: &Target,
    host: &Host<'_>,
) -> Result<Compiled, CompileError> {
    let optimised = Optimised::new(graph, placements).with_outputs_for(target);
    let graph = &optimised.graph;
    let blame = |cause| optimised.blame(cause);
    let source = Source::new(&optimised, target, host).map_err(blame)?;
    let (style, binary) = generate::generate(&source, target, host).map_err(blame)?;
    let (Source { segments, shared, .. }, lowered) =
        (&source, source.lowered(style).map_err(blame)?);

    let nodes = segments.iter().flat_map(|segment| segment.nodes()).map(|&node| &graph.nodes[node]);
    let mut used = nodes.flat_map(|node| &node.inputs).chain(&graph.outputs);
    Ok(optimised.attribute(Compiled {
        graph: Container::new(graph, lowered, &binary).build(segments, shared, target),
        arena_bytes: binary.arena_bytes,
        fast_scratch_bytes: binary.fast_scratch_bytes,
        estimated: used.any(|&id| graph[id].contents == Contents::Placeholder),
        nodes: node_facts(graph, lowered, &binary),
        peak: peak(lowered, &binary),
    }))
}

/// A graph as the back end takes it.
struct Source<'a> {
    graph: &'a Graph,
    target: &'a Target,
    host: &'a Host<'a>,
    segments: Vec<partition::Segment>,
    shared: Vec<bool>,
    /// By style.
    lowered: [OnceCell<Result<Lowered, BackendError>>; 2],
}

impl<'a> Source<'a> {
    fn new(
        optimised: &'a Optimised<'_>,
        target: &'a Target,
        host: &'a Host<'a>,
    ) -> Result<Self, BackendError> {
        let Optimised { graph, placements, .. } = optimised;
        refuse_huge_feature_maps(graph, placements)?;
        let segments = partition::segments(graph, placements);
        check_count(
            LIVE_TENSORS,
            "tensors alive at once",
            partition::most_alive(graph, &segments),
        )?;
        let shared = partition::shared_tensors(graph, &segments);
        Ok(Self { graph, target, host, segments, shared, lowered: Default::default() })
    }

    fn lowered(&self, style: Style) -> Result<&Lowered, BackendError> {
        let Self { graph, target, host, segments, shared, lowered } = self;
        let lower = || {
            let frugal = style == Style::Lean;
            let mut lowered = lower::lower(graph, segments, shared, target, frugal, host)?;
            rewrite::run(rewrite::PASSES, &mut lowered.program, target, host.memo());
            Ok(lowered)
        };
        lowered[style as usize].get_or_init(lower).as_ref().map_err(Clone::clone)
    }
}

impl Programs for Source<'_> {
    fn program(&self, style: Style) -> Result<&Program, BackendError> {
        Ok(&self.lowered(style)?.program)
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
