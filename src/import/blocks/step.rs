//! The statements of a flat model, in a form in which two can be compared.

use std::collections::HashMap;

use super::wrap::wrap;
use crate::graph::Graph;
use crate::import::names::WEIGHTS;
use crate::ops::{Kind, Presence, signature_named};
use crate::syntax::tree::{Let, Node};
use crate::syntax::{ParsedItem, Span};

/// An index into [`Body::names`].
pub type Value = usize;

pub struct Body {
    /// The flat name of each input, state and result.
    pub names: Vec<String>,
    pub steps: Vec<Step>,
    /// The values in the model's result.
    pub outputs: Vec<Value>,
    /// Where the steps stand in the text.
    pub span: Span,
}

#[derive(Clone)]
pub struct Step {
    /// For a call, in the order of their first use.
    pub inputs: Vec<Value>,
    pub results: Vec<Value>,
    pub action: Action,
}

#[derive(Clone)]
pub enum Action {
    Layer(OperatorCall),
    /// The calls of one function have the same steps, apart from their keys and literals.
    Call {
        function: usize,
        steps: Vec<Step>,
    },
}

#[derive(Clone)]
pub struct OperatorCall {
    pub callee: String,
    pub arguments: Vec<Argument>,
    /// The name of its result in the flat text.
    pub name: String,
    /// The name of its result in the source file.
    pub source: String,
    /// How many lines it takes as flat text.
    pub lines: usize,
    /// It has no result, and is bound to `_`.
    pub is_effect: bool,
}

/// `before` and `after` are the text around its term, such as `out: i8(` and `)`.
#[derive(Clone)]
pub struct Argument {
    pub before: String,
    pub term: Term,
    pub after: &'static str,
}

#[derive(Clone)]
pub enum Term {
    /// The step's next input.
    Input,
    /// A key of the weights file that nothing else reads.
    Key(String),
    /// The part `name` of the weights file, from which the operator itself reads `keys`.
    Part { name: String, keys: Vec<String> },
    /// Text that a parameter could stand for. It is left out where it equals `default`.
    Literal { text: String, default: Option<&'static str> },
    /// Text that no parameter can stand for.
    Fixed(String),
}

impl Term {
    /// The keys of the weights file that only this reads.
    pub fn keys(&self) -> &[String] {
        match self {
            Self::Key(key) => std::slice::from_ref(key),
            Self::Part { keys, .. } => keys,
            _ => &[],
        }
    }
}

impl Step {
    /// The layers that it comes to, in order.
    pub fn layers(&self) -> Vec<(&Self, &OperatorCall)> {
        match &self.action {
            Action::Layer(layer) => vec![(self, layer)],
            Action::Call { steps, .. } => steps.iter().flat_map(Self::layers).collect(),
        }
    }

    /// The literals of its layers, in order, each with its argument.
    pub fn literals(&self) -> Vec<(&str, &Argument)> {
        let arguments = self.layers().into_iter().flat_map(|(_, layer)| &layer.arguments);
        let literals = arguments.filter_map(|argument| match &argument.term {
            Term::Literal { text, .. } => Some((text.as_str(), argument)),
            _ => None,
        });
        literals.collect()
    }

    /// Equal for two steps that one line of a `fn` can stand for.
    pub fn pattern(&self) -> String {
        let layer = match &self.action {
            Action::Layer(layer) => layer,
            Action::Call { function, .. } => return function.to_string(),
        };
        let arguments = layer.arguments.iter().map(|Argument { before, term, after }| {
            let term = match term {
                Term::Input => "input",
                Term::Key(_) | Term::Part { .. } => "key",
                Term::Literal { .. } => "literal",
                Term::Fixed(text) => text,
            };
            format!("{before}{term}{after},")
        });
        format!("{} {}({})", self.results.len(), layer.callee, String::from_iter(arguments))
    }
}

impl Body {
    /// `None` unless `model` ends with one `let` for each node of `graph`.
    pub fn read(text: &str, model: &ParsedItem, graph: &Graph) -> Option<Self> {
        let (item, function) = (&model.item, model.item.function()?);
        let Node::Block { lets, result: Some(result) } = &item[function.body] else { return None };
        let layers = lets.get(lets.len().checked_sub(graph.nodes.len())?..)?;
        let parameters = function.parameters.iter().flatten().map(|parameter| &parameter.name);
        let bound = parameters.chain(lets.iter().flat_map(|it| item.bound_by(&it.pattern)));
        let names = Vec::from_iter(bound.map(|&name| item.text(name).to_owned()));
        let values = names.iter().map(String::as_str).zip(0..).collect();
        let mut reader = Reader { text, model, values, uses: HashMap::new() };
        for (id, node) in item.nodes() {
            if matches!(node, Node::Field { .. }) {
                *reader.uses.entry(&text[model.span_of(id)]).or_default() += 1;
            }
        }
        let steps = layers.iter().zip(&graph.nodes).map(|(binding, node)| {
            let source = node.outputs.first().map_or("", |&id| &graph[id].name);
            reader.step(binding, source)
        });
        let steps = steps.collect::<Option<_>>()?;
        let outputs = item.bound_by(result).iter();
        let outputs = outputs.filter_map(|&id| reader.values.get(&text[model.span_of(id)]));
        let start = text[..model.span_of(layers.first()?.pattern).start].rfind('\n')? + 1;
        let end = text[..model.span_of(*result).start].rfind('\n')? + 1;
        Some(Self { outputs: outputs.copied().collect(), names, steps, span: start..end })
    }
}

struct Reader<'a> {
    text: &'a str,
    model: &'a ParsedItem,
    values: HashMap<&'a str, Value>,
    /// How often each path into the weights file is written.
    uses: HashMap<&'a str, usize>,
}

impl Reader<'_> {
    fn step(&self, binding: &Let, source: &str) -> Option<Step> {
        let (item, spelling) = (&self.model.item, |id| &self.text[self.model.span_of(id)]);
        let Node::Call { callee, arguments: given } = &item[binding.value] else { return None };
        let signature = signature_named(item.text(*callee))?;
        let (mut inputs, mut arguments) = (Vec::new(), Vec::new());
        for operand in given.iter().filter(|it| it.name.is_none()).map(|it| spelling(it.value)) {
            let value = self.values.get(operand);
            inputs.extend(value);
            let term = value.map_or_else(|| self.path(operand), |_| Term::Input);
            arguments.push(Argument { before: String::new(), term, after: "" });
        }
        for spec in signature.attributes {
            let written =
                given.iter().find(|it| it.name.is_some_and(|n| item.text(n) == spec.name));
            let default =
                if let Presence::Default(text) = spec.presence { Some(text) } else { None };
            let Some(text) = written.map(|it| spelling(it.value)).or(default) else { continue };
            let (mut before, mut after) = (format!("{}: ", spec.name), "");
            let term = match (spec.kind, text.strip_suffix(')').and_then(|it| it.split_once('('))) {
                (Kind::Element, Some((dtype, path))) => {
                    (before, after) = (format!("{before}{dtype}("), ")");
                    self.path(path)
                }
                (Kind::Pair, _) => Term::Literal { text: one_for_both(text).to_owned(), default },
                // The name of a `fn` is no value, and types hold keys.
                _ if default.is_none() && written.is_some_and(|it| self.is_fixed(it.value)) => {
                    Term::Fixed(text.to_owned())
                }
                _ => Term::Literal { text: text.to_owned(), default },
            };
            arguments.push(Argument { before, term, after });
        }
        let results = item.bound_by(&binding.pattern).iter().map(|&id| self.values[item.text(id)]);
        let flat = format!("    let {} = {};", spelling(binding.pattern), spelling(binding.value));
        let (callee, lines) = (signature.name.to_owned(), wrap(&flat).lines().count());
        let layer = OperatorCall {
            callee,
            arguments,
            name: spelling(binding.pattern).to_owned(),
            source: source.to_owned(),
            lines,
            is_effect: spelling(binding.pattern) == "_",
        };
        Some(Step { inputs, results: results.collect(), action: Action::Layer(layer) })
    }

    fn is_fixed(&self, value: crate::syntax::tree::NodeId) -> bool {
        matches!(self.model.item[value], Node::Name(_))
            || self.text[self.model.span_of(value)].contains('(')
    }

    /// A constant that several layers read stays one key, so that it stays one tensor.
    fn path(&self, text: &str) -> Term {
        match text.strip_prefix(WEIGHTS).and_then(|rest| rest.strip_prefix('.')) {
            Some(key) if self.uses.get(text) == Some(&1) => Term::Key(key.to_owned()),
            Some(_) => Term::Literal { text: text.to_owned(), default: None },
            None => Term::Fixed(text.to_owned()),
        }
    }
}

/// `2` for `[2, 2]`.
fn one_for_both(pair: &str) -> &str {
    let sides = pair.trim_matches(['[', ']']).split_once(", ");
    sides.filter(|(height, width)| height == width).map_or(pair, |(height, _)| height)
}
