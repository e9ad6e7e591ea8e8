//! Colours by meaning: the same word may be an operator, a layer or an attribute's value.

use std::collections::HashMap;

use crate::db::{Db, SourceFile};
use crate::sema::ItemId;
use crate::sema::builtins::Builtin;
use crate::sema::resolve::{Binding, resolve};
use crate::sema::source::parse;
use crate::syntax::Span;
use crate::syntax::lexer::{CONTEXTUAL_KEYWORDS, KEYWORDS, Token, lex};
use crate::syntax::tree::{Annotation, ItemKind, Node, NodeId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Colour {
    Keyword,
    Comment,
    Number,
    Text,
    Type,
    Function,
    Variable,
    Parameter,
    Property,
    Word,
    Namespace,
    Annotation,
}

/// In the order of the text.
pub fn highlight(db: &dyn Db, file: SourceFile) -> Vec<(Span, Colour)> {
    let mut names = HashMap::new();
    for (index, parsed) in parse(db, file).items.iter().enumerate() {
        let coloured = colour_names(db, ItemId { file, index }).into_iter();
        names.extend(coloured.map(|(node, colour)| (parsed.span_of(node).start, colour)));
    }
    let is_keyword = |token| KEYWORDS.iter().chain(&CONTEXTUAL_KEYWORDS).any(|k| k.1 == token);
    let coloured = lex(file.text(db)).into_iter().filter_map(|lexeme| {
        let colour = match lexeme.token {
            Token::Name => *names.get(&lexeme.span.start)?,
            Token::Comment => Colour::Comment,
            Token::Integer | Token::Float => Colour::Number,
            Token::Text => Colour::Text,
            token => is_keyword(token).then_some(Colour::Keyword)?,
        };
        Some((lexeme.span, colour))
    });
    coloured.collect()
}

fn colour_names(db: &dyn Db, id: ItemId) -> Vec<(NodeId, Colour)> {
    let (item, names) = (id.syntax(db), resolve(db, id.file, id.index));
    let of_item = |id: ItemId| match id.syntax(db).kind {
        ItemKind::Fn(_) | ItemKind::Model(_) => Colour::Function,
        ItemKind::Weights { .. } => Colour::Namespace,
        _ => Colour::Variable,
    };
    let parameters = || item.function().into_iter().flat_map(|f| f.parameters.iter().flatten());
    let annotation = |annotation: &Annotation| (annotation.name, Colour::Annotation);
    let mut colours: Vec<_> = item.annotations.iter().map(annotation).collect();
    colours.push((item.head(), of_item(id)));
    for (node, syntax) in item.nodes() {
        match syntax {
            Node::Field { name, .. } => colours.push((*name, Colour::Property)),
            Node::Call { arguments, .. } => {
                colours.extend(arguments.iter().filter_map(|a| Some((a.name?, Colour::Parameter))));
            }
            Node::Block { lets, .. } => {
                colours.extend(lets.iter().flat_map(|l| &l.annotations).map(annotation))
            }
            _ => colours.extend(names.binding(node).map(|binding| match binding {
                Binding::Local(name) if parameters().any(|p| p.name == name) => {
                    (node, Colour::Parameter)
                }
                Binding::Local(_) => (node, Colour::Variable),
                Binding::Item(id) => (node, of_item(id)),
                Binding::Builtin(Builtin::Element(_)) => (node, Colour::Type),
                Binding::Builtin(_) | Binding::Operator(_) => (node, Colour::Function),
                Binding::Word(_) => (node, Colour::Word),
            })),
        }
    }
    colours
}
