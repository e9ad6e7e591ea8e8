//! What one operation costs when it runs alone: its computation and its load on each port.

use super::{MemorySystem, Port};
use crate::stream::{Dma, DmaTarget};

/// Where compilers put weights and scales.
const CONSTANTS_REGION: u8 = 0;

#[derive(Clone, Copy, Default)]
pub(crate) struct PortLoad {
    pub read_bytes: f64,
    pub written_bytes: f64,
    pub busy_cycles: f64,
    pub weight_bytes: f64,
    pub staged_bytes: f64,
}

#[derive(Default)]
pub(crate) struct Cost {
    pub compute_cycles: f64,
    /// The parts of that in which the MAC array and the output stage work, side by side.
    pub array_cycles: f64,
    pub output_cycles: f64,
    /// Time in which nothing else of the operation proceeds.
    pub latency: f64,
    pub ports: [PortLoad; 2],
    pub macs: u64,
    /// The bytes of the elements that those multiply, which divide the MAC array's rate.
    pub mac_bytes: u32,
}

impl MemorySystem {
    pub(crate) fn port_of(&self, region: u8) -> (usize, &Port) {
        let index = self.region_ports[usize::from(region)].min(1);
        (index, &self.ports[index])
    }
}

impl Port {
    /// The cycles for `bytes` that are moved in contiguous runs of `run` bytes.
    pub(crate) fn cycles(&self, bytes: f64, run: f64) -> f64 {
        bytes * (f64::from(self.burst_bytes) / run).max(1.0) / self.bytes_per_cycle
    }
}

impl Cost {
    /// The stages of an operation overlap, so the slowest sets the pace.
    pub fn cycles(&self) -> f64 {
        let busiest = self.ports[0].busy_cycles.max(self.ports[1].busy_cycles);
        (self.compute_cycles.max(busiest) + self.latency).max(1.0)
    }

    /// The work of all stages but the slowest.
    pub fn overlapped_cycles(&self) -> f64 {
        let stages = [self.compute_cycles, self.ports[0].busy_cycles, self.ports[1].busy_cycles];
        stages.iter().sum::<f64>() - stages.into_iter().fold(0.0, f64::max)
    }

    pub fn read(&mut self, memory: &MemorySystem, region: u8, bytes: f64, run: f64) {
        let (index, port) = memory.port_of(region);
        self.ports[index].read_bytes += bytes;
        self.ports[index].busy_cycles += port.cycles(bytes, run);
    }

    pub fn write(&mut self, memory: &MemorySystem, region: u8, bytes: f64, run: f64) {
        let (index, port) = memory.port_of(region);
        self.ports[index].written_bytes += bytes;
        self.ports[index].busy_cycles += port.cycles(bytes, run);
    }

    /// Adds the reading of a weight or scale stream.
    pub fn read_stream(&mut self, memory: &MemorySystem, region: u8, bytes: f64) {
        self.read(memory, region, bytes, f64::INFINITY);
        self.ports[memory.port_of(region).0].weight_bytes += bytes;
    }

    pub fn of_dma(memory: &MemorySystem, dma: &Dma) -> Self {
        let bytes = dma.bytes() as f64;
        let run = if dma.repeat.is_some() { dma.source.length as f64 } else { f64::INFINITY };
        let latency = memory.port_of(dma.source.region).1.read_latency.into();
        let mut cost = Self { latency, ..Self::default() };
        cost.read(memory, dma.source.region, bytes, run);
        if let DmaTarget::Memory(target) = dma.target {
            cost.write(memory, target.region, bytes, run);
            cost.ports[memory.port_of(target.region).0].staged_bytes += bytes;
            if dma.source.region == CONSTANTS_REGION {
                cost.ports[memory.port_of(CONSTANTS_REGION).0].weight_bytes += bytes;
            }
        }
        cost
    }
}
