//! Executes a program, one whole operation after another.
//!
//! That hides every mistake in waits, blocks and SHRAM; the verifier looks for those.

pub(crate) mod convolution;
mod filters;
pub(crate) mod output;
pub(crate) mod plane;
pub(crate) mod pool;
pub(crate) mod sigmoid;
mod transfer;

use crate::generation::Generation;
use crate::memory::{Region, Span, locate, locate_writable};
use crate::program::{Program, with_steps};
use crate::stream::{Action, FeatureMap, Operation, Step, TABLE_AREA_BYTES};
use crate::violation::{Checked, Violation, fault};
use filters::FilterCache;
pub(crate) use filters::Filters;

/// Runs a [`Program`]. It keeps decoded weights, so runs after the first are faster.
pub struct Executor(Box<Run>);

type Run = dyn FnMut(&mut Machine, &dyn Fn(f64)) -> Result<(), Violation> + Send;

impl Executor {
    /// Fails if any command of the program could not be decoded.
    pub fn new(program: Program) -> Result<Self, Violation> {
        match program.faults.first() {
            Some(fault) => Err(fault.clone()),
            None => Ok(with_steps!(program, |npu, steps| Self::of_steps(npu, steps.to_vec()))),
        }
    }

    fn of_steps<G: Generation>(npu: G, steps: Vec<Step<G::Kernel>>) -> Self {
        let mut filters = FilterCache::new();
        Self(Box::new(move |machine, progress| {
            steps.iter().enumerate().try_for_each(|(index, step)| {
                progress(index as f64 / steps.len() as f64);
                let result = match &step.action {
                    Action::Kernel(kernel) => machine.compute(npu, step.word, kernel, &mut filters),
                    Action::Dma(dma) => machine.transfer(dma),
                    Action::ChainStart(_) | Action::DmaWait(_) | Action::KernelWait(_) => Ok(()),
                };
                result.map_err(|fault| fault.at(step.word))
            })
        }))
    }

    /// Executes the whole stream. Each [`Region::Ram`] is a window on `ram`.
    pub fn run(&mut self, regions: &[Region], ram: &mut [u8]) -> Result<(), Violation> {
        self.run_with(regions, ram, &|_| {})
    }

    /// As [`Executor::run`], telling `progress` before each operation what share of them is done.
    pub fn run_with(
        &mut self,
        regions: &[Region],
        ram: &mut [u8],
        progress: &dyn Fn(f64),
    ) -> Result<(), Violation> {
        let mut machine =
            Machine { regions, ram, tables: [0; TABLE_AREA_BYTES], accumulators: Vec::new() };
        machine.check_regions().map_err(|fault| fault.at(0))?;
        self.0(&mut machine, progress)
    }
}

/// The memory that a stream works on, inside the NPU and outside it.
pub(crate) struct Machine<'a> {
    regions: &'a [Region<'a>],
    ram: &'a mut [u8],
    pub tables: [u8; TABLE_AREA_BYTES],
    /// What the last kernel without an output has left, in NHWC order.
    pub accumulators: Vec<i64>,
}

impl Machine<'_> {
    fn check_regions(&self) -> Checked {
        let outside = self.regions.iter().position(|region| {
            matches!(*region, Region::Ram { start, size } if start.saturating_add(size) > self.ram.len())
        });
        outside
            .map_or(Ok(()), |index| Err(fault!(OutOfRegion, "region {index} lies outside the RAM")))
    }

    /// The memory from the start of the region that holds `span`.
    fn region_of(&self, span: Span, what: &str) -> Checked<&[u8]> {
        Ok(match locate(self.regions, span, what)? {
            Region::Constant(bytes) => bytes,
            Region::Ram { start, .. } => &self.ram[start..],
        })
    }

    fn read(&self, span: Span, what: &str) -> Checked<&[u8]> {
        Ok(&self.region_of(span, what)?[span.offset as usize..][..span.length as usize])
    }

    /// The map's elements less its zero point, in NHWC order.
    pub fn load(&self, map: &FeatureMap, what: &str) -> Checked<Vec<i32>> {
        Ok(plane::load(map, self.region_of(map.extent(), what)?))
    }

    /// As [`Machine::load`], for a map whose elements may have 64 bits.
    pub fn load_wide(&self, map: &FeatureMap, what: &str) -> Checked<Vec<i64>> {
        Ok(plane::load_wide(map, self.region_of(map.extent(), what)?))
    }

    pub fn store(&mut self, map: &FeatureMap, values: &[impl Copy + Into<i64>]) -> Checked {
        let start = locate_writable(self.regions, map.extent(), "the OFM")?;
        plane::store(map, values, &mut self.ram[start..]);
        Ok(())
    }

    fn compute<G: Generation>(
        &mut self,
        npu: G,
        word: usize,
        kernel: &G::Kernel,
        cache: &mut FilterCache<G::Layout>,
    ) -> Checked {
        // Before any work, which a damaged stream can make very long.
        if let Some(ofm) = kernel.output() {
            locate_writable(self.regions, ofm.extent(), "the OFM")?;
        }
        let filters = npu.filter_layout(kernel).map(|layout| {
            let weights = kernel.weight_streams().map(|span| self.read(span, "the weight stream"));
            let scales = kernel.scale_streams().map(|span| self.read(span, "the scale stream"));
            let weights: Vec<_> = weights.collect::<Checked<_>>()?;
            cache.get(word, layout, &weights, &scales.collect::<Checked<Vec<_>>>()?)
        });
        npu.compute(kernel, filters.transpose()?, self)
    }
}
