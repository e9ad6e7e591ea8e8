//! A simulated NPU behind the driver's register interface.

mod bus;
mod control;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use avior_rt::driver::{Area, Config, Driver, Platform, Registers};
use avior_rt::npu::AnyNpu;

use crate::{Port, Violation};
use control::Control;

/// The real driver with a simulated `npu` behind it, for running a model in `cargo test`.
pub fn driver(npu: impl Into<AnyNpu>) -> Driver<Device, Device> {
    let device = Device::new(npu);
    let mut config = Config::default();
    config.count_cycles = true;
    Driver::new(device.clone(), device, config).expect("a new simulated NPU always resets")
}

/// A simulated NPU and its memory. Clones are handles on the same device.
///
/// It sees register writes, and only such memory as has been cleaned from the "cache"; its results
/// appear only where the cache is invalidated.
#[derive(Clone)]
pub struct Device(Arc<Mutex<Control>>);

impl Device {
    pub fn new(npu: impl Into<AnyNpu>) -> Self {
        Self(Arc::new(Mutex::new(Control::new(npu.into()))))
    }

    /// Sets the memory timing for the cycle counter, which is an estimate.
    ///
    /// The default is Arm's `Ethos_U55_High_End_Embedded`, `Ethos_U65_Client_Server` or
    /// `Ethos_U85_SYS_DRAM_Mid`.
    pub fn set_ports(&self, ports: [Port; 2]) {
        self.control().ports = ports;
    }

    /// Why the last job faulted, in more detail than the STATUS register can give.
    pub fn violation(&self) -> Option<Violation> {
        self.control().violation.clone()
    }

    fn control(&self) -> MutexGuard<'_, Control> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Registers for Device {
    fn read(&mut self, offset: usize) -> u32 {
        self.control().read(offset)
    }

    fn write(&mut self, offset: usize, value: u32) {
        self.control().write(offset, value);
    }
}

impl Platform for Device {
    fn clean(&mut self, area: Area, bytes: &[u8]) {
        self.control().bus.store(area, bytes);
    }

    fn invalidate(&mut self, area: Area, bytes: &mut [u8]) {
        self.control().bus.load(area, bytes);
    }

    fn bus_address(&mut self, area: Area, address: usize) -> u64 {
        self.control().bus.map(area, address)
    }
}
