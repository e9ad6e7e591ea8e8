//! The memory that the simulated NPU can reach: one window of bus addresses for each area.

use avior_rt::driver::Area;
use avior_rt::npu::payload::ALIGNMENT;

use crate::{Executor, Region, Violation};

/// Four windows, and an empty one at address 0, fit in the 32 address bits of an Ethos-U55.
const WINDOW_BYTES: u64 = 0x3000_0000;
const AREAS: [Area; 4] = [Area::Payload, Area::Constants, Area::Arena, Area::Fast];

#[derive(Default)]
pub(super) struct Bus {
    windows: [Vec<u8>; AREAS.len()],
}

/// What a region's registers say.
pub(super) struct Base {
    pub address: u64,
    pub can_write: bool,
}

impl Bus {
    /// Keeps the host's misalignment, so that what would fail on a board fails here too.
    pub fn map(&mut self, area: Area, host_address: usize) -> u64 {
        self.windows[area as usize].clear();
        (area as u64 + 1) * WINDOW_BYTES + (host_address % ALIGNMENT) as u64
    }

    pub fn store(&mut self, area: Area, bytes: &[u8]) {
        bytes.clone_into(&mut self.windows[area as usize]);
    }

    pub fn load(&self, area: Area, bytes: &mut [u8]) {
        let window = &self.windows[area as usize];
        let length = window.len().min(bytes.len());
        bytes[..length].copy_from_slice(&window[..length]);
    }

    /// The bytes from `address` to the end of what is there.
    pub fn bytes_from(&self, address: u64) -> &[u8] {
        self.decode(address).map_or(&[], |(area, offset)| &self.windows[area as usize][offset..])
    }

    fn decode(&self, address: u64) -> Option<(Area, usize)> {
        let area = *AREAS.get((address / WINDOW_BYTES).checked_sub(1)? as usize)?;
        let offset = (address % WINDOW_BYTES) as usize;
        (offset < self.windows[area as usize].len()).then_some((area, offset))
    }

    pub fn execute(&mut self, executor: &mut Executor, bases: &[Base]) -> Result<(), Violation> {
        let mut ram = self.windows[Area::Arena as usize..].concat();
        let arena_bytes = self.windows[Area::Arena as usize].len();
        let regions = Vec::from_iter(bases.iter().map(|base| {
            let bytes = self.bytes_from(base.address);
            let size = bytes.len();
            match self.decode(base.address).filter(|_| base.can_write) {
                Some((Area::Arena, start)) => Region::Ram { start, size },
                Some((Area::Fast, offset)) => Region::Ram { start: arena_bytes + offset, size },
                _ => Region::Constant(bytes),
            }
        }));
        let result = executor.run(&regions, &mut ram);
        let (arena, fast) = ram.split_at(arena_bytes);
        self.store(Area::Arena, arena);
        self.store(Area::Fast, fast);
        result
    }
}
