//! The real driver with a simulated Ethos-U85 behind it.

use avior_rt::driver::{Accelerator, Job};
use avior_rt::npu::{AnyNpu, payload};

use super::*;

#[repr(align(16))]
struct Aligned([u8; 0x2000]);

/// The result and the cycles, for a model that was built with its arena on port 1 or not.
fn run(is_arena_external: bool) -> ([u8; 2], u64) {
    let mut bytes = distance(|_| {}).payload();
    // Commands from DRAM would take longer to fetch than so small a kernel to run.
    payload::name_ports(&mut bytes, [false, is_arena_external, false]);
    let (mut stream, mut arena) = (Aligned([0; _]), Aligned([0; _]));
    stream.0[..bytes.len()].copy_from_slice(&bytes);
    arena.0[..4].copy_from_slice(&[1, 9, 5, 2]);
    let mut driver = crate::driver(AnyNpu::U85_512);
    let payload = &stream.0[..bytes.len()];
    driver.run(Job { payload, constants: &[], arena: &mut arena.0, fast: None }).unwrap();
    ([arena.0[OUT as usize], arena.0[OUT as usize + 1]], driver.cycles().unwrap())
}

#[test]
fn a_job_runs_through_the_ports_that_its_payload_names() {
    let [(in_sram, quick), (in_dram, slow)] = [false, true].map(run);
    assert_eq!([in_sram, in_dram], [[4, 7]; 2]);
    assert!(0 < quick && quick < slow, "{quick} {slow}");
}
