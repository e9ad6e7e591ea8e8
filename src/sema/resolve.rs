//! Says what each name in one item refers to, and checks the shape of its calls.
//!
//! It depends on that item and on the file's outline, so an edit in another body does not rerun it.

use std::collections::{BTreeSet, HashMap};

use super::ItemId;
use super::arguments::Call;
use super::builtins::{Builtin, word_named, words_of};
use super::scope::{DUPLICATE_NAME, Scope, reserved, scope};
use super::source::{self, Role};
use crate::db::{Db, SourceFile};
use crate::diagnostics::{Problem, rule};
use crate::ops::{SIGNATURES, Signature, signature_named};
use crate::syntax::tree::{Annotation, Argument, For, Function, Item, ItemKind, Node, NodeId};
use crate::tensor::DType;

rule!(pub ANNOTATION, "annotation", Error);
rule!(UNKNOWN_NAME, "unknown-name", Error);
rule!(UNKNOWN_OPERATOR, "unknown-operator", Error);

/// Past this many errors in an item, or names in a file, searching for near misses would take
/// quadratic time.
const MAX_SUGGESTIONS: usize = 50;
const MAX_NAMES_SEARCHED: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// The name in a `let`, a `for` or a parameter list of the same item.
    Local(NodeId),
    Item(ItemId),
    Operator(&'static Signature),
    Builtin(Builtin),
    /// A bare attribute value, such as `relu`.
    Word(&'static str),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Resolution {
    bindings: Vec<Option<Binding>>,
    /// The callees of calls whose arguments do not fit.
    pub rejected: BTreeSet<NodeId>,
    pub problems: Vec<Problem<NodeId>>,
}

impl Resolution {
    pub fn binding(&self, name: NodeId) -> Option<Binding> {
        self.bindings[name.index()]
    }
}

#[salsa::tracked]
pub fn resolve(db: &dyn Db, file: SourceFile, index: usize) -> Resolution {
    let Some(item) = source::item(db, file, index) else { return Resolution::default() };
    let found = Resolution { bindings: vec![None; item.nodes().len()], ..Resolution::default() };
    let mut resolver = Resolver { item, scope: scope(db, file), locals: HashMap::new(), found };
    match &item.kind {
        ItemKind::Fn(function) | ItemKind::Model(function) => resolver.function(function),
        ItemKind::Const { value, .. } => resolver.expression(*value),
        _ => {}
    }
    if let (None, Some(first)) = (item.function(), item.annotations.first()) {
        let message = "only a `model`, a `fn` or a `let` takes an annotation";
        let problem = Problem::new(&ANNOTATION, first.name, message);
        resolver.found.problems.push(problem.help("move it or remove it"));
    }
    resolver.found
}

struct Resolver<'db> {
    item: &'db Item,
    scope: &'db Scope,
    /// For each spelling, its bindings from the outermost to the innermost.
    locals: HashMap<&'db str, Vec<NodeId>>,
    found: Resolution,
}

impl Resolver<'_> {
    fn function(&mut self, function: &Function) {
        self.annotations(&self.item.annotations);
        for parameter in function.parameters.iter().flatten() {
            parameter.ty.into_iter().for_each(|ty| self.expression(ty));
            let name = self.item.text(parameter.name);
            if let Some(first) = self.local(name) {
                let message = format!("two parameters are called `{name}`");
                let problem = Problem::new(&DUPLICATE_NAME, parameter.name, message);
                self.found.problems.push(problem.related(first, "the first").help("rename one"));
            }
            self.bind(parameter.name);
        }
        self.expression(function.body);
    }

    fn annotations(&mut self, annotations: &[Annotation]) {
        for annotation in annotations {
            // Other arguments without a name are words, such as `npu`.
            let takes_value = self.item.text(annotation.name) == super::expand::filled::TRAINED;
            let values = annotation.arguments.iter().filter(|a| takes_value || a.name.is_some());
            values.for_each(|a| self.expression(a.value));
        }
    }

    fn bind(&mut self, pattern: NodeId) {
        for &name in self.item.bound_by(&pattern) {
            self.found.problems.extend(reserved(self.item.text(name), name));
            self.locals.entry(self.item.text(name)).or_default().push(name);
            self.record(name, Binding::Local(name));
        }
    }

    fn unbind(&mut self, pattern: NodeId) {
        for &name in self.item.bound_by(&pattern) {
            self.locals.get_mut(self.item.text(name)).and_then(Vec::pop);
        }
    }

    fn local(&self, name: &str) -> Option<NodeId> {
        self.locals.get(name)?.last().copied()
    }

    fn record(&mut self, name: NodeId, binding: Binding) {
        self.found.bindings[name.index()] = Some(binding);
    }

    fn expression(&mut self, id: NodeId) {
        match &self.item[id] {
            Node::Name(_) => self.value_name(id, &[]),
            Node::Call { callee, arguments } => self.call(*callee, arguments),
            Node::Block { lets, result } => {
                for binding in lets {
                    self.expression(binding.value);
                    self.bind(binding.pattern);
                }
                result.iter().for_each(|&result| self.expression(result));
                lets.iter().for_each(|binding| self.unbind(binding.pattern));
            }
            &Node::For(For { pattern, over, carried, initial, body }) => {
                self.expression(over);
                self.expression(initial);
                self.bind(pattern);
                self.bind(carried);
                self.expression(body);
                self.unbind(carried);
                self.unbind(pattern);
            }
            node => node.operands().into_iter().for_each(|operand| self.expression(operand)),
        }
    }

    /// Resolves a name that is used as a value, where the signature accepts the bare `words`.
    fn value_name(&mut self, id: NodeId, words: &[&'static str]) {
        let name = self.item.text(id);
        let binding = (words.iter().find(|word| **word == name).map(|word| Binding::Word(word)))
            .or_else(|| self.local(name).map(Binding::Local))
            .or_else(|| self.scope.items.get(name).map(|(item, _)| Binding::Item(*item)))
            .or_else(|| DType::from_name(name).map(|d| Binding::Builtin(Builtin::Element(d))))
            .or_else(|| word_named(name).map(Binding::Word));
        if let Some(binding) = binding {
            return self.record(id, binding);
        }
        let mut problem = Problem::new(&UNKNOWN_NAME, id, format!("unknown name `{name}`"))
            .help("define it with `let` above this line, or with `const`");
        if !words.is_empty() {
            problem =
                problem.label(format!("expected {}", crate::diagnostics::alternatives(words)));
        }
        let locals = self.locals.iter().filter(|(_, ids)| !ids.is_empty()).map(|(name, _)| *name);
        let items = self.scope.items.iter().filter(|(_, (_, role))| *role != Role::Model);
        let others = locals.chain(items.map(|(name, _)| name.as_str()));
        let others = others.chain(DType::ALL.map(DType::name)).filter(|_| words.is_empty());
        if self.may_suggest() {
            problem = problem.suggest(name, others.chain(words.iter().copied()));
        }
        self.report_unknown(name, problem);
    }

    fn may_suggest(&self) -> bool {
        self.found.problems.len() < MAX_SUGGESTIONS && self.scope.items.len() <= MAX_NAMES_SEARCHED
    }

    fn report_unknown(&mut self, name: &str, problem: Problem<NodeId>) {
        let lost = self.item.lost_names.binary_search_by(|lost| lost.as_str().cmp(name)).is_ok();
        if !lost && !self.scope.may_have_lost(name) {
            self.found.problems.push(problem);
        }
    }

    /// Only a `fn` can be called, so only a `fn` hides an operator: `let pad = pad(…)` does not.
    fn call(&mut self, callee: NodeId, arguments: &[Argument]) {
        let name = self.item.text(callee);
        let call = Call { item: self.item, callee, arguments };
        let checked = if let Some((item, Role::Fn(parameters))) = self.scope.items.get(name) {
            let fits = |names: &Vec<String>| call.arrange(names, names.len()).map(drop);
            Some((Binding::Item(*item), parameters.as_ref().map_or(Ok(()), fits)))
        } else if let Some(builtin) = Builtin::named(name) {
            let (parameters, required) = builtin.parameters();
            Some((Binding::Builtin(builtin), call.arrange(parameters, required).map(drop)))
        } else {
            signature_named(name).map(|found| (Binding::Operator(found), call.check(found)))
        };
        let Some((binding, fits)) = checked else {
            self.unknown_callee(callee);
            // Without a signature, nothing says whether a name given to an attribute is a word.
            let item = self.item;
            let is_word =
                |a: &&Argument| a.name.is_some() && matches!(item[a.value], Node::Name(_));
            return arguments.iter().filter(|a| !is_word(a)).for_each(|a| self.expression(a.value));
        };
        self.record(callee, binding);
        if let Err(problem) = fits {
            self.found.problems.push(*problem);
            self.found.rejected.insert(callee);
        }
        for argument in arguments {
            let spec = match (binding, argument.name) {
                (Binding::Operator(found), Some(label)) => found.attribute(self.item.text(label)),
                _ => None,
            };
            match (spec, &self.item[argument.value]) {
                (Some(spec), Node::Name(_)) => {
                    self.value_name(argument.value, &words_of(spec.kind))
                }
                _ => self.expression(argument.value),
            }
        }
    }

    fn unknown_callee(&mut self, callee: NodeId) {
        let name = self.item.text(callee);
        let mut problem =
            Problem::new(&UNKNOWN_OPERATOR, callee, format!("unknown operator `{name}`"))
                .label("neither an operator nor a `fn` of this file")
                .help("`avior explain operators` lists the operators");
        if self.may_suggest() {
            let fns = self.scope.items.iter().filter(|(_, (_, role))| matches!(role, Role::Fn(_)));
            let known = SIGNATURES.iter().map(|signature| signature.name);
            let known = known.chain(Builtin::all().map(Builtin::name));
            let mut candidates: Vec<&str> = known.collect();
            candidates.extend(fns.map(|(name, _)| name.as_str()));
            problem = problem.suggest(name, candidates);
        }
        self.report_unknown(name, problem);
    }
}
