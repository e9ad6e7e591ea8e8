//! Access to the NPU's registers.

use core::ptr;
use core::sync::atomic::{Ordering, fence};

use super::{Identity, map};

/// A block of 32-bit registers, addressed by the byte offsets in [`map`](super::map).
pub trait Registers {
    fn read(&mut self, offset: usize) -> u32;
    fn write(&mut self, offset: usize, value: u32);
}

/// The registers of a real NPU.
#[derive(Debug)]
pub struct Mmio {
    base: usize,
}

/// The registers of Ethos-U55 and U65 fill one page. Ethos-U85 has a second.
const PAGE_BYTES: usize = 0x1000;

#[allow(unsafe_code, reason = "device registers")]
impl Mmio {
    /// # Safety
    ///
    /// `base` is the address of an Ethos-U register block that nothing else uses.
    ///
    /// The NPU writes to memory by itself and checks no bounds, so the caller also promises that:
    /// - each payload gets regions at least as large as it was compiled for (generated models
    ///   do that), and [`Platform::bus_address`](super::Platform::bus_address) is right;
    /// - no inference future that has been polled is leaked, as by `mem::forget`. Dropping it is
    ///   fine.
    pub const unsafe fn new(base: usize) -> Self {
        Self { base }
    }

    /// The mask keeps any offset aligned and inside the block.
    fn register(&mut self, offset: usize) -> *mut u32 {
        let mut page = offset & PAGE_BYTES;
        if page != 0 {
            let npu = Identity { config: self.read(map::CONFIG), id: 0 }.any_npu();
            page = npu.map_or(0, map::pmu_page);
        }
        ptr::with_exposed_provenance_mut(self.base + page + (offset & (PAGE_BYTES - 4)))
    }
}

// The fences order the registers against the job's memory: inputs are written before the NPU
// starts, and outputs are read only after it is seen to have stopped.
#[allow(unsafe_code, reason = "device registers")]
impl Registers for Mmio {
    fn read(&mut self, offset: usize) -> u32 {
        // SAFETY: the address lies in the block that the caller of `new` vouched for.
        let value = unsafe { self.register(offset).read_volatile() };
        fence(Ordering::SeqCst);
        value
    }

    fn write(&mut self, offset: usize, value: u32) {
        fence(Ordering::SeqCst);
        // SAFETY: as for `read`.
        unsafe { self.register(offset).write_volatile(value) }
    }
}
