//! Turns a graph from another format into text that a person can edit, and a weights file.

#[cfg(feature = "float")]
mod float;
mod names;
mod printer;
#[cfg(feature = "cli")]
pub mod update;

use std::path::Path;

#[cfg(feature = "float")]
pub use self::names::tensor_names;
use crate::diagnostics::{Problem, counted, rule};
use crate::files;
use crate::formats::weights::Weights;
use crate::formats::{tflite, tosa};
use crate::graph::Graph;
use crate::ops::Op;

rule!(FOLDED_SHAPES, "folded-shapes", Note);

pub struct Imported {
    pub text: String,
    pub weights: Weights,
}

/// Whether `path` holds a model in another format, and not Avior's own text.
pub fn is_foreign(path: &Path) -> bool {
    !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("avior"))
}

pub fn names_tosa(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("tosa"))
}

/// The graph in a file of another format, compiled or not. The error names the file.
pub fn read_graph(path: &Path) -> Result<Graph, String> {
    files::read(path)
        .and_then(|bytes| {
            #[cfg(feature = "float")]
            if float::is_onnx(path, &bytes) {
                return float::read_onnx(path, bytes);
            }
            // The contents decide; the name only picks the complaint about a file that is neither.
            let is_tosa = tosa::is_tosa(&bytes) || (names_tosa(path) && !tflite::is_tflite(&bytes));
            let graph = if is_tosa { tosa::read(&bytes) } else { tflite::read(bytes) };
            graph.map_err(|error| error.to_string())
        })
        .map_err(|cause| format!("cannot read `{}`: {cause}", path.display()))
}

/// Imports `graph`, read from `path`, as a model named after that file. The text refers to its
/// weights as `weights_path`.
pub fn import(graph: &Graph, path: &Path, weights_path: &str) -> Result<Imported, String> {
    if is_compiled(graph) {
        let npu = crate::inspect::compiled_for(graph).map_or("an Ethos-U", |npu| npu.name());
        return Err(format!(
            "`{}` is already compiled, for {npu}; pass the model that it was made from, or use \
             `avior inspect` or `avior run`",
            path.display()
        ));
    }
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    Ok(printer::print(graph, &names::identifier(&stem, "main"), weights_path))
}

pub fn is_compiled(graph: &Graph) -> bool {
    graph.nodes.iter().any(|node| matches!(node.op, Op::EthosU(_)))
}

/// What the user should know about how `graph` was read.
pub fn note(graph: &Graph) -> Option<Problem<()>> {
    let shapes: Vec<_> = graph.inputs.iter().map(|&id| graph[id].ty.shape.to_string()).collect();
    let message = format!(
        "a dynamic batch is taken as 1: {} on shapes folded into constants for an input of {}",
        counted(graph.folded, "operator"),
        shapes.join(" and ")
    );
    let help = "for another batch, convert the model with that batch fixed";
    (graph.folded > 0).then(|| Problem::new(&FOLDED_SHAPES, (), message).help(help))
}
