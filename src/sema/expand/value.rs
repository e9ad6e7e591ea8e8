//! The values of compile-time code, and the errors for a value of the wrong kind.

use std::rc::Rc;

use super::Expander;
use crate::db::WeightsFile;
use crate::diagnostics::{Problem, counted, rule};
use crate::graph::TensorId;
use crate::ops::Activation;
use crate::syntax::tree::NodeId;
use crate::tensor::{Element, TensorType};

rule!(pub WRONG_KIND, "wrong-kind", Error);

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Stands in after an error, and causes no further ones.
    Poison,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(Rc<str>),
    Word(&'static str),
    Activation(Activation),
    /// A list or a tuple.
    List(Rc<List>),
    Element(Element),
    Type(TensorType),
    Tensor(TensorId),
    /// An entry of a weights file, or a start of the paths to some.
    Path(WeightsFile, Rc<str>),
}

#[derive(Debug, PartialEq)]
pub struct List {
    pub items: Vec<Value>,
    /// A loop can nest lists without end, and walking them must stay cheap.
    depth: usize,
    pub leaves: usize,
}

impl List {
    const MAX_DEPTH: usize = 16;
    const MAX_LEAVES: usize = 1 << 20;
}

impl Expander<'_> {
    pub(super) fn list(&mut self, items: Vec<Value>, node: NodeId) -> Value {
        let (mut depth, mut leaves) = (1, 0);
        for item in &items {
            match item {
                Value::List(inner) => {
                    (depth, leaves) = (depth.max(inner.depth + 1), leaves + inner.leaves.max(1));
                }
                _ => leaves += 1,
            }
        }
        if depth > List::MAX_DEPTH || leaves > List::MAX_LEAVES {
            let (depth, leaves) = (List::MAX_DEPTH, List::MAX_LEAVES);
            self.exhaust(node, format!("this list has over {depth} levels or {leaves} values"));
            return Value::Poison;
        }
        Value::List(Rc::new(List { items, depth, leaves }))
    }

    pub(super) fn describe(&self, value: &Value) -> String {
        match value {
            Value::Poison => "an error".to_owned(),
            Value::Bool(value) => format!("`{value}`"),
            Value::Integer(value) => format!("the number {value}"),
            Value::Float(value) => format!("the number {:?}", *value as f32),
            Value::Text(text) => format!("the text {text:?}"),
            Value::Word(word) => format!("`{word}`"),
            Value::Activation(activation) => format!("`{activation}`"),
            Value::List(list) => format!("a list of {}", counted(list.items.len(), "value")),
            Value::Element(element) => format!("the element type `{element}`"),
            Value::Type(ty) => format!("the type `{ty}`"),
            Value::Tensor(id) => format!("a tensor of type `{}`", self.out.graph[*id].ty),
            Value::Path(_, key) if key.is_empty() => "a whole weights file".to_owned(),
            Value::Path(_, key) => format!("`{key}` of the weights file"),
        }
    }

    /// Reports that `found` is not `expected`, unless an earlier error explains it.
    pub(super) fn mismatch<T>(&mut self, expected: &str, found: &Value, node: NodeId) -> Option<T> {
        self.mismatch_with(expected, found, node, |problem| problem)
    }

    pub(super) fn mismatch_with<T>(
        &mut self,
        expected: &str,
        found: &Value,
        node: NodeId,
        amend: impl FnOnce(Problem<NodeId>) -> Problem<NodeId>,
    ) -> Option<T> {
        self.poison();
        if *found != Value::Poison {
            let message = format!("expected {expected}, found {}", self.describe(found));
            self.report(amend(Problem::new(&WRONG_KIND, node, message)));
        }
        None
    }

    pub(super) fn boolean(&mut self, value: &Value, node: NodeId) -> Option<bool> {
        match value {
            Value::Bool(value) => Some(*value),
            _ => self.mismatch("`true` or `false`", value, node),
        }
    }

    pub(super) fn integer(&mut self, value: &Value, node: NodeId) -> Option<i64> {
        match value {
            Value::Integer(value) => Some(*value),
            _ => self.mismatch("a whole number", value, node),
        }
    }

    pub(super) fn number(&mut self, value: &Value, node: NodeId) -> Option<f64> {
        match value {
            Value::Integer(value) => Some(*value as f64),
            Value::Float(value) => Some(*value),
            _ => self.mismatch("a number", value, node),
        }
    }

    pub(super) fn text(&mut self, value: &Value, node: NodeId) -> Option<String> {
        match value {
            Value::Text(text) => Some(text.to_string()),
            _ => self.mismatch("a text in quotes", value, node),
        }
    }

    /// The items of a list, each converted by `convert`.
    pub(super) fn each<T>(
        &mut self,
        value: &Value,
        node: NodeId,
        mut convert: impl FnMut(&mut Self, &Value, NodeId) -> Option<T>,
    ) -> Option<Vec<T>> {
        let Value::List(list) = value else {
            return self.mismatch("a list in square brackets", value, node);
        };
        self.spend(list.items.len(), node)?;
        list.items.iter().map(|item| convert(self, item, node)).collect()
    }

    pub(super) fn tensor_type(&mut self, value: &Value, node: NodeId) -> Option<TensorType> {
        match value {
            Value::Type(ty) => Some(ty.clone()),
            _ => self.mismatch_with("a tensor type", value, node, |problem| {
                problem.help("write an element type and a shape, as in `i8(0.5, 0)[1, 8, 8, 3]`")
            }),
        }
    }

    pub(super) fn tensor(&mut self, value: &Value, node: NodeId) -> Option<TensorId> {
        let help = match value {
            Value::Tensor(id) => return Some(*id),
            Value::Path(file, key) => return self.load_tensor(*file, key, node),
            Value::Type(_) => "write `placeholder(type)` for weights that have no values yet",
            Value::Integer(_) | Value::Float(_) => "write a constant as `tensor(type, values)`",
            _ => "use an input, a layer's result or a path in a weights file",
        };
        self.mismatch_with("a tensor", value, node, |problem| problem.help(help))
    }
}
