//! Verifies and measures a compiled graph, whichever compiler made it.

mod check;
mod cpu_time;
mod layouts;
mod report;
mod shared_outputs;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::ops::Range;

use avior_sim::{OperationTiming, Timing, Traffic, WrittenMap};
pub use check::Violation;
pub use cpu_time::cpu_cycles;

use crate::engine::Error;
use crate::engine::arena::{MemoryPlan, NpuCall, npu_calls};
use crate::ethosu::target::Target;
use crate::graph::{Graph, Node};
use crate::ops::Op;

/// How far verification goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Everything but decompressing the weights: cheap enough for every build.
    Commands,
    Weights,
}

/// What a compiled model needs, how long it takes, and what is wrong with it.
#[derive(Clone, Debug, PartialEq)]
pub struct Inspection {
    pub target: Target,
    /// What the planned tensors need. TensorFlow Lite Micro adds its own bookkeeping.
    pub arena_bytes: usize,
    /// The part of a dedicated SRAM that is used.
    pub fast_scratch_bytes: usize,
    /// The driver payloads.
    pub command_bytes: usize,
    /// Weights, scales and tables, and the constants of CPU operators.
    pub constant_bytes: usize,
    /// The kind of each operator that runs on the CPU, in order.
    pub cpu_operators: Vec<String>,
    /// A rough estimate for each of those whose work is known.
    pub cpu_cycles: Vec<u64>,
    /// One for each `ethos-u` node, in order.
    pub runs: Vec<Timing>,
    /// What each NPU operation writes, with the index of its `ethos-u` node.
    pub feature_maps: Vec<(usize, WrittenMap)>,
    pub violations: Vec<Violation>,
    pub warnings: Vec<Violation>,
}

/// `target` gives the NPU that the streams must be for, and the memories to time them with.
pub fn inspect(graph: &Graph, target: &Target, depth: Depth) -> Result<Inspection, Error> {
    inspect_with(graph, target, depth, &|_| {})
}

/// As [`inspect`], telling `progress` what share of the verification is done.
pub fn inspect_with(
    graph: &Graph,
    target: &Target,
    depth: Depth,
    progress: &dyn Fn(f64),
) -> Result<Inspection, Error> {
    let calls = npu_calls(graph)?;
    let plan = MemoryPlan::new(graph, &calls)?;
    let (memory, stalls) = (target.memory_system(), target.calibration.stalls());
    let findings = check::findings(graph, &calls, &plan, target.npu, depth, progress);
    let on_cpu = graph.nodes.iter().zip(&calls).filter(|(_, call)| call.is_none());
    let command_bytes = distinct_bytes(calls.iter().flatten().map(|call| call.payload));
    let operands = graph.nodes.iter().flat_map(|node| &node.inputs);
    let all_constants = operands.filter_map(|&id| graph[id].contents.data()).map(|blob| &**blob);
    Ok(Inspection {
        target: target.clone(),
        // As the interpreter does, and so that this size is a limit that holds.
        arena_bytes: plan.arena_bytes.next_multiple_of(avior_rt::npu::payload::ALIGNMENT),
        fast_scratch_bytes: plan.fast_scratch_bytes,
        command_bytes,
        constant_bytes: distinct_bytes(all_constants) - command_bytes,
        cpu_cycles: on_cpu.clone().filter_map(|(node, _)| cpu_cycles(&graph.layer(node))).collect(),
        cpu_operators: on_cpu.map(|(node, _)| kind(node)).collect(),
        runs: calls
            .iter()
            .flatten()
            .map(|call| avior_sim::estimate_with(&call.program, &memory, stalls))
            .collect(),
        feature_maps: (calls.iter().enumerate())
            .filter_map(|(index, call)| Some((index, call.as_ref()?)))
            .flat_map(|(index, call)| call.program.written_maps().map(move |map| (index, map)))
            .collect(),
        violations: findings.violations,
        warnings: findings.warnings,
    })
}

/// The NPU that a graph's first command stream is for, if it has a readable one.
pub fn compiled_for(graph: &Graph) -> Option<avior_rt::npu::AnyNpu> {
    let node = graph.nodes.iter().find(|node| matches!(node.op, Op::EthosU(_)))?;
    let payload = graph[*node.inputs.first()?].contents.data()?;
    Some(avior_rt::npu::payload::parse(payload).ok()?.npu)
}

/// Every command stream of a graph, as text.
pub fn disassemble(graph: &Graph) -> Result<String, Error> {
    let listing = |(index, call): (usize, &Option<NpuCall>)| {
        let commands = avior_sim::disassemble(call.as_ref()?.payload).ok()?;
        Some(format!("operator {index}: ethos-u\n{commands}\n"))
    };
    Ok(npu_calls(graph)?.iter().enumerate().filter_map(listing).collect())
}

impl Inspection {
    /// The NPU's cycles for one inference.
    pub fn cycles(&self) -> u64 {
        self.total(|run| run.cycles)
    }

    /// The part of those in which a kernel runs, and not only a transfer.
    pub fn kernel_cycles(&self) -> u64 {
        let kernels = |run: &Timing| {
            run.operations.iter().filter(|one| one.name != "dma").map(|one| one.cycles).sum()
        };
        self.total(kernels)
    }

    /// The multiply-accumulates of the convolutions.
    pub fn macs(&self) -> u64 {
        self.total(|run| run.macs)
    }

    /// The operations at `words` in the stream of the `run`th `ethos-u` node.
    pub fn operations(&self, run: usize, words: &Range<usize>) -> &[OperationTiming] {
        let operations = &self.runs[run].operations;
        let at = |word| operations.partition_point(|operation| operation.word < word);
        &operations[at(words.start)..at(words.end)]
    }

    /// The cycles of [`Self::operations`].
    pub fn cycles_of(&self, run: usize, words: &Range<usize>) -> u64 {
        self.operations(run, words).iter().map(|operation| operation.cycles).sum()
    }

    /// What crosses some AXI ports, together.
    pub fn traffic(&self, ports: &[usize]) -> Traffic {
        let sum = |field: fn(&Traffic) -> u64| {
            let each = ports.iter().map(|&port| self.total(|run| field(&run.traffic[port])));
            each.fold(0, u64::saturating_add)
        };
        Traffic {
            read_bytes: sum(|traffic| traffic.read_bytes),
            written_bytes: sum(|traffic| traffic.written_bytes),
            weight_bytes: sum(|traffic| traffic.weight_bytes),
            staged_bytes: sum(|traffic| traffic.staged_bytes),
            busy_cycles: sum(|traffic| traffic.busy_cycles),
        }
    }

    /// Adds a graph of one `ethos-u` node that runs afterwards, in the same memory.
    pub fn append(&mut self, next: Self) {
        let operator = self.runs.len();
        self.arena_bytes = self.arena_bytes.max(next.arena_bytes);
        self.fast_scratch_bytes = self.fast_scratch_bytes.max(next.fast_scratch_bytes);
        self.command_bytes += next.command_bytes;
        self.constant_bytes += next.constant_bytes;
        self.runs.extend(next.runs);
        self.feature_maps.extend(next.feature_maps.into_iter().map(|(_, map)| (operator, map)));
        self.violations.extend(next.violations.into_iter().map(|v| Violation { operator, ..v }));
        self.warnings.extend(next.warnings.into_iter().map(|v| Violation { operator, ..v }));
    }

    /// The NPU's time.
    pub fn milliseconds(&self) -> f64 {
        self.cycles() as f64 * 1e3 / self.target.clock_hz as f64
    }

    /// The CPU's cycles for one inference, without those of [`Self::untimed_operators`].
    pub fn total_cpu_cycles(&self) -> u64 {
        self.cpu_cycles.iter().copied().fold(0, u64::saturating_add)
    }

    pub fn cpu_milliseconds(&self) -> f64 {
        self.total_cpu_cycles() as f64 * 1e3 / self.target.calibration.cpu_clock_hz as f64
    }

    /// How many operators on the CPU have no estimate.
    pub fn untimed_operators(&self) -> usize {
        self.cpu_operators.len() - self.cpu_cycles.len()
    }

    /// Commands and constants; not the few kilobytes of the file's own structure.
    pub fn flash_bytes(&self) -> usize {
        self.command_bytes + self.constant_bytes
    }

    fn total(&self, part: impl Fn(&Timing) -> u64) -> u64 {
        self.runs.iter().map(part).fold(0, u64::saturating_add)
    }
}

/// The total size of some buffers, where one that is shared counts once.
fn distinct_bytes<'a>(buffers: impl Iterator<Item = &'a [u8]>) -> usize {
    let distinct: HashSet<_> = buffers.map(|bytes| (bytes.as_ptr(), bytes.len())).collect();
    distinct.into_iter().map(|(_, length)| length).sum()
}

fn kind(node: &Node) -> String {
    match &node.op {
        Op::Foreign(foreign) => foreign.name.clone(),
        op => op.name().to_owned(),
    }
}
