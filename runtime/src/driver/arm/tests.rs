//! The adapter against a stand-in for Arm's C driver, linked by the same symbols.
//!
//! The stand-in's parameter types are those of `ethosu_driver.h` in the core driver 1.0.0.

extern crate std;

use core::cell::RefCell;
use core::ffi::{c_int, c_void};
use core::{ptr, slice};
use std::vec::Vec;

use super::ArmDriver;
use crate::driver::{Accelerator, Error, Job};
use crate::npu::{Npu, payload};

const HANDLE: *mut c_void = ptr::without_provenance_mut(0x40);

#[derive(Debug, PartialEq)]
enum Call {
    Reserve,
    /// The address and size of the payload, then of each region.
    Invoke(Vec<(u64, usize)>),
    Release,
}

#[derive(Default)]
struct StandIn {
    is_absent: bool,
    status: c_int,
    calls: Vec<Call>,
}

std::thread_local! {
    static STAND_IN: RefCell<StandIn> = RefCell::default();
}

#[unsafe(no_mangle)]
extern "C" fn ethosu_reserve_driver() -> *mut c_void {
    STAND_IN.with_borrow_mut(|driver| {
        driver.calls.push(Call::Reserve);
        if driver.is_absent { ptr::null_mut() } else { HANDLE }
    })
}

#[unsafe(no_mangle)]
extern "C" fn ethosu_release_driver(handle: *mut c_void) {
    assert_eq!(handle, HANDLE);
    STAND_IN.with_borrow_mut(|driver| driver.calls.push(Call::Release));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ethosu_invoke_v3(
    handle: *mut c_void,
    payload: *const c_void,
    payload_bytes: c_int,
    addresses: *mut u64,
    sizes: *const usize,
    count: c_int,
    _user_argument: *mut c_void,
) -> c_int {
    assert_eq!(handle, HANDLE);
    // SAFETY: the caller passes `count` of each, as it must for the real driver.
    let (addresses, sizes) = unsafe {
        let count = count as usize;
        (slice::from_raw_parts(addresses, count), slice::from_raw_parts(sizes, count))
    };
    let regions = addresses.iter().copied().zip(sizes.iter().copied());
    let areas = [(payload.addr() as u64, payload_bytes as usize)].into_iter().chain(regions);
    STAND_IN.with_borrow_mut(|driver| {
        driver.calls.push(Call::Invoke(areas.collect()));
        driver.status
    })
}

/// Were the declarations and the stand-in to differ, the elements would have no common type.
const _: () = {
    let _ = [super::ethosu_reserve_driver, ethosu_reserve_driver as unsafe extern "C" fn() -> _];
    let _ = [super::ethosu_release_driver, ethosu_release_driver as unsafe extern "C" fn(_)];
    let _ = [super::ethosu_invoke_v3, ethosu_invoke_v3];
};

fn empty_stream() -> Vec<u8> {
    payload::header(Npu::U65_256, 0).unwrap().iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn area(bytes: &[u8]) -> (u64, usize) {
    (bytes.as_ptr().addr() as u64, bytes.len())
}

fn run(driver: StandIn, job: Job<'_>) -> (Result<(), Error>, Vec<Call>) {
    STAND_IN.set(driver);
    // SAFETY: the stand-in touches none of the job's memory.
    let result = unsafe { ArmDriver::new() }.run(job);
    (result, STAND_IN.take().calls)
}

#[test]
fn the_regions_arrive_in_order_between_reserve_and_release() {
    let (payload, constants, arena, fast) = (&empty_stream(), &[0; 16], &mut [0; 64], &mut [0; 48]);
    let invoke = Call::Invoke([area(payload), area(constants), area(arena), area(fast)].into());
    let found = run(StandIn::default(), Job { payload, constants, arena, fast: Some(fast) });
    assert_eq!(found, (Ok(()), [Call::Reserve, invoke, Call::Release].into()));
}

#[test]
fn region_2_is_the_arena_without_fast_memory_and_an_empty_region_is_aligned() {
    let (payload, arena) = (&empty_stream(), &mut [0; 64]);
    let invoke = Call::Invoke([area(payload), (0, 0), area(arena), area(arena)].into());
    let (_, calls) = run(StandIn::default(), Job { payload, constants: &[], arena, fast: None });
    assert_eq!(calls[1], invoke);
}

#[test]
fn a_failure_leaves_nothing_reserved() {
    let outcome = |driver, payload: &[u8]| {
        run(driver, Job { payload, constants: &[], arena: &mut [], fast: None })
    };
    let (result, calls) = outcome(StandIn { status: -1, ..StandIn::default() }, &empty_stream());
    assert_eq!((result, calls.last()), (Err(Error::ArmDriver(-1)), Some(&Call::Release)));
    let absent = outcome(StandIn { is_absent: true, ..StandIn::default() }, &empty_stream());
    assert_eq!(absent, (Err(Error::Absent), [Call::Reserve].into()));
    let cut = outcome(StandIn::default(), &empty_stream()[..20]);
    assert_eq!(cut, (Err(Error::Payload(payload::PayloadError::Truncated)), Vec::new()));
}
