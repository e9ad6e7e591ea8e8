//! Opens a model as a graph of floats, for the quantizer.

use std::path::Path;

use bytes::Bytes;

use crate::formats::onnx;
use crate::graph::Graph;

pub fn is_onnx(path: &Path, bytes: &[u8]) -> bool {
    let is_named = path.extension().is_some_and(|own| own.eq_ignore_ascii_case("onnx"));
    onnx::is_onnx(bytes) || is_named && bytes.first() == Some(&0x08)
}

/// An open first extent is a batch, and is 1.
pub fn read_onnx(path: &Path, bytes: Bytes) -> Result<Graph, String> {
    let file = onnx::File::decode(bytes).map_err(|error| error.to_string())?;
    let inputs = file.inputs(&[]).map_err(|error| error.to_string())?;
    let shape = |(name, extents): (String, Vec<Option<usize>>)| {
        let extent = |(axis, extent): (usize, Option<usize>)| extent.or((axis == 0).then_some(1));
        let shape: Option<_> = extents.into_iter().enumerate().map(extent).collect();
        shape.ok_or_else(|| format!("the shape of input {name:?} is open"))
    };
    let shapes: Vec<_> = inputs.into_iter().map(shape).collect::<Result<_, _>>()?;
    file.graph(path, &shapes, &[]).map_err(|error| error.to_string())
}
