//! Ethos-U55 and U65: their decoder, arithmetic, SHRAM, limits and timing.

mod decode;
mod elementwise;
mod execute;
mod kernel;
mod limits;
mod read_kernel;
mod shram;
mod timing;
mod weight_order;

use avior_rt::npu::Npu;

pub(crate) use kernel::Kernel;

use crate::execute::{Filters, Machine};
use crate::generation::Generation;
use crate::stream::{Dma, Step};
use crate::timing::{Cost, MemorySystem};
use crate::verify::alignment;
use crate::violation::{Checked, Violation};
use weight_order::WeightLayout;

impl Generation for Npu {
    type Kernel = Kernel;
    type Layout = WeightLayout;

    const DMAS_MAY_OVERTAKE: bool = false;

    fn decode(self, stream: &[u8], faults: &mut Vec<Violation>) -> Vec<Step<Kernel>> {
        decode::steps(self, stream, faults)
    }

    fn filter_layout(self, kernel: &Kernel) -> Option<WeightLayout> {
        Some(WeightLayout::new(self, kernel, kernel.traversal()?))
    }

    fn compute(self, kernel: &Kernel, filters: Option<&Filters>, machine: &mut Machine) -> Checked {
        execute::run(kernel, filters, machine)
    }

    fn check_kernel(self, kernel: &Kernel) -> impl IntoIterator<Item = Checked> {
        [
            limits::check_kernel(kernel),
            alignment::check_kernel(kernel),
            shram::check_block(self, kernel),
            shram::check_layout(self, kernel),
        ]
    }

    fn check_dma(self, dma: &Dma) -> Checked {
        limits::check_dma_alignment(self, dma)
    }

    fn copies_bytes(self, kernel: &Kernel) -> bool {
        kernel.copies_bytes()
    }

    fn destroys_tables(self, kernel: &Kernel) -> bool {
        shram::destroys_tables(self, kernel)
    }

    fn kernel_cost(self, memory: &MemorySystem, kernel: &Kernel) -> Cost {
        timing::kernel_cost(self, memory, kernel)
    }

    fn dma_cost(self, memory: &MemorySystem, dma: &Dma) -> Cost {
        Cost::of_dma(memory, dma)
    }
}
