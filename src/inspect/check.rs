//! Verifies each command stream in the memory that the graph gives it, and the arena plan itself.

use std::fmt;
use std::ops::Range;

use avior_rt::npu::AnyNpu;
use avior_rt::npu::payload::ALIGNMENT;
use avior_sim::{Environment, Region, Rule};
use serde::Serialize;

use super::Depth;
use super::shared_outputs::{LatePart, late_parts, without};
use crate::engine::arena::{MemoryPlan, NpuCall};
use crate::graph::{Graph, Node, TensorId};
use crate::ops::Op;
use crate::tensor::Contents;

/// The NPU has eight base addresses, and a stream uses three.
const SPARE_REGIONS: usize = 5;

/// A reason not to run a compiled model or, as a warning, a habit that does no harm.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Violation {
    pub rule: &'static str,
    /// The index of the operator in the compiled model.
    pub operator: usize,
    /// The command's position in the operator's stream, if a command is at fault.
    pub word: Option<usize>,
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in operator {}", self.rule, self.operator)?;
        if let Some(word) = self.word {
            write!(f, " at word {word}")?;
        }
        write!(f, ": {}", self.message)
    }
}

#[derive(Default)]
pub(super) struct Findings {
    pub violations: Vec<Violation>,
    pub warnings: Vec<Violation>,
}

pub(super) fn findings(
    graph: &Graph,
    calls: &[Option<NpuCall>],
    plan: &MemoryPlan,
    npu: AnyNpu,
    depth: Depth,
    progress: &dyn Fn(f64),
) -> Findings {
    let strict = check(graph, calls, plan, &[], npu, depth, progress);
    // Finding shared outputs verifies every stream again, so it waits for a sign of one.
    let signs = [Rule::LiveOverwrite.name(), Rule::UnwrittenOutput.name()];
    if !strict.violations.iter().any(|violation| signs.contains(&violation.rule)) {
        return strict;
    }
    check(graph, calls, plan, &late_parts(graph, calls, plan), npu, depth, progress)
}

fn check(
    graph: &Graph,
    calls: &[Option<NpuCall>],
    plan: &MemoryPlan,
    late_parts: &[LatePart],
    npu: AnyNpu,
    depth: Depth,
    progress: &dyn Fn(f64),
) -> Findings {
    let last_uses = last_uses(graph);
    let mut checker = Checker {
        graph,
        plan,
        late_parts,
        last_writers: last_writers(graph),
        operator: 0,
        live: graph.inputs.clone(),
        left_over: Vec::new(),
        found: Findings::default(),
    };
    for (index, (node, call)) in graph.nodes.iter().zip(calls).enumerate() {
        checker.operator = index;
        checker.live.retain(|id| last_uses[id.0] > index);
        match call {
            Some(call) => {
                checker.check_setup(call, npu);
                checker.check_operands(node, call);
                let overall = |share| progress((index as f64 + share) / graph.nodes.len() as f64);
                checker.check_stream(node, call, depth, &overall);
            }
            None => checker.check_cpu_node(node),
        }
        // State is updated in place, so it is no mistake to write over it.
        checker
            .live
            .extend(node.outputs.iter().filter(|&&id| graph[id].contents != Contents::State));
    }
    checker.found
}

/// By tensor, the index of the last node that reads it; past every node for an output.
fn last_uses(graph: &Graph) -> Vec<usize> {
    let mut last_uses = vec![0; graph.tensors.len()];
    let readers = graph.nodes.iter().map(|node| &node.inputs).chain([&graph.outputs]);
    for (index, inputs) in readers.enumerate() {
        inputs.iter().for_each(|id| last_uses[id.0] = index);
    }
    last_uses
}

/// By tensor, the index of the last node that lists it as an output.
fn last_writers(graph: &Graph) -> Vec<usize> {
    let mut last_writers = vec![0; graph.tensors.len()];
    for (index, node) in graph.nodes.iter().enumerate() {
        node.outputs.iter().for_each(|id| last_writers[id.0] = index);
    }
    last_writers
}

struct Checker<'a> {
    graph: &'a Graph,
    plan: &'a MemoryPlan,
    late_parts: &'a [LatePart],
    last_writers: Vec<usize>,
    operator: usize,
    /// The tensors made before the current operator and needed after it.
    live: Vec<TensorId>,
    /// The RAM that earlier streams wrote. Vela passes tensors on this way without declaring them.
    left_over: Vec<Range<usize>>,
    found: Findings,
}

impl Checker<'_> {
    fn report(&mut self, rule: &'static str, word: Option<usize>, message: String) {
        self.found.violations.push(Violation { rule, operator: self.operator, word, message });
    }

    fn places(&self, ids: &[TensorId]) -> Vec<Range<usize>> {
        ids.iter().filter_map(|&id| self.plan.place_of(id)).collect()
    }

    /// What the driver checks before it starts a stream.
    fn check_setup(&mut self, call: &NpuCall, npu: AnyNpu) {
        let actual = call.program.npu();
        if actual != npu {
            self.report("wrong-npu", None, format!("the stream is for {actual}, not {npu}"));
        }
        for (index, region) in self.plan.regions(call).into_iter().enumerate() {
            if let Region::Ram { start, .. } = region
                && !start.is_multiple_of(ALIGNMENT)
            {
                let message = format!(
                    "region {index} starts at arena offset {start}, not a multiple of {ALIGNMENT}"
                );
                self.report(Rule::Misaligned.name(), None, message);
            }
        }
    }

    /// TensorFlow Lite Micro gives the driver these addresses too, though no stream uses them.
    fn check_operands(&mut self, node: &Node, call: &NpuCall) {
        for &id in call.inputs.iter().chain(&node.outputs).take(SPARE_REGIONS) {
            let Some(Range { start, .. }) = self.plan.place_of(id) else { continue };
            if !start.is_multiple_of(ALIGNMENT) {
                let name = &self.graph[id].name;
                let message = format!(
                    "{name:?} starts at arena offset {start}, not a multiple of {ALIGNMENT}"
                );
                self.report(Rule::Misaligned.name(), None, message);
            }
        }
    }

    fn check_stream(&mut self, node: &Node, call: &NpuCall, depth: Depth, progress: &dyn Fn(f64)) {
        let operator = self.operator;
        let late = self.late_parts.iter().filter(|part| part.owner <= operator);
        // The parts of shared outputs that are still to be written after `done` operators.
        let outside_parts = |ranges, done| {
            let pending = late.clone().filter(|part| part.writer >= done);
            pending.fold(ranges, |ranges, part| without(ranges, &part.bytes))
        };
        let inputs = [std::mem::take(&mut self.left_over), self.places(call.inputs)].concat();
        let inputs = late
            .clone()
            .filter(|part| part.owner < operator && part.writer >= operator)
            .fold(inputs, |ranges, part| without(ranges, &part.bytes));
        // Runs that list the same output each write a part, and the last one completes it.
        let is_complete = |id: &TensorId| {
            self.last_writers[id.0] == operator || self.graph[*id].contents == Contents::State
        };
        let complete: Vec<_> = node.outputs.iter().copied().filter(is_complete).collect();
        let is_kept = |id: &TensorId| {
            !node.outputs.contains(id) || self.graph[*id].contents == Contents::State
        };
        let kept: Vec<_> = self.live.iter().copied().filter(is_kept).collect();
        let environment = Environment {
            regions: &self.plan.regions(call),
            inputs: &inputs,
            outputs: &outside_parts(self.places(&complete), operator + 1),
            preserved: &outside_parts(self.places(&kept), operator),
            decode_weights: depth == Depth::Weights,
        };
        let verdict = avior_sim::verify_with(&call.program, &environment, progress);
        self.left_over = verdict.defined;
        let placed = |found: avior_sim::Violation| Violation {
            rule: found.rule.name(),
            operator,
            word: Some(found.word),
            message: found.message,
        };
        self.found.violations.extend(verdict.violations.into_iter().map(placed));
        self.found.warnings.extend(verdict.warnings.into_iter().map(placed));
        for LatePart { tensor, owner, .. } in late.filter(|part| part.writer == operator) {
            let name = &self.graph[*tensor].name;
            let message = format!(
                "it writes a part of {name:?}, which only operator {owner} lists as an output"
            );
            self.found.warnings.push(Violation {
                rule: "shared-output",
                operator,
                word: None,
                message,
            });
        }
    }

    /// A CPU kernel's result may share no byte with its operands or with a tensor needed later.
    fn check_cpu_node(&mut self, node: &Node) {
        for &output in &node.outputs {
            let Some(place) = self.plan.place_of(output) else { continue };
            let overlaps = |other: Range<usize>| {
                let is_alias = other == place && matches!(node.op, Op::Reshape(_));
                other.start.max(place.start) < other.end.min(place.end) && !is_alias
            };
            let mut others = self.live.iter().chain(&node.inputs).filter(|&&id| id != output);
            if let Some(&other) = others.find(|&&id| self.plan.place_of(id).is_some_and(overlaps)) {
                let (output, other) = (&self.graph[output].name, &self.graph[other].name);
                let message =
                    format!("{output:?} is planned over {other:?}, which is still needed");
                self.report(Rule::LiveOverwrite.name(), None, message);
            }
        }
    }
}
