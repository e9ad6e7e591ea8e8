//! Breaks long lines after commas, with the indentation that the formatter gives them.

use crate::syntax::lexer::{Token, lex};

pub const WIDTH: usize = 100;
const INDENT: usize = 4;

/// `line` as one or more lines, each with its line feed.
pub fn wrap(line: &str) -> String {
    let mut indentation = line.len() - line.trim_start().len();
    let (mut rest, mut wrapped) = (line.trim_start(), String::new());
    // For each open bracket, the indentation of the line that opened it.
    let mut open = Vec::new();
    while let Some(end) = first_line(rest, WIDTH.saturating_sub(indentation)) {
        wrapped += &format!("{:indentation$}{}\n", "", &rest[..end]);
        for lexeme in lex(&rest[..end]) {
            match depth_change(lexeme.token) {
                1 => open.push(indentation),
                -1 => _ = open.pop(),
                _ => {}
            }
        }
        indentation = open.last().map_or(indentation, |opened| opened + INDENT);
        rest = rest[end..].trim_start();
    }
    wrapped + &format!("{:indentation$}{rest}\n", "")
}

fn depth_change(token: Token) -> i32 {
    match token {
        Token::OpenParen | Token::OpenBracket | Token::OpenBrace => 1,
        Token::CloseParen | Token::CloseBracket | Token::CloseBrace => -1,
        _ => 0,
    }
}

/// Where to break `text`, if it has more than `room` characters: after the last of the outermost
/// commas that fit, or else after the first comma.
fn first_line(text: &str, room: usize) -> Option<usize> {
    let (limit, _) = text.char_indices().nth(room)?;
    let commas = |text: &str| {
        let mut depth = 0;
        let commas = lex(text).into_iter().filter_map(|lexeme| {
            depth += depth_change(lexeme.token);
            (lexeme.token == Token::Comma).then_some((-depth, lexeme.span.end))
        });
        commas.collect::<Vec<_>>()
    };
    let fitting = commas(&text[..limit]).into_iter().max();
    fitting.or_else(|| commas(text).first().copied()).map(|(_, end)| end)
}
