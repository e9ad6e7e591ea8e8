//! What stands at an offset: in the tree where the code parses, and in the tokens where it is
//! half written.

use super::Document;
use crate::db::{Db, SourceFile, WeightsFile};
use crate::sema::expand::Local;
use crate::sema::resolve::{Binding, resolve};
use crate::sema::scope::{scope, weights_file};
use crate::sema::source::parse;
use crate::sema::{ItemId, Site};
use crate::syntax::lexer::{Lexeme, Token, lex};
use crate::syntax::tree::{Node, NodeId};

/// The name or text that touches `offset`.
pub fn word_at(db: &dyn Db, file: SourceFile, offset: usize) -> Option<Site> {
    let touches = |span: crate::syntax::Span| span.start <= offset && offset <= span.end;
    let mut items = parse(db, file).items.iter().enumerate();
    let (index, parsed) = items.rfind(|(_, parsed)| touches(parsed.span.clone()))?;
    let words =
        parsed.item.nodes().filter(|(_, node)| matches!(node, Node::Name(_) | Node::Text(_)));
    let (node, _) = words.filter(|(id, _)| touches(parsed.span_of(*id))).last()?;
    Some(ItemId { file, index }.at(node))
}

pub fn binding_of(db: &dyn Db, site: Site) -> Option<Binding> {
    resolve(db, site.item.file, site.item.index).binding(site.node)
}

/// The callee of the call in which `label` names an argument.
pub fn callee_of_label(db: &dyn Db, label: Site) -> Option<Site> {
    label.item.syntax(db).nodes().find_map(|(_, node)| match node {
        Node::Call { callee, arguments }
            if arguments.iter().any(|a| a.name == Some(label.node)) =>
        {
            Some(label.item.at(*callee))
        }
        _ => None,
    })
}

/// The tokens of an item, up to the word that is being typed.
pub struct Typing<'a> {
    document: Document<'a>,
    pub before: Vec<Lexeme>,
    /// The name, text or comment that the cursor is in.
    pub word: Option<Lexeme>,
    after: Vec<Lexeme>,
    pub offset: usize,
}

/// A call whose closing parenthesis is still to come.
pub struct OpenCall<'a> {
    pub callee: &'a str,
    /// How many arguments come before the one being typed.
    pub position: usize,
    /// The name of the argument being typed, once its colon is there.
    pub label: Option<&'a str>,
    /// The names of all arguments, those after the cursor too.
    pub labels: Vec<&'a str>,
    pub is_annotation: bool,
}

impl<'a> Typing<'a> {
    pub fn at(document: Document<'a>, offset: usize) -> Self {
        let text = document.text();
        let mut before = lex(text);
        let mut after = before.split_off(before.partition_point(|l| l.span.start < offset));
        let is_word = |l: &mut Lexeme| {
            let spelling = &text[l.span.clone()];
            let is_closed = l.token == Token::Text && spelling.len() > 1 && spelling.ends_with('"');
            let wordy = spelling.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '"');
            (wordy || l.token == Token::Comment) && offset + usize::from(is_closed) <= l.span.end
        };
        let word = before.pop_if(is_word);
        before.drain(..before.iter().rposition(|l| l.token.starts_item()).unwrap_or(0));
        before.retain(|l| l.token != Token::Comment);
        after.retain(|l| l.token != Token::Comment);
        Self { document, before, word, after, offset }
    }

    pub fn spelling(&self, lexeme: &Lexeme) -> &'a str {
        &self.document.text()[lexeme.span.clone()]
    }

    pub fn last(&self) -> Option<Token> {
        self.before.last().map(|last| last.token)
    }

    pub fn open_call(&self) -> Option<OpenCall<'a>> {
        let mut depth = 0_usize;
        let statement =
            self.before.iter().enumerate().rev().take_while(|(_, l)| !ends_statement(l));
        let (open, _) = statement.into_iter().find(|&(index, lexeme)| {
            let is_outermost = depth == 0;
            match lexeme.token {
                Token::CloseParen | Token::CloseBracket => depth += 1,
                Token::OpenParen | Token::OpenBracket => depth = depth.saturating_sub(1),
                _ => {}
            }
            let follows_name = self.before[..index].last().is_some_and(|l| l.token == Token::Name);
            is_outermost && lexeme.token == Token::OpenParen && follows_name
        })?;
        let (head, callee) = (&self.before[..open - 1], self.spelling(&self.before[open - 1]));
        if head.last().is_some_and(|keyword| keyword.token.starts_item()) {
            return None;
        }
        let is_annotation = head.iter().rev().nth(1).is_some_and(|l| l.token == Token::Hash);
        let mut call =
            OpenCall { callee, position: 0, label: None, labels: Vec::new(), is_annotation };
        self.read_arguments(open, &mut call);
        Some(call)
    }

    fn read_arguments(&self, open: usize, call: &mut OpenCall<'a>) {
        let rest = self.after.iter().take_while(|lexeme| !ends_statement(lexeme));
        let tokens: Vec<_> = self.before[open..].iter().chain(rest).collect();
        let mut depth = 0;
        for pair in tokens.windows(2) {
            let is_behind = pair[1].span.start < self.offset;
            match pair[1].token {
                Token::OpenParen | Token::OpenBracket => depth += 1,
                Token::CloseParen | Token::CloseBracket if depth == 0 => break,
                Token::CloseParen | Token::CloseBracket => depth -= 1,
                Token::Comma if depth == 0 && is_behind => {
                    (call.position, call.label) = (call.position + 1, None);
                }
                Token::Colon if depth == 0 && pair[0].token == Token::Name => {
                    call.labels.push(self.spelling(pair[0]));
                    call.label = call.labels.last().copied().filter(|_| is_behind).or(call.label);
                }
                _ => {}
            }
        }
    }

    /// The names bound before the cursor in its item, the latest first.
    pub fn locals(&self) -> Vec<(&'a str, Site)> {
        let (db, file) = (self.document.db, self.document.file());
        let items = &parse(db, file).items;
        let Some(index) = items.iter().rposition(|parsed| parsed.span.start < self.offset) else {
            return Vec::new();
        };
        let (parsed, id) = (&items[index], ItemId { file, index });
        let statement = self.before.iter().rfind(|l| ends_statement(l)).map_or(0, |l| l.span.start);
        let is_bound = |&node: &NodeId| {
            binding_of(db, id.at(node)) == Some(Binding::Local(node))
                && parsed.span_of(node).end <= statement
        };
        let bound = parsed.item.nodes().map(|(node, _)| node).filter(is_bound);
        let mut locals: Vec<_> = bound.map(|node| (parsed.item.text(node), id.at(node))).collect();
        locals.reverse();
        locals
    }

    /// The place in a weights file that the path before the cursor's `.` has reached.
    pub fn weights_path(&self) -> Option<(WeightsFile, String)> {
        let (mut rest, mut parts) = (self.before.split_last()?.1, Vec::new());
        let root = loop {
            let (part, earlier) = rest.split_last()?;
            let spelling = self.spelling(part);
            (rest, _) = match (part.token, earlier.split_last()) {
                (Token::Position, _) => (earlier, parts.push(&spelling[1..])),
                (_, Some((dot, earlier))) if dot.token == Token::Dot => {
                    (earlier, parts.push(spelling.trim_matches('"')))
                }
                _ => break spelling,
            };
        };
        let db = self.document.db;
        let (file, start) = match self.locals().into_iter().find(|(name, _)| *name == root) {
            Some((_, site)) => match self.document.local(site)?.1 {
                Local::Path(file, key) => (*file, key.as_str()),
                _ => return None,
            },
            None => {
                let (item, _) = scope(db, self.document.file()).items.get(root)?;
                (weights_file(db, item.file, item.index)?, "")
            }
        };
        parts.extend(Some(start).filter(|start| !start.is_empty()));
        parts.reverse();
        Some((file, parts.join(".")))
    }
}

fn ends_statement(lexeme: &Lexeme) -> bool {
    matches!(lexeme.token, Token::Semicolon | Token::OpenBrace | Token::Let)
        || lexeme.token.starts_item()
}
