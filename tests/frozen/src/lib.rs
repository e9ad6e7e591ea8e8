//! Uses the generated code and the driver as firmware does.

#![cfg_attr(not(test), no_std)]

use core::task::Waker;

use avior_rt::driver::{
    Accelerator, Area, ArmDriver, AsyncAccelerator, AxiLimit, Config, Driver, Error, Job, Mmio,
    Platform, Route, Uncached,
};

avior_rt::include_model!("imported");
avior_rt::include_model!("language");

#[cfg(test)]
mod tests;

pub struct Chip;

impl Platform for Chip {
    fn clean(&mut self, _: Area, _: &[u8]) {}
    fn invalidate(&mut self, _: Area, _: &mut [u8]) {}
    fn bus_address(&mut self, area: Area, address: usize) -> u64 {
        address as u64 + if area == Area::Arena { 0x1000 } else { 0 }
    }
    fn begin(&mut self) {}
    fn has_timed_out(&mut self) -> bool {
        false
    }
    fn idle(&mut self) {}
    fn wake_on_interrupt(&mut self, _: &Waker) {}
}

pub const NEW_MMIO: unsafe fn(usize) -> Mmio = Mmio::new;
pub const NEW_ARM_DRIVER: unsafe fn() -> ArmDriver = ArmDriver::new;

pub fn plain(registers: Mmio) -> Result<impl Accelerator + AsyncAccelerator, Error> {
    Driver::new(registers, Uncached, Config::default())
}

pub fn tuned(registers: Mmio) -> Result<Driver<Mmio, Chip>, Error> {
    let mut config = Config::default();
    (config.secure, config.privileged, config.count_cycles) = (false, true, true);
    (config.payload_route, config.constants_route) = (Route::Axi1First, Route::Axi1Second);
    (config.arena_route, config.fast_route) = (Some(Route::Axi0First), Route::Axi0Second);
    config.limits[0] = AxiLimit { burst_split: 0, memory_type: 0, reads: 8, writes: 8 };
    Driver::new(registers, Chip, config)
}

/// Counts the bytes of each job on its way to another accelerator.
pub struct Counting<A>(pub A, pub usize);

impl<A: Accelerator> Accelerator for Counting<A> {
    fn run(&mut self, job: Job<'_>) -> Result<(), Error> {
        let fast = job.fast.as_ref().map_or(0, |fast| fast.len());
        self.1 += job.payload.len() + job.constants.len() + job.arena.len() + fast;
        self.0.run(job)
    }
}

pub async fn classify(
    arena: &mut layers::Arena,
    npu: &mut impl AsyncAccelerator,
) -> Result<usize, avior_rt::model::Error> {
    Ok(layers::Model::new(arena).inputs().run_async(npu).await?.y.argmax())
}
