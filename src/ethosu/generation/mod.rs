//! The interface between the shared back end and one generation of NPU.
//!
//! Legality, lowering, the rewrites and the scheduler know the hardware only through
//! [`Generation`]. [`Target::generation`](super::target::Target::generation) picks the implementation.

mod chain;
mod check;
mod limits;
mod outline;
mod weights;
mod work;
mod written;

pub use chain::{Chain, MOST_FOLLOWERS};
pub use check::require;
pub use limits::{KernelLimit, Limits, Native};
pub use outline::{FilterTraits, Kind, MapOutline, Outline};
pub use weights::{Lane, WeightEncoder, likely_stream_bytes, read_filter};
pub use work::{Access, Work, even_sizes, over_pieces};
pub use written::WrittenWeights;

use super::binary::Run;
use super::command::{Block, KernelCommand, StreamOrder, Transfer};
use super::error::BackendError;
use super::memory::{Memory, Ports};
use super::program::{Function, Operation, Padding, Weights};

/// One NPU configuration, as the compiler sees it.
pub trait Generation: Sync {
    /// The bounds of one operation.
    fn limits(&self) -> &'static Limits;

    /// What the hardware does by itself, so that lowering needs no substitute.
    fn native(&self) -> &'static Native;

    /// Refuses an operation that is beyond the hardware, which legality and lowering should have
    /// prevented. `padding` is what the operation really uses.
    fn check(&self, operation: &Operation, padding: Padding) -> Result<(), String>;

    /// Gives a pointwise operation the kernel that computes the same values soonest.
    fn quicken(&self, operation: &mut Operation);

    /// Whether `next`, an elementwise operation that alone reads the result of `chain`, can join it.
    fn can_chain(&self, chain: &Chain, next: &Operation) -> bool;

    /// Finds what the choice of a weight format depends on. `spares_flash` rules out the formats
    /// that buy speed with size.
    fn filter_traits(&self, weights: &Weights, spares_flash: bool) -> FilterTraits;

    /// The names of the system configuration and the memory mode that apply if none is chosen.
    fn default_system(&self) -> (&'static str, &'static str);

    /// How quickly the NPU can read `memory`.
    fn bytes_per_cycle(&self, memory: &Memory) -> f64;

    /// The bytes that DMA alone can read of `source` in a cycle.
    fn transfer_rate(&self, source: &Memory) -> f64;

    /// The MAC array is fully used by stripes whose height is a multiple of this.
    fn stripe_unit(&self) -> u32;

    /// The quickest block for `work` and its cycles, or `None` if none fits the NPU's internal
    /// memory. With an `order`, only blocks that read their weights in that order count.
    ///
    /// The answer is cached under these arguments and the NPU, so it must depend on nothing else.
    fn best_block(
        &self,
        work: &Work,
        ports: &Ports,
        order: Option<StreamOrder>,
    ) -> Option<(Block, f64)>;

    /// The scheduler's estimate of how long `work` takes in `block`s.
    fn cycles(&self, work: &Work, ports: &Ports, block: &Block) -> f64;

    /// Makes the weight and scale streams of a convolution.
    fn weight_encoder(&self, outline: &Outline, order: StreamOrder) -> Box<dyn WeightEncoder>;

    /// The layout of the streams of `Kernel::Product`, if the NPU has that kernel.
    fn written_weights(&self) -> Option<WrittenWeights> {
        None
    }

    /// The table that the NPU must load to apply `function`; `None` if it is built in.
    fn table(&self, function: &Function) -> Option<Vec<u8>>;

    /// Starts one command stream. A `conservative` one has only what Vela's streams show.
    fn emitter(&self, conservative: bool) -> Box<dyn Emitter>;
}

/// Writes one command stream, with the waits that keep its commands in the order given.
pub trait Emitter {
    fn transfer(&mut self, transfer: &Transfer) -> Result<(), BackendError>;

    /// Starts one kernel: a single command, or those of a [`Chain`].
    fn kernel(&mut self, commands: &[KernelCommand<'_>]) -> Result<(), BackendError>;

    fn finish(self: Box<Self>) -> Result<Run, BackendError>;
}
