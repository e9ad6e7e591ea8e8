//! From text to trees. A parse always yields items plus errors, and knows nothing of meaning.

mod builder;
mod errors;
#[cfg(feature = "cli")]
pub mod format;
// Committed, since compiling lalrpop would add a fifth to each user's first build.
#[rustfmt::skip]
#[allow(clippy::all, unused)]
#[path = "../../grammar/generated/avior.rs"]
mod grammar;
mod items;
pub mod lexer;
mod line_ends;
#[cfg(test)]
mod tests;
pub mod tree;
mod version;

use std::ops::Range;
use std::sync::Arc;

use crate::diagnostics::Problem;
use builder::Builder;
pub use builder::quote;
use lexer::Token;
pub use line_ends::with_line_feeds;
use tree::{Item, NodeId};

/// Byte offsets into a file's text.
pub type Span = Range<usize>;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Parse {
    pub items: Vec<ParsedItem>,
    pub errors: Vec<Problem<Span>>,
    /// Names that an item which could not be parsed may have meant to define.
    pub lost_names: Vec<String>,
}

/// An item and, apart from it, where its nodes stand.
#[derive(Debug, PartialEq, Eq)]
pub struct ParsedItem {
    pub item: Arc<Item>,
    pub span: Span,
    node_spans: Vec<Span>,
}

impl ParsedItem {
    pub fn span_of(&self, node: NodeId) -> Span {
        self.node_spans[node.index()].clone()
    }
}

pub fn parse(text: &str) -> Parse {
    let lexemes = lexer::lex(text);
    if let Some(refused) = version::refuse_newer(text, &lexemes) {
        return refused;
    }
    let mut parse = Parse::default();
    let parser = grammar::ItemParser::new();
    for tokens in items::split(text, lexemes) {
        let mut builder = Builder::new(text, &tokens);
        let stream = tokens.lexemes.iter().map(|l| Ok((l.span.start, l.token, l.span.end)));
        let parsed = parser.parse(&mut builder, stream).map_err(|error| builder.report(error));
        let (nodes, node_spans, errors) = builder.finish();
        let names_in = |statement: Span| {
            let first = tokens.lexemes.partition_point(|l| l.span.start < statement.start);
            let lexemes = tokens.lexemes[first..].iter();
            let lexemes = lexemes.take_while(move |l| l.span.end <= statement.end);
            lexemes.filter(|l| l.token == Token::Name).map(|l| text[l.span.clone()].to_owned())
        };
        match parsed {
            Ok((annotations, kind)) => {
                let damaged = errors.iter().map(|error| tokens.statement_at(error.place.start));
                let mut lost_names: Vec<_> = damaged.flat_map(names_in).collect();
                lost_names.sort();
                lost_names.dedup();
                let item = Item { annotations, kind, nodes, lost_names };
                parse.items.push(ParsedItem { item: item.into(), span: tokens.span(), node_spans });
            }
            Err(()) => parse.lost_names.extend(names_in(tokens.span()).take(2)),
        }
        parse.errors.extend(errors);
    }
    parse
}
