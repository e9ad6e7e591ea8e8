//! ONNX files, float or quantized. `docs/onnx.md` says what is taken.
//!
//! The nodes that the outputs need (`order`) are translated one by one (`walk`, `operators`) into
//! a graph in ONNX's own layout (`emit`, `compose`), which the float passes then simplify.

mod call;
mod compose;
mod emit;
mod inputs;
mod operators;
mod order;
mod schema;
mod tensors;
#[cfg(test)]
mod tests;
mod walk;

use std::path::Path;

use bytes::Bytes;
use prost::Message;

use self::emit::Emitter;
use self::schema::{Body, Census, ModelFile, Stored};
use self::tensors::External;
use self::walk::{Scope, Walk};
use super::error::{Error, Result};
use crate::diagnostics::near_miss;
use crate::graph::{Graph, Tensor};
use crate::ops::{Op, Reshape};
use crate::passes;
use crate::tensor::Contents;

const OPSETS: std::ops::RangeInclusive<i64> = 7..=29;
/// Nodes or stored tensors in a file; nodes also once its functions are written out.
const MAX_NODES: usize = 100_000;
/// Layers before any are fused, with recurrent ones unrolled.
const MAX_LAYERS: usize = 100_000;
/// Branches and functions within each other.
const MAX_NESTING: usize = 16;

/// Whether `bytes` start as exporters start a model: with its version, and then a text or a graph.
pub fn is_onnx(bytes: &[u8]) -> bool {
    matches!(bytes, [0x08, 2..=30, 0x12 | 0x1a | 0x22 | 0x28 | 0x32 | 0x3a, ..])
}

/// A decoded file, whose graph is yet to be made.
pub struct File {
    model: ModelFile,
    length: usize,
}

impl File {
    pub fn decode(bytes: Bytes) -> Result<Self> {
        let damaged = |error| Error::damaged(format!("this is not a whole ONNX model: {error}"));
        let census = Census::decode(bytes.clone()).map_err(damaged)?.graph.unwrap_or_default();
        if census.nodes.len().max(census.initializers.len()) > MAX_NODES {
            return Err(Error::new(format!("it has more than {MAX_NODES} nodes or tensors")));
        }
        Ok(Self { length: bytes.len(), model: ModelFile::decode(bytes).map_err(damaged)? })
    }

    fn body(&self) -> Result<&Body> {
        self.model.graph.as_ref().ok_or_else(|| Error::damaged("it holds no ONNX graph"))
    }

    fn opset(&self) -> Result<i64> {
        let standard = self.model.opsets.iter().find(|opset| schema::is_standard(&opset.domain));
        let version = standard.ok_or_else(|| Error::damaged("it names no opset"))?.version;
        if OPSETS.contains(&version) {
            return Ok(version);
        }
        let (first, last) = OPSETS.into_inner();
        Err(Error::new(format!("it uses opset {version}, and Avior reads {first} to {last}"))
            .help("export it for one of those, or convert it with `onnx.version_converter`"))
    }

    /// The names of the tensors to compute: those `wanted`, or else the model's outputs.
    fn outputs<'a>(&'a self, wanted: &'a [String]) -> Result<Vec<&'a str>> {
        let body = self.body()?;
        let results = || body.nodes.iter().flat_map(|node| &node.outputs).map(String::as_str);
        if let Some(name) = wanted.iter().find(|&name| results().all(|own| own != name)) {
            let node = body.nodes.iter().find(|node| node.name == *name);
            let meant = node.and_then(|node| node.outputs.first().map(String::as_str));
            let hint = meant.or_else(|| near_miss(name, results()));
            let hint = hint.map_or(String::new(), |hint| format!("; did you mean {hint:?}?"));
            return Err(Error::new(format!("no node has a result called {name:?}{hint}")));
        }
        match (wanted, &body.outputs[..]) {
            ([], []) => Err(Error::no_outputs()),
            ([], own) => Ok(own.iter().map(|output| output.name.as_str()).collect()),
            _ => Ok(wanted.iter().map(String::as_str).collect()),
        }
    }

    /// The name and the extents of each input, where `None` is open. With `outputs`, those that
    /// only the rest of the model reads are left out.
    pub fn inputs(&self, outputs: &[String]) -> Result<Vec<(String, Vec<Option<usize>>)>> {
        let found = inputs::declared(self.body()?, &self.outputs(outputs)?, outputs.is_empty())?;
        Ok(found.into_iter().map(|input| (input.name.to_owned(), input.extents)).collect())
    }

    /// The inputs that are one whole number without axes, such as a sample rate.
    pub fn settings(&self) -> Vec<String> {
        self.model.graph.iter().flat_map(inputs::settings).map(|own| own.0.to_owned()).collect()
    }

    /// Makes a constant of the input `name`, if that is one of [`Self::settings`]. Says whether it is.
    pub fn fix(&mut self, name: &str, value: i64) -> bool {
        let Some(body) = &mut self.model.graph else { return false };
        let found = inputs::settings(body).find(|own| own.0 == name);
        let Some((_, code, dtype)) = found.filter(|own| own.2.range().contains(&value)) else {
            return false;
        };
        let mut raw = Vec::new();
        dtype.push_integer(value, &mut raw);
        body.initializers.push(Stored {
            name: name.into(),
            code,
            raw: raw.into(),
            ..Stored::default()
        });
        true
    }

    /// The graph for inputs of these `shapes`, one for each of [`Self::inputs`]. It ends at the
    /// tensors named `outputs`, if there are any. External data lies beside `path`.
    pub fn graph(&self, path: &Path, shapes: &[Vec<usize>], outputs: &[String]) -> Result<Graph> {
        let (body, names) = (self.body()?, self.outputs(outputs)?);
        let mut walk =
            Walk::new(&self.model, self.opset()?, Emitter::new(), External::beside(path));
        walk.out.allow_for(self.length);
        let mut scope = Scope::of(body);
        let inputs = inputs::declared(body, &names, outputs.is_empty())?;
        let nodes = order::needed(&body.nodes, &names)?;
        let is_function = |node: &_| walk.function(node).is_some();
        order::require_known(&nodes, inputs.iter().map(|input| input.name), is_function)?;
        for (input, shape) in inputs.iter().zip(shapes) {
            let tensor = Tensor::new(input.name, input.ty(shape)?, Contents::Runtime);
            let id = walk.out.graph.add_tensor(tensor);
            walk.out.graph.inputs.push(id);
            scope.values.insert(input.name, Some(id));
        }
        let results = walk.results(&mut scope, &body.nodes, &names)?;
        let mut out = walk.out;
        for (name, result) in names.into_iter().zip(results) {
            // A copy, since the result may be an input or another output. A pass drops the rest.
            let copy = out.defer(Op::Reshape(Reshape::to(&out.shape(result))), &[result]);
            let copy = copy.map_err(|error| error.at(format!("output {name:?}")))?;
            name.clone_into(&mut out.graph[copy].name);
            out.graph.outputs.push(copy);
        }
        Ok(passes::run(pruned(out.graph), passes::float::SIMPLIFY))
    }
}

/// `graph` with only the nodes that its outputs need, each named after its result.
fn pruned(mut graph: Graph) -> Graph {
    let mut live = graph.live_nodes().into_iter();
    graph.nodes.retain(|_| live.next() == Some(true));
    for node in &mut graph.nodes {
        node.name.clone_from(&graph.tensors[node.outputs[0].0].name);
    }
    graph
}
