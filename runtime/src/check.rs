//! Runs the probes that `avior board-check` writes. It changes with that command.

use core::fmt::{self, Write};
use core::ops::Range;

use crate::driver::{Accelerator, Job};

/// What RAM holds before a probe runs, so that no earlier result can pass for its own.
const STALE: u8 = 0xa5;

/// A small program with a known answer.
#[derive(Clone, Debug)]
pub struct Probe<'a> {
    pub name: &'a str,
    /// What to do if it fails.
    pub advice: &'a str,
    pub payload: &'a [u8],
    pub constants: &'a [u8],
    /// Places in the arena.
    pub inputs: &'a [Range<usize>],
    pub outputs: &'a [Range<usize>],
    /// The [`checksum`] of the right outputs.
    pub checksum: u32,
    /// The estimate.
    pub cycles: u64,
}

/// The bytes of a probe's inputs, one input after another.
pub fn noise() -> impl Iterator<Item = u8> {
    let next = |state: &u32| Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    core::iter::successors(Some(1), next).map(|state| (state >> 24) as u8)
}

/// FNV-1a.
pub fn checksum<'a>(bytes: impl Iterator<Item = &'a u8>) -> u32 {
    bytes.fold(0x811c_9dc5, |sum, &byte| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

/// Writes a line for each probe and one for all, and returns how many failed.
pub fn run<A: Accelerator>(
    probes: &[Probe<'_>],
    npu: &mut A,
    [arena, fast]: [&mut [u8]; 2],
    cycles: impl Fn(&A) -> Option<u64>,
    out: &mut impl Write,
) -> Result<usize, fmt::Error> {
    let mut failures = 0;
    for probe in probes {
        arena.fill(STALE);
        fast.fill(STALE);
        let input_bytes = probe.inputs.iter().flat_map(Range::clone);
        input_bytes.zip(noise()).for_each(|(at, byte)| arena[at] = byte);
        let Probe { name, advice, payload, constants, .. } = *probe;
        let fast = (!fast.is_empty()).then_some(&mut *fast);
        let outcome = npu.run(Job { payload, constants, arena, fast });
        let outputs = probe.outputs.iter().flat_map(|place| &arena[place.clone()]);
        let is_right = checksum(outputs) == probe.checksum;
        failures += usize::from(outcome.is_err() || !is_right);
        match (outcome, is_right, cycles(npu)) {
            (Err(error), ..) => writeln!(out, "FAIL {name}: {error}; {advice}"),
            (_, false, _) => writeln!(out, "FAIL {name}: wrong result; {advice}"),
            (.., None) => writeln!(out, "pass {name}"),
            (.., Some(cycles)) => {
                writeln!(out, "pass {name}: {cycles} cycles, estimated {}", probe.cycles)
            }
        }?;
    }
    writeln!(out, "{} of {} passed", probes.len() - failures, probes.len())?;
    Ok(failures)
}
