//! The memories around an NPU, as a system configuration describes them.

/// The memory on each AXI port.
pub type Ports = [Memory; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    Sram,
    Dram,
    OnChipFlash,
    OffChipFlash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub kind: MemoryKind,
    /// Its clock in millionths of the NPU's.
    pub clock_scale_ppm: u32,
    /// The AXI ports that reach it side by side. Only Ethos-U85 has several.
    pub ports_used: u32,
    /// In bytes.
    pub burst_length: u32,
    /// In NPU cycles.
    pub read_latency: u32,
    pub write_latency: u32,
    /// Bursts in flight, where the configuration says.
    pub max_reads: Option<u32>,
    pub max_writes: Option<u32>,
}

impl Memory {
    pub fn clock_scale(&self) -> f64 {
        f64::from(self.clock_scale_ppm) / 1e6
    }
}
