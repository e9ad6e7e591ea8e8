//! How the NPU is attached to the chip. The defaults are those of Arm's core driver.

use super::map::access;
use crate::npu::Product;

/// An AXI port, and which of its two counters of unfinished transfers is charged.
///
/// Port 1 of an Ethos-U55 can only read.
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
    /// Unfinished reads. Held to what the NPU can do: 32 on Ethos-U55, 64 on U65.
    pub reads: u8,
    /// Unfinished writes. Held to what the NPU can do: 16 on Ethos-U55, 32 on U65.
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
    /// In the order of [`Route`].
    pub limits: [AxiLimit; 4],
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
            count_cycles: false,
        }
    }
}

impl Config {
    pub(super) fn access_word(&self) -> u32 {
        let privilege = if self.privileged { access::PRIVILEGED } else { 0 };
        privilege | if self.secure { 0 } else { access::NON_SECURE }
    }

    pub(super) fn region_word(&self, product: Product) -> u32 {
        let arena = self.arena_route.unwrap_or(match product {
            Product::U55 => Route::Axi0First,
            Product::U65 => Route::Axi1First,
        });
        self.constants_route as u32 | (arena as u32) << 2 | (self.fast_route as u32) << 4
    }
}

impl AxiLimit {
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
