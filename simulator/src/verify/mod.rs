//! The static verifier: finds, without running a stream, what running it in order would hide.

pub(crate) mod alignment;
mod byte_set;
mod contents;
mod footprint;
mod overlap;
mod races;
mod waits;
mod written;

use std::ops::Range;
use std::panic::resume_unwind;
use std::thread::ScopedJoinHandle;

use avior_rt::npu::AnyNpu;

use crate::generation::Generation;
use crate::memory::Region;
use crate::program::{Program, with_steps};
use crate::stream::{Action, Dma, Operation, Step};
use crate::violation::{Checked, Violation};
use crate::weights::FilterLayout;
use contents::Contents;
use footprint::{AddressSpace, Footprint};
use waits::InFlight;
use written::Written;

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
    /// Habits that do no harm by what is known of the hardware.
    pub warnings: Vec<Violation>,
    /// The RAM that holds data afterwards. A later stream of the same model may read it.
    pub defined: Vec<Range<usize>>,
}

/// Checks a program against every [`Rule`](crate::Rule) that does not depend on its input values.
pub fn verify(program: &Program, environment: &Environment) -> Verdict {
    verify_with(program, environment, &|_| {})
}

/// As [`verify`], telling `progress` before each operation what share of the stream is done.
pub fn verify_with(
    program: &Program,
    environment: &Environment,
    progress: &dyn Fn(f64),
) -> Verdict {
    // Without the operations that could not be decoded, all later findings would be noise.
    if !program.faults.is_empty() {
        return Verdict {
            violations: program.faults.clone(),
            warnings: Vec::new(),
            defined: environment.inputs.to_vec(),
        };
    }
    with_steps!(program, |npu, steps| verify_steps(
        npu,
        steps,
        program.words() - 1,
        environment,
        progress
    ))
}

/// `stop` is the position of the stream's STOP.
fn verify_steps<G: Generation>(
    npu: G,
    steps: &[Step<G::Kernel>],
    stop: usize,
    environment: &Environment,
    progress: &dyn Fn(f64),
) -> Verdict {
    let space = AddressSpace(environment.regions);
    let find_races = || races::between_kernels(npu, steps, space);
    let (mut verifier, races) = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new();
        let is_long = steps.len() >= STEPS_FOR_A_THREAD;
        let beside = is_long.then(|| thread.spawn_scoped(scope, find_races).ok()).flatten();
        let verifier = Verifier::run(npu, steps, stop, environment, progress);
        let joined = |thread: ScopedJoinHandle<_>| {
            thread.join().unwrap_or_else(|panic| resume_unwind(panic))
        };
        (verifier, beside.map_or_else(find_races, joined))
    });
    let warnings = verifier.violations.extract_if(.., |found| found.rule.is_warning()).collect();
    verifier.violations.extend(races);
    verifier.violations.sort_by_key(|violation| violation.word);
    verifier.violations.dedup();
    Verdict { violations: verifier.violations, warnings, defined: verifier.contents.defined_ram() }
}

struct Verifier<'a, G: Generation> {
    npu: G,
    space: AddressSpace<'a>,
    contents: Contents<'a, G::Layout>,
    in_flight: InFlight,
    written: Written<'a, G::Kernel>,
    /// False once an operation has left its regions, after which the RAM's contents are unknown.
    is_tracking: bool,
    word: usize,
    violations: Vec<Violation>,
}

impl<'a, G: Generation> Verifier<'a, G> {
    fn run(
        npu: G,
        steps: &'a [Step<G::Kernel>],
        stop: usize,
        environment: &Environment<'a>,
        progress: &dyn Fn(f64),
    ) -> Self {
        let mut verifier = Self {
            npu,
            space: AddressSpace(environment.regions),
            contents: Contents::new(environment),
            in_flight: InFlight::new(npu.into()),
            written: Written::new(AddressSpace(environment.regions)),
            is_tracking: true,
            word: 0,
            violations: Vec::new(),
        };
        for step in steps {
            progress(step.word as f64 / stop as f64);
            verifier.word = step.word;
            match &step.action {
                Action::Kernel(kernel) => verifier.kernel(kernel),
                Action::ChainStart(kernel) => verifier.chain_start(kernel),
                Action::Dma(dma) => verifier.dma(dma),
                Action::DmaWait(left) => verifier.in_flight.wait_for_dmas(*left),
                Action::KernelWait(left) => {
                    verifier.in_flight.wait_for_kernels(*left);
                    verifier.written.wait_for_kernels(*left);
                }
            }
        }
        if verifier.is_tracking {
            verifier.word = stop;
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

    fn kernel(&mut self, kernel: &'a G::Kernel) {
        for checked in self.npu.check_kernel(kernel) {
            self.report(checked);
        }
        let Some(footprint) = self.admit(Footprint::of_kernel(self.npu, self.space, kernel)) else {
            return;
        };
        if let Some(layout) = self.npu.filter_layout(kernel) {
            let streams = self.check_streams(layout, kernel);
            self.report(streams);
        }
        self.report(overlap::check_own_input(self.space, kernel, &footprint));
        self.contents.write(&footprint);
        self.written.start_kernel(kernel, &footprint, self.npu.copies_bytes(kernel));
        self.report(self.in_flight.check_explicit_wait(&footprint));
        let waits = self.in_flight.start_kernel(self.word, footprint);
        self.report(waits);
    }

    fn check_streams(&mut self, layout: G::Layout, kernel: &G::Kernel) -> Checked {
        self.contents.check_scales(layout, kernel)?;
        let is_constant = kernel.weight_streams().all(|span| self.contents.is_constant(span));
        if is_constant || layout.written_count(0).is_none() {
            return self.contents.check_weights(layout, kernel);
        }
        let npu: AnyNpu = self.npu.into();
        for (index, span) in kernel.weight_streams().enumerate() {
            let expected = layout.written_count(index).unwrap_or_default();
            // An idle core has no stream.
            if (span.length, expected) != (0, 0) {
                self.written.check_headers(span, expected)?;
                self.written.check_wait(span, npu.max_outstanding_kernels())?;
            }
        }
        Ok(())
    }

    /// A wait inside a chain does not protect the kernels before it.
    fn chain_start(&mut self, kernel: &G::Kernel) {
        if let Ok(footprint) = Footprint::of_kernel(self.npu, self.space, kernel) {
            self.report(self.in_flight.check_kernel(&footprint));
        }
    }

    fn dma(&mut self, dma: &Dma) {
        self.report(self.npu.check_dma(dma));
        let mut footprint = Footprint::of_dma(self.space, dma);
        if let Ok(footprint) = &mut footprint {
            self.report(self.contents.excuse_padding(footprint));
        }
        let Some(footprint) = self.admit(footprint) else {
            return;
        };
        self.report(overlap::check_dma(dma, &footprint));
        self.contents.copy(dma, &footprint);
        self.written.overwrite(&footprint);
        let waits = self.in_flight.start_dma(self.word, footprint, G::DMAS_MAY_OVERTAKE);
        self.report(waits);
    }
}
