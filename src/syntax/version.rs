//! Recognises a file in a later language, which this grammar must not try to read.

use std::collections::BTreeSet;

use super::Parse;
use super::lexer::{Lexeme, Token};
use crate::diagnostics::{Problem, rule};

rule!(NEWER_VERSION, "newer-version", Error);

const LATEST: u32 = 1;

/// The whole parse of a file that asks for a version after [`LATEST`]: no items, and one error.
pub fn refuse_newer(text: &str, lexemes: &[Lexeme]) -> Option<Parse> {
    let spelling = |lexeme: &Lexeme| &text[lexeme.span.clone()];
    let lines = lexemes.windows(2).filter(|pair| pair[0].token == Token::Version);
    let number = lines.map(|pair| &pair[1]).find(|number| {
        spelling(number).replace('_', "").parse().is_ok_and(|asked: f64| asked > LATEST.into())
    })?;
    let message = format!("this file needs version {:.20} of the language", spelling(number));
    let error = Problem::new(&NEWER_VERSION, number.span.clone(), message)
        .label(format!("Avior {} reads up to version {LATEST}", env!("CARGO_PKG_VERSION")))
        .help("update Avior");
    // It may define any of its names, so a file that uses it gets no further errors.
    let names = lexemes.iter().filter(|lexeme| lexeme.token == Token::Name);
    let names: BTreeSet<_> = names.map(spelling).collect();
    let lost_names = names.into_iter().map(str::to_owned).collect();
    Some(Parse { items: Vec::new(), errors: vec![error], lost_names })
}
