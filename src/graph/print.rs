//! A graph as text for developers: one line for each node, with every type spelled out.

use std::collections::HashMap;
use std::fmt::Write;

use xxhash_rust::xxh3::xxh3_64;

use super::{Graph, Sources, TensorId};
use crate::ops::Attribute;
use crate::tensor::Contents;

/// A constant with more values is shown as a checksum.
const MOST_VALUES_SHOWN: usize = 16;

/// Values are numbered as they appear. A node's comment names its source layer, and then the
/// layers fused into that; `layer_names` are their names.
pub fn print(graph: &Graph, sources: &Sources, layer_names: &[String]) -> String {
    let mut printer = Printer { graph, numbers: HashMap::new() };
    let mut fused = vec![String::new(); layer_names.len()];
    for (layer, host) in sources.hosts().into_iter().enumerate() {
        if let Some(host) = host.filter(|&host| host != layer) {
            _ = write!(fused[host], " + {}", layer_names[layer].escape_debug());
        }
    }
    let mut text = format!("graph({})\n", printer.definitions(&graph.inputs));
    for state in graph.states() {
        _ = writeln!(text, "  {} = state", printer.definitions(&[state]));
    }
    for (index, node) in graph.nodes.iter().enumerate() {
        let mut arguments = printer.operands(&node.inputs);
        let attributes = node.op.written_attributes().into_iter();
        // The results' types say these already.
        let attributes = attributes
            .filter(|(name, value)| *name != "out" && !matches!(value, Attribute::Types(_)));
        arguments.extend(attributes.map(|(name, value)| format!("{name}: {value}")));
        let results = printer.definitions(&node.outputs);
        let (results, layer) =
            (if results.is_empty() { "_" } else { &results }, sources.layer(index));
        let (call, name) = (arguments.join(", "), layer_names[layer].escape_debug());
        let others = std::mem::take(&mut fused[layer]);
        _ = writeln!(text, "  {results} = {}({call})  ; {name}{others}", node.op.name());
    }
    _ = writeln!(text, "  return {}", printer.operands(&graph.outputs).join(", "));
    text
}

struct Printer<'a> {
    graph: &'a Graph,
    numbers: HashMap<TensorId, usize>,
}

impl Printer<'_> {
    fn value(&mut self, id: TensorId) -> String {
        let next = self.numbers.len();
        format!("%{}", self.numbers.entry(id).or_insert(next))
    }

    fn definitions(&mut self, ids: &[TensorId]) -> String {
        let graph = self.graph;
        let typed = ids.iter().map(|&id| format!("{}: {}", self.value(id), graph[id].ty));
        typed.collect::<Vec<_>>().join(", ")
    }

    fn operands(&mut self, ids: &[TensorId]) -> Vec<String> {
        ids.iter().map(|&id| self.operand(id)).collect()
    }

    fn operand(&mut self, id: TensorId) -> String {
        let ty = &self.graph[id].ty;
        match &self.graph[id].contents {
            Contents::Constant(data) if ty.shape.elements() <= MOST_VALUES_SHOWN => {
                let shown = |value: f64| match ty.dtype().is_float() {
                    true => format!("{:?}", value as f32),
                    false => value.to_string(),
                };
                let values: Vec<_> = ty.dtype().floats(data).map(shown).collect();
                format!("{ty}{{{}}}", values.join(", "))
            }
            Contents::Constant(data) => format!("{ty}{{#{:08x}}}", xxh3_64(data) as u32),
            Contents::Placeholder => format!("{ty}{{?}}"),
            Contents::Runtime | Contents::State => self.value(id),
        }
    }
}
