//! The cycle model. It reads only the stream, so it prices any compiler's output alike.

mod cost;
mod timeline;

use avior_rt::npu::AnyNpu;

use crate::generation::Generation;
use crate::program::{Program, with_steps};
use crate::stream::{Action, Operation, Step};
pub(crate) use cost::Cost;
use timeline::{Engine, Timeline};

/// One of the NPU's two AXI ports, with the memory behind it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Port {
    /// In cycles of the NPU's clock, as are the latencies.
    pub bytes_per_cycle: f64,
    pub read_latency: u32,
    pub write_latency: u32,
    /// A shorter transfer keeps the port as busy as one of this many bytes.
    pub burst_bytes: u32,
}

/// The memory around the NPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MemorySystem {
    pub ports: [Port; 2],
    /// The port, 0 or 1, through which each region is reached.
    pub region_ports: [usize; 8],
}

/// Time that a board loses beyond Arm's performance model.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stalls {
    /// The share of an operation's overlapped work that is not hidden behind its slowest stage.
    pub share: f64,
    /// What each DMA takes to start, beyond its memory's latency.
    pub dma_start_cycles: u32,
}

/// The bytes that cross one port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// The part of `read_bytes` that is weight and scale streams, or constants that a DMA copies.
    pub weight_bytes: u64,
    /// The part of `written_bytes` that a DMA writes.
    pub staged_bytes: u64,
    pub busy_cycles: u64,
}

/// The estimate for one kernel or DMA command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperationTiming {
    /// The command's position, in words from the start of the command stream.
    pub word: usize,
    /// `"dma"`, `"conv"`, `"add"` and so on.
    pub name: &'static str,
    /// The command's share of the total. A DMA is charged only while no kernel runs.
    pub cycles: u64,
    pub macs: u64,
    /// How long it keeps the MAC array, the output stage and each port busy.
    pub busy_cycles: [u32; 4],
}

/// The estimate for a whole stream.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    /// The sum over `operations`.
    pub cycles: u64,
    /// Each kernel and DMA, in stream order.
    pub operations: Vec<OperationTiming>,
    pub traffic: [Traffic; 2],
    /// The multiply-accumulates of the convolutions.
    pub macs: u64,
    /// The cycles that `macs` would take if the MAC array never idled.
    pub mac_floor: u64,
}

/// Estimates how long a program takes. Commands that could not be decoded cost nothing.
pub fn estimate(program: &Program, memory: &MemorySystem) -> Timing {
    estimate_with(program, memory, Stalls::default())
}

/// As [`estimate`], on a board with these `stalls`.
pub fn estimate_with(program: &Program, memory: &MemorySystem, stalls: Stalls) -> Timing {
    with_steps!(program, |npu, steps| estimate_steps(npu, steps, memory, stalls))
}

fn estimate_steps<G: Generation>(
    generation: G,
    steps: &[Step<G::Kernel>],
    memory: &MemorySystem,
    stalls: Stalls,
) -> Timing {
    let npu: AnyNpu = generation.into();
    let mut timing = Timing::default();
    let mut timeline = Timeline::default();
    let (mut floor, mut last_kernel) = (0.0, 0);
    for step in steps {
        let (engine, depth, name, mut cost) = match &step.action {
            Action::Kernel(kernel) => {
                let mut cost = generation.kernel_cost(memory, kernel);
                let words = step.word - std::mem::replace(&mut last_kernel, step.word);
                cost.latency += (generation.fetch_cycles(memory, words) - cost.cycles()).max(0.0);
                floor += cost.macs as f64 * f64::from(cost.mac_bytes);
                (Engine::Kernel, npu.max_outstanding_kernels(), kernel.name(), cost)
            }
            Action::Dma(dma) => {
                (Engine::Dma, npu.max_outstanding_dmas(), "dma", generation.dma_cost(memory, dma))
            }
            Action::ChainStart(_) => continue,
            Action::DmaWait(left) => {
                timeline.wait(Engine::Dma, *left);
                continue;
            }
            Action::KernelWait(left) => {
                timeline.wait(Engine::Kernel, *left);
                continue;
            }
        };
        cost.latency += stalls.share * cost.overlapped_cycles();
        if matches!(engine, Engine::Dma) {
            cost.latency += f64::from(stalls.dma_start_cycles);
        }
        timeline.wait(engine, depth - 1);
        timeline.start(engine, &cost);
        timing.record(step.word, name, &cost);
    }
    for (operation, cycles) in timing.operations.iter_mut().zip(timeline.finish()) {
        operation.cycles = cycles.round() as u64;
        timing.cycles = timing.cycles.saturating_add(operation.cycles);
    }
    timing.mac_floor = (floor / f64::from(npu.macs())).ceil() as u64;
    timing
}

impl Timing {
    fn record(&mut self, word: usize, name: &'static str, cost: &Cost) {
        let [first, second] = cost.ports.map(|port| port.busy_cycles);
        let busy_cycles = [cost.array_cycles, cost.output_cycles, first, second].map(|c| c as u32);
        self.operations.push(OperationTiming {
            word,
            name,
            cycles: 0,
            macs: cost.macs,
            busy_cycles,
        });
        self.macs = self.macs.saturating_add(cost.macs);
        for (total, load) in self.traffic.iter_mut().zip(&cost.ports) {
            for (total, part) in [
                (&mut total.read_bytes, load.read_bytes),
                (&mut total.written_bytes, load.written_bytes),
                (&mut total.weight_bytes, load.weight_bytes),
                (&mut total.staged_bytes, load.staged_bytes),
                (&mut total.busy_cycles, load.busy_cycles),
            ] {
                *total = total.saturating_add(part as u64);
            }
        }
    }
}
