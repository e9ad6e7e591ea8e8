//! Ethos-U85: its decoder, arithmetic, weight formats, limits and timing.

mod decode;
mod execute;
mod kernel;
mod timing;
mod verify;
mod weights;

use avior_rt::npu::u85::Size;

pub(crate) use kernel::Chain;

use crate::execute::{Filters, Machine};
use crate::generation::Generation;
use crate::stream::{Dma, Step};
use crate::timing::{Cost, MemorySystem};
use crate::verify::alignment;
use crate::violation::{Checked, Violation};
use weights::StreamLayout;

impl Generation for Size {
    type Kernel = Chain;
    type Layout = StreamLayout;

    const DMAS_MAY_OVERTAKE: bool = true;

    fn decode(self, stream: &[u8], faults: &mut Vec<Violation>) -> Vec<Step<Chain>> {
        decode::steps(self, stream, faults)
    }

    fn filter_layout(self, chain: &Chain) -> Option<StreamLayout> {
        StreamLayout::new(self, chain.head())
    }

    fn compute(self, chain: &Chain, filters: Option<&Filters>, machine: &mut Machine) -> Checked {
        execute::run(chain, filters, machine)
    }

    fn check_kernel(self, chain: &Chain) -> impl IntoIterator<Item = Checked> {
        [
            chain.kernels.iter().try_for_each(verify::limits::check_kernel),
            alignment::check_kernel(chain),
            verify::blocks::check(self, chain),
            verify::chains::check(chain),
            verify::chains::check_rewritten(chain),
        ]
    }

    fn check_dma(self, dma: &Dma) -> Checked {
        verify::limits::check_dma(dma)
    }

    fn destroys_tables(self, _: &Chain) -> bool {
        false
    }

    fn kernel_cost(self, memory: &MemorySystem, chain: &Chain) -> Cost {
        timing::chain_cost(self, memory, chain)
    }

    fn fetch_cycles(self, memory: &MemorySystem, words: usize) -> f64 {
        timing::fetch_cycles(memory, words)
    }

    fn dma_cost(self, memory: &MemorySystem, dma: &Dma) -> Cost {
        timing::dma_cost(self, memory, dma)
    }
}
