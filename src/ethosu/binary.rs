//! What the back end makes of a [`Program`](super::program::Program).

use std::collections::BTreeMap;
use std::ops::Range;

use super::program::BufferId;

/// The NPU sees `constants` as region 0, the arena as region 1 and fast scratch as region 2.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binary {
    /// One per NPU step, in order.
    pub runs: Vec<Run>,
    /// Weights, scales, tables and constant feature maps, shared by all runs.
    pub constants: bytes::Bytes,
    /// Holds every buffer that is not constant or in fast scratch, those of CPU steps too.
    pub arena_bytes: u32,
    /// The part of the arena that those buffers take. Only staged weights lie above.
    pub packed_bytes: u64,
    /// The part of a dedicated SRAM that is used. 0 where the NPU has none: region 2 is then unused.
    pub fast_scratch_bytes: u32,
    /// By [`BufferId`]. `None` for a buffer that needs no memory of ours.
    pub placements: Vec<Option<Placement>>,
    /// By source node, for those with NPU operations.
    pub nodes: BTreeMap<usize, NodeCost>,
    /// The arena's contents over time, in order of execution.
    pub timeline: Vec<Moment>,
    /// The first moment at which the most bytes are alive, and its buffers: no allocation can need less.
    pub peak: Option<(Moment, Vec<BufferId>)>,
    /// Some weights were placeholders, so sizes are estimates and the binary must not be run.
    pub estimated: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// For the driver: its header, then the command stream.
    pub payload: Vec<u8>,
    /// In stream order. A node may have many.
    pub spans: Vec<CommandSpan>,
}

/// Commands that work for one source node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandSpan {
    pub node: usize,
    /// In words from the start of the command stream, not of the payload.
    pub words: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub region: Region,
    pub offset: u32,
    /// More than the dense size for padded bricks, less for a rolling buffer.
    pub bytes: u32,
    pub layout: Layout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Region {
    Constants = 0,
    Arena = 1,
    FastScratch = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    Nhwc,
    /// Bricks of 16 channels.
    Nhcwb16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeCost {
    /// Compressed weights and scales, whether or not another node shares them.
    pub weight_bytes: u32,
    /// The scheduler's own estimate. The simulator's cycle model, given the stream, is the yardstick.
    pub cycles: u64,
}

/// The arena while one operation or CPU step runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Moment {
    pub node: usize,
    /// Of the buffers alive. Weights are staged in what these leave free.
    pub bytes: u64,
}
