//! Blocks, loops and calls, and the names that they give to the layers inside them.

use std::mem::replace;
use std::sync::Arc;

use super::value::{Value, WRONG_KIND};
use super::{Caller, Context, Expander, Frame};
use crate::diagnostics::{Problem, counted};
use crate::ops::relation::SHAPE_MISMATCH;
use crate::sema::ItemId;
use crate::sema::arguments::Call;
use crate::sema::resolve::Binding;
use crate::sema::scope::CYCLE;
use crate::syntax::tree::{Argument, For, Let, Node, NodeId};

/// Names grow with each level of calls, and must not fill the memory.
const MAX_PREFIX_BYTES: usize = 256;

impl<'db> Expander<'db> {
    pub(super) fn block(&mut self, id: NodeId, lets: &[Let], result: Option<NodeId>) -> Value {
        lets.iter().for_each(|binding| self.run_let(binding));
        match result {
            Some(result) => self.evaluate(result),
            None if !self.frame.item.lost_names.is_empty() => self.poison(),
            None => {
                let last = lets.last().map_or(id, |last| last.pattern);
                let problem = Problem::new(&WRONG_KIND, last, "this body has no result");
                self.fail(problem.help("end it with the value to return, without `let` or `;`"))
            }
        }
    }

    fn run_let(&mut self, binding: &Let) {
        let item = self.frame.item;
        let names = item.bound_by(&binding.pattern);
        let first_new = self.out.graph.tensors.len();
        let outer = self.nest(names.first().map_or("", |&name| item.text(name)));
        self.context.named = Some(self.frame.id.at(binding.value));
        self.apply_policy(&binding.annotations, false);
        let value = self.evaluate(binding.value);
        self.context = outer;
        self.bind(binding.pattern, value, binding.value);
        for name in names {
            if let Some(&Value::Tensor(id)) = self.frame.locals.get(name)
                && id.0 >= first_new
            {
                self.out.graph[id].name = format!("{}{}", self.context.prefix, item.text(*name));
            }
        }
    }

    /// Adds `part` to the names of the layers that follow, and returns the context to go back to.
    fn nest(&mut self, part: &str) -> Context {
        let outer = self.context.clone();
        if outer.prefix.len() + part.len() < MAX_PREFIX_BYTES {
            self.context.prefix.extend([part, "."]);
        }
        outer
    }

    fn bind(&mut self, pattern: NodeId, value: Value, source: NodeId) {
        let Node::Tuple(names) = &self.frame.item[pattern] else {
            return self.define(pattern, value);
        };
        let items = match &value {
            Value::List(list) if list.items.len() == names.len() => Some(list.items.clone()),
            _ => self.mismatch(&counted(names.len(), "value"), &value, source),
        };
        let items = items.unwrap_or_else(|| vec![Value::Poison; names.len()]);
        names.iter().zip(items).for_each(|(&name, item)| self.define(name, item));
    }

    pub(super) fn repeat(&mut self, repetition: &For) -> Option<Value> {
        let &For { pattern, over, carried, initial, body } = repetition;
        let mut value = self.evaluate(initial);
        let items: Vec<_> = if let Node::Range { start, end } = self.frame.item[over] {
            let (start, end) = (self.whole_number(start)?, self.whole_number(end)?);
            self.spend(end.saturating_sub(start).max(0) as usize, over)?;
            (start..end).map(Value::Integer).collect()
        } else {
            let list = self.evaluate(over);
            self.each(&list, over, |_, item, _| Some(item.clone()))?
        };
        for (round, item) in items.into_iter().enumerate() {
            self.spend(1, over)?;
            self.bind(pattern, item, over);
            self.bind(carried, value, if round == 0 { initial } else { body });
            let outer = self.nest(&round.to_string());
            if let Node::Block { result: Some(result), .. } = self.frame.item[body] {
                self.context.named = Some(self.frame.id.at(result));
            }
            value = self.evaluate(body);
            self.context = outer;
        }
        Some(value)
    }

    pub(super) fn call(
        &mut self,
        id: NodeId,
        callee: NodeId,
        arguments: &[Argument],
    ) -> Option<Value> {
        let call = Call { item: self.frame.item, callee, arguments };
        let names = self.frame.names;
        match names.binding(callee).filter(|_| !names.rejected.contains(&callee)) {
            Some(Binding::Operator(signature)) => self.apply(id, signature, &call),
            Some(Binding::Builtin(builtin)) => self.builtin(id, builtin, &call),
            Some(Binding::Item(function)) => self.inline(id, function, &call),
            _ => {
                // The layers among the arguments can still be checked.
                arguments.iter().for_each(|argument| drop(self.evaluate(argument.value)));
                None
            }
        }
    }

    fn inline(&mut self, id: NodeId, target: ItemId, call: &Call<'_>) -> Option<Value> {
        let frame = Frame::new(self.db, target);
        let item = frame.item;
        let function = item.function()?;
        let parameters = function.parameters.as_ref()?;
        let names: Vec<_> = parameters.iter().map(|parameter| item.text(parameter.name)).collect();
        let arguments: Vec<_> =
            call.arrange(&names, names.len()).ok()?.into_iter().flatten().collect();
        let values: Vec<_> = arguments.into_iter().map(|given| self.evaluate(given)).collect();
        let name = item.text(function.name);
        if self.frame.id == target
            || Caller::chain(&self.context.caller).any(|c| c.call.item == target)
        {
            let problem = Problem::new(&CYCLE, call.callee, format!("`{name}` calls itself"))
                .label("a `fn` is expanded at each call, so this would never end");
            return Some(self.fail(problem.help("repeat layers with `for`")));
        }
        let mut context = self.context.clone();
        if context.named != Some(self.frame.id.at(id)) {
            let outer = self.nest(name);
            context = replace(&mut self.context, outer);
        }
        if let Node::Block { result: Some(result), .. } = item[function.body] {
            context.named = Some(target.at(result));
        }
        let (call, outer) = (self.frame.id.at(call.callee), context.caller.take());
        context.caller = Some(Arc::new(Caller { call, name: name.to_owned(), outer }));
        Some(self.within(frame, context, |this| {
            this.apply_policy(&item.annotations, false);
            for (parameter, value) in parameters.iter().zip(values) {
                this.define(parameter.name, value);
                parameter.ty.map(|ty| this.check_parameter(parameter.name, ty));
            }
            this.evaluate(function.body)
        }))
    }

    fn check_parameter(&mut self, name: NodeId, written: NodeId) -> Option<()> {
        let (argument, expected) = (self.frame.locals.get(&name)?.clone(), self.evaluate(written));
        let (expected, id) = (self.tensor_type(&expected, written)?, self.tensor(&argument, name)?);
        let found = &self.out.graph[id].ty;
        if *found != expected {
            let problem = Problem::new(
                &SHAPE_MISMATCH,
                written,
                format!("expected `{expected}`, found `{found}`"),
            );
            self.report(problem.help("pass a tensor of this type, or leave the type away"));
        }
        Some(())
    }

    /// Runs `evaluate` inside another item.
    pub(super) fn within(
        &mut self,
        frame: Frame<'db>,
        context: Context,
        evaluate: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let outer = (replace(&mut self.frame, frame), replace(&mut self.context, context));
        let value = evaluate(self);
        (self.frame, self.context) = outer;
        value
    }
}
