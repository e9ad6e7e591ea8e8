//! Words the parser's complaints as a person would.

use std::convert::Infallible;

use super::Span;
use super::lexer::{KEYWORDS, Lexeme, Token, same_line};
use crate::diagnostics::{Problem, rule};

rule!(pub SYNTAX, "syntax", Error);

pub type ParseError = lalrpop_util::ParseError<usize, Token, Infallible>;

pub fn describe(text: &str, lexemes: &[Lexeme], error: ParseError) -> Problem<Span> {
    let (found, expected) = match error {
        ParseError::UnrecognizedToken { token: (start, token, end), expected } => {
            (Lexeme { token, span: start..end }, expected)
        }
        ParseError::ExtraToken { token: (start, token, end) } => {
            (Lexeme { token, span: start..end }, Vec::new())
        }
        ParseError::UnrecognizedEof { location, expected } => {
            (Lexeme { token: Token::Semicolon, span: location..location }, expected)
        }
        ParseError::InvalidToken { location } => {
            (Lexeme { token: Token::Invalid, span: location..location }, Vec::new())
        }
    };
    let expected = expectation(&expected);
    let spelling = &text[found.span.clone()];
    let before = lexemes.partition_point(|lexeme| lexeme.span.end <= found.span.start);
    let previous = lexemes[..before].iter().rfind(|lexeme| !lexeme.span.is_empty());
    // What is missing at the end of a line is reported there, not on the next one.
    let cut_short = previous.filter(|previous| {
        let goes_on = matches!(previous.token, Token::Semicolon | Token::OpenBrace);
        let closes = matches!(found.token, Token::CloseBrace | Token::Let);
        spelling.is_empty() || closes && !goes_on && !same_line(text, previous, &found)
    });
    if let Some(previous) = cut_short {
        return Problem::new(
            &SYNTAX,
            previous.span.end..previous.span.end,
            format!("expected {expected}"),
        );
    }
    let shown: String = spelling.chars().take(40).collect();
    let problem =
        Problem::new(&SYNTAX, found.span, format!("expected {expected}, found `{shown}`"));
    let ends_with = |ending: fn(&str) -> bool| ending(text[..problem.place.start].trim_end());
    match found.token {
        _ if ends_with(is_cut_fraction) => problem.help("write a digit after the point: `1.0`"),
        _ if ends_with(|before| before.ends_with('#')) => {
            problem.help("a comment starts with `//`")
        }
        Token::Position => problem.help(format!("write a fraction as `0{shown}`")),
        Token::Invalid if ["'", "“", "”", "„", "‘"].contains(&spelling) => {
            problem.help("text goes between plain double quotes")
        }
        _ if expected.contains("a name") && KEYWORDS.iter().any(|word| word.0 == spelling) => {
            problem.help(format!("`{spelling}` is reserved; choose another name"))
        }
        _ if spelling.starts_with(['#', '/']) => problem.help("a comment starts with `//`"),
        Token::Assign if expected.contains("`,`") => {
            problem.help("name an argument as `name: value`")
        }
        _ => problem,
    }
}

/// Whether `text` ends as `1.` does.
fn is_cut_fraction(text: &str) -> bool {
    let word = text.rsplit(|c: char| !c.is_alphanumeric() && !"._".contains(c)).next();
    word.and_then(|word| word.strip_suffix('.')).is_some_and(|whole| whole.parse::<u64>().is_ok())
}

/// Shortens the parser's list of acceptable tokens to those that a person would have meant.
fn expectation(tokens: &[String]) -> String {
    let accepts = |token: &str| tokens.iter().any(|own| own.trim_matches('"') == token);
    if accepts("model") || tokens.is_empty() {
        return "`model`, `fn`, `const`, `use`, `weights` or `target`".to_owned();
    }
    if accepts("let") {
        let rest = if accepts("integer") { " or the result" } else { "" };
        return format!("`let`{rest}");
    }
    if accepts("integer") {
        return "a value".to_owned();
    }
    let continues_value = accepts("*") || accepts("||");
    let phrases: Vec<_> = ["name", "text", ",", ")", "]", ";", "=", "{", "}", "from", "in", "else"]
        .into_iter()
        .chain(["(", "[", ":"].into_iter().filter(|_| !continues_value))
        .filter(|token| accepts(token))
        .map(|token| match token {
            "name" => "a name".to_owned(),
            "text" => "a text in quotes".to_owned(),
            _ => format!("`{token}`"),
        })
        .collect();
    match phrases.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => phrases.concat(),
    }
}
