//! Executes a program, one whole operation after another.
//!
//! That hides every mistake in waits, blocks and SHRAM; the verifier looks for those.

mod convolution;
mod elementwise;
mod filters;
mod output;
mod plane;
mod pool;
mod sigmoid;

use avior_rt::npu::Npu;

use crate::memory::{Region, Span, locate, locate_writable};
use crate::stream::{Action, Dma, DmaTarget, FeatureMap, Function, Kernel, Program};
use crate::stream::{TABLE_AREA_BYTES, table_offset};
use crate::violation::{Checked, Violation, fault};
use crate::weights::WeightLayout;
use filters::FilterCache;
use output::Output;

/// Runs a [`Program`]. It keeps decoded weights, so runs after the first are faster.
pub struct Executor {
    program: Program,
    filters: FilterCache,
}

impl Executor {
    /// Fails if any command of the program could not be decoded.
    pub fn new(program: Program) -> Result<Self, Violation> {
        match program.faults.first() {
            Some(fault) => Err(fault.clone()),
            None => Ok(Self { program, filters: FilterCache::default() }),
        }
    }

    /// Executes the whole stream. Each [`Region::Ram`] is a window on `ram`.
    pub fn run(&mut self, regions: &[Region], ram: &mut [u8]) -> Result<(), Violation> {
        let npu = self.program.npu();
        let mut machine = Machine { npu, regions, ram, tables: [0; TABLE_AREA_BYTES] };
        machine.check_regions().map_err(|fault| fault.at(0))?;
        for step in &self.program.steps {
            let result = match &step.action {
                Action::Kernel(kernel) => machine.compute(kernel, &mut self.filters),
                Action::Dma(dma) => machine.transfer(dma),
                Action::DmaWait(_) | Action::KernelWait(_) => Ok(()),
            };
            result.map_err(|fault| fault.at(step.word))?;
        }
        Ok(())
    }
}

struct Machine<'a> {
    npu: Npu,
    regions: &'a [Region<'a>],
    ram: &'a mut [u8],
    tables: [u8; TABLE_AREA_BYTES],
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

    fn load(&self, map: &FeatureMap, what: &str) -> Checked<Vec<i32>> {
        Ok(plane::load(map, self.region_of(map.extent(), what)?))
    }

    fn transfer(&mut self, dma: &Dma) -> Checked {
        let bytes = self.read(dma.source, "the DMA source")?.to_vec();
        let target = match dma.target {
            DmaTarget::Memory(span) => {
                let start = locate_writable(self.regions, span, "the DMA target")?;
                &mut self.ram[start + span.offset as usize..]
            }
            DmaTarget::Shram(address) => {
                &mut self.tables[table_offset(self.npu, address, dma.source.length)?..]
            }
        };
        target[..bytes.len()].copy_from_slice(&bytes);
        Ok(())
    }

    fn compute(&mut self, kernel: &Kernel, filters: &mut FilterCache) -> Checked {
        let start = locate_writable(self.regions, kernel.ofm.extent(), "the OFM")?;
        let input = self.load(&kernel.ifm, "the IFM")?;
        let output = Output::new(kernel, &self.tables);
        let values = match &kernel.function {
            Function::Convolution(convolution) => {
                let streams = convolution.streams.iter().map(|core| {
                    Ok([
                        self.read(core.weights, "the weight stream")?,
                        self.read(core.scales, "the scale stream")?,
                    ])
                });
                let layout = WeightLayout::new(self.npu, kernel, convolution.traversal);
                let filters = filters.get(layout, &streams.collect::<Checked<Vec<_>>>()?)?;
                convolution::run(kernel, &input, filters, &output)?
            }
            Function::Pool(mode) => pool::run(kernel, *mode, &input, &output)?,
            Function::Elementwise(operation) => {
                let second = kernel.ifm2().map(|map| self.load(map, "the IFM2")).transpose()?;
                elementwise::run(kernel, operation, input, second, &output)?
            }
        };
        plane::store(&kernel.ofm, &values, &mut self.ram[start..]);
        Ok(())
    }
}
