//! Writes a graph as one `let` for each layer. Every trained number goes to the weights file.

use std::collections::{HashMap, HashSet};

use super::Imported;
use super::names::{WEIGHTS, identifier, tensor_names};
use crate::formats::weights::{Entry, Origin, Weights};
use crate::graph::{Graph, Node, TensorId};
use crate::ops::{Arity, Attribute};
use crate::syntax::quote;
use crate::tensor::{Contents, DType, Element, TensorType};

/// The start of the places of a file's metadata, which come and go with the converter's version.
pub const METADATA: &str = "metadata";

pub fn print(graph: &Graph, model: &str, weights_path: &str) -> Imported {
    let mut file = File::default();
    let metadata = file.metadata(graph);
    let graphs: Vec<_> = [graph].into_iter().chain(&graph.siblings).collect();
    let names = graphs.iter().map(|one| {
        let key = one.signature.as_ref().filter(|_| graphs.len() > 1);
        file.item_name(
            &key.map_or(model.to_owned(), |key| identifier(&key.name, "main")),
            0,
            &HashMap::new(),
        )
    });
    for (index, name) in names.collect::<Vec<_>>().into_iter().enumerate() {
        let scope = if index == 0 { String::new() } else { format!("{name}.") };
        let mut printer = Printer::new(graphs[index], scope, &mut file);
        let text = format!(
            "{}{metadata}model {name}{}",
            printer.interface().unwrap_or_default(),
            printer.function()
        );
        file.items.push(text);
    }
    if !file.weights.entries.is_empty() {
        file.items.insert(0, format!("weights {WEIGHTS} = {};\n", quote(weights_path)));
    }
    Imported { text: file.items.join("\n"), weights: file.weights }
}

/// What the models of one text share.
#[derive(Default)]
struct File {
    items: Vec<String>,
    item_names: HashSet<String>,
    weights: Weights,
}

impl File {
    /// The annotations that carry the source's metadata into the binary.
    fn metadata(&mut self, graph: &Graph) -> String {
        let lines = graph.metadata.iter().enumerate().map(|(index, (name, data))| {
            let (key, ty) = (
                format!("{METADATA}.{index}"),
                TensorType::new(Element::plain(DType::U8), [data.len()]),
            );
            let origin =
                Origin { place: format!("{METADATA} {name}"), structure: "bytes".to_owned() };
            self.weights.entries.insert(key.clone(), Entry::Tensor(ty, data.clone()));
            self.weights.origins.insert(key.clone(), origin);
            format!("#[metadata(key: {}, bytes: {WEIGHTS}.{key})]\n", quote(name))
        });
        lines.collect()
    }

    /// `stem` with the least number from `first` that no item and none of `locals` has; 0 is none.
    fn item_name(
        &mut self,
        stem: &str,
        first: usize,
        locals: &HashMap<TensorId, String>,
    ) -> String {
        let stem = if stem == WEIGHTS { "main" } else { stem };
        let mut names =
            (first..).map(|n| if n == 0 { stem.to_owned() } else { format!("{stem}{n}") });
        let is_free = |name: &String| {
            !self.item_names.contains(name) && !locals.values().any(|own| own == name)
        };
        let name = names.find(is_free).expect("there are endless numbers");
        self.item_names.insert(name.clone());
        name
    }
}

struct Printer<'a> {
    graph: &'a Graph,
    /// How the text refers to each tensor met so far.
    names: HashMap<TensorId, String>,
    /// What its keys and places start with.
    scope: String,
    file: &'a mut File,
}

impl<'a> Printer<'a> {
    fn new(graph: &'a Graph, scope: String, file: &'a mut File) -> Self {
        Self { graph, names: tensor_names(graph), scope, file }
    }

    /// The parameters and the body.
    fn function(&mut self) -> String {
        let graph = self.graph;
        let inputs = graph.inputs.iter().enumerate().map(|(position, &id)| {
            let (name, ty) = (self.names[&id].clone(), &graph[id].ty);
            let origin = Origin { place: format!("input {position}"), structure: structure_of(ty) };
            format!("{name}: {}", self.tensor_type(ty, &name, origin))
        });
        let inputs = inputs.collect::<Vec<_>>().join(", ");
        let mut lines = self.states();
        lines.extend(graph.nodes.iter().enumerate().map(|(index, node)| self.node(index, node)));
        let outputs = graph.outputs.iter().enumerate().map(|(position, &id)| {
            let (place, structure) = (format!("output {position}"), structure_of(&graph[id].ty));
            self.tensor(id, &format!("constants.output{position}"), Origin { place, structure })
        });
        lines.push(grouped(outputs.collect()));
        format!("({inputs}) {{\n    {}\n}}\n", lines.join("\n    "))
    }

    /// Writes a subgraph as a `fn` that is named after its `role`.
    fn subgraph(&mut self, index: usize, role: &str) -> String {
        let name = self.file.item_name(role, 1 + self.file.items.len() / 2, &self.names);
        let text =
            Printer::new(&self.graph.subgraphs[index], format!("{name}."), self.file).function();
        self.file.items.push(format!("fn {name}{text}"));
        name
    }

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
        let structure = structure(self.graph, node, |_| true);
        let origin = |part: &str| Origin {
            place: format!("operator {index}, {part}"),
            structure: structure.clone(),
        };
        let (mut arguments, keys) = (Vec::new(), self.file.weights.origins.len());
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
                Attribute::Subgraph(subgraph) => self.subgraph(subgraph.index, name),
                Attribute::Text(text) => quote(text),
                other => other.to_string(),
            };
            arguments.push(format!("{name}: {value}"));
        }
        if self.file.weights.origins.len() == keys {
            self.file.weights.keyless.insert(format!("{}operator {index}", self.scope), structure);
        }
        let pattern = if results.is_empty() { "_".to_owned() } else { grouped(results) };
        format!("let {pattern} = {}({});", signature.name, arguments.join(", "))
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
        let Self { scope, file: File { weights, .. }, .. } = self;
        let mut key = format!("{scope}{key}");
        // A layer of one model may have the name of another model. An index must stay a number.
        while weights.entries.contains_key(&key) {
            let index = key.rsplit_once('.').filter(|(_, last)| last.parse::<usize>().is_ok());
            key.insert(index.map_or(key.len(), |(name, _)| name.len()), '_');
        }
        weights.entries.insert(key.clone(), entry);
        weights
            .origins
            .insert(key.clone(), Origin { place: format!("{scope}{}", origin.place), ..origin });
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

/// The call of `node`, with the types of its operands, the attributes that `is_shown` accepts, and
/// no trained constant.
pub fn structure(graph: &Graph, node: &Node, is_shown: impl Fn(&str) -> bool) -> String {
    let operands = node.inputs.iter().map(|&id| structure_of(&graph[id].ty));
    let attributes = node.op.written_attributes().into_iter().filter(|(name, _)| is_shown(name));
    let attributes = attributes.filter_map(|(name, value)| match value {
        Attribute::Element(element) => Some(format!("{name}: {}", element.dtype)),
        Attribute::Types(_) => None,
        other => Some(format!("{name}: {other}")),
    });
    format!("{}({})", node.op.name(), operands.chain(attributes).collect::<Vec<_>>().join(", "))
}

/// A type without its trained scales.
pub fn structure_of(ty: &TensorType) -> String {
    format!("{}{}", ty.dtype(), ty.shape)
}

fn grouped(names: Vec<String>) -> String {
    if names.len() == 1 { names.concat() } else { format!("({})", names.join(", ")) }
}
