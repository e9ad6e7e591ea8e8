//! Imports a model as Avior 0.1.0 did, so that `--update` finds the keys of text from then.

use std::collections::HashSet;
use std::path::Path;

use crate::formats::weights::Weights;
use crate::formats::{tflite, tosa};
use crate::graph::{Graph, Node};
use crate::ops::Op;
use crate::{files, import};

/// The weights of the model at `path`, if that version could read it. `old` tells which operators
/// it left foreign.
pub fn weights(path: &Path, old: &Weights) -> Option<Weights> {
    let calls = old.origins.values().filter_map(|origin| origin.structure.strip_prefix("foreign("));
    // Each call up to the quote that ends the operator's name.
    let calls: HashSet<_> =
        calls.filter_map(|call| Some(&call[..call.match_indices('"').nth(1)?.0])).collect();
    let was_foreign = |graph: &Graph, node: &Node| {
        let Op::Foreign(op) = &node.op else { return false };
        let types = node.inputs.iter().map(|&id| &graph[id].ty);
        let operands: String = types.map(|ty| import::structure_of(ty) + ", ").collect();
        calls.contains(format!("{operands}name: \"{}", op.name).as_str())
    };
    let bytes = files::read(path).ok()?;
    let graph = match tosa::is_tosa(&bytes) {
        true => tosa::read_as_first_release(&bytes),
        false => tflite::read_as_first_release(bytes, &was_foreign),
    };
    Some(import::import(&graph.ok()?, path, "").ok()?.weights)
}
