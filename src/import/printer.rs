//! Writes a graph as one `let` for each layer. Every trained number goes to the weights file.

use std::collections::HashMap;

use super::Imported;
use super::names::{WEIGHTS, identifier, tensor_names};
use crate::formats::weights::{Entry, Origin, Weights};
use crate::graph::{Graph, Node, TensorId};
use crate::ops::{Arity, Attribute};
use crate::syntax::quote;
use crate::tensor::{Contents, Element, TensorType};

pub fn print(graph: &Graph, model: &str, weights_path: &str) -> Imported {
    let mut printer = Printer { graph, names: tensor_names(graph), weights: Weights::default() };
    let inputs = graph.inputs.iter().enumerate().map(|(position, &id)| {
        let (name, ty) = (printer.names[&id].clone(), &graph[id].ty);
        let origin = Origin { place: format!("input {position}"), structure: structure_of(ty) };
        format!("{name}: {}", printer.tensor_type(ty, &name, origin))
    });
    let inputs = inputs.collect::<Vec<_>>().join(", ");
    let mut lines = printer.states();
    lines.extend(graph.nodes.iter().enumerate().map(|(index, node)| printer.node(index, node)));
    let outputs = graph.outputs.iter().enumerate().map(|(position, &id)| {
        let (place, structure) = (format!("output {position}"), structure_of(&graph[id].ty));
        printer.tensor(id, &format!("constants.output{position}"), Origin { place, structure })
    });
    lines.push(grouped(outputs.collect()));

    let mut text = String::new();
    if !printer.weights.entries.is_empty() {
        text += &format!("weights {WEIGHTS} = {};\n\n", quote(weights_path));
    }
    text += &printer.interface().unwrap_or_default();
    let model = if model == WEIGHTS { "main" } else { model };
    text += &format!("model {model}({inputs}) {{\n    {}\n}}\n", lines.join("\n    "));
    Imported { text, weights: printer.weights }
}

struct Printer<'a> {
    graph: &'a Graph,
    /// How the text refers to each tensor met so far.
    names: HashMap<TensorId, String>,
    weights: Weights,
}

impl Printer<'_> {
    fn states(&mut self) -> Vec<String> {
        let tensors = self.graph.tensors.iter().enumerate();
        let states = tensors.filter(|(_, tensor)| tensor.contents == Contents::State).enumerate();
        let lines = states.map(|(position, (index, tensor))| {
            let (name, ty) = (self.names[&TensorId(index)].clone(), &tensor.ty);
            let origin = Origin { place: format!("state {position}"), structure: structure_of(ty) };
            let suffix = if tensor.initial.is_some() { ".element" } else { "" };
            let mut arguments =
                vec![self.tensor_type(ty, &format!("{name}{suffix}"), origin.clone())];
            arguments.extend(tensor.initial.clone().map(|values| {
                let origin = Origin { place: format!("{}, initial", origin.place), ..origin };
                self.store(&format!("{name}.initial"), Entry::Tensor(ty.clone(), values), origin)
            }));
            format!("let {name} = state({});", arguments.join(", "))
        });
        lines.collect()
    }

    fn node(&mut self, index: usize, node: &Node) -> String {
        let signature = node.op.signature();
        let results: Vec<_> = node.outputs.iter().map(|id| self.names[id].clone()).collect();
        let layer = results.first().cloned().unwrap_or_else(|| format!("effect{index}"));
        let structure = self.structure(node);
        let origin = |part: &str| Origin {
            place: format!("operator {index}, {part}"),
            structure: structure.clone(),
        };
        let mut arguments = Vec::new();
        for (position, &id) in node.inputs.iter().enumerate() {
            let role = match signature.operand(position).filter(|spec| spec.arity != Arity::Many) {
                Some(spec) => identifier(spec.name, "operand"),
                None => format!("input{position}"),
            };
            arguments.push(self.tensor(id, &format!("{layer}.{role}"), origin(&role)));
        }
        for (name, attribute) in node.op.written_attributes() {
            let key = format!("{layer}.{name}");
            let value = match &attribute {
                Attribute::Element(element) => self.element(element, &key, origin(name)),
                Attribute::Types(types) => {
                    let types = types.iter().enumerate().map(|(at, ty)| {
                        self.tensor_type(
                            ty,
                            &format!("{key}.{at}"),
                            origin(&format!("{name} {at}")),
                        )
                    });
                    format!("[{}]", types.collect::<Vec<_>>().join(", "))
                }
                Attribute::Text(text) => quote(text),
                other => other.to_string(),
            };
            arguments.push(format!("{name}: {value}"));
        }
        let pattern = if results.is_empty() { "_".to_owned() } else { grouped(results) };
        format!("let {pattern} = {}({});", signature.name, arguments.join(", "))
    }

    /// The call of `node`, with the types of its operands and nothing that training changes.
    fn structure(&self, node: &Node) -> String {
        let operands = node.inputs.iter().map(|&id| structure_of(&self.graph[id].ty));
        let attributes =
            node.op.written_attributes().into_iter().filter_map(|(name, value)| match value {
                Attribute::Element(element) => Some(format!("{name}: {}", element.dtype)),
                Attribute::Types(_) => None,
                other => Some(format!("{name}: {other}")),
            });
        format!("{}({})", node.op.name(), operands.chain(attributes).collect::<Vec<_>>().join(", "))
    }

    /// A constant is stored under `key` when it is first met.
    fn tensor(&mut self, id: TensorId, key: &str, origin: Origin) -> String {
        if let Some(name) = self.names.get(&id) {
            return name.clone();
        }
        let tensor = &self.graph[id];
        let spelling = match tensor.contents.data() {
            Some(data) => self.store(key, Entry::Tensor(tensor.ty.clone(), data.clone()), origin),
            None => format!("placeholder({})", self.tensor_type(&tensor.ty, key, origin)),
        };
        self.names.insert(id, spelling.clone());
        spelling
    }

    fn tensor_type(&mut self, ty: &TensorType, key: &str, origin: Origin) -> String {
        format!("{}{}", self.element(&ty.element, key, origin), ty.shape)
    }

    fn element(&mut self, element: &Element, key: &str, origin: Origin) -> String {
        match element.quantization.clone().filter(|_| element.dtype.is_integer()) {
            Some(quantization) => {
                let path = self.store(key, Entry::Quantization(quantization), origin);
                format!("{}({path})", element.dtype)
            }
            None => element.dtype.to_string(),
        }
    }

    fn store(&mut self, key: &str, entry: Entry, origin: Origin) -> String {
        self.weights.entries.insert(key.to_owned(), entry);
        self.weights.origins.insert(key.to_owned(), origin);
        format!("{WEIGHTS}.{key}")
    }

    /// The annotation that keeps the names by which firmware and scripts find inputs and outputs.
    fn interface(&self) -> Option<String> {
        let graph = self.graph;
        let list = |names: &[String]| {
            format!("[{}]", names.iter().map(|name| quote(name)).collect::<Vec<_>>().join(", "))
        };
        let mut arguments = Vec::new();
        for (label, ids) in [("inputs", &graph.inputs), ("outputs", &graph.outputs)] {
            if ids.iter().any(|id| self.names.get(id) != Some(&graph[*id].name)) {
                let names: Vec<_> = ids.iter().map(|&id| graph[id].name.clone()).collect();
                arguments.push(format!("{label}: {}", list(&names)));
            }
        }
        if let Some(signature) = &graph.signature {
            arguments.push(format!("signature: {}", quote(&signature.name)));
            arguments.push(format!("input_keys: {}", list(&signature.inputs)));
            arguments.push(format!("output_keys: {}", list(&signature.outputs)));
        }
        (!arguments.is_empty()).then(|| format!("#[interface({})]\n", arguments.join(", ")))
    }
}

fn structure_of(ty: &TensorType) -> String {
    format!("{}{}", ty.dtype(), ty.shape)
}

fn grouped(names: Vec<String>) -> String {
    if names.len() == 1 { names.concat() } else { format!("({})", names.join(", ")) }
}
