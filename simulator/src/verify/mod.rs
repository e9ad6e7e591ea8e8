//! The static verifier: finds, without running a stream, what running it in order would hide.

mod byte_set;
mod contents;
mod footprint;
mod limits;
mod overlap;
mod races;
mod shram;
mod waits;

use std::ops::Range;
use std::panic::resume_unwind;
use std::thread::ScopedJoinHandle;

use avior_rt::npu::Npu;

use crate::memory::Region;
use crate::stream::{Action, Dma, Kernel, Program};
use crate::violation::{Checked, Violation};
use contents::Contents;
use footprint::{AddressSpace, Footprint};
use waits::InFlight;

/// A shorter program is verified before a second thread has started.
const STEPS_FOR_A_THREAD: usize = 256;

/// The memory in which a stream runs.
#[derive(Clone, Copy, Debug)]
pub struct Environment<'a> {
    pub regions: &'a [Region<'a>],
    /// The RAM that holds data when the stream starts.
    pub inputs: &'a [Range<usize>],
    /// The RAM that must hold data when the stream ends.
    pub outputs: &'a [Range<usize>],
    /// The RAM that the stream must leave as it is.
    pub preserved: &'a [Range<usize>],
    /// Also decompress every weight stream, which takes far longer than all other checks together.
    pub decode_weights: bool,
}

/// What the verifier found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// In stream order; empty if the program is safe to run.
    pub violations: Vec<Violation>,
    /// The RAM that holds data afterwards. A later stream of the same model may read it.
    pub defined: Vec<Range<usize>>,
}

/// Checks a program against every [`Rule`](crate::Rule) that does not depend on its input values.
pub fn verify(program: &Program, environment: &Environment) -> Verdict {
    // Without the operations that could not be decoded, all later findings would be noise.
    if !program.faults.is_empty() {
        return Verdict {
            violations: program.faults.clone(),
            defined: environment.inputs.to_vec(),
        };
    }
    let space = AddressSpace(environment.regions);
    let find_races = || races::between_kernels(program, space);
    let (mut verifier, races) = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new();
        let is_long = program.steps.len() >= STEPS_FOR_A_THREAD;
        let beside = is_long.then(|| thread.spawn_scoped(scope, find_races).ok()).flatten();
        let verifier = Verifier::run(program, environment);
        let joined = |thread: ScopedJoinHandle<_>| {
            thread.join().unwrap_or_else(|panic| resume_unwind(panic))
        };
        (verifier, beside.map_or_else(find_races, joined))
    });
    verifier.violations.extend(races);
    verifier.violations.sort_by_key(|violation| violation.word);
    Verdict { violations: verifier.violations, defined: verifier.contents.defined_ram() }
}

struct Verifier<'a> {
    npu: Npu,
    space: AddressSpace<'a>,
    contents: Contents<'a>,
    in_flight: InFlight,
    /// False once an operation has left its regions, after which the RAM's contents are unknown.
    is_tracking: bool,
    word: usize,
    violations: Vec<Violation>,
}

impl<'a> Verifier<'a> {
    fn run(program: &Program, environment: &Environment<'a>) -> Self {
        let npu = program.npu();
        let mut verifier = Self {
            npu,
            space: AddressSpace(environment.regions),
            contents: Contents::new(environment),
            in_flight: InFlight::new(npu),
            is_tracking: true,
            word: 0,
            violations: Vec::new(),
        };
        for step in &program.steps {
            verifier.word = step.word;
            match &step.action {
                Action::Kernel(kernel) => verifier.kernel(kernel),
                Action::Dma(dma) => verifier.dma(dma),
                Action::DmaWait(left) => verifier.in_flight.wait_for_dmas(*left),
                Action::KernelWait(left) => verifier.in_flight.wait_for_kernels(*left),
            }
        }
        if verifier.is_tracking {
            verifier.word = program.words() - 1;
            verifier.report(verifier.contents.check_outputs(environment.outputs));
        }
        verifier
    }

    fn report<T>(&mut self, result: Checked<T>) -> Option<T> {
        result.map_err(|fault| self.violations.push(fault.at(self.word))).ok()
    }

    /// Reports an operation that leaves its regions, reads nothing or destroys what is needed.
    fn admit(&mut self, footprint: Checked<Footprint>) -> Option<Footprint> {
        let footprint = self.report(footprint);
        self.is_tracking &= footprint.is_some();
        let footprint = footprint.filter(|_| self.is_tracking)?;
        self.report(self.contents.check_reads(&footprint));
        self.report(self.contents.check_writes(&footprint));
        Some(footprint)
    }

    fn kernel(&mut self, kernel: &Kernel) {
        self.report(limits::check_kernel(kernel));
        self.report(limits::check_kernel_alignment(kernel));
        self.report(shram::check_block(self.npu, kernel));
        self.report(shram::check_layout(self.npu, kernel));
        let Some(footprint) = self.admit(Footprint::of_kernel(self.npu, self.space, kernel)) else {
            return;
        };
        let streams = self.contents.check_streams(self.npu, kernel);
        self.report(streams);
        self.report(overlap::check_own_input(self.space, kernel, &footprint));
        self.contents.write(&footprint);
        let waits = self.in_flight.start_kernel(self.word, footprint);
        self.report(waits);
    }

    fn dma(&mut self, dma: &Dma) {
        self.report(limits::check_dma_alignment(self.npu, dma));
        let Some(footprint) = self.admit(Footprint::of_dma(self.npu, self.space, dma)) else {
            return;
        };
        self.report(overlap::check_dma(&footprint));
        self.contents.copy(dma, &footprint);
        let waits = self.in_flight.start_dma(self.word, footprint);
        self.report(waits);
    }
}
