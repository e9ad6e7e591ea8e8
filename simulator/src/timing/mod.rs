//! The cycle model. It reads only the stream, so it prices any compiler's output alike.

mod compute;
mod cost;
mod timeline;

use crate::stream::{Action, Program};
use cost::Cost;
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

/// The bytes that cross one port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub read_bytes: u64,
    pub written_bytes: u64,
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
    let npu = program.npu();
    let mut timing = Timing::default();
    let mut timeline = Timeline::default();
    let mut floor = 0.0;
    for step in &program.steps {
        let (engine, depth, name, cost) = match &step.action {
            Action::Kernel(kernel) => {
                // The array does half as many 16-bit products in a cycle.
                floor += compute::macs(kernel) as f64 * f64::from(kernel.ifm.element.bytes);
                let cost = Cost::of_kernel(npu, memory, kernel);
                (Engine::Kernel, npu.max_outstanding_kernels(), kernel.name(), cost)
            }
            Action::Dma(dma) => {
                (Engine::Dma, npu.max_outstanding_dmas(), "dma", Cost::of_dma(memory, dma))
            }
            Action::DmaWait(left) => {
                timeline.wait(Engine::Dma, *left);
                continue;
            }
            Action::KernelWait(left) => {
                timeline.wait(Engine::Kernel, *left);
                continue;
            }
        };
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
        self.operations.push(OperationTiming { word, name, cycles: 0, macs: cost.macs });
        self.macs = self.macs.saturating_add(cost.macs);
        for (total, load) in self.traffic.iter_mut().zip(&cost.ports) {
            total.read_bytes = total.read_bytes.saturating_add(load.read_bytes as u64);
            total.written_bytes = total.written_bytes.saturating_add(load.written_bytes as u64);
        }
    }
}
