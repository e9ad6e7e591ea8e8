//! What the simulator has to know of an NPU generation. The rest of it serves them all.

use avior_rt::npu::AnyNpu;

use crate::execute::{Filters, Machine};
use crate::stream::{CommandSet, Dma, Operation, Step};
use crate::timing::{Cost, MemorySystem};
use crate::violation::{Checked, Violation};
use crate::weights::FilterLayout;

/// Implemented by the type that names a generation's NPUs.
pub(crate) trait Generation:
    CommandSet + Copy + Into<AnyNpu> + Send + Sync + 'static
{
    /// What takes one place in the NPU's queue of kernels.
    type Kernel: Operation;
    type Layout: FilterLayout;

    /// Whether a transfer may write what an earlier, unfinished one has yet to read or write.
    const DMAS_MAY_OVERTAKE: bool;

    /// The operations of a stream. What cannot be decoded is added to `faults`.
    fn decode(self, stream: &[u8], faults: &mut Vec<Violation>) -> Vec<Step<Self::Kernel>>;

    /// How to read the kernel's weight and scale streams, if it has any.
    fn filter_layout(self, kernel: &Self::Kernel) -> Option<Self::Layout>;

    /// Executes a kernel. It has `filters` if it has a [`filter_layout`](Self::filter_layout).
    fn compute(
        self,
        kernel: &Self::Kernel,
        filters: Option<&Filters>,
        machine: &mut Machine,
    ) -> Checked;

    /// The outcome of each check that needs nothing but the kernel: limits, blocks and alignment.
    fn check_kernel(self, kernel: &Self::Kernel) -> impl IntoIterator<Item = Checked>;

    fn check_dma(self, dma: &Dma) -> Checked;

    /// Whether the kernel is known to store the bytes of its first input unchanged.
    fn copies_bytes(self, _: &Self::Kernel) -> bool {
        false
    }

    /// Whether the kernel leaves the table area holding nothing of use.
    fn destroys_tables(self, kernel: &Self::Kernel) -> bool;

    fn kernel_cost(self, memory: &MemorySystem, kernel: &Self::Kernel) -> Cost;

    /// The cycles that so many words of commands take to arrive. A kernel lasts at least as long as
    /// its own do.
    fn fetch_cycles(self, _: &MemorySystem, _words: usize) -> f64 {
        0.0
    }

    fn dma_cost(self, memory: &MemorySystem, dma: &Dma) -> Cost;
}
