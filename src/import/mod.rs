//! Turns a graph from another format into text that a person can edit, and a weights file.

#[cfg(feature = "cli")]
pub mod blocks;
#[cfg(feature = "float")]
mod float;
mod names;
mod printer;
#[cfg(feature = "cli")]
pub mod sketch;
#[cfg(feature = "cli")]
pub mod update;

use std::path::Path;

#[cfg(feature = "cli")]
pub use self::float::names_onnx;
#[cfg(feature = "float")]
pub use self::float::{as_floats, computable, read_to_fit};
#[cfg(feature = "cli")]
pub use self::printer::structure_of;
use crate::diagnostics::Problem;
use crate::files;
use crate::formats::input_shapes::InputShape;
use crate::formats::weights::Weights;
use crate::formats::{tflite, tosa};
use crate::graph::Graph;
use crate::ops::Op;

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
    read_shaped(path, &[], &[])
}

/// As [`read_graph`], with sizes for inputs that the file leaves open. An ONNX model ends at
/// the tensors named `outputs`, if there are any.
pub fn read_shaped(
    path: &Path,
    shapes: &[InputShape],
    outputs: &[String],
) -> Result<Graph, String> {
    files::read(path)
        .and_then(|bytes| {
            #[cfg(feature = "float")]
            if float::is_onnx(path, &bytes) {
                return float::read_onnx(path, bytes, shapes, outputs);
            }
            if !outputs.is_empty() {
                return Err(
                    "`--outputs` is for an ONNX model; import this one, and edit its result"
                        .to_owned(),
                );
            }
            // The contents decide; the name only picks the complaint about a file that is neither.
            let is_tosa = tosa::is_tosa(&bytes) || (names_tosa(path) && !tflite::is_tflite(&bytes));
            if is_tosa && !shapes.is_empty() {
                return Err(
                    "a TOSA graph has fixed shapes, and takes no `--input-shape`".to_owned()
                );
            }
            let graph = if is_tosa { tosa::read(&bytes) } else { tflite::read(bytes, shapes) };
            graph.map_err(|error| error.to_string())
        })
        .map_err(|cause| format!("cannot read `{}`: {cause}", path.display()))
}

/// The graph of a `.tflite` file as firmware would run it; `None` for a model in another format.
#[cfg(feature = "cli")]
pub fn read_as_stored(path: &Path) -> Result<Option<Graph>, String> {
    match files::read(path) {
        Ok(bytes) if tflite::is_tflite(&bytes) => tflite::read_as_stored(bytes)
            .map(Some)
            .map_err(|cause| format!("cannot read `{}`: {cause}", path.display())),
        _ => read_graph(path).map(|_| None),
    }
}

/// Imports `graph`, read from `path`, as a model named after that file, or as one for each
/// signature. The text refers to its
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

/// What the user should know about how `graph` and its siblings were read.
pub fn remarks(graph: &Graph) -> Vec<Problem<()>> {
    [graph].into_iter().chain(&graph.siblings).flat_map(|one| one.remarks.clone()).collect()
}
