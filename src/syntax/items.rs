//! Cuts a file's tokens into items, and supplies the `;`, `{` and `}` that were clearly forgotten.
//!
//! Items and statements start with keywords, so their bounds survive any mistake inside them.

use super::Span;
use super::errors::SYNTAX;
use super::lexer::{Lexeme, Token, same_line};
use crate::diagnostics::Problem;

#[derive(Default)]
pub struct ItemTokens {
    pub lexemes: Vec<Lexeme>,
    /// One for each token that was supplied.
    pub repairs: Vec<Problem<Span>>,
    /// Where each statement of the outermost block starts.
    statement_starts: Vec<usize>,
}

impl ItemTokens {
    pub fn span(&self) -> Span {
        self.lexemes.first().map_or(0, |first| first.span.start)..self.end()
    }

    fn end(&self) -> usize {
        self.lexemes.last().map_or(0, |last| last.span.end)
    }

    /// The outermost statement, or the header, around `offset`.
    pub fn statement_at(&self, offset: usize) -> Span {
        let next = self.statement_starts.partition_point(|&start| start <= offset);
        let start = self.statement_starts[..next].last().copied().unwrap_or(self.span().start);
        start..self.statement_starts.get(next).copied().unwrap_or(self.end())
    }

    fn supply(&mut self, token: Token, spelling: &str) {
        let span = self.end()..self.end();
        let problem = Problem::new(&SYNTAX, span.clone(), format!("expected `{spelling}`"))
            .label(format!("add `{spelling}` here"))
            .replacement(spelling);
        self.repairs.push(problem);
        self.lexemes.push(Lexeme { token, span });
    }
}

pub fn split(text: &str, mut lexemes: Vec<Lexeme>) -> Vec<ItemTokens> {
    lexemes.retain(|lexeme| lexeme.token != Token::Comment);
    let mut items = Vec::new();
    let mut current = Cutter::default();
    let mut index = 0;
    while index < lexemes.len() {
        let keyword = after_annotations(&lexemes, index);
        let leads = lexemes.get(keyword).map(|lexeme| lexeme.token);
        let lexeme = &lexemes[index];
        let on_new_line = index == 0 || !same_line(text, &lexemes[index - 1], lexeme);
        let between_items = current.braces == 0 && current.brackets == 0;
        let starts_item = leads.is_some_and(Token::starts_item) && (on_new_line || between_items);
        if starts_item || current.is_complete() && on_new_line && lexeme.token == Token::Name {
            items.extend(std::mem::take(&mut current).finish());
            current.keyword = leads.filter(|_| starts_item);
        }
        current.before(lexeme, leads == Some(Token::Let), on_new_line);
        let end = (keyword + 1).min(lexemes.len());
        lexemes[index..end].iter().for_each(|lexeme| current.push(lexeme));
        index = end;
    }
    items.extend(current.finish());
    items
}

/// The index of the first token from `index` on that is not part of a `#[…]`.
fn after_annotations(lexemes: &[Lexeme], index: usize) -> usize {
    if lexemes[index].token != Token::Hash {
        return index;
    }
    let mut depth = 0_usize;
    for (at, lexeme) in lexemes.iter().enumerate().skip(index) {
        match lexeme.token {
            Token::OpenBracket => depth += 1,
            Token::CloseBracket => depth = depth.saturating_sub(1),
            Token::Hash => {}
            Token::Let | Token::Semicolon | Token::OpenBrace | Token::CloseBrace => return at,
            token if depth == 0 || token.starts_item() => return at,
            _ => {}
        }
    }
    lexemes.len()
}

#[derive(Default)]
struct Cutter {
    item: ItemTokens,
    keyword: Option<Token>,
    braces: usize,
    /// Parentheses and square brackets open in this statement.
    brackets: usize,
    had_body: bool,
    /// The depths of braces at which a `let` still lacks its `;`.
    open_lets: Vec<usize>,
}

impl Cutter {
    fn has_body(&self) -> bool {
        matches!(self.keyword, Some(Token::Fn | Token::Model))
    }

    fn last(&self) -> Option<Token> {
        self.item.lexemes.last().map(|last| last.token)
    }

    fn is_complete(&self) -> bool {
        let end = if self.has_body() { Token::CloseBrace } else { Token::Semicolon };
        self.keyword.is_some() && self.braces == 0 && self.last() == Some(end)
    }

    /// Supplies what must stand before `next`, and notes where statements start.
    fn before(&mut self, next: &Lexeme, starts_let: bool, on_new_line: bool) {
        let Some(last) = self.last() else { return };
        let after_value = last.ends_value() && self.brackets == 0;
        let starts_result = on_new_line && next.token == Token::Name && after_value;
        if self.has_body() && !self.had_body {
            if starts_let || starts_result && last == Token::CloseParen {
                self.item.supply(Token::OpenBrace, "{");
                self.track(Token::OpenBrace);
            }
        } else if self.braces > 0 {
            let starts_tuple = on_new_line && next.token == Token::OpenParen && last != Token::Name;
            let ends_let = self.open_lets.last() == Some(&self.braces)
                && (starts_result
                    || after_value && starts_tuple
                    || next.token == Token::CloseBrace);
            if ends_let || starts_let && !matches!(last, Token::Semicolon | Token::OpenBrace) {
                self.item.supply(Token::Semicolon, ";");
                self.track(Token::Semicolon);
            }
        }
        if self.braces == 1 && matches!(self.last(), Some(Token::Semicolon | Token::OpenBrace)) {
            self.item.statement_starts.push(next.span.start);
        }
    }

    fn push(&mut self, lexeme: &Lexeme) {
        self.item.lexemes.push(lexeme.clone());
        self.track(lexeme.token);
    }

    fn track(&mut self, token: Token) {
        match token {
            Token::OpenParen | Token::OpenBracket => self.brackets += 1,
            Token::CloseParen | Token::CloseBracket => {
                self.brackets = self.brackets.saturating_sub(1);
            }
            Token::OpenBrace => {
                (self.braces, self.had_body) = (self.braces + 1, true);
                self.brackets = 0;
            }
            Token::CloseBrace => self.braces = self.braces.saturating_sub(1),
            Token::Let => self.open_lets.push(self.braces),
            Token::Semicolon => {
                self.brackets = 0;
                self.open_lets.pop_if(|depth| *depth >= self.braces);
            }
            _ => {}
        }
    }

    fn finish(mut self) -> Option<ItemTokens> {
        let last = self.last()?;
        if self.has_body() && self.braces > 0 {
            self.item.supply(Token::CloseBrace, "}");
        } else if self.keyword.is_some() && !self.has_body() && last != Token::Semicolon {
            self.item.supply(Token::Semicolon, ";");
        }
        Some(self.item)
    }
}
