//! Rewrites flat imported text as a person would write it: each repeated block once, as a `fn`, and
//! no line too long for a hint to fit behind it.
//!
//! The layers keep their order and their shared constants, so the model compiles to the same commands.

mod idioms;
mod naming;
mod repeats;
mod rescale;
mod step;
#[cfg(test)]
mod tests;
mod trained;
mod wrap;
mod writer;

use std::collections::HashSet;

use super::Imported;
use crate::graph::Graph;
use crate::syntax::format::format;
use crate::syntax::lexer::{Token, lex};
use crate::syntax::tree::ItemKind;
use step::Body;
use writer::Writer;

/// `flat` is the import of `graph`.
pub fn restructure(graph: &Graph, flat: Imported) -> Imported {
    let Imported { mut text, mut weights } = flat;
    let items = crate::syntax::parse(&text).items;
    let model = items.iter().find(|parsed| matches!(parsed.item.kind, ItemKind::Model(_)));
    if let Some((model, mut body)) = model.and_then(|it| Some((it, Body::read(&text, it, graph)?)))
    {
        let names = lex(&text).into_iter().filter(|lexeme| lexeme.token == Token::Name);
        let taken: HashSet<_> = names.map(|lexeme| text[lexeme.span].to_owned()).collect();
        // A graph without constants has no `weights` line, and keeps its zero points in the text.
        if !weights.entries.is_empty() {
            trained::gather(&mut body, graph, &mut weights);
        }
        let helper = rescale::gather(&mut body, graph, &taken, &mut weights);
        let functions = repeats::extract(&mut body);
        let (definitions, statements) = Writer::new(&body, functions, taken).write(&mut weights);
        text.replace_range(body.span, &statements);
        text.insert_str(model.span.start, &(helper.unwrap_or_default() + &definitions));
    }
    let wrapped = String::from_iter(text.lines().map(wrap::wrap));
    Imported { text: format(&wrapped).unwrap_or(wrapped), weights }
}
