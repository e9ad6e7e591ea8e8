//! What the driver needs to know about this chip.

use avior_rt::driver::{Area, Config, Driver, Error, Mmio, Platform};
use cortex_m::Peripherals;
use cortex_m::peripheral::{DWT, SCB};

/// The secure alias of the Ethos-U55 in a Corstone-300.
const NPU_BASE: usize = 0x5810_2000;
const TIMEOUT_CPU_CYCLES: u32 = 1_000_000_000;

pub struct Chip {
    scb: SCB,
    started: u32,
}

pub fn npu(mut core: Peripherals) -> Result<Driver<Mmio, Chip>, Error> {
    core.DCB.enable_trace();
    core.DWT.enable_cycle_counter();
    // SAFETY: `Peripherals` exists once, so nothing else has the NPU; only generated models run.
    let registers = unsafe { Mmio::new(NPU_BASE) };
    Driver::new(registers, Chip { scb: core.SCB, started: 0 }, Config::default())
}

impl Platform for Chip {
    fn clean(&mut self, _: Area, bytes: &[u8]) {
        self.scb.clean_dcache_by_slice(bytes);
    }

    fn invalidate(&mut self, _: Area, bytes: &mut [u8]) {
        // These lines were cleaned before the job, so only a neighbour's new data is written back.
        self.scb.clean_invalidate_dcache_by_address(bytes.as_ptr().addr(), bytes.len());
    }

    fn begin(&mut self) {
        self.started = DWT::cycle_count();
    }

    fn has_timed_out(&mut self) -> bool {
        DWT::cycle_count().wrapping_sub(self.started) > TIMEOUT_CPU_CYCLES
    }
}
