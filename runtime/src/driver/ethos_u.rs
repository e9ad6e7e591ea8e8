//! The driver for Ethos-U55, U65 and U85: finding, resetting and stopping the NPU.

use core::future::poll_fn;
use core::task::Poll;

use super::inference::Inference;
use super::map::{self, access, cmd, status};
use super::{Accelerator, AsyncAccelerator, Config, Error, Identity, Job, Platform, Registers};
use crate::npu::AnyNpu;

/// How often STATUS is read before a reset counts as stuck.
const RESET_POLLS: u32 = 100_000;

/// Drives one NPU. Between jobs it lets the chip power the NPU down.
#[derive(Debug)]
pub struct Driver<R, P> {
    pub(super) registers: R,
    pub(super) platform: P,
    pub(super) config: Config,
    pub(super) identity: Identity,
    pub(super) npu: AnyNpu,
    pub(super) cycles: Option<u64>,
}

impl<R: Registers, P: Platform> Driver<R, P> {
    /// Checks that an Ethos-U55, U65 or U85 is there, and resets it.
    pub fn new(mut registers: R, platform: P, config: Config) -> Result<Self, Error> {
        let identity = Identity::read(&mut registers)?;
        let npu = identity.any_npu().ok_or(Error::Unsupported(identity))?;
        let mut driver = Self { registers, platform, config, identity, npu, cycles: None };
        driver.reset()?;
        Ok(driver)
    }

    /// What the NPU says that it is.
    pub fn identity(&self) -> Identity {
        self.identity
    }

    /// The NPU cycles that the last job took, if it succeeded and [`Config::count_cycles`] is set.
    pub fn cycles(&self) -> Option<u64> {
        self.cycles
    }

    pub fn platform(&mut self) -> &mut P {
        &mut self.platform
    }

    /// Stops whatever runs and sets the NPU up again. It stays powered until CMD is written.
    pub(super) fn reset(&mut self) -> Result<(), Error> {
        let level = self.config.access_word();
        self.registers.write(map::RESET, level);
        let busy = status::RESETTING | status::RUNNING;
        if !(0..RESET_POLLS).any(|_| self.registers.read(map::STATUS) & busy == 0) {
            return Err(Error::ResetTimeout);
        }
        if self.registers.read(map::PROT) & (access::PRIVILEGED | access::NON_SECURE) != level {
            return Err(Error::AccessDenied);
        }
        self.config.write_limits(self.npu, &mut self.registers);
        Ok(())
    }

    pub(super) fn allow_sleep(&mut self, may_sleep: bool) {
        // The value is not needed, but silicon has only been proven with Arm's driver, which reads.
        self.registers.read(map::CMD);
        self.registers.write(map::CMD, if may_sleep { cmd::MAY_SLEEP } else { 0 });
    }

    pub(super) fn command(&mut self, bits: u32) {
        let sleep = self.registers.read(map::CMD) & cmd::MAY_SLEEP;
        self.registers.write(map::CMD, sleep | bits);
    }
}

impl<R: Registers, P: Platform> Accelerator for Driver<R, P> {
    fn run(&mut self, job: Job<'_>) -> Result<(), Error> {
        let mut inference = Inference::start(self, job)?;
        loop {
            match inference.poll() {
                Poll::Ready(result) => return result,
                Poll::Pending => inference.platform().idle(),
            }
        }
    }
}

impl<R: Registers, P: Platform> AsyncAccelerator for Driver<R, P> {
    async fn run_async(&mut self, job: Job<'_>) -> Result<(), Error> {
        let mut inference = Inference::start(self, job)?;
        poll_fn(|context| {
            // First, so that an interrupt just after STATUS is read is not missed.
            inference.platform().wake_on_interrupt(context.waker());
            inference.poll()
        })
        .await
    }
}
