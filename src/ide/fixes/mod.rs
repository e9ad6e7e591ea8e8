//! Quick fixes: edits after which a diagnostic is gone.

mod edge;
mod fallback;
mod requantize;
#[cfg(test)]
mod tests;

use crate::analysis::{Diagnostic, Model, Unit};
use crate::db::Db;
use crate::diagnostics::Place;
use crate::graph::Graph;
use crate::ops::qnn::QUANTIZATION_MISMATCH;
use crate::sema::expand::Origin;
use crate::sema::source::parse;
use crate::sema::{Location, Site};
use crate::syntax::lexer::{Token, lex};
use crate::syntax::tree::{Let, Node};
use crate::syntax::{self, Span};

/// What a fix does to the model's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Exact,
    /// Exact too, but it only accepts a cost, which is for a person to decide.
    Accepts,
    /// Another name that is similar, but may well mean something else.
    Guess,
    NeedsRetraining,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    pub action: String,
    pub effect: Effect,
    /// They do not overlap.
    pub edits: Vec<(Location, String)>,
}

impl Fix {
    pub fn title(&self) -> String {
        match self.effect {
            Effect::Exact | Effect::Accepts => format!("{} (exact)", self.action),
            Effect::Guess => format!("{} (exact only if that is what you meant)", self.action),
            Effect::NeedsRetraining => format!("{} (needs retraining)", self.action),
        }
    }
}

/// The fixes for one of `unit`'s diagnostics, the best first.
pub fn fixes(db: &dyn Db, unit: Unit, diagnostic: &Diagnostic) -> Vec<Fix> {
    // Statements cannot be moved or wrapped while the parser only guesses where they end.
    let is_well_formed = parse(db, diagnostic.place.file).errors.is_empty();
    let Some((layer, place)) = Culprit::of(db, unit, diagnostic).filter(|_| is_well_formed) else {
        return replacement(db, diagnostic).into_iter().collect();
    };
    let findings = &layer.model.placement(db).findings;
    let is_placement = findings.iter().any(|finding| finding.rule == diagnostic.rule);
    let is_fallback = is_placement && diagnostic.rule.name.starts_with("npu-");
    let all = [
        is_placement.then(|| edge::remove_adapter(layer)).flatten(),
        (*diagnostic.rule == QUANTIZATION_MISMATCH)
            .then(|| requantize::fix(layer, place))
            .flatten(),
        replacement(db, diagnostic),
        is_fallback.then(|| fallback::allow(layer)).flatten(),
    ];
    let text = diagnostic.place.file.text(db);
    let still_parses = |fix: &Fix| {
        let edits = fix.edits.iter().map(|(at, new)| (&at.span, new.as_str()));
        syntax::parse(&apply(text, edits)).errors.is_empty()
    };
    all.into_iter().flatten().filter(still_parses).collect()
}

fn replacement(db: &dyn Db, diagnostic: &Diagnostic) -> Option<Fix> {
    let text = diagnostic.replacement.clone()?;
    let action = match (diagnostic.place.span.is_empty(), text.is_empty()) {
        (true, _) => format!("Insert `{text}`"),
        (_, true) => "Remove this".to_owned(),
        _ => format!("Change to `{text}`"),
    };
    let written = &diagnostic.place.file.text(db)[diagnostic.place.span.clone()];
    let effect = match diagnostic.rule.name {
        "annotation" | "arguments" | "missing-weight" | "unknown-name" | "unknown-operator"
        | "wrong-kind" => {
            if is_slip(written, &text) {
                Effect::Exact
            } else {
                Effect::Guess
            }
        }
        "element-type" | "syntax" | "target" => Effect::Exact,
        _ => Effect::NeedsRetraining,
    };
    Some(Fix { action, effect, edits: vec![(diagnostic.place.clone(), text)] })
}

/// Whether `written` is a one-letter typo of `meant`. `min_pool2d` is no typo of `max_pool2d`,
/// nor `tan` for `tanh`, nor `branch_b` for `branch_a`.
fn is_slip(written: &str, meant: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(['_', '"'], "");
    let (written, meant) = (letters(written), letters(meant));
    let has_other_ending = written.len() == meant.len()
        && written.chars().rev().skip(1).eq(meant.chars().rev().skip(1));
    let is_one_edit = strsim::osa_distance(&written, &meant) == 1;
    written == meant || is_one_edit && written.len() > 3 && !has_other_ending
}

/// `text` after those of `edits` that lie in it.
pub fn apply<'a>(text: &str, edits: impl Iterator<Item = (&'a Span, &'a str)>) -> String {
    let mut edits: Vec<_> = edits.collect();
    edits.sort_by_key(|(span, _)| (span.start, span.end));
    let mut text = text.to_owned();
    edits.into_iter().rev().for_each(|(span, new)| text.replace_range(span.clone(), new));
    text
}

/// The layer that a diagnostic is about.
#[derive(Clone, Copy)]
struct Culprit<'a> {
    db: &'a dyn Db,
    model: Model,
    node: usize,
    graph: &'a Graph,
    origin: &'a Origin,
}

impl<'a> Culprit<'a> {
    fn of(db: &'a dyn Db, unit: Unit, diagnostic: &Diagnostic) -> Option<(Self, Place)> {
        unit.models(db).into_iter().find_map(|model| {
            let expansion = model.expansion(db);
            expansion.origins.iter().enumerate().find_map(|(node, origin)| {
                let operands = (0..origin.operands.len()).map(Place::Operand);
                let attributes = origin.attributes.iter().map(|(name, _)| Place::Attribute(name));
                let is_there = |place: &Place| {
                    origin.argument(*place).is_some_and(|site| site.locate(db) == diagnostic.place)
                };
                let place = operands.chain(attributes).chain([Place::Operator]).find(is_there)?;
                Some((Self { db, model, node, graph: &expansion.graph, origin }, place))
            })
        })
    }

    /// Whether its call gives no other layer, so that an edit there changes nothing else.
    fn is_alone(self) -> bool {
        let models = self.model.unit.models(self.db).into_iter();
        let origins = models.flat_map(|model| &model.expansion(self.db).origins);
        origins.filter(|origin| origin.call == self.origin.call).count() == 1
    }

    fn source(self, site: Site) -> &'a str {
        &site.item.file.text(self.db)[site.locate(self.db).span]
    }

    fn at(self, span: Span) -> Location {
        Location { file: self.origin.call.item.file, span }
    }

    /// The innermost statement around the call: a `let`, or the result of a block.
    fn statement(self) -> Option<Statement<'a>> {
        let id = self.origin.call.item;
        let parsed = &parse(self.db, id.file).items[id.index];
        let call = parsed.span_of(self.origin.call.node);
        let holds =
            |node| parsed.span_of(node).start <= call.start && call.end <= parsed.span_of(node).end;
        parsed.item.nodes().find_map(|(_, node)| {
            let Node::Block { lets, result } = node else { return None };
            let binding = lets.iter().find(|binding| holds(binding.value));
            let Some(binding) = binding else {
                return result
                    .filter(|&result| holds(result))
                    .map(|r| Statement { binding, span: parsed.span_of(r) });
            };
            let lexemes = lex(id.file.text(self.db));
            let (pattern, value) = (parsed.span_of(binding.pattern), parsed.span_of(binding.value));
            let first =
                lexemes.iter().rfind(|l| l.token == Token::Let && l.span.end <= pattern.start)?;
            let last = lexemes
                .iter()
                .find(|l| l.token == Token::Semicolon && l.span.start >= value.end)?;
            Some(Statement { binding: Some(binding), span: first.span.start..last.span.end })
        })
    }

    /// What goes between two statements at `offset`: a line break and its indentation, if the
    /// statement there starts its line.
    fn separator(self, offset: usize) -> String {
        let text = self.origin.call.item.file.text(self.db);
        let indentation = text[..offset].rsplit(['\n', '\r']).next().unwrap_or_default();
        match indentation.trim().is_empty() {
            true => format!("{}{indentation}", if text.contains("\r\n") { "\r\n" } else { "\n" }),
            false => " ".to_owned(),
        }
    }
}

struct Statement<'a> {
    binding: Option<&'a Let>,
    /// Without annotations.
    span: Span,
}
