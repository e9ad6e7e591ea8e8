//! From a graph with placements to a graph of `ethos-u` and CPU operators.

mod compiled;

pub use compiled::{Commands, CompileError, Compiled, NodeFacts, Peak};

use super::error::BackendError;
use super::host::Host;
use super::target::Target;
use crate::graph::{Graph, Placement};

/// `placements` has one entry for each node, and says `Npu` only where legality allows it.
pub fn compile(
    graph: &Graph,
    _placements: &[Placement],
    _target: &Target,
    _host: &dyn Host,
) -> Result<Compiled, CompileError> {
    let reason = "lowering is not written yet".to_owned();
    Err(CompileError::new(graph, BackendError::Unsupported { node: 0, reason }))
}
