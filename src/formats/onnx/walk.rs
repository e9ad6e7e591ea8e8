//! Translates nodes in order, and goes into functions and the chosen branches of `If`.

use std::collections::HashMap;

use super::call::Call;
use super::emit::Emitter;
use super::schema::{Attribute, Body, Function, ModelFile, Node, Stored};
use super::tensors::External;
use super::{MAX_NESTING, MAX_NODES, operators, order};
use crate::formats::error::{Error, Result};
use crate::graph::TensorId;

/// The names of one body or one call of a function.
#[derive(Default)]
pub struct Scope<'a, 'outer> {
    /// `None` for a function's optional input that the caller left out.
    pub values: HashMap<&'a str, Option<TensorId>>,
    /// Converted on first use.
    stored: HashMap<&'a str, &'a Stored>,
    /// What the enclosing function was called with.
    arguments: Vec<(&'a str, &'a Attribute)>,
    outer: Option<&'outer Scope<'a, 'outer>>,
    depth: usize,
}

impl<'a> Scope<'a, '_> {
    pub fn of(body: &'a Body) -> Self {
        let stored = body.initializers.iter().map(|stored| (stored.name.as_str(), stored));
        Self { stored: stored.collect(), ..Self::default() }
    }
}

pub struct Walk<'a> {
    pub out: Emitter,
    external: External<'a>,
    opset: i64,
    functions: HashMap<[&'a str; 3], &'a Function>,
    /// By the address of the stored tensor, so that all its readers share one constant.
    constants: HashMap<*const Stored, TensorId>,
    nodes_seen: usize,
}

impl<'a> Walk<'a> {
    pub fn new(model: &'a ModelFile, opset: i64, out: Emitter, external: External<'a>) -> Self {
        let functions = model.functions.iter().map(|f| ([&*f.domain, &f.name, &f.overload], f));
        let (functions, constants) = (functions.collect(), HashMap::new());
        Self { out, external, opset, functions, constants, nodes_seen: 0 }
    }

    pub fn function(&self, node: &Node) -> Option<&'a Function> {
        self.functions.get(&[&*node.domain, &node.op, &node.overload]).copied()
    }

    /// The tensors named `outputs`, computed by `nodes`.
    pub fn results(
        &mut self,
        scope: &mut Scope<'a, '_>,
        nodes: &'a [Node],
        outputs: &[&str],
    ) -> Result<Vec<TensorId>> {
        if scope.depth > MAX_NESTING {
            let message = format!("branches and functions are nested more than {MAX_NESTING} deep");
            return Err(Error::new(message));
        }
        self.nodes_seen += nodes.len() + outputs.len();
        if self.nodes_seen > MAX_NODES {
            return Err(Error::new(format!("with its functions it has over {MAX_NODES} nodes")));
        }
        for node in order::needed(nodes, outputs)? {
            let place = || format!("{} {:?}", order::full_name(node), node.label());
            self.node(scope, node).map_err(|error| error.at(place()))?;
        }
        let result = |name: &&str| self.value(scope, name)?.ok_or_else(|| undefined(name));
        outputs.iter().map(result).collect()
    }

    fn node(&mut self, scope: &mut Scope<'a, '_>, node: &'a Node) -> Result<()> {
        let inputs = node.inputs.iter().map(|name| self.value(scope, name));
        let inputs = inputs.collect::<Result<_>>()?;
        let attributes = node.attributes.iter().filter_map(|own| {
            let passed = || scope.arguments.iter().find(|(name, _)| *name == own.reference);
            Some((own.name.as_str(), if own.reference.is_empty() { own } else { passed()?.1 }))
        });
        let call = Call { node, opset: self.opset, attributes: attributes.collect(), inputs };
        let first_new = self.out.start(&call);
        let results = match (self.function(node), call.attribute("value")) {
            (Some(function), _) => self.inline(function, &call, scope.depth)?,
            _ if node.is_standard() && node.op == "If" => self.branch(&call, scope)?,
            (_, Some(Attribute { tensor: Some(stored), .. })) if node.is_standard() => {
                let value = self.constant(stored)?;
                vec![operators::with_value(&mut self.out, &call, value)?]
            }
            _ => operators::translate(&mut self.out, &call)?,
        };
        for (name, &id) in node.outputs.iter().zip(&results).filter(|(name, _)| !name.is_empty()) {
            if id >= first_new {
                self.out.name(id, name);
            }
            scope.values.insert(name, Some(id));
        }
        Ok(())
    }

    fn value(&mut self, scope: &Scope<'a, '_>, name: &str) -> Result<Option<TensorId>> {
        if name.is_empty() {
            return Ok(None);
        }
        for scope in std::iter::successors(Some(scope), |scope| scope.outer) {
            if let Some(&value) = scope.values.get(name) {
                return Ok(value);
            }
            if let Some(stored) = scope.stored.get(name) {
                let at = |error: Error| error.at(format!("tensor {name:?}"));
                return self.constant(stored).map(Some).map_err(at);
            }
        }
        Err(undefined(name))
    }

    fn constant(&mut self, stored: &'a Stored) -> Result<TensorId> {
        if let Some(&id) = self.constants.get(&std::ptr::from_ref(stored)) {
            return Ok(id);
        }
        let before = self.external.total_bytes();
        let (ty, data) = self.external.constant(stored)?;
        self.out.allow_for(self.external.total_bytes() - before);
        self.out.spend(data.len())?;
        let id = self.out.constant(ty, data);
        self.out.graph[id].name.clone_from(&stored.name);
        self.constants.insert(stored, id);
        Ok(id)
    }

    fn branch(&mut self, call: &Call<'a>, outer: &Scope<'a, '_>) -> Result<Vec<TensorId>> {
        let condition = self.out.number(call.input(0)?);
        let holds = condition.map_err(|error| error.at("its condition").help(order::CUT))? != 0.0;
        let name = if holds { "then_branch" } else { "else_branch" };
        let body = call.required(name)?.body.as_deref();
        let body = body.ok_or_else(|| Error::damaged(format!("`{name}` is no graph")))?;
        let (arguments, depth) = (outer.arguments.clone(), outer.depth + 1);
        let mut scope = Scope { arguments, outer: Some(outer), depth, ..Scope::of(body) };
        let outputs: Vec<_> = body.outputs.iter().map(|output| output.name.as_str()).collect();
        self.results(&mut scope, &body.nodes, &outputs)
    }

    fn inline(
        &mut self,
        own: &'a Function,
        call: &Call<'a>,
        depth: usize,
    ) -> Result<Vec<TensorId>> {
        let names = own.inputs.iter().enumerate();
        let defaults = own.defaults.iter().map(|default| (default.name.as_str(), default));
        let mut scope = Scope {
            values: names.map(|(index, name)| (name.as_str(), call.optional(index))).collect(),
            arguments: call.attributes.iter().copied().chain(defaults).collect(),
            depth: depth + 1,
            ..Scope::default()
        };
        let outputs: Vec<_> = own.outputs.iter().map(String::as_str).collect();
        self.results(&mut scope, &own.nodes, &outputs)
    }
}

fn undefined(name: &str) -> Error {
    Error::new(format!("{name:?} is no input, no constant and no result that Avior computes"))
}
