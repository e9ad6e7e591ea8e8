//! The layer that a diagnostic is about, and the text around it.

use crate::analysis::Model;
use crate::db::Db;
use crate::graph::Graph;
use crate::sema::expand::Origin;
use crate::sema::source::parse;
use crate::sema::{Location, Site};
use crate::syntax::Span;
use crate::syntax::lexer::{Token, lex};
use crate::syntax::tree::{Let, Node};

#[derive(Clone, Copy)]
pub(super) struct Culprit<'a> {
    pub db: &'a dyn Db,
    pub model: Model,
    pub node: usize,
    pub graph: &'a Graph,
    pub origin: &'a Origin,
}

impl<'a> Culprit<'a> {
    /// Whether its call gives no other layer, so that an edit there changes nothing else.
    pub fn is_alone(self) -> bool {
        let models = self.model.unit.models(self.db).into_iter();
        let origins = models.flat_map(|model| &model.expansion(self.db).origins);
        origins.filter(|origin| origin.call == self.origin.call).count() == 1
    }

    pub fn source(self, site: Site) -> &'a str {
        &site.item.file.text(self.db)[site.locate(self.db).span]
    }

    pub fn at(self, span: Span) -> Location {
        Location { file: self.origin.call.item.file, span }
    }

    /// The innermost statement around the call: a `let`, or the result of a block.
    pub fn statement(self) -> Option<Statement<'a>> {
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
    pub fn separator(self, offset: usize) -> String {
        let text = self.origin.call.item.file.text(self.db);
        let indentation = text[..offset].rsplit(['\n', '\r']).next().unwrap_or_default();
        match indentation.trim().is_empty() {
            true => format!("{}{indentation}", if text.contains("\r\n") { "\r\n" } else { "\n" }),
            false => " ".to_owned(),
        }
    }
}

pub(super) struct Statement<'a> {
    pub binding: Option<&'a Let>,
    /// Without annotations.
    pub span: Span,
}
