//! What the driver needs from the chip around the NPU.

use core::fmt;
use core::task::Waker;

/// One of the slices of a [`Job`](super::Job).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Payload,
    Constants,
    Arena,
    Fast,
}

/// Hooks for caches, address maps, time and interrupts.
pub trait Platform {
    /// Writes `bytes` from the data cache to memory. Called for each area before a job.
    fn clean(&mut self, area: Area, bytes: &[u8]);

    /// Drops `bytes` from the data cache. Called for each writable area once the NPU has stopped.
    ///
    /// A cache line that `bytes` share with other data must not lose that data.
    fn invalidate(&mut self, area: Area, bytes: &mut [u8]);

    /// Where the NPU sees what the CPU sees at `address`. Tightly coupled memory often differs.
    fn bus_address(&mut self, _area: Area, address: usize) -> u64 {
        address as u64
    }

    /// Called just before the NPU starts: the place to note the time.
    fn begin(&mut self) {}

    /// Whether to give up on the job that is running. The default never does.
    fn has_timed_out(&mut self) -> bool {
        false
    }

    /// Passes time in a blocking run. It may sleep until the NPU's interrupt, or return at once.
    fn idle(&mut self) {
        core::hint::spin_loop();
    }

    /// Arranges for the NPU's interrupt to wake an `async` run. The default polls instead.
    ///
    /// Store the waker and unmask the interrupt; in the handler, mask it and wake. The driver
    /// clears the interrupt at the NPU.
    fn wake_on_interrupt(&mut self, waker: &Waker) {
        waker.wake_by_ref();
    }
}

/// A chip whose data cache is off and whose NPU sees the CPU's addresses. It polls without limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Uncached;

impl Platform for Uncached {
    fn clean(&mut self, _: Area, _: &[u8]) {}

    fn invalidate(&mut self, _: Area, _: &mut [u8]) {}
}

impl fmt::Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Payload => "command stream",
            Self::Constants => "constant data",
            Self::Arena => "arena",
            Self::Fast => "fast memory",
        })
    }
}
