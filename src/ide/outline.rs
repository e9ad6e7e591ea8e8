//! A file's structure: its symbols, and the parts that can be folded.

use crate::db::{Db, SourceFile};
use crate::sema::source::parse;
use crate::syntax::lexer::{Token, lex};
use crate::syntax::tree::{ItemKind, Node};
use crate::syntax::{ParsedItem, Span};

#[derive(Clone, Copy)]
pub enum Category {
    Model,
    Function,
    Constant,
    Weights,
    Layer,
}

pub struct Symbol {
    pub name: String,
    pub category: Category,
    pub span: Span,
    pub name_span: Span,
    pub children: Vec<Symbol>,
}

pub fn symbols(db: &dyn Db, file: SourceFile) -> Vec<Symbol> {
    let symbols = parse(db, file).items.iter().filter_map(|parsed| {
        let category = match parsed.item.kind {
            ItemKind::Model(_) => Category::Model,
            ItemKind::Fn(_) => Category::Function,
            ItemKind::Const { .. } => Category::Constant,
            ItemKind::Weights { .. } => Category::Weights,
            ItemKind::Version { .. } | ItemKind::Target { .. } | ItemKind::Use { .. } => {
                return None;
            }
        };
        let head = parsed.item.head();
        let (name, name_span) = (parsed.item.text(head).to_owned(), parsed.span_of(head));
        Some(Symbol {
            name,
            category,
            span: parsed.span.clone(),
            name_span,
            children: layers(parsed),
        })
    });
    symbols.collect()
}

fn layers(parsed: &ParsedItem) -> Vec<Symbol> {
    let item = &parsed.item;
    let Some(Node::Block { lets, .. }) = item.function().map(|function| &item[function.body])
    else {
        return Vec::new();
    };
    let symbols = lets.iter().flat_map(|binding| {
        let (pattern, value) = (parsed.span_of(binding.pattern), parsed.span_of(binding.value));
        item.bound_by(&binding.pattern).iter().map(move |&name| Symbol {
            name: item.text(name).to_owned(),
            category: Category::Layer,
            span: pattern.start..value.end.max(pattern.end),
            name_span: parsed.span_of(name),
            children: Vec::new(),
        })
    });
    symbols.collect()
}

pub struct Fold {
    pub span: Span,
    pub is_comment: bool,
}

/// Brackets and runs of comments that cover several lines.
pub fn folds(text: &str) -> Vec<Fold> {
    let (mut folds, mut open) = (Vec::new(), Vec::new());
    let lexemes = lex(text);
    for run in lexemes.chunk_by(|a, b| a.token == Token::Comment && b.token == Token::Comment) {
        let span = run[0].span.start..run[run.len() - 1].span.end;
        match run[0].token {
            Token::Comment => folds.push(Fold { span, is_comment: true }),
            Token::OpenBrace | Token::OpenBracket | Token::OpenParen => open.push(span.start),
            Token::CloseBrace | Token::CloseBracket | Token::CloseParen => {
                // The closing bracket's line stays visible.
                let end = text[..span.start].trim_end().len();
                folds.extend(open.pop().map(|start| Fold { span: start..end, is_comment: false }));
            }
            _ => {}
        }
    }
    folds.retain(|fold| text[fold.span.clone()].contains(['\n', '\r']));
    folds.sort_by_key(|fold| fold.span.start);
    folds
}
