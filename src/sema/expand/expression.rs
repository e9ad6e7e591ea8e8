//! Evaluates expressions, within limits that keep any file from hanging the compiler.

use super::value::{Value, WRONG_KIND};
use super::{Context, Expander, Frame};
use crate::diagnostics::{LIMIT_EXCEEDED, Problem, counted};
use crate::sema::ItemId;
use crate::sema::builtins::Builtin;
use crate::sema::resolve::Binding;
use crate::sema::scope::{CYCLE, weights_file};
use crate::syntax::tree::{ItemKind, Node, NodeId};
use crate::tensor::Element;

/// Of expressions inside calls inside expressions; it bounds the native stack.
const MAX_DEPTH: usize = 200;
const MAX_STEPS: usize = 2_000_000;

impl Expander<'_> {
    pub(super) fn evaluate(&mut self, id: NodeId) -> Value {
        if self.depth >= MAX_DEPTH {
            self.exhaust(
                id,
                format!("calls and expressions are nested more than {MAX_DEPTH} deep"),
            );
        }
        self.depth += 1;
        let value = self.spend(1, id).and_then(|()| self.evaluate_node(id));
        self.depth -= 1;
        value.unwrap_or_else(|| self.poison())
    }

    /// Counts `steps` of work; `None` once there have been too many.
    pub(super) fn spend(&mut self, steps: usize, node: NodeId) -> Option<()> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS {
            self.exhaust(node, format!("expanding the model takes more than {MAX_STEPS} steps"));
        }
        (!self.exhausted).then_some(())
    }

    pub(super) fn exhaust(&mut self, node: NodeId, message: String) {
        if !std::mem::replace(&mut self.exhausted, true) {
            let problem = Problem::new(&LIMIT_EXCEEDED, node, message).label("Avior stopped here");
            self.fail(
                problem.help("check the bounds of loops, and `fn`s that call others many times"),
            );
        }
    }

    fn evaluate_node(&mut self, id: NodeId) -> Option<Value> {
        let item = self.frame.item;
        Some(match &item[id] {
            // The last two stand only in annotations and loops, which read them themselves.
            Node::Error | Node::Quantity { .. } | Node::Range { .. } => return None,
            Node::Bool(value) => Value::Bool(*value),
            Node::Integer(value) => Value::Integer(*value),
            Node::Float(bits) => Value::Float(f32::from_bits(*bits).into()),
            Node::Text(text) => Value::Text(text.as_str().into()),
            Node::Name(_) => self.name(id)?,
            Node::List(items) | Node::Tuple(items) => {
                let items = items.iter().map(|&item| self.evaluate(item)).collect();
                self.list(items, id)
            }
            Node::Field { base, name } => self.field(*base, *name)?,
            Node::Index { base, indices } => self.index(id, *base, indices)?,
            Node::Call { callee, arguments } => self.call(id, *callee, arguments)?,
            Node::Negate(operand) => self.negate(*operand)?,
            Node::Not(operand) => Value::Bool(!self.condition(*operand)?),
            Node::Binary { left, operator, right } => self.binary(id, *left, *operator, *right)?,
            Node::If { condition, then, otherwise } => {
                let branch = if self.condition(*condition)? { then } else { otherwise };
                self.evaluate(*branch)
            }
            Node::For(repetition) => self.repeat(repetition)?,
            Node::Block { lets, result } => self.block(id, lets, *result),
        })
    }

    pub(super) fn condition(&mut self, id: NodeId) -> Option<bool> {
        let value = self.evaluate(id);
        self.boolean(&value, id)
    }

    pub(super) fn whole_number(&mut self, id: NodeId) -> Option<i64> {
        let value = self.evaluate(id);
        self.integer(&value, id)
    }

    fn name(&mut self, id: NodeId) -> Option<Value> {
        match self.frame.names.binding(id)? {
            Binding::Local(name) => self.frame.locals.get(&name).cloned(),
            Binding::Item(item) => self.item_value(item, id),
            Binding::Builtin(Builtin::Element(dtype)) => {
                Some(Value::Element(Element::plain(dtype)))
            }
            Binding::Word(word) => Some(Value::Word(word)),
            Binding::Builtin(_) | Binding::Operator(_) => None,
        }
    }

    fn item_value(&mut self, item: ItemId, name: NodeId) -> Option<Value> {
        let spelling = item.name(self.db);
        let problem = match item.syntax(self.db).kind {
            ItemKind::Weights { .. } => {
                let file = weights_file(self.db, item.file, item.index)?;
                return file.contents(self.db).is_ok().then(|| Value::Path(file, "".into()));
            }
            ItemKind::Const { value, .. } => match self.constants.get(&item) {
                None => return Some(self.constant(item, value)),
                Some(Some(known)) => return Some(known.clone()),
                Some(None) => Problem::new(&CYCLE, name, format!("`{spelling}` depends on itself"))
                    .help("give one of the constants in the circle a value of its own"),
            },
            ItemKind::Fn(_) => Problem::new(&WRONG_KIND, name, format!("`{spelling}` is a `fn`"))
                .help(format!("call it: `{spelling}(…)`")),
            _ => Problem::new(&WRONG_KIND, name, format!("`{spelling}` is a model, not a value"))
                .help("put the layers that two models share in a `fn`"),
        };
        Some(self.fail(problem))
    }

    fn constant(&mut self, item: ItemId, value: NodeId) -> Value {
        self.constants.insert(item, None);
        let context = Context { prefix: format!("{}.", item.name(self.db)), ..Context::default() };
        let value = self.within(Frame::new(self.db, item), context, |this| this.evaluate(value));
        self.constants.insert(item, Some(value.clone()));
        value
    }

    fn field(&mut self, base: NodeId, name: NodeId) -> Option<Value> {
        const FIELDS: [&str; 2] = ["shape", "element"];
        let (value, field) = (self.evaluate(base), self.frame.item.text(name));
        let ty = match &value {
            _ if self.frame.item[name] == Node::Error => return None,
            Value::Path(file, key) if !FIELDS.contains(&field) || !self.is_tensor(*file, key) => {
                return self.descend(*file, key, field, name);
            }
            Value::Type(ty) => ty.clone(),
            Value::Tensor(_) | Value::Path(..) => {
                let id = self.tensor(&value, base)?;
                self.out.graph[id].ty.clone()
            }
            _ => {
                return self.mismatch("a tensor, a type or a path in a weights file", &value, base);
            }
        };
        Some(match field {
            "element" => Value::Element(ty.element),
            "shape" => {
                self.list(ty.shape.iter().map(|&e| Value::Integer(e as i64)).collect(), name)
            }
            _ => self.fail(
                Problem::new(&WRONG_KIND, name, format!("a tensor has no field `{field}`"))
                    .label("it has `shape` and `element`")
                    .suggest(field, FIELDS),
            ),
        })
    }

    fn index(&mut self, id: NodeId, base: NodeId, indices: &[NodeId]) -> Option<Value> {
        let value = self.evaluate(base);
        match (&value, indices) {
            (Value::Element(element), _) => self.shaped(id, element, indices),
            (Value::List(list), &[index]) => {
                let (at, length) = (self.whole_number(index)?, list.items.len());
                let position = usize::try_from(if at < 0 { at + length as i64 } else { at }).ok();
                Some(position.and_then(|at| list.items.get(at).cloned()).unwrap_or_else(|| {
                    let message =
                        format!("a list of {} has no item {at}", counted(length, "value"));
                    let problem = Problem::new(&WRONG_KIND, index, message);
                    self.fail(problem.help("count from 0, or from -1 backwards"))
                }))
            }
            (Value::Path(file, key), &[index]) => match self.evaluate(index) {
                Value::Integer(part) => self.descend(*file, key, &part.to_string(), index),
                Value::Text(part) => self.descend(*file, key, &part, index),
                other => self.mismatch("a whole number or a text", &other, index),
            },
            (Value::List(_) | Value::Path(..), _) => {
                Some(self.fail(Problem::new(&WRONG_KIND, id, "expected exactly one index")))
            }
            _ => self.mismatch("an element type, a list or a path in a weights file", &value, base),
        }
    }
}
