//! A `fn` that `branch` or `repeat` runs is expanded by itself, like a model.

use std::sync::Arc;

use super::value::WRONG_KIND;
use super::{Caller, Context, Expander};
use crate::diagnostics::Problem;
use crate::graph::Graph;
use crate::ops::Subgraph;
use crate::sema::resolve::Binding;
use crate::sema::scope::CYCLE;
use crate::syntax::tree::{ItemKind, NodeId};

impl Expander<'_> {
    /// Adds the `fn` that `node` names to the graph's subgraphs.
    pub(super) fn subgraph(&mut self, node: NodeId) -> Option<Subgraph> {
        let named = match self.frame.names.binding(node) {
            Some(Binding::Item(item)) => Some((item, &item.syntax(self.db).kind)),
            _ => None,
        };
        let Some((item, ItemKind::Fn(function))) = named else {
            let value = self.evaluate(node);
            return self.mismatch("the name of a `fn`", &value, node);
        };
        let name = item.name(self.db).to_owned();
        if self.frame.id == item || Caller::chain(&self.context.caller).any(|c| c.call.item == item)
        {
            let problem = Problem::new(&CYCLE, node, format!("`{name}` runs itself"));
            self.fail(problem.help("repeat layers with `repeat` or `for`"));
            return None;
        }
        let caller =
            Caller { call: self.frame.id.at(node), name, outer: self.context.caller.clone() };
        let context = Context { caller: Some(Arc::new(caller)), ..Context::default() };
        let mut inner = Expander {
            context,
            depth: self.depth + 1,
            steps: self.steps,
            ..Expander::new(self.db, item)
        };
        inner.function(function, false);
        let Expander { out, steps, exhausted, .. } = inner;
        out.findings.into_iter().for_each(|finding| self.report_finding(finding));
        (self.steps, self.exhausted) = (steps, self.exhausted || exhausted);
        if out.graph.states().next().is_some() {
            let problem = Problem::new(&WRONG_KIND, node, "this `fn` keeps a state");
            self.fail(problem.help("declare the state outside, and pass its values in and out"));
            return None;
        }
        if !out.complete || out.layers.iter().any(Option::is_none) {
            self.poison();
            return None;
        }
        Some(self.out.graph.add_subgraph(Graph::without_dead_nodes(out.graph)))
    }
}
