//! An adapter for firmware that already links Arm's C core driver.

#![allow(unsafe_code, reason = "calls into the C driver, which owns the device registers")]

use core::ffi::{c_int, c_void};
use core::ptr;

use super::{Accelerator, Error, Job};

unsafe extern "C" {
    fn ethosu_reserve_driver() -> *mut c_void;
    fn ethosu_release_driver(driver: *mut c_void);
    fn ethosu_invoke_v3(
        driver: *mut c_void,
        payload: *const c_void,
        payload_bytes: c_int,
        addresses: *mut u64,
        sizes: *const usize,
        regions: c_int,
        user_argument: *mut c_void,
    ) -> c_int;
}

/// Runs jobs through Arm's C driver, with the cache, address and time-out hooks given to that.
///
/// If `ethosu_init` was given fast memory, the C driver puts it in place of [`Job::fast`].
#[derive(Debug)]
pub struct ArmDriver(());

impl ArmDriver {
    /// # Safety
    ///
    /// `ethosu_init` has succeeded, and each payload gets regions at least as large as it was
    /// compiled for (generated models do that).
    pub const unsafe fn new() -> Self {
        Self(())
    }
}

impl Accelerator for ArmDriver {
    // Inlined so that only firmware that calls it needs the C symbols.
    #[inline]
    fn run(&mut self, job: Job<'_>) -> Result<(), Error> {
        let arena = &raw mut *job.arena;
        let fast = job.fast.map_or(arena, ptr::from_mut);
        let regions = [&raw const *job.constants, arena.cast_const(), fast.cast_const()];
        let sizes = regions.map(|bytes| bytes.len());
        // An empty slice has a made-up address, which would fail the C driver's alignment check.
        let mut addresses = regions.map(|bytes| match bytes.len() {
            0 => 0,
            _ => bytes.cast::<u8>().expose_provenance() as u64,
        });
        // The C driver trusts the lengths inside a payload.
        crate::npu::payload::parse(job.payload).map_err(Error::Payload)?;
        // SAFETY: the C driver is initialised, and stops the NPU before `invoke` returns.
        let code = unsafe {
            let driver = ethosu_reserve_driver();
            if driver.is_null() {
                return Err(Error::Absent);
            }
            let code = ethosu_invoke_v3(
                driver,
                job.payload.as_ptr().cast(),
                job.payload.len() as c_int,
                addresses.as_mut_ptr(),
                sizes.as_ptr(),
                regions.len() as c_int,
                ptr::null_mut(),
            );
            ethosu_release_driver(driver);
            code
        };
        if code == 0 { Ok(()) } else { Err(Error::ArmDriver(code)) }
    }
}

#[cfg(test)]
mod tests;
