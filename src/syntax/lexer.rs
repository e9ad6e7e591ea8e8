//! Tokens. Every byte of a file is in a token or is white space.

use logos::{Filter, Lexer, Logos};

use super::Span;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\x0b\x0c]+")]
pub enum Token {
    #[regex(r"[A-Za-z_]|[^\x00-\x7f]", word)]
    Name,
    #[regex(r"[0-9][0-9_]*")]
    Integer,
    #[regex(r"[0-9][0-9_]*(\.[0-9][0-9_]*([eE][+-]?[0-9]+)?|[eE][+-]?[0-9]+)")]
    Float,
    /// Ends with its line if the closing quote is missing.
    #[regex(r#""([^"\\\r\n]|\\[^\r\n])*"?"#, allow_greedy = true)]
    Text,
    /// The `.0` of `w.layers.0.1`, which must not be read as a fraction.
    #[regex(r"\.[0-9]+")]
    Position,
    #[regex(r"//[^\r\n]*", allow_greedy = true)]
    Comment,
    /// Also a block comment, whole, so that it is one mistake.
    #[token("/*", block_comment)]
    Invalid,

    Const,
    Else,
    False,
    Fn,
    For,
    From,
    If,
    In,
    Let,
    Model,
    Target,
    True,
    Use,
    Version,
    Weights,

    #[token("(")]
    OpenParen,
    #[token(")")]
    CloseParen,
    #[token("[")]
    OpenBracket,
    #[token("]")]
    CloseBracket,
    #[token("{")]
    OpenBrace,
    #[token("}")]
    CloseBrace,
    #[token(",")]
    Comma,
    #[token(";")]
    Semicolon,
    #[token(":")]
    Colon,
    #[token(".")]
    Dot,
    #[token("..")]
    DotDot,
    #[token("#")]
    Hash,
    #[token("=")]
    Assign,
    #[token("+")]
    Plus,
    #[token("-")]
    Minus,
    #[token("*")]
    Star,
    #[token("/")]
    Slash,
    #[token("%")]
    Percent,
    #[token("!")]
    Bang,
    #[token("==")]
    Equal,
    #[token("!=")]
    NotEqual,
    #[token("<")]
    Less,
    #[token("<=")]
    LessOrEqual,
    #[token(">")]
    Greater,
    #[token(">=")]
    GreaterOrEqual,
    #[token("&&")]
    And,
    #[token("||")]
    Or,
}

/// Reserved everywhere but after a `.`.
pub const KEYWORDS: [(&str, Token); 10] = [
    ("const", Token::Const),
    ("else", Token::Else),
    ("false", Token::False),
    ("fn", Token::Fn),
    ("for", Token::For),
    ("if", Token::If),
    ("in", Token::In),
    ("let", Token::Let),
    ("true", Token::True),
    ("use", Token::Use),
];

/// Too useful as names to reserve: keywords only when a name, text or number follows on the line.
pub const CONTEXTUAL_KEYWORDS: [(&str, Token); 5] = [
    ("from", Token::From),
    ("model", Token::Model),
    ("target", Token::Target),
    ("version", Token::Version),
    ("weights", Token::Weights),
];

/// Reads a name in any script. Unicode classes in the pattern would slow every build of this crate.
fn word(lexer: &mut Lexer<'_, Token>) -> Filter<Token> {
    let first = lexer.slice().chars().next().unwrap_or_default();
    if first.is_whitespace() || first == '\u{feff}' {
        return Filter::Skip;
    }
    if first != '_' && !unicode_ident::is_xid_start(first) {
        return Filter::Emit(Token::Invalid);
    }
    let rest = lexer.remainder();
    lexer.bump(rest.find(|c| !unicode_ident::is_xid_continue(c)).unwrap_or(rest.len()));
    Filter::Emit(Token::Name)
}

fn block_comment(lexer: &mut Lexer<'_, Token>) {
    let rest = lexer.remainder();
    lexer.bump(rest.find("*/").map_or(rest.len(), |at| at + 2));
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lexeme {
    pub token: Token,
    pub span: Span,
}

/// The tokens of `text`, comments included.
pub fn lex(text: &str) -> Vec<Lexeme> {
    let mut lexemes: Vec<_> = Token::lexer(text)
        .spanned()
        .map(|(token, span)| Lexeme { token: token.unwrap_or(Token::Invalid), span })
        .collect();
    for index in 0..lexemes.len() {
        if lexemes[index].token == Token::Name {
            lexemes[index].token = keyword(text, &lexemes, index).unwrap_or(Token::Name);
        }
    }
    lexemes
}

fn keyword(text: &str, lexemes: &[Lexeme], index: usize) -> Option<Token> {
    let own = &lexemes[index];
    let previous = lexemes[..index].last();
    if previous.is_some_and(|dot| dot.token == Token::Dot && same_line(text, dot, own)) {
        return None;
    }
    let word = &text[own.span.clone()];
    let find = |table: &[(&str, Token)]| table.iter().find(|k| k.0 == word).map(|k| k.1);
    find(&KEYWORDS).or_else(|| {
        let token = find(&CONTEXTUAL_KEYWORDS)?;
        let next = lexemes.get(index + 1)?;
        let fits = match (token, next.token) {
            (Token::From, Token::OpenParen) => previous.is_some_and(|p| p.token.ends_value()),
            (Token::Target, next) => next == Token::Text,
            (Token::Version, next) => matches!(next, Token::Integer | Token::Float),
            (_, next_token) => {
                next_token == Token::Name && !matches!(&text[next.span.clone()], "in" | "from")
            }
        };
        (fits && same_line(text, own, next)).then_some(token)
    })
}

pub fn same_line(text: &str, first: &Lexeme, second: &Lexeme) -> bool {
    !text[first.span.end..second.span.start].contains(['\n', '\r'])
}

/// Whether `text` can be written as a name.
pub fn is_name(text: &str) -> bool {
    matches!(&lex(text)[..], [only] if only.token == Token::Name && only.span == (0..text.len()))
}

impl Token {
    pub fn ends_value(self) -> bool {
        use Token::*;
        matches!(self, Name | Integer | Float | Text | Position | True | False)
            || matches!(self, CloseParen | CloseBracket | CloseBrace)
    }

    pub fn starts_item(self) -> bool {
        use Token::*;
        matches!(self, Const | Fn | Model | Target | Use | Version | Weights)
    }
}
