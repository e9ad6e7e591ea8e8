//! How the NPU is attached to the chip. The defaults are those of Arm's core driver.

use super::Registers;
use super::map::{self, access, mem_attr};
use crate::npu::payload::RegionPorts;
use crate::npu::{AnyNpu, Architecture, Product};

/// An AXI port, and which of its two counters of unfinished transfers is charged.
///
/// Port 1 of an Ethos-U55 can only read. On Ethos-U85, port 0 is the SRAM ports and port 1 the
/// external ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Axi0First = 0,
    Axi0Second = 1,
    Axi1First = 2,
    Axi1Second = 3,
}

/// The transfers that the NPU may make on one [`Route`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AxiLimit {
    /// The register's `max_beats` code, 0 to 3, for where bursts are split. 0 is 64 bytes.
    pub burst_split: u8,
    /// The register's `memtype` code, 0 to 15, for the AxCACHE signals. 0 is unbuffered device.
    pub memory_type: u8,
    /// Unfinished reads. Held to what the NPU can do: 32 on Ethos-U55, 64 on U65 and U85.
    pub reads: u8,
    /// Unfinished writes. Held to what the NPU can do: 16 on Ethos-U55, 32 on U65 and U85.
    pub writes: u8,
}

/// Settings for a [`Driver`](super::Driver). Start from `Config::default()`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// Whether the NPU's transfers are secure ones. Only secure code can ask for that.
    pub secure: bool,
    pub privileged: bool,
    pub payload_route: Route,
    pub constants_route: Route,
    /// `None` is port 0 on Ethos-U55, and port 1 on U65, where the arena is usually in DRAM.
    pub arena_route: Option<Route>,
    pub fast_route: Route,
    /// For Ethos-U55 and U65, in the order of [`Route`].
    pub limits: [AxiLimit; 4],
    /// For Ethos-U85, whose limits are by port: the SRAM ports, then the external ones.
    pub port_limits: [AxiLimit; 2],
    /// On Ethos-U85, whether each route that is left at its default follows the memory mode that
    /// the model was built for. Otherwise the arena's default is port 0.
    pub follow_memory_mode: bool,
    /// Ethos-U85 can power up its MAC array in steps. This is the `mac_step_cycles` code, 0 to 63.
    pub power_ramp: u8,
    /// Whether to measure each job for [`Driver::cycles`](super::Driver::cycles).
    pub count_cycles: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            secure: true,
            privileged: true,
            payload_route: Route::Axi1First,
            constants_route: Route::Axi1Second,
            arena_route: None,
            fast_route: Route::Axi0Second,
            limits: [AxiLimit { burst_split: 0, memory_type: 0, reads: 64, writes: 32 }; 4],
            port_limits: [
                AxiLimit { burst_split: 2, memory_type: 0, reads: 12, writes: 16 },
                AxiLimit { burst_split: 2, memory_type: 0, reads: 64, writes: 32 },
            ],
            follow_memory_mode: true,
            power_ramp: 0,
            count_cycles: false,
        }
    }
}

impl Config {
    pub(super) fn access_word(&self) -> u32 {
        let privilege = if self.privileged { access::PRIVILEGED } else { 0 };
        privilege | if self.secure { 0 } else { access::NON_SECURE }
    }

    /// Writes the limits, which a reset loses.
    pub(super) fn write_limits(&self, npu: AnyNpu, registers: &mut impl Registers) {
        match npu.architecture() {
            Architecture::U55(npu) => {
                for (route, limit) in self.limits.iter().enumerate() {
                    registers.write(map::AXI_LIMIT + 4 * route, limit.word(npu.product()));
                }
            }
            Architecture::U85(_) => {
                for route in 0..4 {
                    let port =
                        if route < Route::Axi1First as usize { 0 } else { mem_attr::EXTERNAL };
                    let memory_type = u32::from(self.port_limits[route / 2].memory_type & 0xf);
                    registers.write(
                        map::MEM_ATTR + 4 * route,
                        port | memory_type << mem_attr::MEMORY_TYPE_SHIFT,
                    );
                }
                for (port, limit) in self.port_limits.iter().enumerate() {
                    registers.write(map::AXI_PORT + 4 * port, limit.port_word());
                }
                registers.write(map::POWER_CTRL, self.power_ramp.min(63).into());
            }
        }
    }

    /// QCONFIG and REGIONCFG, for a model that was built for `ports`.
    pub(super) fn route_words(&self, npu: AnyNpu, ports: RegionPorts) -> [u32; 2] {
        let [constants, arena, fast] = match npu.architecture() {
            Architecture::U85(_) if self.follow_memory_mode => ports,
            Architecture::U85(_) => [true, false, false],
            Architecture::U55(npu) => [true, npu.product() == Product::U65, false],
        };
        let default = Self::default();
        // Bit 1 of a route is its port.
        let follow = |route: Route, default: Route, port: bool| {
            if route == default { route as u32 & 1 | u32::from(port) << 1 } else { route as u32 }
        };
        let regions = [
            follow(self.constants_route, default.constants_route, constants),
            self.arena_route.unwrap_or(if arena { Route::Axi1First } else { Route::Axi0First })
                as u32,
            follow(self.fast_route, default.fast_route, fast),
        ];
        let payload = follow(self.payload_route, default.payload_route, constants);
        [payload, regions[0] | regions[1] << 2 | regions[2] << 4]
    }
}

impl AxiLimit {
    /// Ethos-U85's AXI_SRAM or AXI_EXT. Its longest burst is 256 bytes.
    fn port_word(self) -> u32 {
        let (reads, writes) = (self.reads.clamp(1, 64) - 1, self.writes.clamp(1, 32) - 1);
        u32::from_le_bytes([reads, writes, self.burst_split.min(2), 0])
    }

    pub(super) fn word(self, product: Product) -> u32 {
        let most_reads = match product {
            Product::U55 => 32,
            Product::U65 => 64,
        };
        let reads = self.reads.clamp(1, most_reads) - 1;
        let writes = self.writes.clamp(1, most_reads / 2) - 1;
        u32::from_le_bytes([self.burst_split & 3 | self.memory_type << 4, 0, reads, writes])
    }
}
