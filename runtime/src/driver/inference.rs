//! One job on the NPU, from its start until its memory is given back.

use core::task::Poll;

use super::map::{self, cmd, pmu, status};
use super::{Area, Driver, Error, Fault, Identity, Job, Platform, Registers};
use crate::npu::payload::{self, ALIGNMENT, RegionPorts};

/// Holds a job's borrows while the NPU works. However it ends, `drop` stops the NPU first.
pub(super) struct Inference<'a, R: Registers, P: Platform> {
    driver: &'a mut Driver<R, P>,
    job: Job<'a>,
    has_succeeded: bool,
}

/// A job as the NPU sees it.
struct Addresses {
    stream: u64,
    stream_bytes: u32,
    regions: [u64; 3],
    ports: RegionPorts,
}

impl<'a, R: Registers, P: Platform> Inference<'a, R, P> {
    pub fn start<'job: 'a>(
        driver: &'a mut Driver<R, P>,
        mut job: Job<'job>,
    ) -> Result<Self, Error> {
        driver.cycles = None;
        let addresses = driver.locate(&mut job)?;
        driver.platform.clean(Area::Payload, job.payload);
        driver.platform.clean(Area::Constants, job.constants);
        for (area, bytes) in writable(&mut job) {
            driver.platform.clean(area, bytes);
        }
        // The NPU may have been powered down since the last job.
        driver.reset()?;
        driver.allow_sleep(false);
        let mut inference = Self { driver, job, has_succeeded: false };
        inference.launch(&addresses);
        Ok(inference)
    }

    pub fn platform(&mut self) -> &mut P {
        &mut self.driver.platform
    }

    fn launch(&mut self, addresses: &Addresses) {
        let Driver { registers, platform, config, npu, .. } = &mut *self.driver;
        let write_address = |registers: &mut R, offset, address: u64| {
            registers.write(offset, address as u32);
            if npu.address_bits() > 32 {
                registers.write(offset + 4, (address >> 32) as u32);
            }
        };
        let [payload_route, region_routes] = config.route_words(*npu, addresses.ports);
        if config.count_cycles {
            let page = map::pmu_page(*npu);
            registers.write(page + map::PMCR, pmu::ENABLE);
            registers.write(page + map::PMCCNTR_CFG, pmu::WHILE_ACTIVE);
            registers.write(page + map::PMCNTENSET, pmu::CYCLE_COUNTER);
            let control = registers.read(page + map::PMCR);
            registers.write(page + map::PMCR, control | pmu::RESET_CYCLES);
        }
        platform.begin();
        write_address(registers, map::QBASE, addresses.stream);
        registers.write(map::QSIZE, addresses.stream_bytes);
        registers.write(map::QCONFIG, payload_route);
        for (index, &address) in addresses.regions.iter().enumerate() {
            write_address(registers, map::BASEP + 8 * index, address);
        }
        registers.write(map::REGIONCFG, region_routes);
        self.driver.command(cmd::START);
    }

    pub fn poll(&mut self) -> Poll<Result<(), Error>> {
        // Asked first, so that a job that ends while the CPU is busy elsewhere is not timed out.
        let has_timed_out = self.driver.platform.has_timed_out();
        let status = self.driver.registers.read(map::STATUS);
        let has_stopped = status & (status::INTERRUPT | status::RUNNING) == status::INTERRUPT;
        if has_stopped || status & status::FAULTS != 0 {
            Poll::Ready(self.conclude())
        } else if has_timed_out {
            Poll::Ready(Err(Error::Timeout { word: self.word() }))
        } else {
            Poll::Pending
        }
    }

    fn conclude(&mut self) -> Result<(), Error> {
        self.driver.command(cmd::CLEAR_INTERRUPT);
        let Driver { registers, config, cycles, npu, .. } = &mut *self.driver;
        let status = registers.read(map::STATUS);
        if status & (status::FAULTS | status::END_REACHED) != status::END_REACHED {
            return Err(Error::Fault(Fault { status, word: self.word() }));
        }
        if config.count_cycles {
            let page = map::pmu_page(*npu);
            let (low, high) =
                (registers.read(page + map::PMCCNTR), registers.read(page + map::PMCCNTR + 4));
            *cycles = Some(u64::from(high & 0xffff) << 32 | u64::from(low));
            registers.write(page + map::PMCR, 0);
        }
        self.has_succeeded = true;
        Ok(())
    }

    fn word(&mut self) -> u32 {
        self.driver.registers.read(map::QREAD) / 4
    }
}

impl<R: Registers, P: Platform> Drop for Inference<'_, R, P> {
    fn drop(&mut self) {
        if !self.has_succeeded {
            // Returning would hand back memory that the NPU may yet write to.
            let has_stopped = self.driver.reset() != Err(Error::ResetTimeout);
            assert!(has_stopped, "the NPU cannot be stopped: it did not come out of reset");
        }
        for (area, bytes) in writable(&mut self.job) {
            self.driver.platform.invalidate(area, bytes);
        }
        self.driver.allow_sleep(true);
    }
}

impl<R: Registers, P: Platform> Driver<R, P> {
    /// Checks that this NPU can run the job, and finds it on the bus.
    fn locate(&mut self, job: &mut Job<'_>) -> Result<Addresses, Error> {
        let parsed = payload::parse(job.payload).map_err(Error::Payload)?;
        let compiled_for = Identity { config: parsed.npu.config_word(), id: parsed.id_word };
        // Read anew, to notice an NPU that has been switched off.
        let found = Identity::read(&mut self.registers)?;
        if !found.runs(compiled_for) {
            return Err(Error::WrongNpu { compiled_for, found });
        }
        let payload = self.place(Area::Payload, job.payload)?;
        let stream = aligned(Area::Payload, payload + parsed.stream_offset as u64)?;
        let constants = self.place(Area::Constants, job.constants)?;
        let arena = self.place(Area::Arena, &raw mut *job.arena)?;
        let fast = match &mut job.fast {
            Some(fast) => self.place(Area::Fast, &raw mut **fast)?,
            None => arena,
        };
        let stream_bytes = parsed.stream.len() as u32;
        // Fast memory means dedicated SRAM, whose arena lies outside it.
        let ports = parsed.ports.unwrap_or([true, job.fast.is_some(), false]);
        Ok(Addresses { stream, stream_bytes, regions: [constants, arena, fast], ports })
    }

    /// Takes a pointer, not a slice, to tell the optimiser that others may write through it.
    fn place(&mut self, area: Area, bytes: *const [u8]) -> Result<u64, Error> {
        // An empty slice has a made-up address, and nothing is read there.
        if bytes.is_empty() {
            return Ok(0);
        }
        let address = self.platform.bus_address(area, bytes.cast::<u8>().expose_provenance());
        if address.saturating_add(bytes.len() as u64) > 1 << self.npu.address_bits() {
            return Err(Error::Unreachable { area, address });
        }
        aligned(area, address)
    }
}

fn aligned(area: Area, address: u64) -> Result<u64, Error> {
    if address.is_multiple_of(ALIGNMENT as u64) {
        Ok(address)
    } else {
        Err(Error::Misaligned { area, address })
    }
}

fn writable<'a>(job: &'a mut Job<'_>) -> impl Iterator<Item = (Area, &'a mut [u8])> {
    let fast = job.fast.as_deref_mut().map(|bytes| (Area::Fast, bytes));
    [(Area::Arena, &mut *job.arena)].into_iter().chain(fast)
}
