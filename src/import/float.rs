//! Reads ONNX, and makes a graph of floats ready for the quantizer.

use std::path::Path;

use bytes::Bytes;

use crate::formats::input_shapes::{self, DeclaredInput, InputShape};
use crate::formats::{onnx, tflite};
use crate::graph::{Graph, Tensor};
use crate::ops::Op;
use crate::tensor::Shape;

/// `graph`, read from `path`, as [`tflite::as_floats`] leaves it; as it is if any of it is quantized.
pub fn as_floats(graph: Graph, path: &Path) -> Result<Graph, String> {
    let is_quantized = |own: &Tensor| own.ty.element.is_quantized() && !own.contents.is_constant();
    if super::is_compiled(&graph) || graph.tensors.iter().any(is_quantized) {
        return Ok(graph);
    }
    tflite::as_floats(graph).map_err(|error| format!("cannot read `{}`: {error}", path.display()))
}

/// As [`as_floats`] where that lets Avior compute the graph, as one with half-float or 8-bit weights
/// alone; or else `graph`.
pub fn computable(graph: Graph) -> Graph {
    let is_known = |graph: &Graph| graph.nodes.iter().all(|own| !matches!(own.op, Op::Foreign(_)));
    if is_known(&graph) {
        return graph;
    }
    as_floats(graph.clone(), Path::new("")).ok().filter(is_known).unwrap_or(graph)
}

pub fn names_onnx(path: &Path) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case("onnx"))
}

pub fn is_onnx(path: &Path, bytes: &[u8]) -> bool {
    onnx::is_onnx(bytes) || names_onnx(path) && bytes.first() == Some(&0x08)
}

/// An open first extent is a batch, and is 1 unless `given` says otherwise.
pub fn read_onnx(
    path: &Path,
    bytes: Bytes,
    given: &[InputShape],
    outputs: &[String],
) -> Result<Graph, String> {
    let (file, given) = decode(bytes, given)?;
    let inputs = file.inputs(outputs).map_err(|error| error.to_string())?.into_iter();
    let inputs: Vec<_> =
        inputs.map(|(name, extents)| DeclaredInput { names: vec![name], extents }).collect();
    let assigned = input_shapes::assign(&given, &inputs).map_err(|error| error.to_string())?;
    let shape =
        |(input, given): (&DeclaredInput, Option<Shape>)| match (given, &input.open_axes()[..]) {
            (Some(shape), _) => Ok(shape.0),
            (None, []) => Ok(input.extents.iter().map(|extent| extent.unwrap_or(1)).collect()),
            (None, _) => {
                let extents =
                    input.extents.iter().map(|own| own.map_or("?".to_owned(), |n| n.to_string()));
                let (name, extents) =
                    (input.names[0].escape_debug(), Vec::from_iter(extents).join(","));
                Err(format!(
                    "the shape of an input is open; fill in `--input-shape {name}={extents}`"
                ))
            }
        };
    let shapes: Vec<_> = inputs.iter().zip(assigned).map(shape).collect::<Result<_, _>>()?;
    graph_of(&file, path, &shapes, outputs)
}

/// The file, and those of `given` that are shapes. The others are values for inputs without axes.
fn decode(bytes: Bytes, given: &[InputShape]) -> Result<(onnx::File, Vec<InputShape>), String> {
    let mut file = onnx::File::decode(bytes).map_err(|error| error.to_string())?;
    let mut shapes = given.to_vec();
    shapes.retain(|own| match (&own.name, &own.shape[..]) {
        (Some(name), &[value]) => !file.fix(name, value as i64),
        _ => true,
    });
    Ok((file, shapes))
}

fn graph_of(
    file: &onnx::File,
    path: &Path,
    shapes: &[Vec<usize>],
    outputs: &[String],
) -> Result<Graph, String> {
    file.graph(path, shapes, outputs).map_err(|error| error.to_string() + &fixing_hint(file))
}

fn fixing_hint(file: &onnx::File) -> String {
    let Some(name) = file.settings().pop() else { return String::new() };
    let name = name.escape_debug();
    format!("\nif the input `{name}` is always the same, fix it: `--input-shape {name}=VALUE`")
}

/// The graph in a file of another format. For an ONNX file with no `given` shapes, `fit` gets the
/// inputs' names and extents, of which `None` is open, and gives their shapes.
pub fn read_to_fit(
    path: &Path,
    given: &[InputShape],
    outputs: &[String],
    fit: impl FnOnce(&[(String, Vec<Option<usize>>)]) -> Result<Vec<Vec<usize>>, String>,
) -> Result<Graph, String> {
    let bytes = crate::files::read(path).ok().filter(|bytes| is_onnx(path, bytes));
    let cannot = |error: String| format!("cannot read `{}`: {error}", path.display());
    let decoded = bytes.map(|bytes| decode(bytes, given)).transpose().map_err(cannot)?;
    let Some((file, _)) = decoded.filter(|(_, shapes)| shapes.is_empty()) else {
        return super::read_shaped(path, given, outputs);
    };
    let inputs = file.inputs(outputs).map_err(|error| cannot(error.to_string()))?;
    let shapes = fit(&inputs).map_err(|cause| cause + &fixing_hint(&file))?;
    graph_of(&file, path, &shapes, outputs).map_err(cannot)
}
