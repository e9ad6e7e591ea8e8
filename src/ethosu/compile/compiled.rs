//! What compiling a graph gives: the graph to write, and what became of each source node.

use std::fmt;
use std::ops::Range;

use crate::diagnostics::byte_size;
use crate::ethosu::binary::Layout;
use crate::ethosu::error::BackendError;
use crate::graph::Graph;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Compiled {
    /// `ethos-u` nodes and CPU nodes, with arena offsets on its tensors.
    pub graph: Graph,
    /// What the tensors need. TensorFlow Lite Micro adds its own bookkeeping.
    pub arena_bytes: u32,
    /// The part of a dedicated SRAM that is used.
    pub fast_scratch_bytes: u32,
    /// Some constants were placeholders: sizes are estimates, and the graph must not be run.
    pub estimated: bool,
    /// One for each node of the source graph.
    pub nodes: Vec<NodeFacts>,
    /// `None` if nothing runs.
    pub peak: Option<Peak>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeFacts {
    /// How each result is stored; `None` for one that is never written out.
    pub layouts: Vec<Option<Layout>>,
    /// Compressed weights and scales.
    pub weight_bytes: u32,
    /// The scheduler's estimate.
    pub cycles: u64,
    /// The most bytes alive in the arena while the node runs.
    pub live_bytes: u64,
    /// Empty for a CPU node, and for one that costs the NPU nothing.
    pub commands: Vec<Commands>,
}

/// A stretch of one command stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commands {
    /// Which `ethos-u` node of the compiled graph, counting only those.
    pub run: usize,
    /// In words from the start of the command stream, not of the payload.
    pub words: Range<usize>,
}

/// The moment at which the arena is fullest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peak {
    /// The source node that runs then.
    pub node: usize,
    /// Alive then. No allocation of this schedule can need less.
    pub bytes: u64,
    /// What the allocation does need for the tensors, without staged weights.
    pub packed_bytes: u64,
    /// Names and sizes of the tensors alive, largest first.
    pub tensors: Vec<(String, u64)>,
}

/// How close the allocation is to its lower bound.
impl fmt::Display for Peak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of the arena, ", byte_size(self.packed_bytes))?;
        match self.packed_bytes.saturating_sub(self.bytes) {
            0 => write!(f, "no more than is alive at the peak"),
            waste => write!(f, "{} more than is alive at the peak", byte_size(waste)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompileError {
    /// The index and name of the source node at fault, if one is.
    pub node: Option<(usize, String)>,
    pub cause: BackendError,
}

impl CompileError {
    pub(super) fn new(graph: &Graph, cause: BackendError) -> Self {
        let index = match &cause {
            BackendError::DoesNotFit(overflow) => Some(overflow.node),
            BackendError::Unsupported { node, .. } => Some(*node),
            BackendError::TooLarge { .. } | BackendError::TooMany { .. } => None,
        };
        let node = index.and_then(|index| Some((index, graph.nodes.get(index)?.name.clone())));
        Self { node, cause }
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.node {
            Some((_, name)) => write!(f, "at `{}`: {}", name.escape_debug(), self.cause),
            None => self.cause.fmt(f),
        }
    }
}

impl std::error::Error for CompileError {}
