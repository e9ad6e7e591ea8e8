//! The driver's steps, against those recorded from Arm's core driver on a logging register block.
//!
//! The record is of ethos-u-core-driver 1.0.0 as of 2025-11-05, with its default settings. `R` and
//! `W` are a read and a write, with offset and value in hexadecimal. A step that is repeated at
//! once is listed once: Arm's driver reads a register again for each of its fields.

extern crate std;

mod u85;

use core::cell::RefCell;
use core::pin::pin;
use core::task::{Context, Poll, Waker};
use std::collections::BTreeMap;
use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use super::*;
use crate::npu::{AnyNpu, payload};

const U55_RESET: &str = "W 00c 1; R 004 0; R 024 1; \
    W 040 f1f0000; W 044 f1f0000; W 048 f1f0000; W 04c f1f0000";
const U65_RESET: &str = "W 00c 1; R 004 0; R 024 1; \
    W 040 1f3f0000; W 044 1f3f0000; W 048 1f3f0000; W 04c 1f3f0000";
const U55_CHECK: &str = "R 028 1807; R 000 10104201; clean";
const U65_CHECK: &str = "R 028 10003008; R 000 10104201; clean";
const U55_START: &str = "begin; W 010 10000020; W 020 4; W 01c 2; \
    W 080 20000000; W 088 30000000; W 090 40000000; W 03c 13; R 008 0; W 008 1";
const U65_START: &str = "begin; W 010 10000020; W 014 12; W 020 4; W 01c 2; \
    W 080 20000000; W 084 12; W 088 30000000; W 08c 12; W 090 40000000; W 094 12; \
    W 03c 1b; R 008 0; W 008 1";
const KEEP_AWAKE: &str = "R 008 c; W 008 0";
const ACKNOWLEDGE: &str = "R 008 0; W 008 2";
const RELEASE: &str = "invalidate; R 008 0; W 008 c";

// Where this driver differs on purpose.
/// It polls STATUS, where Arm's driver takes the interrupt's word for it.
const SEE_SUCCESS: &str = "R 004 22";
/// After a failure it resets the NPU before it touches the memory; Arm's driver does so after.
const STOP_THEN_RELEASE: [&str; 2] = [U55_RESET, "invalidate; R 008 c; W 008 c"];

/// Registers and hooks that log their use.
struct Bench(RefCell<State>);

#[derive(Default)]
struct State {
    registers: BTreeMap<usize, u32>,
    /// STATUS once the NPU has been started.
    outcome: u32,
    /// STATUS once it has been reset.
    after_reset: u32,
    is_late: bool,
    bus_offset: u64,
    log: Vec<String>,
}

impl Bench {
    fn new(npu: AnyNpu, outcome: u32) -> Self {
        let registers = BTreeMap::from([
            (map::ID, if npu >= AnyNpu::U85_128 { 0x2000_7001 } else { 0x1010_4201 }),
            (map::CONFIG, npu.config_word()),
            (map::QREAD, 8),
            (map::PMCCNTR, 77),
            (map::PMCCNTR + 4, 1),
        ]);
        let bus_offset = if npu.address_bits() > 32 { 0x12 << 32 } else { 0 };
        Self(RefCell::new(State { registers, outcome, bus_offset, ..State::default() }))
    }

    fn set(&self, offset: usize, value: u32) {
        self.0.borrow_mut().registers.insert(offset, value);
    }

    fn log(&self, step: impl ToString) {
        self.0.borrow_mut().log.push(step.to_string());
    }

    fn driver(&self, config: Config) -> Driver<&Self, &Self> {
        let driver = Driver::new(self, self, config).unwrap();
        self.0.borrow_mut().log.clear();
        driver
    }

    fn refusal(&self) -> Option<Error> {
        Driver::new(self, self, Config::default()).err()
    }

    #[track_caller]
    fn assert_steps(&self, expected: &[&str]) {
        let mut log = core::mem::take(&mut self.0.borrow_mut().log);
        log.dedup();
        assert_eq!(log.join("; "), expected.join("; "));
    }
}

impl Registers for &Bench {
    fn read(&mut self, offset: usize) -> u32 {
        let value = self.0.borrow().registers.get(&offset).copied().unwrap_or(0);
        self.log(format!("R {offset:03x} {value:x}"));
        value
    }

    fn write(&mut self, offset: usize, value: u32) {
        self.log(format!("W {offset:03x} {value:x}"));
        let State { outcome, after_reset, .. } = *self.0.borrow();
        let changes = match (offset, value) {
            (map::RESET, _) => {
                &[(map::PROT, value), (map::STATUS, after_reset), (map::CMD, 12)][..]
            }
            (map::CMD, 1) => &[(map::STATUS, outcome)],
            (map::CMD, 2) => &[(map::STATUS, outcome & !2)],
            _ => &[(offset, value)],
        };
        changes.iter().for_each(|&(offset, value)| self.set(offset, value));
    }
}

impl Platform for &Bench {
    fn clean(&mut self, _: Area, _: &[u8]) {
        self.log("clean");
    }

    fn invalidate(&mut self, _: Area, _: &mut [u8]) {
        self.log("invalidate");
    }

    fn bus_address(&mut self, area: Area, _: usize) -> u64 {
        self.0.borrow().bus_offset + (area as u64 + 1) * 0x1000_0000
    }

    fn begin(&mut self) {
        self.log("begin");
    }

    fn has_timed_out(&mut self) -> bool {
        self.0.borrow().is_late
    }

    fn wake_on_interrupt(&mut self, _: &Waker) {
        self.log("waker");
    }
}

/// Calls `run` with a job of one command for `npu`.
fn with_job<T>(npu: AnyNpu, run: impl FnOnce(Job<'_>) -> T) -> T {
    let words = payload::header(npu, 1).unwrap().into_iter().chain([0xffff_0000]);
    let payload = Vec::from_iter(words.flat_map(u32::to_le_bytes));
    run(Job {
        payload: &payload,
        constants: &[0; 16],
        arena: &mut [0; 16],
        fast: Some(&mut [0; 16]),
    })
}

fn run_u55(bench: &Bench) -> Result<(), Error> {
    with_job(AnyNpu::U55_128, |job| bench.driver(Config::default()).run(job))
}

fn assert_failure(bench: &Bench, while_running: &str) {
    let [stop, release] = STOP_THEN_RELEASE;
    bench.assert_steps(&[
        U55_CHECK,
        U55_RESET,
        KEEP_AWAKE,
        U55_START,
        while_running,
        stop,
        release,
    ]);
}

#[test]
fn setting_up_is_as_arms_but_for_reading_the_id() {
    let bench = Bench::new(AnyNpu::U55_128, 0);
    Driver::new(&bench, &bench, Config::default()).unwrap();
    bench.assert_steps(&["R 028 1807", "R 000 10104201", U55_RESET]);
    let config = Config { secure: false, privileged: false, ..Config::default() };
    Driver::new(&bench, &bench, config).unwrap();
    assert_eq!(bench.0.borrow().log[2..5], ["W 00c 2", "R 004 0", "R 024 2"]);
}

#[test]
fn a_job_takes_arms_steps() {
    for (npu, check, reset, start) in [
        (AnyNpu::U55_128, U55_CHECK, U55_RESET, U55_START),
        (AnyNpu::U65_256, U65_CHECK, U65_RESET, U65_START),
    ] {
        let bench = Bench::new(npu, 0x22);
        with_job(npu, |job| bench.driver(Config::default()).run(job)).unwrap();
        let end = [SEE_SUCCESS, ACKNOWLEDGE, "R 004 20", RELEASE].join("; ");
        bench.assert_steps(&[check, reset, KEEP_AWAKE, start, &end]);
    }
}

#[test]
fn cycles_are_counted_with_arms_steps() {
    let bench = Bench::new(AnyNpu::U55_128, 0x22);
    let mut driver = bench.driver(Config { count_cycles: true, ..Config::default() });
    with_job(AnyNpu::U55_128, |job| driver.run(job)).unwrap();
    assert_eq!(driver.cycles(), Some((1 << 32) + 77));
    // Arm's driver sets the start and stop events one at a time.
    let count = "W 180 1; W 1a8 200023; W 184 80000000; R 180 1; W 180 5";
    let end = [SEE_SUCCESS, ACKNOWLEDGE, "R 004 20; R 1a0 4d; R 1a4 1; W 180 0", RELEASE];
    bench.assert_steps(&[U55_CHECK, U55_RESET, KEEP_AWAKE, count, U55_START, &end.join("; ")]);
}

#[test]
fn a_fault_is_decoded_and_the_npu_reset() {
    let bench = Bench::new(AnyNpu::U55_128, 0x2806);
    assert_eq!(
        run_u55(&bench).unwrap_err().to_string(),
        "the NPU had a bus error on AXI port 1 while reading weights \
         (near command word 2, STATUS 0x00002804)"
    );
    assert_failure(&bench, &["R 004 2806", ACKNOWLEDGE, "R 004 2804; R 018 8"].join("; "));
}

#[test]
fn each_fault_bit_fails_a_job_that_reached_its_end() {
    use FaultKind::*;
    let cases = [
        (0x26, Bus { port: 0 }),
        (0x32, Command),
        (0xa2, Weights),
        (0x122, Ecc),
        (2, StoppedEarly),
    ];
    for (status, kind) in cases {
        let result = run_u55(&Bench::new(AnyNpu::U55_128, status));
        assert!(matches!(result, Err(Error::Fault(fault)) if fault.kind() == kind), "{result:?}");
    }
}

#[test]
fn a_time_out_stops_the_npu_before_the_memory_is_given_back() {
    let bench = Bench::new(AnyNpu::U55_128, map::status::RUNNING);
    bench.0.borrow_mut().is_late = true;
    assert_eq!(run_u55(&bench), Err(Error::Timeout { word: 2 }));
    assert_failure(&bench, "R 004 1; R 018 8");
    bench.0.borrow_mut().outcome = 0x22;
    assert_eq!(run_u55(&bench), Ok(()), "a job that has ended is not late");
}

#[test]
fn a_dropped_future_stops_the_npu_before_the_memory_is_given_back() {
    let bench = Bench::new(AnyNpu::U55_128, map::status::RUNNING);
    let mut driver = bench.driver(Config::default());
    let context = &mut Context::from_waker(Waker::noop());
    assert_eq!(
        with_job(AnyNpu::U55_128, |job| pin!(driver.run_async(job)).poll(context)),
        Poll::Pending
    );
    assert_failure(&bench, "waker; R 004 1");
}

#[test]
#[should_panic(expected = "the NPU cannot be stopped")]
fn memory_is_not_given_back_by_an_npu_that_will_not_stop() {
    let bench = Bench::new(AnyNpu::U55_128, map::status::RUNNING);
    let mut driver = bench.driver(Config::default());
    with_job(AnyNpu::U55_128, |job| {
        let future = pin!(driver.run_async(job));
        assert!(future.poll(&mut Context::from_waker(Waker::noop())).is_pending());
        bench.0.borrow_mut().after_reset = map::status::RESETTING;
    });
}

#[test]
fn a_missing_foreign_or_stuck_npu_is_refused() {
    let bench = Bench::new(AnyNpu::U55_128, 0);
    bench.0.borrow_mut().after_reset = map::status::RESETTING;
    assert_eq!(bench.refusal(), Some(Error::ResetTimeout));
    // An Ethos-U85-256, but with four SRAM ports.
    bench.set(map::CONFIG, 0x2000_0218);
    assert!(matches!(bench.refusal(), Some(Error::Unsupported(_))));
    bench.set(map::ID, 0);
    assert_eq!(bench.refusal(), Some(Error::Absent));
}

#[test]
fn vendor_options_and_later_minor_versions_are_accepted() {
    let bench = Bench::new(AnyNpu::U55_128, 0x22);
    bench.set(map::CONFIG, 0x0c00_1807);
    assert_eq!(run_u55(&bench), Ok(()));
    bench.set(map::ID, 0x2000_4201);
    assert!(matches!(run_u55(&bench), Err(Error::WrongNpu { .. })));
}

#[test]
fn an_address_beyond_the_npus_bits_is_refused() {
    let bench = Bench::new(AnyNpu::U55_128, 0x22);
    bench.0.borrow_mut().bus_offset = 0xd000_0000;
    assert_eq!(run_u55(&bench), Err(Error::Unreachable { area: Area::Arena, address: 1 << 32 }));
}
