//! Named rewrites of the graph. They know no file format, no source text and no NPU.
//!
//! Most passes are rules. A rule looks at one node and its neighbours, and may return a
//! [`Patch`]; it is tried again wherever a patch has changed something. `docs/passes.md` says more.

mod bricks;
pub mod builtins;
mod concats;
pub mod constants;
pub mod control;
mod duplicates;
#[cfg(feature = "float")]
pub mod float;
pub mod integer;
mod islands;
mod layout;
pub mod mend;
pub mod shapes;
mod slices;
mod state_copies;
pub mod tables;
#[cfg(test)]
pub mod tests;
pub mod trace;

pub use bricks::CANCEL_BRICKS;
pub use constants::FOLD_CONSTANTS;
pub use layout::CANCEL_TRANSPOSES;
pub use state_copies::SKIP_STATE_COPIES;
pub use tables::FUSE_TABLES;

use std::collections::{HashSet, VecDeque};

use crate::graph::{Editor, Graph, Patch, Sources, print, verify};

/// For a graph that was read from a TFLite file.
pub static AFTER_TFLITE: &[&Pass] = &[
    &SKIP_STATE_COPIES,
    &builtins::DILATE,
    &builtins::SPELL_OUT_BATCHES,
    &islands::NARROW_MOVES,
    &islands::TABULATE_FLOATS,
    &FOLD_CONSTANTS,
];

/// For one that had loops, after those.
pub static AFTER_UNROLLING: &[&Pass] = &[
    &concats::SLICE_CONCATS,
    &FOLD_CONSTANTS,
    &concats::FLATTEN_CONCATS,
    &islands::NARROW_MOVES,
    &islands::TABULATE_FLOATS,
    &FOLD_CONSTANTS,
];

/// A rule stops after this many patches for each node, so that a pass takes linear time.
const PATCHES_PER_NODE: usize = 64;

pub struct Pass {
    pub name: &'static str,
    pub body: Body,
}

pub enum Body {
    Rule(fn(&Editor, usize) -> Option<Patch<'_>>),
    /// For a pass that surveys the graph first, and then commits its own patches.
    Whole(fn(&mut Editor)),
}

#[cfg(test)]
inventory::collect!(&'static Pass);

/// Declares a pass, which `--print-after` and the file tests then know by its name.
macro_rules! pass {
    ($(#[$doc:meta])* $visibility:vis $constant:ident, $name:literal, $kind:ident($body:expr)) => {
        $(#[$doc])*
        $visibility static $constant: $crate::passes::Pass =
            $crate::passes::Pass { name: $name, body: $crate::passes::Body::$kind($body) };
        inventory::submit!($crate::passes::trace::Step($name));
        #[cfg(test)]
        inventory::submit!(&$constant);
    };
}
pub(crate) use pass;

/// `graph` after `passes`, for a caller who has no use for the sources of its nodes.
pub fn run(graph: Graph, passes: &[&Pass]) -> Graph {
    run_on(Editor::new(graph), passes).0
}

/// # Panics
///
/// In a debug build, if a pass breaks a graph that was sound.
pub fn run_on(mut editor: Editor, passes: &[&Pass]) -> (Graph, Sources) {
    let graph = editor.settled().0;
    let is_verified = cfg!(debug_assertions) && !passes.is_empty() && verify(graph).is_ok();
    let interface = |graph: &Graph| -> Vec<_> {
        graph.inputs.iter().chain(&graph.outputs).map(|&id| graph[id].ty.clone()).collect()
    };
    let types = interface(graph);
    let is_shown = passes.iter().any(|pass| trace::is_wanted(pass.name));
    let names: Vec<_> =
        graph.nodes.iter().filter(|_| is_shown).map(|node| node.name.clone()).collect();
    for pass in passes {
        match pass.body {
            Body::Rule(rule) => apply_everywhere(&mut editor, rule),
            Body::Whole(body) => body(&mut editor),
        }
        let is_changed = editor.settle();
        let (graph, sources) = editor.settled();
        trace::after(pass.name, || print(graph, sources, &names));
        if is_verified && is_changed {
            if let Err(fault) = verify(graph) {
                panic!("the pass `{}` broke the graph: {fault}", pass.name);
            }
            assert!(interface(graph) == types, "the pass `{}` changed the interface", pass.name);
        }
    }
    editor.finish()
}

fn apply_everywhere(editor: &mut Editor, rule: fn(&Editor, usize) -> Option<Patch<'_>>) {
    let mut queue: VecDeque<_> = editor.nodes().collect();
    let mut queued: HashSet<_> = queue.iter().copied().collect();
    let mut patches_left = PATCHES_PER_NODE * queue.len();
    while let Some(node) = queue.pop_front().filter(|_| patches_left > 0) {
        queued.remove(&node);
        let patch = editor.is_open(node).then(|| rule(editor, node)).flatten();
        if let Some(edits) = patch.map(Patch::finish) {
            patches_left -= 1;
            // Depth first, so that a rewrite is followed up before later nodes are looked at.
            for next in editor.commit(edits).into_iter().rev() {
                if queued.insert(next) {
                    queue.push_front(next);
                }
            }
        }
    }
}
