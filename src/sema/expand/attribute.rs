//! Converts a value to the kind of attribute that a signature asks for.

use super::Expander;
use super::value::Value;
use crate::diagnostics::{Problem, alternatives, counted};
use crate::ops::relation::ATTRIBUTE_VALUE;
use crate::ops::{Activation, Attribute, AttributeSpec, Kind, Padding, Real};
use crate::sema::builtins::words_of;
use crate::syntax::tree::NodeId;

impl Expander<'_> {
    pub(super) fn attribute(&mut self, spec: &AttributeSpec, node: NodeId) -> Option<Attribute> {
        if spec.kind == Kind::Subgraph {
            return self.subgraph(node).map(Attribute::Subgraph);
        }
        let value = &self.evaluate(node);
        let word = match value {
            Value::Word(word) if words_of(spec.kind).contains(word) => Some(*word),
            _ => None,
        };
        Some(match (spec.kind, value, word) {
            (Kind::Bool, ..) => Attribute::Bool(self.boolean(value, node)?),
            (Kind::Int { min }, ..) => Attribute::Int(self.bounded(spec, min, value, node)?),
            (Kind::Ints { min }, ..) => {
                Attribute::Ints(
                    self.each(value, node, |this, item, node| this.bounded(spec, min, item, node))?,
                )
            }
            (Kind::Pair, Value::List(_), _) => {
                Attribute::Pair(self.sizes(spec, 1, ["height", "width"], value, node)?)
            }
            (Kind::Pair, ..) => Attribute::Pair([self.bounded(spec, 1, value, node)? as usize; 2]),
            (Kind::Real, ..) => Attribute::Real(self.finite(value, node)?),
            (Kind::Text, ..) => Attribute::Text(self.text(value, node)?),
            (Kind::Word(_), _, Some(word)) => Attribute::Word(word),
            (Kind::Padding, _, Some(word)) => Attribute::Padding(Padding::from_word(word)?),
            (Kind::Padding, Value::List(_), _) => {
                let sides = self.sizes(spec, 0, ["top", "left", "bottom", "right"], value, node)?;
                Attribute::Padding(Padding::Explicit(sides))
            }
            (Kind::Activation, _, Some(word)) => {
                Attribute::Activation(Activation::from_word(word)?)
            }
            (Kind::Activation, Value::Activation(clip), _) => Attribute::Activation(*clip),
            (Kind::Element, Value::Element(element), _) => Attribute::Element(element.clone()),
            (Kind::Element, ..) => {
                return self.mismatch_with("an element type", value, node, |problem| {
                    problem.help("write `i8(scale, zero_point)` or `i8(w.name)`, without a shape")
                });
            }
            (Kind::Types, ..) => Attribute::Types(self.each(value, node, Self::tensor_type)?),
            (Kind::Word(_) | Kind::Padding | Kind::Activation | Kind::Subgraph, ..) => {
                return self.not_a_word(spec.kind, value, node);
            }
        })
    }

    fn not_a_word(&mut self, kind: Kind, value: &Value, node: NodeId) -> Option<Attribute> {
        let words = words_of(kind);
        let other = match kind {
            Kind::Padding => Some("[top, left, bottom, right]"),
            Kind::Activation => Some("clip(low, high)"),
            _ => None,
        };
        let expected = alternatives(words.iter().copied().chain(other));
        self.mismatch_with(&expected, value, node, |problem| match value {
            Value::Text(quoted) if words.contains(&&**quoted) => {
                problem.help("write it without quotes").replacement(&**quoted)
            }
            _ => problem,
        })
    }

    pub(super) fn finite(&mut self, value: &Value, node: NodeId) -> Option<Real> {
        match self.number(value, node)? as f32 {
            number if number.is_finite() => Some(Real(number)),
            _ => self.mismatch("a number that an `f32` can hold", value, node),
        }
    }

    fn bounded(
        &mut self,
        spec: &AttributeSpec,
        min: i32,
        value: &Value,
        node: NodeId,
    ) -> Option<i64> {
        let found = self.integer(value, node)?;
        if (min.into()..=i32::MAX.into()).contains(&found) {
            return Some(found);
        }
        let problem =
            Problem::new(&ATTRIBUTE_VALUE, node, format!("`{}` cannot be {found}", spec.name))
                .label(format!("the operator takes {min} to {}", i32::MAX));
        self.fail(problem.help(spec.doc));
        None
    }

    fn sizes<const COUNT: usize>(
        &mut self,
        spec: &AttributeSpec,
        min: i32,
        parts: [&str; COUNT],
        value: &Value,
        node: NodeId,
    ) -> Option<[usize; COUNT]> {
        let sizes = self.each(value, node, |this, item, node| {
            this.bounded(spec, min, item, node).map(|size| size as usize)
        })?;
        sizes[..].try_into().ok().or_else(|| {
            let message = format!("`{}` has {}", spec.name, counted(sizes.len(), "number"));
            let problem =
                Problem::new(&ATTRIBUTE_VALUE, node, message).label(format!("expected {COUNT}"));
            self.fail(problem.help(format!("write `[{}]`", parts.join(", "))));
            None
        })
    }
}
