//! Operations, as the registers describe them when each one starts.

use std::ops::Range;

use super::{Dma, FeatureMap, Grid, Input, Orientation};
use crate::memory::Span;

#[derive(Clone, Debug)]
pub(crate) struct Step<K> {
    pub word: usize,
    pub action: Action<K>,
}

#[derive(Clone, Debug)]
pub(crate) enum Action<K> {
    Kernel(Box<K>),
    /// The kernels of a chain that come before a wait inside it. The whole chain follows.
    ChainStart(Box<K>),
    Dma(Dma),
    /// Waits until at most this many transfers are unfinished.
    DmaWait(usize),
    /// Waits until at most this many kernels are unfinished.
    KernelWait(usize),
}

/// What a kernel, which is any operation but a DMA, reads and writes, and in which order.
pub(crate) trait Operation: Send + Sync {
    /// `"conv"`, `"add"` and so on.
    fn name(&self) -> &'static str;

    fn grid(&self) -> Grid;

    /// BLOCKDEP: how many of its jobs may run before the previous kernel has ended.
    fn block_dependency(&self) -> usize;

    /// The feature maps that it reads from memory.
    fn inputs(&self) -> impl Iterator<Item = Input<'_>>;

    /// The feature map that it writes to memory, unless it keeps its result inside the NPU.
    fn output(&self) -> Option<&FeatureMap>;

    /// How the axes of the grid lie in the output.
    fn orientation(&self) -> Orientation {
        Orientation::PLAIN
    }

    fn weight_streams(&self) -> impl Iterator<Item = Span>;

    fn scale_streams(&self) -> impl Iterator<Item = Span>;

    /// The bytes of the table area that it looks values up in.
    fn tables(&self) -> impl Iterator<Item = Range<usize>>;

    /// The weight and scale streams, with their names.
    fn streams(&self) -> impl Iterator<Item = (&'static str, Span)> {
        let weights = self.weight_streams().map(|span| ("the weight stream", span));
        weights.chain(self.scale_streams().map(|span| ("the scale stream", span)))
    }
}
