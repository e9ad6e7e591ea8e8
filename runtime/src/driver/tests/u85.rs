//! The same for Ethos-U85, and the routes that follow a model's memory mode.

use super::*;
use crate::npu::payload::RegionPorts;

const U85_RESET: &str = "W 00c 1; R 004 0; R 024 1; \
    W 040 0; W 044 0; W 048 4; W 04c 4; W 050 20f0b; W 054 21f3f; W 038 0";
const U85_CHECK: &str = "R 028 20000118; R 000 20007001; clean";
const U85_START: &str = "begin; W 010 10000020; W 014 12; W 020 4; W 01c 2; \
    W 080 20000000; W 084 12; W 088 30000000; W 08c 12; W 090 40000000; W 094 12; \
    W 03c 13; R 008 0; W 008 1";
const NPU: AnyNpu = AnyNpu::U85_256;
const SHARED_SRAM: RegionPorts = [true, false, false];
const DEDICATED_SRAM: RegionPorts = [true, true, false];
const SRAM_ONLY: RegionPorts = [false; 3];

fn run(config: Config, ports: Option<RegionPorts>) -> Bench {
    let bench = Bench::new(NPU, 0x22);
    with_job(NPU, |job| {
        let mut payload = job.payload.to_vec();
        ports.into_iter().for_each(|ports| payload::name_ports(&mut payload, ports));
        bench.driver(config).run(Job { payload: &payload, ..job }).unwrap();
    });
    bench
}

/// QCONFIG and REGIONCFG.
fn routes(config: Config, ports: Option<RegionPorts>) -> [u32; 2] {
    let state = run(config, ports).0.into_inner();
    [state.registers[&map::QCONFIG], state.registers[&map::REGIONCFG]]
}

#[test]
fn a_job_takes_arms_steps() {
    let end = [SEE_SUCCESS, ACKNOWLEDGE, "R 004 20", RELEASE].join("; ");
    run(Config::default(), Some(SHARED_SRAM))
        .assert_steps(&[U85_CHECK, U85_RESET, KEEP_AWAKE, U85_START, &end]);
}

#[test]
fn cycles_are_counted_on_the_second_page() {
    let bench = run(Config { count_cycles: true, ..Config::default() }, Some(SHARED_SRAM));
    let count = "W 1180 1; W 11a8 200023; W 1184 80000000; R 1180 1; W 1180 5";
    let end = [SEE_SUCCESS, ACKNOWLEDGE, "R 004 20; R 11a0 0; R 11a4 0; W 1180 0", RELEASE];
    bench.assert_steps(&[U85_CHECK, U85_RESET, KEEP_AWAKE, count, U85_START, &end.join("; ")]);
}

#[test]
fn default_routes_follow_the_memory_mode() {
    assert_eq!(routes(Config::default(), Some(DEDICATED_SRAM)), [2, 0b01_10_11]);
    assert_eq!(routes(Config::default(), Some(SRAM_ONLY)), [0, 0b01_00_01]);
    assert_eq!(routes(Config::default(), None), [2, 0b01_10_11], "the job has fast memory");
}

#[test]
fn routes_that_the_firmware_sets_stay() {
    let config = Config {
        constants_route: Route::Axi0First,
        arena_route: Some(Route::Axi0Second),
        ..Config::default()
    };
    assert_eq!(routes(config, Some(DEDICATED_SRAM)), [2, 0b01_01_00]);
    let as_arms = Config { follow_memory_mode: false, ..Config::default() };
    assert_eq!(routes(as_arms, Some(SRAM_ONLY)), [2, 0x13]);
}

#[test]
fn alifs_memory_attributes_are_its_own_softwares() {
    let state = run(Board::ALIF_ENSEMBLE_U85.config(), None).0.into_inner();
    assert_eq!(
        [0x40, 0x44, 0x48, 0x4c].map(|offset| state.registers[&offset]),
        [0x20, 0x20, 0x24, 0x24]
    );
}

#[test]
fn a_model_for_another_npu_is_refused() {
    let bench = Bench::new(NPU, 0x22);
    for other in [AnyNpu::U65_256, AnyNpu::U85_512] {
        let error = with_job(other, |job| bench.driver(Config::default()).run(job)).unwrap_err();
        assert!(error.to_string().ends_with("this chip has ethos-u85-256 (architecture 2.0.0)"));
    }
}

#[test]
fn a_branch_fault_fails_the_job() {
    let bench = Bench::new(NPU, 0x222);
    let result = with_job(NPU, |job| bench.driver(Config::default()).run(job));
    assert!(matches!(result, Err(Error::Fault(fault)) if fault.kind() == FaultKind::Command));
}
